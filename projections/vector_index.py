"""Finding the nearest codes: exactly in a small space, and through an HNSW index of its own in a large one.

One index for all spaces would not do. pgvector filters after it has searched, so a space would get fewer and worse
results for having large neighbours.
"""

import logging
import time
from typing import NamedTuple

from psycopg import sql

from echo_memory.errors import Incompatible, Unavailable
from echo_memory.log import read
from echo_memory.projections import generations
from echo_memory.projections.generations import HERE, Generation
from echo_memory.storage.database import Database
from echo_memory.storage.migrate import vector_schema
from echo_memory.storage.transaction import Connection, Transaction

LARGE = 10_000  # codes: from here an exact scan takes longer than the index, which then finds nearly the same
# From a row's code to the parameter `code`. As a subquery, the parameter is parsed once and not for each row.
# PostgreSQL's own function runs on any processor. pgvector's is a fifth quicker, but is often built for only some.
DISTANCE = """bit_count(code::"bit" # (SELECT %(code)s::text::varbit::"bit"))"""
_MOST_VISITS = 20_000  # when a filter makes the index search on
_SCANS_A_SEARCH = 1_000  # codes that an exact scan compares in the time of one search
_PAUSE_SECONDS = 3_600  # after a build has failed
_LOCK = 0x686E7377  # "hnsw"

# The planner uses a partial index only for literal values, and knows too little of a new space to prefer it unbidden.
# The settings are made by statements that name the space: given a SET, Citus would send a worker this whole message.
_SEARCH = sql.SQL("""
    SELECT set_config('enable_sort', 'off', true), set_config('hnsw.ef_search', {limit}::text, true),
           set_config('hnsw.iterative_scan', {onward}, true), set_config('hnsw.max_scan_tuples', {visits}::text, true)
    FROM echo.head WHERE space = {space};
    SELECT fact, code::bit({bits}) <~> {code}::bit({bits}) AS distance FROM echo.vector_code
    WHERE space = {space} AND generation = {generation} AND fact + 0 <= {last} ORDER BY distance LIMIT {limit};
    SELECT set_config('enable_sort', 'on', true) FROM echo.head WHERE space = {space}""")
_INDEXED = """SELECT true FROM pg_class JOIN pg_index ON indexrelid = oid
              WHERE relname > %(prefix)s::name AND relname < (%(prefix)s || '~')::name
                AND relnamespace = 'echo'::regnamespace AND indisvalid LIMIT 1"""
_CREATE = sql.SQL("""
    CREATE INDEX CONCURRENTLY {name} ON echo.vector_code USING hnsw ((code::bit({bits})) {operators})
    WHERE space = {space} AND generation = {generation}""")
# An index takes the rows in the order stored. In the order written, an early subject loses its links to the graph as
# later ones crowd them out, and is never found again. Short runs stay together, for reads in the order of keys.
_SHUFFLE = f"""WITH moved AS (DELETE FROM echo.vector_code WHERE {HERE} RETURNING *)
               INSERT INTO echo.vector_code SELECT * FROM moved ORDER BY hashint8(fact / 16), fact"""
_OWNS = "SELECT FROM pg_class WHERE oid = 'echo.vector_code'::regclass AND pg_has_role(relowner, 'USAGE')"
# For this session, unless a pooler would hand it on to others. A pooler invents the process id that it reports.
_UNHURRIED = "SELECT set_config('statement_timeout', '0', false) WHERE pg_backend_pid() = %s"
# Samples of the codes would outlive their erasure.
_UNSAMPLED = sql.SQL("ALTER INDEX {} ALTER COLUMN 1 SET STATISTICS 0")

_log = logging.getLogger(__name__)
_paused_until: dict[int, float] = {}  # by space


def exact(vectors: Generation, last_fact: int) -> bool:
    """Whether the facts up to a key are too few, in themselves or against the later ones, for the index to pay."""
    searched = min(vectors.position, last_fact)
    return searched < LARGE or (searched < vectors.position and searched**2 < _SCANS_A_SEARCH * vectors.position)


def nearest(vectors: Generation, code: str, limit: int, last_fact: int) -> list[tuple[int, float]]:
    """The facts up to a key whose codes differ least from this one, with the number of bits."""
    if not exact(vectors, last_fact) and vectors.value(_INDEXED, prefix=f"{_prefix(vectors.space)}{vectors.number}_"):
        filtered = last_fact < vectors.position
        statement = _SEARCH.format(
            space=vectors.space,
            generation=vectors.number,
            bits=len(code),
            code=code,
            last=last_fact,
            limit=limit,
            visits=_MOST_VISITS,
            onward="relaxed_order" if filtered else "off",
        )
        found = vectors.tx.connection.execute(statement, prepare=False).set_result(-2).fetchall()
        if not filtered or len(found) == limit:  # otherwise later facts have crowded out the answer
            return found
    return vectors.rows(
        f"""SELECT fact, {DISTANCE} AS distance FROM echo.vector_code WHERE {HERE} AND fact <= %(last)s
            ORDER BY distance, fact DESC LIMIT {limit:d}""",
        code=code,
        last=last_fact,
    )


