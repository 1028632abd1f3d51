-- Everything here can be dropped and made again from the log, so this file can be run again.
-- Times are microseconds since 1970 in UTC. A fact's or entity's key is the position of the event that made it.

CREATE TABLE IF NOT EXISTS echo.generation (
    space      bigint NOT NULL,
    position   bigint NOT NULL DEFAULT 0,  -- the checkpoint: every event up to here has been applied
    generation integer NOT NULL,
    version    integer NOT NULL,
    projection text COLLATE "C" NOT NULL,
    state      text NOT NULL CHECK (state IN ('building', 'live', 'retired')),
    model      text,
    halted     text,
    PRIMARY KEY (space, projection, generation)
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX IF NOT EXISTS generation_pointer ON echo.generation (space, projection, state)
    WHERE state <> 'retired';

-- graph

CREATE TABLE IF NOT EXISTS echo.actor (
    space      bigint NOT NULL,
    generation integer NOT NULL,
    id         text COLLATE "C" NOT NULL,
    user_id    text COLLATE "C" NOT NULL,
    agent_id   text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, generation, id)
);
CREATE INDEX IF NOT EXISTS actor_by_name ON echo.actor (space, generation, user_id, agent_id);

CREATE TABLE IF NOT EXISTS echo.entity (
    space      bigint NOT NULL,
    key        bigint NOT NULL,
    generation integer NOT NULL,
    degree     integer NOT NULL,  -- current facts that name it
    id         text COLLATE "C" NOT NULL,
    name       text NOT NULL,
    type       text NOT NULL,
    root       text COLLATE "C" NOT NULL,  -- where its merges lead: its own id, if it is merged into none
    PRIMARY KEY (space, generation, id)
) WITH (fillfactor = 85);
CREATE INDEX IF NOT EXISTS entity_by_root ON echo.entity (space, generation, root) WHERE root <> id;

CREATE TABLE IF NOT EXISTS echo.entity_name (
    space      bigint NOT NULL,
    hash       bigint NOT NULL,
    generation integer NOT NULL,
    is_alias   boolean NOT NULL,
    entity     text COLLATE "C" NOT NULL,
    name_key   text NOT NULL,
    PRIMARY KEY (space, generation, hash, entity)
);

-- Names that may be spelled alike share a block.
CREATE TABLE IF NOT EXISTS echo.entity_spelling (
    space      bigint NOT NULL,
    block      bigint NOT NULL,
    key        bigint NOT NULL,  -- the event that gave the name
    generation integer NOT NULL,
    entity     text COLLATE "C" NOT NULL,
    name_key   text NOT NULL,
    PRIMARY KEY (space, generation, block, key)
);

CREATE TABLE IF NOT EXISTS echo.entity_merge (
    space      bigint NOT NULL,
    position   bigint NOT NULL,
    merged_at  bigint NOT NULL,
    split_at   bigint NOT NULL,
    generation integer NOT NULL,
    entity     text COLLATE "C" NOT NULL,
    parent     text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, generation, entity, position)
);
CREATE INDEX IF NOT EXISTS entity_merge_by_parent ON echo.entity_merge (space, generation, parent);

CREATE TABLE IF NOT EXISTS echo.fact (
    space         bigint NOT NULL,
    key           bigint NOT NULL,
    episode       bigint NOT NULL,
    recorded_at   bigint NOT NULL,
    valid_from    bigint NOT NULL,
    valid_to      bigint NOT NULL,  -- the largest bigint until the fact ends
    stated_at     bigint NOT NULL,  -- the latest date that it was stated for
    dated_at      bigint,           -- the latest date that a caller gave explicitly
    lineage       bigint,           -- shared by facts that replaced one another
    shown_until   bigint,           -- when a record's fact expires; 0 for one that is never shown
    sentence_hash bigint NOT NULL,
    relation_hash bigint NOT NULL,
    generation    integer NOT NULL,
    retracted     boolean NOT NULL,
    id            text COLLATE "C" NOT NULL,
    source        text COLLATE "C" NOT NULL,
    target        text COLLATE "C" NOT NULL,  -- the source again, for a note
    actor         text COLLATE "C" NOT NULL,
    confidence    text NOT NULL,
    causal_hint   text,
    projects      text[] NOT NULL,  -- where it was written, then where it was restated; '' is no project
    session_id    text NOT NULL,
    source_name   text NOT NULL,
    target_name   text NOT NULL,
    relation      text NOT NULL,
    sentence      text NOT NULL,
    PRIMARY KEY (space, generation, key)
);
CREATE UNIQUE INDEX IF NOT EXISTS fact_by_id ON echo.fact (space, generation, id);
CREATE INDEX IF NOT EXISTS fact_by_sentence ON echo.fact (space, generation, sentence_hash, source, valid_to);
CREATE INDEX IF NOT EXISTS fact_by_source ON echo.fact (space, generation, source, valid_to, valid_from, key);
CREATE INDEX IF NOT EXISTS fact_by_target ON echo.fact (space, generation, target, valid_to, valid_from, key)
    WHERE target <> source;
