-- Small indexes, which no ordinary fact enters. This file can be run again.

-- Ended facts that a caller dated, in the order in which they began. The collation keeps other look-ups off them.
CREATE INDEX IF NOT EXISTS fact_history_by_relation
    ON echo.fact (space, generation, source COLLATE "POSIX", relation_hash, valid_from, key)
    WHERE valid_to < 9223372036854775807 AND dated_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS fact_history_by_pair
    ON echo.fact (space, generation, source COLLATE "POSIX", target COLLATE "POSIX", valid_from, key)
    WHERE valid_to < 9223372036854775807 AND dated_at IS NOT NULL;

-- Facts that have not ended, but expire or are never shown.
CREATE INDEX IF NOT EXISTS fact_by_expiry ON echo.fact (space, generation, shown_until)
    WHERE shown_until IS NOT NULL AND valid_to = 9223372036854775807 AND NOT retracted;

CREATE INDEX IF NOT EXISTS entity_aliases ON echo.entity_name (space, generation, entity) WHERE is_alias;

IF to_regclass('echo.audit_event_by_expiry') IS NULL THEN
    CREATE INDEX audit_event_by_expiry ON echo.audit_event (space, ((structure ->> 'expires_at')::bigint))
        WHERE type = 'record_written' AND (structure ->> 'expires_at')::bigint IS NOT NULL;
    ALTER INDEX echo.audit_event_by_expiry ALTER COLUMN 2 SET STATISTICS 0;
END IF;