def code_length(vectors: Generation, skipping: int = 0) -> int | None:
    """None if the generation has no more codes than are skipped."""
    statement = f"SELECT length(code) FROM echo.vector_code WHERE {HERE} ORDER BY fact LIMIT 1 OFFSET {skipping:d}"
    bits: int | None = vectors.value(statement)
    return bits


class Build(NamedTuple):
    vectors: Generation
    bits: int
    shuffled: bool  # by an attempt that failed


class Work(NamedTuple):
    drop: list[str]
    build: list[Build]


def tend(database: Database, space: int, projection: str, *, only_drop: bool = False) -> bool:
    """Give each large generation that has caught up an index, and drop those that are of no more use.

    Returns false if it must be called again. A failure is only logged: searching stays right, and `doctor` tells of it.
    """
    may_build = not only_drop and time.monotonic() >= _paused_until.get(space, 0)
    work = database.read(lambda tx: outstanding(tx, space, projection))
    if not ((may_build and any(work)) or (only_drop and work.drop)):
        return True
    try:
        with database.transaction(write=True) as tx, database.as_owner() as owner:
            if not owner.execute(_OWNS).rowcount:
                return True
            # Two builds would wait for each other. The lock is a transaction's, so that it works through a pooler,
            # and is taken without parameters, which would leave a snapshot open for the build to wait on.
            if not tx.connection.execute(f"SELECT WHERE pg_try_advisory_xact_lock({_LOCK})", prepare=False).rowcount:
                return False
            owner.execute(_UNHURRIED, [owner.info.backend_pid])
            work = database.read(lambda tx: outstanding(tx, space, projection))
            for name in work.drop:
                owner.execute(sql.SQL("DROP INDEX CONCURRENTLY {}").format(sql.Identifier("echo", name)))
            for build in work.build if may_build else ():
                _build(database, owner, build)
    except (Incompatible, Unavailable) as error:
        _paused_until[space] = time.monotonic() + _PAUSE_SECONDS
        _log.warning("the vector index of space %d was not built, so its queries are slower: %s", space, error)
    return True


def _build(database: Database, owner: Connection, build: Build) -> None:
    vectors = build.vectors

    def shuffle(tx: Transaction) -> None:
        tx.connection.execute("SET LOCAL statement_timeout = 0", prepare=False)
        # Under the generation's lock, or an erasure could miss a row that is being moved.
        if locked := generations.lock(tx, vectors.space, vectors.projection, vectors.state):
            locked.execute(_SHUFFLE)

    database.check_processor()  # or each process would crash the server with a build of its own
    if not build.shuffled:
        database.write(shuffle)
        # Autovacuum would do this after the build: more slowly, and beside the first queries. On a shared server it is
        # left to it all the same, as a vacuum reads the indexes of all spaces.
        if database.embedded and vectors.position >= 10 * LARGE:
            owner.execute("VACUUM (ANALYZE) echo.vector_code")
    name = f"{_prefix(vectors.space)}{vectors.number}_{build.bits}_{vectors.position}"
    operators = sql.Identifier(vector_schema(owner), "bit_hamming_ops")
    where = {"space": vectors.space, "generation": vectors.number}
    owner.execute(_CREATE.format(name=sql.Identifier(name), bits=build.bits, operators=operators, **where))
    owner.execute(_UNSAMPLED.format(sql.Identifier("echo", name)))


def outstanding(tx: Transaction, space: int, projection: str) -> Work:
    """An index serves until its space has doubled. One that is built anew finds more than one that grew, and sooner."""
    # A build that was cut short leaves one that is not valid, or one whose codes the planner samples.
    whole: dict[str, bool] = dict(
        tx.rows(
            """SELECT relname::text, indisvalid AND attstattarget IS NOT DISTINCT FROM 0
               FROM pg_index JOIN pg_class ON oid = indexrelid JOIN pg_attribute ON attrelid = oid
               WHERE indrelid = 'echo.vector_code'::regclass AND starts_with(relname, %(prefix)s)""",
            prefix=_prefix(space),
        )
    )
    kept, build = set(), []
    for vectors in generations.of(tx, space, projection):
        if vectors.state != "retired" and vectors.position >= LARGE:
            head = vectors.position if vectors.halted else read.last_position(tx, space)
            own = f"{_prefix(space)}{vectors.number}_{code_length(vectors)}_"
            recent = [name for name in whole if name.startswith(own) and 2 * int(name[len(own) :]) > head]
            if serving := set(filter(whole.get, recent)):
                kept |= serving
            elif head - vectors.position < LARGE and (bits := code_length(vectors, LARGE - 1)):
                build.append(Build(vectors, bits, shuffled=bool(recent)))
    return Work([name for name in whole if name not in kept], build)


def _prefix(space: int) -> str:
    """An index's name goes on with its generation, the length of its codes, and the position at which it was built."""
    return f"vector_code_{space}_"