CREATE INDEX IF NOT EXISTS fact_by_pair ON echo.fact (space, generation, source, target, valid_to, valid_from, key);
CREATE INDEX IF NOT EXISTS fact_by_relation ON echo.fact (space, generation, source, relation_hash, valid_to, key);
CREATE INDEX IF NOT EXISTS fact_by_date ON echo.fact (space, generation, valid_from, key);
CREATE INDEX IF NOT EXISTS fact_contradicting ON echo.fact (space, generation) WHERE causal_hint = 'contradicts';
CREATE INDEX IF NOT EXISTS fact_by_project ON echo.fact (space, generation, (projects[1]), key) WHERE projects[1] <> '';
ALTER INDEX echo.fact_by_project ALTER COLUMN 3 SET STATISTICS 0;  -- as for all text, below
CREATE INDEX IF NOT EXISTS fact_in_several_projects ON echo.fact (space, generation, key)
    WHERE cardinality(projects) > 1;
CREATE INDEX IF NOT EXISTS fact_by_lineage ON echo.fact (space, generation, lineage, valid_to, key)
    WHERE lineage IS NOT NULL;

-- What a fact's row said before each change: the second time axis.
CREATE TABLE IF NOT EXISTS echo.fact_version (
    space      bigint NOT NULL,
    fact       bigint NOT NULL,
    position   bigint NOT NULL,  -- the event that changed it
    held_until bigint NOT NULL,
    valid_from bigint NOT NULL,
    valid_to   bigint NOT NULL,
    generation integer NOT NULL,
    retracted  boolean NOT NULL,
    projects   text[] NOT NULL,
    PRIMARY KEY (space, generation, fact, held_until, position)
);

-- The days on which a fact was stated again.
CREATE TABLE IF NOT EXISTS echo.fact_restatement (
    space      bigint NOT NULL,
    day        bigint NOT NULL,
    fact       bigint NOT NULL,
    generation integer NOT NULL,
    PRIMARY KEY (space, generation, day, fact)
);

CREATE TABLE IF NOT EXISTS echo.imported (
    space       bigint NOT NULL,
    generation  integer NOT NULL,
    fingerprint text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, generation, fingerprint)
);

-- A version of a keyed record. Whether it is current is said by its fact's row, and nowhere else.
-- The collation "POSIX" sorts as "C" does, and marks users' text. A node is `type:name`.
CREATE TABLE IF NOT EXISTS echo.record (
    space       bigint NOT NULL,
    position    bigint NOT NULL,
    version     bigint NOT NULL,
    created_at  bigint NOT NULL,
    expires_at  bigint,
    ttl         bigint,
    confidence  double precision NOT NULL,
    generation  integer NOT NULL,
    latest      boolean NOT NULL,  -- of the record's versions that are not erased
    id          text COLLATE "C" NOT NULL,
    fact_id     text COLLATE "C" NOT NULL,
    entity_type text COLLATE "C" NOT NULL,
    source      text COLLATE "C" NOT NULL,
    tier        text COLLATE "C" NOT NULL,
    node        text COLLATE "POSIX" NOT NULL,  -- this and slot are cut to fit an index entry
    slot        text COLLATE "POSIX" NOT NULL,
    entity_name text NOT NULL,
    key         text NOT NULL,
    category    text NOT NULL,
    run         text NOT NULL,
    content     text NOT NULL,  -- JSON: [value, metadata]
    PRIMARY KEY (space, generation, id, version)
);
CREATE UNIQUE INDEX IF NOT EXISTS record_by_fact ON echo.record (space, generation, fact_id);
CREATE INDEX IF NOT EXISTS record_by_key ON echo.record (space, generation, node, slot) WHERE latest;
CREATE INDEX IF NOT EXISTS record_by_category ON echo.record (space, generation, category, entity_type)
    WHERE latest AND category <> '';
