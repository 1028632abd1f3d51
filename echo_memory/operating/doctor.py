"""The `doctor` operation: quick checks of an installation, each failure with its remedy. `verify` reads the log."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from echo_memory.errors import EchoMemoryError
from echo_memory.log import spaces, survey
from echo_memory.operating.rebuilding import missing_tables
from echo_memory.operating.status import read_status, without_secrets
from echo_memory.projections import generations, vector_index, vectors
from echo_memory.projections.graph import GRAPH, views
from echo_memory.storage import citus
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store

LEAST_FREE_BYTES = 500 * 2**20
LARGE_LAG = 10_000  # events
MOST_PROBLEMS = 10  # of one check: `status` has them all

_REBUILD = "run `echo-memory rebuild`"


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    finding: str  # of a failed check: the cause, then the remedy


@dataclass(frozen=True, slots=True)
class Diagnosis:
    ok: bool
    checks: list[Check]


def diagnose(store: Store) -> Diagnosis:
    checks = _run("database", _database, store)
    if checks[0].ok:
        for name, check in _CHECKS.items():
            checks += _run(name, check, store)
    return Diagnosis(all(check.ok for check in checks), checks)


Findings = Iterator[tuple[bool, str]]


def _run(name: str, check: Callable[[Store], Findings], store: Store) -> list[Check]:
    """A check ends with what it says when all is well, which is left out if it found a problem."""
    try:
        found = [Check(name, *finding) for finding in check(store)]
    except EchoMemoryError as error:
        return [Check(name, False, str(error))]
    return [each for each in found if not each.ok][:MOST_PROBLEMS] or found


def _database(store: Store) -> Findings:
    """Connecting checks the server's version and encoding, pgvector and the schema."""
    statement = "SELECT current_setting('server_version'), extversion FROM pg_extension WHERE extname = 'vector'"
    ((server, pgvector),) = store.database.read(lambda tx: tx.rows(statement))
    store.database.check_processor()
    yield True, f"PostgreSQL {server} with pgvector {pgvector}, at {without_secrets(store.database.url())}"


def _durability(store: Store) -> Findings:
    if "off" in store.database.read(lambda tx: citus.values_of(tx.connection, "fsync")):
        yield False, "fsync is off, so a power cut can lose acknowledged writes: turn it on in PostgreSQL's settings"
    if store.database.embedded and (free := shutil.disk_usage(store.settings.home).free) < LEAST_FREE_BYTES:
        yield False, f"the disk of {store.settings.home} has only {free // 2**20} MB left: free some space"
    yield True, "commits are written to disk before they are acknowledged"


def _log(store: Store) -> Findings:
    def look(tx: Transaction) -> Findings:
        for table in ("audit_event", "audit_payload"):
            if mend := "; ".join(_trigger_repairs(tx, f"echo.{table}")):
                yield False, f"echo.{table} is not append-only: have its owner run `{mend}`, then `echo-memory verify`"
        for space in survey.space_ids(tx):
            if survey.head(tx, space) != survey.last_event(tx, space):
                yield False, f"the log of space {space} does not end where its head says: run `echo-memory verify`"
        yield True, "append-only, and each log ends at its head (`echo-memory verify` checks every event)"

    yield from store.database.read(lambda tx: list(look(tx)))


def _trigger_repairs(tx: Transaction, table: str) -> Iterator[str]:
    for name, refused in (("append_only", "UPDATE OR DELETE"), ("never_truncated", "TRUNCATE")):
        enabled = tx.value(
            "SELECT tgenabled::text FROM pg_trigger WHERE tgrelid = to_regclass(%(table)s) AND tgname = %(name)s",
            table=table,
            name=name,
        )
        if not enabled:
            yield f"CREATE TRIGGER {name} BEFORE {refused} ON {table} EXECUTE FUNCTION echo.refuse_change()"
        # Citus itself refuses to truncate a shard.
        if enabled != "A" or (refused != "TRUNCATE" and citus.unguarded_shards(tx.connection, table, name)):
            yield f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}"


def _projections(store: Store) -> Findings:
    if missing := missing_tables(store):
        yield False, f"tables are missing ({', '.join(sorted(missing))}): {_REBUILD}"
        return
    for space in read_status(store, store.database.read(spaces.every)).spaces:
        for each in space.projections:
            which = f"{each.name} of space {space.space}"
            if each.halted:
                yield False, f"{which} halted at {each.halted}. Mend that, then {_REBUILD}"
            elif each.state == "live" and each.lag > LARGE_LAG:
                yield False, f"{which} is {each.lag:,} events behind: run `echo-memory worker`"
        outstanding = partial(vector_index.outstanding, space=space.space, projection=vectors.NAME)
        if space.position >= vector_index.LARGE and store.database.read(outstanding).build:
            mend = "run `echo-memory rebuild vectors`, with ECHO_MEMORY_OWNER_URL if this role owns no tables"
            yield False, f"space {space.space} has no vector index fit for its size, so its queries suffer: {mend}"
    for emptied in store.database.read(_emptied_graphs):
        yield False, f"the graph of space {emptied} lacks facts that its log has: {_REBUILD}"
    yield True, "none is halted or far behind"


def _emptied_graphs(tx: Transaction) -> list[int]:
    statement = """SELECT coalesce(max(position), 0) FROM echo.audit_event
                   WHERE space = %(space)s AND position <= %(checkpoint)s AND type = 'fact_recorded'"""
    return [
        space.id
        for space in spaces.every(tx)
        if (graph := generations.live(tx, space.id).get(GRAPH.name))
        and views.last_written(graph) != tx.value(statement, space=space.id, checkpoint=graph.position)
    ]


def _models(store: Store) -> Findings:
    wanted = store.settings.model
    statement = "SELECT DISTINCT model FROM echo.generation WHERE state = 'live' AND model <> %(wanted)s"
    recorded = {model for (model,) in store.database.read(lambda tx: tx.rows(statement, wanted=wanted))}
    if recorded and store.settings.model_chosen:
        others = ", ".join(sorted(recorded))
        yield False, f"ECHO_MEMORY_MODEL is {wanted}, but spaces use {others}: to switch, {_REBUILD}"
    for name in (wanted, *sorted(recorded)):
        store.models.fetch(name).embed(["a check"])
    yield True, f"loaded {', '.join((wanted, *sorted(recorded)))}"


_CHECKS = {"durability": _durability, "log": _log, "projections": _projections, "model": _models}
