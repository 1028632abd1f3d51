-- Causal facts by each of their ends. No other index has the ends in this collation, so the planner cannot take one
-- that would read all of a hub's facts. This file can be run again.
DROP INDEX IF EXISTS echo.fact_causal_by_source;
DROP INDEX IF EXISTS echo.fact_causal_by_target;
CREATE INDEX IF NOT EXISTS fact_hint_by_source ON echo.fact (space, generation, source COLLATE "POSIX", causal_hint, key)
    WHERE causal_hint IS NOT NULL;
CREATE INDEX IF NOT EXISTS fact_hint_by_target ON echo.fact (space, generation, target COLLATE "POSIX", causal_hint, key)
    WHERE causal_hint IS NOT NULL;