CREATE INDEX IF NOT EXISTS record_of_agent ON echo.record (space, generation, node, position)
    WHERE latest AND entity_type IN ('agent_result', 'agent_metadata');

CREATE TABLE IF NOT EXISTS echo.link (
    space       bigint NOT NULL,
    confidence  double precision NOT NULL,
    generation  integer NOT NULL,
    fact_id     text COLLATE "C" NOT NULL,
    source      text COLLATE "C" NOT NULL,
    source_node text COLLATE "POSIX" NOT NULL,
    target_node text COLLATE "POSIX" NOT NULL,
    slot        text COLLATE "POSIX" NOT NULL,
    source_name text NOT NULL,
    target_name text NOT NULL,
    link_type   text NOT NULL,
    content     text NOT NULL,  -- JSON: the metadata
    PRIMARY KEY (space, generation, fact_id)
);
CREATE INDEX IF NOT EXISTS link_by_source ON echo.link (space, generation, source_node, target_node, slot, fact_id);
CREATE INDEX IF NOT EXISTS link_by_target ON echo.link (space, generation, target_node, source_node, slot, fact_id);

-- Memory files.
CREATE TABLE IF NOT EXISTS echo.document (
    space      bigint NOT NULL,
    position   bigint NOT NULL,  -- the event that last queued it
    queued_at  bigint NOT NULL,
    path_hash  bigint NOT NULL,
    generation integer NOT NULL,
    pending    boolean NOT NULL,
    id         text COLLATE "C" NOT NULL,
    actor      text COLLATE "C" NOT NULL,  -- who first queued it
    path       text NOT NULL,
    project    text NOT NULL,
    digest     text NOT NULL,  -- of its content; '' once the file is gone
    PRIMARY KEY (space, generation, id)
);
CREATE INDEX IF NOT EXISTS document_by_path ON echo.document (space, generation, path_hash);
CREATE INDEX IF NOT EXISTS document_pending ON echo.document (space, generation, position) WHERE pending;

-- Every note that a memory file has had.
CREATE TABLE IF NOT EXISTS echo.document_note (
    space       bigint NOT NULL,
    position    bigint NOT NULL,  -- the event that last changed it
    generation  integer NOT NULL,
    present     boolean NOT NULL,
    document    text COLLATE "C" NOT NULL,
    fingerprint text COLLATE "C" NOT NULL,
    fact        text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, generation, fingerprint, document)
);
CREATE INDEX IF NOT EXISTS document_note_present ON echo.document_note (space, generation, document) WHERE present;

-- terms

-- A term's postings in the order written, packed into blocks: projections/terms.py has the layout.
CREATE TABLE IF NOT EXISTS echo.posting (
    space      bigint NOT NULL,
    term       bigint NOT NULL,  -- a hash
    first_fact bigint NOT NULL,
    generation integer NOT NULL,
    preceding  integer NOT NULL,  -- postings in the term's earlier blocks
    block      bytea NOT NULL,
    PRIMARY KEY (space, generation, term, first_fact)
) WITH (fillfactor = 80);

-- The hashes of the terms of a fact, of its two entities' names and of its relation, at eight bytes each.
CREATE TABLE IF NOT EXISTS echo.fact_terms (
    space        bigint NOT NULL,
    fact         bigint NOT NULL,
    generation   integer NOT NULL,
    traits       smallint NOT NULL,
    terms        bytea NOT NULL,
    source_terms bytea NOT NULL,
    target_terms bytea NOT NULL,
    label_terms  bytea NOT NULL,
    PRIMARY KEY (space, generation, fact)
);

CREATE TABLE IF NOT EXISTS echo.posting_total (
    space      bigint NOT NULL,
    facts      bigint NOT NULL,
    generation integer NOT NULL,
    PRIMARY KEY (space, generation)
) WITH (fillfactor = 50);

-- vectors

-- One bit a dimension, for finding candidates. A long fact has one row for each window of its text.
CREATE TABLE IF NOT EXISTS echo.vector_code (
    space      bigint NOT NULL,
    fact       bigint NOT NULL,
    generation integer NOT NULL,
    part       smallint NOT NULL,
    code       bit varying NOT NULL,
    PRIMARY KEY (space, generation, fact, part)
);

