-- A record's or a link's row repeats whether its fact is current, so that counting them reads an index alone.
-- Like the other tables of the projections, these can be dropped and made again, so this file can be run again.
IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'echo.record'::regclass AND attname = 'live_until') THEN
    DROP INDEX IF EXISTS echo.record_by_key;
    -- When it expires; the largest bigint if it never does; 0 once its fact has ended.
    ALTER TABLE echo.record ADD COLUMN live_until bigint NOT NULL DEFAULT 0;
    ALTER TABLE echo.record ALTER COLUMN live_until DROP DEFAULT;
    UPDATE echo.record r SET live_until = coalesce(expires_at, 9223372036854775807) FROM echo.fact f
    WHERE f.space = r.space AND f.generation = r.generation AND f.id = fact_id
      AND valid_to = 9223372036854775807 AND NOT retracted;
    CREATE INDEX record_by_key ON echo.record (space, generation, node, slot) INCLUDE (live_until) WHERE latest;
END IF;

IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'echo.link'::regclass AND attname = 'live') THEN
    DROP INDEX IF EXISTS echo.link_by_source;
    DROP INDEX IF EXISTS echo.link_by_target;
    ALTER TABLE echo.link ADD COLUMN live boolean NOT NULL DEFAULT true;
    ALTER TABLE echo.link ALTER COLUMN live DROP DEFAULT;
    UPDATE echo.link l SET live = false FROM echo.fact f
    WHERE f.space = l.space AND f.generation = l.generation AND f.id = fact_id
      AND (valid_to < 9223372036854775807 OR retracted);
    CREATE INDEX link_by_source ON echo.link (space, generation, source_node, target_node, slot, fact_id) INCLUDE (live);
    CREATE INDEX link_by_target ON echo.link (space, generation, target_node, source_node, slot, fact_id) INCLUDE (live);
END IF;
