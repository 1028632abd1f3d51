-- A large space's least usual codes: projections/vector_outliers.py has the layout. This file can be run again.
IF to_regclass('echo.vector_outliers') IS NULL THEN
    CREATE TABLE echo.vector_outliers (
        space      bigint NOT NULL,
        judged     bigint NOT NULL,  -- the position of the last choice
        revisited  bigint NOT NULL,  -- the key after which the next choice judges older codes again
        generation integer NOT NULL,
        bits       integer NOT NULL,  -- of a code
        records    bytea NOT NULL,
        PRIMARY KEY (space, generation)
    );
    ALTER TABLE echo.vector_outliers ALTER records SET STORAGE EXTERNAL, ALTER records SET STATISTICS 0,
        ALTER space SET (n_distinct = 1), ALTER generation SET (n_distinct = 1);
END IF;