-- What ranks a candidate: a window's code again, and the codes of its tokens, one after another.
CREATE TABLE IF NOT EXISTS echo.vector (
    space      bigint NOT NULL,
    fact       bigint NOT NULL,
    generation integer NOT NULL,
    part       smallint NOT NULL,
    windows    smallint NOT NULL,  -- how many parts the fact has
    code       bit varying NOT NULL,
    tokens     bytea NOT NULL,
    PRIMARY KEY (space, generation, fact, part)
) WITH (toast_tuple_target = 8160);

-- heat

CREATE TABLE IF NOT EXISTS echo.heat (
    space      bigint NOT NULL,
    warm_until bigint NOT NULL,  -- when the decayed sum of its uses is 1
    generation integer NOT NULL,
    hot        boolean NOT NULL,  -- used since consolidation last found it cold
    fact       text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, generation, fact)
);
CREATE INDEX IF NOT EXISTS heat_cooling ON echo.heat (space, generation, warm_until, fact) WHERE hot;

-- summaries

CREATE TABLE IF NOT EXISTS echo.summary (
    space       bigint NOT NULL,
    key         bigint NOT NULL,
    facts       bigint NOT NULL,  -- beneath it, that have not ended
    first_date  bigint NOT NULL,
    last_date   bigint NOT NULL,
    changed     bigint NOT NULL,  -- the last event that ended a fact beneath it, or 0
    worded      bigint,           -- the event that gave the wording
    generation  integer NOT NULL,
    level       smallint NOT NULL,
    one_project boolean NOT NULL,
    id          text COLLATE "C" NOT NULL,
    parent      text COLLATE "C",
    members     text[] COLLATE "C" NOT NULL,  -- less the facts that have ended. The next three are as in its event
    examples    text[] COLLATE "C" NOT NULL,
    subjects    text[] COLLATE "C" NOT NULL,
    weights     bigint[] NOT NULL,
    wording     text,
    PRIMARY KEY (space, generation, id)
);
CREATE INDEX IF NOT EXISTS summary_top ON echo.summary (space, generation, level, key)
    WHERE parent IS NULL AND facts > 0;
CREATE INDEX IF NOT EXISTS summary_unworded ON echo.summary (space, generation, level, key)
    WHERE worded IS NULL AND facts > 0;
CREATE INDEX IF NOT EXISTS summary_worded ON echo.summary (space, generation, worded) WHERE worded IS NOT NULL;

CREATE TABLE IF NOT EXISTS echo.summary_member (
    space      bigint NOT NULL,
    generation integer NOT NULL,
    fact       text COLLATE "C" NOT NULL,
    summary    text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, generation, fact)
);

CREATE TABLE IF NOT EXISTS echo.summary_subject (
    space      bigint NOT NULL,
    weight     bigint NOT NULL,
    generation integer NOT NULL,
    entity     text COLLATE "C" NOT NULL,
    summary    text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, generation, entity, weight, summary)
);

-- A new space or generation is unknown to the statistics. Told that these columns narrow nothing down, the
-- planner chooses an index by the columns that do. Columns that are done are left out: Citus refuses these changes
-- to a table that it has distributed.
DO $$
DECLARE
    item record;
BEGIN
    FOR item IN
        SELECT attrelid::regclass AS name, attname FROM pg_attribute JOIN pg_class ON oid = attrelid
        WHERE relnamespace = 'echo'::regnamespace AND relkind = 'r' AND attname IN ('space', 'generation')
          AND attoptions IS NULL
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER COLUMN %I SET (n_distinct = 1)', item.name, item.attname);
    END LOOP;

    -- Statistics quote samples of a column, where no erasure would reach them. Ids have the collation "C".
    FOR item IN
        SELECT attrelid::regclass AS name, attname FROM pg_attribute JOIN pg_class ON oid = attrelid
        WHERE relnamespace = 'echo'::regnamespace AND relkind = 'r' AND attname <> 'state'
          AND attstattarget IS DISTINCT FROM 0
          AND (attcollation NOT IN (0, '"C"'::regcollation) OR atttypid IN ('bytea'::regtype, 'varbit'::regtype))
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER COLUMN %I SET STATISTICS 0', item.name, item.attname);
    END LOOP;
END
$$;
