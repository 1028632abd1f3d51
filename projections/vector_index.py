"""Finding the nearest codes: exactly in a small space, and through an HNSW index of its own in a large one.

One index for all spaces would not do. pgvector filters after it has searched, so a space would get fewer and worse
results for having large neighbours.
"""

import logging
from typing import NamedTuple

from psycopg import sql

from echo_memory.errors import Incompatible
from echo_memory.log import read
from echo_memory.projections import generations
from echo_memory.projections.generations import Generation
from echo_memory.storage.database import Database
from echo_memory.storage.migrate import vector_schema
from echo_memory.storage.transaction import Connection, Transaction

LARGE = 10_000  # codes: from here an exact scan takes longer than the index, which then finds nearly the same
# From a row's code to the parameter `code`. As a subquery, the parameter is parsed once and not for each row.
DISTANCE = """code::"bit" <~> (SELECT %(code)s::text::varbit::"bit")"""
_HERE = "space = %(space)s AND generation = %(generation)s"
_MOST_VISITS = 1_000  # when a filter makes the index search on
_LOCK = 0x686E7377  # "hnsw"

# The planner uses a partial index only for literal values, and knows too little of a new space to prefer it unbidden.
# The settings are made by statements that name the space: given a SET, Citus would send a worker this whole message.
_SEARCH = sql.SQL("""
    SELECT set_config('enable_sort', 'off', true), set_config('hnsw.ef_search', {breadth}::text, true),
           set_config('hnsw.iterative_scan', {onward}, true), set_config('hnsw.max_scan_tuples', {visits}::text, true)
    FROM echo.head WHERE space = {space};
    SELECT fact, code::bit({bits}) <~> {code}::bit({bits}) AS distance FROM echo.vector_code
    WHERE space = {space} AND generation = {generation} AND fact + 0 <= {last} ORDER BY distance LIMIT {limit};
    SELECT set_config('enable_sort', 'on', true) FROM echo.head WHERE space = {space}""")
_CREATE = sql.SQL("""
    CREATE INDEX CONCURRENTLY {name} ON echo.vector_code USING hnsw ((code::bit({bits})) {operators})
    WHERE space = {space} AND generation = {generation}""")
# An index takes the rows in the order stored. In the order written, an early subject loses its links to the graph as
# later ones crowd them out, and is never found again. Short runs stay together, for reads in the order of keys.
_SHUFFLE = f"""WITH moved AS (DELETE FROM echo.vector_code WHERE {_HERE} RETURNING *)
               INSERT INTO echo.vector_code SELECT * FROM moved ORDER BY hashint8(fact / 16), fact"""
_OWNS = "SELECT FROM pg_class WHERE oid = 'echo.vector_code'::regclass AND pg_has_role(relowner, 'USAGE')"
# Samples of the codes would outlive their erasure.
_UNSAMPLED = sql.SQL("ALTER INDEX {} ALTER COLUMN 1 SET STATISTICS 0")

_log = logging.getLogger(__name__)


def exact(vectors: Generation, last_fact: int) -> bool:
    return min(vectors.position, last_fact) < LARGE


def nearest(vectors: Generation, code: str, limit: int, last_fact: int) -> list[tuple[int, float]]:
    """The facts up to a key whose codes differ least from this one, with the number of bits."""
    if exact(vectors, last_fact):
        return vectors.rows(
            f"""SELECT fact, {DISTANCE} AS distance FROM echo.vector_code WHERE {_HERE} AND fact <= %(last)s
                ORDER BY distance, fact DESC LIMIT {limit:d}""",
            code=code,
            last=last_fact,
        )
    statement = _SEARCH.format(
        space=vectors.space,
        generation=vectors.number,
        bits=len(code),
        code=code,
        last=last_fact,
        limit=limit,
        breadth=limit,
        visits=_MOST_VISITS,
        onward="relaxed_order" if last_fact < vectors.position else "off",
    )
    return vectors.tx.connection.execute(statement, prepare=False).set_result(-2).fetchall()


def code_length(vectors: Generation, skipping: int = 0) -> int | None:
    """None if the generation has no more codes than are skipped."""
    statement = f"SELECT length(code) FROM echo.vector_code WHERE {_HERE} ORDER BY fact LIMIT 1 OFFSET {skipping:d}"
    bits: int | None = vectors.value(statement)
    return bits


class Work(NamedTuple):
    drop: list[str]
    build: list[tuple[Generation, int]]  # each with the length of its codes


def tend(database: Database, space: int, projection: str) -> bool:
    """Give each large generation that has caught up an index, and drop those that are of no more use.

    Returns false if it must be called again.
    """
    if not any(database.read(lambda tx: outstanding(tx, space, projection))):
        return True
    try:
        with database.transaction(write=True) as tx, database.as_owner() as owner:
            # Two builds would wait for each other. The lock is a transaction's, so that it works through a pooler,
            # and is taken without parameters, which would leave a snapshot open for the build to wait on.
            if not tx.connection.execute(f"SELECT WHERE pg_try_advisory_xact_lock({_LOCK})", prepare=False).rowcount:
                return False
            work = database.read(lambda tx: outstanding(tx, space, projection))
            for name in work.drop:
                owner.execute(sql.SQL("DROP INDEX CONCURRENTLY {}").format(sql.Identifier("echo", name)))
            for vectors, bits in work.build:
                _build(database, owner, vectors, bits)
    except Incompatible as error:  # searching stays right, only slower, and `doctor` says so
        _log.info("a large space has no vector index: %s", error)
    return True


def _build(database: Database, owner: Connection, vectors: Generation, bits: int) -> None:
    def shuffle(tx: Transaction) -> None:
        # Under the generation's lock, or an erasure could miss a row that is being moved.
        if locked := generations.lock(tx, vectors.space, vectors.projection, vectors.state):
            locked.execute(_SHUFFLE)

    if not owner.execute(_OWNS).rowcount:  # better found out before the rows are moved
        raise Incompatible("this role does not own the table")
    database.write(shuffle)
    name = f"{_prefix(vectors.space)}{vectors.number}_{bits}_{vectors.position}"
    operators = sql.Identifier(vector_schema(owner), "bit_hamming_ops")
    where = {"space": vectors.space, "generation": vectors.number}
    owner.execute(_CREATE.format(name=sql.Identifier(name), bits=bits, operators=operators, **where))
    owner.execute(_UNSAMPLED.format(sql.Identifier("echo", name)))


def outstanding(tx: Transaction, space: int, projection: str) -> Work:
    """An index serves until its space has doubled. One that is built anew finds more than one that grew, and sooner."""
    rows = tx.rows(
        """SELECT relname::text, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
           WHERE indrelid = 'echo.vector_code'::regclass AND starts_with(relname, %(prefix)s)""",
        prefix=_prefix(space),
    )
    whole = [name for name, valid in rows if valid]  # a build that was cut short leaves one that is not
    kept, build = set(), []
    for vectors in generations.of(tx, space, projection):
        if vectors.state != "retired" and vectors.position >= LARGE:
            head = vectors.position if vectors.halted else read.last_position(tx, space)
            own = f"{_prefix(space)}{vectors.number}_{code_length(vectors)}_"
            if serving := {name for name in whole if name.startswith(own) and 2 * int(name[len(own) :]) > head}:
                kept |= serving
            elif head - vectors.position < LARGE and (bits := code_length(vectors, LARGE - 1)):
                build.append((vectors, bits))
    return Work([name for name, _ in rows if name not in kept], build)


def _prefix(space: int) -> str:
    """An index's name goes on with its generation, the length of its codes, and the position at which it was built."""
    return f"vector_code_{space}_"
