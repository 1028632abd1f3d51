"""Compares the live projections with what the log gives when it is replayed in a scratch database."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from psycopg import sql

from echo_memory.audit.chains import Problem
from echo_memory.audit.verification import Report, Verified
from echo_memory.errors import Unavailable
from echo_memory.events import PayloadsErased
from echo_memory.log import append, spaces, survey
from echo_memory.log.format import decode
from echo_memory.projections import generations, runner, vectors
from echo_memory.projections.generations import Generation
from echo_memory.projections.projection import Projection
from echo_memory.storage.database import Database
from echo_memory.storage.embedded import EmbeddedServer
from echo_memory.storage.transaction import STREAM_ROWS, Row, Transaction
from echo_memory.store import Store

NAMED_ROWS = 10  # of each table in each space; the others are counted
# The model's 8-bit arithmetic is scaled to each batch, which flips the signs of dimensions near zero: four in a
# hundred as a rule, and nine in one sentence of a few thousand. Unrelated sentences differ in about forty.
MOST_DIFFERING_BITS = 0.2


def compare_projections(store: Store, tx: Transaction, log: Verified, report: Report) -> Verified:
    """Add the projections to the verdict on a log that was found intact in the same snapshot."""
    if not _columns(tx, "generation"):
        return replace(log, notes=["the projections have been dropped, so there are none to compare"])
    with _scratch(store) as scratch:
        comparison = _Comparison(store, tx, scratch, report)
        for space in spaces.every(tx):
            comparison.space(space)
    problems = comparison.problems
    return replace(log, ok=not problems, problems=problems, compared_rows=comparison.rows, notes=comparison.notes)


@contextmanager
def _scratch(store: Store) -> Iterator[Database]:
    with TemporaryDirectory(prefix="echo-memory-verify-") as home:
        database = Database(replace(store.settings, home=Path(home), database_url=None, owner_url=None))
        try:
            yield database
        finally:
            database.close()
            EmbeddedServer(Path(home)).stop()


@dataclass(frozen=True, slots=True)
class _Column:
    name: str
    type: str
    in_key: bool
    collatable: bool


class _Comparison:
    def __init__(self, store: Store, tx: Transaction, scratch: Database, report: Report) -> None:
        self._store, self._tx, self._scratch, self._report = store, tx, scratch, report
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.rows = 0
        self._troubles: dict[str, str] = {}  # by model, so that a download is not tried for each space

    def space(self, space: spaces.Space) -> None:
        head = self._copy_log(space)
        live = generations.live(self._tx, space.id)
        for projection in self._store.projections:
            found = live.get(projection.name)
            if found is None or found.version != projection.version:
                state = "is of another version" if found else "has not been built"
                self.notes.append(f"space {space.id}: the {projection.name} projection {state}, and was not compared")
            elif not 0 <= found.position <= head:
                cause = f"the {projection.name} projection claims to have reached a position that the log has not"
                self.problems.append(Problem(cause, space.id, found.position))
            elif found.model and (trouble := self._trouble_with(found.model)):
                self.notes.append(f"space {space.id}: the {projection.name} projection was not compared. {trouble}")
            else:
                self._replay(projection, found)
                for table in projection.tables:
                    if table not in projection.unverified:
                        self._table(found, table)

    def _trouble_with(self, model: str) -> str | None:
        if model not in self._troubles:
            try:
                self._store.models.fetch(model)
            except Unavailable as error:
                self._troubles[model] = str(error)
        return self._troubles.get(model)

    def _copy_log(self, space: spaces.Space) -> int:
        with self._scratch.transaction(write=True) as tx:
            spaces.add(tx, space)
            append.start(tx, space.id)
            head = append.lock(tx, space.id)
            for batch in append.batches(survey.records(self._tx, space.id)):
                append.store(tx, head, batch)
            return head.position

    def _replay(self, projection: Projection, found: Generation) -> None:
        with self._scratch.transaction(write=True) as tx:
            generations.add(tx, found.space, projection.name, projection.version, "live", found.model)
        position = 0
        while position < found.position:
            with self._scratch.transaction(write=True) as tx:
                expected = generations.live(tx, found.space)[projection.name]
                runner.advance(projection, expected, found.position, projection.batch_events)
            self._report(f"Replaying {projection.name}", position := expected.position, found.position)
        # An erasure purges every generation at once, also one whose checkpoint has not reached it.
        with self._scratch.transaction(write=True) as tx:
            expected = generations.live(tx, found.space)[projection.name]
            for record in survey.records(tx, found.space, after=found.position):
                if record.type == PayloadsErased.NAME:
                    projection.apply(expected, [decode(record)])

    def _table(self, found: Generation, table: str) -> None:
        def complain(cause: str) -> None:
            self.problems.append(Problem(f"the {found.projection} projection, echo.{table}: {cause}", found.space))

        with self._scratch.transaction() as tx:
            columns = _columns(tx, table)  # from the scratch database, whose keys nobody has changed
            there = {(column.name, column.type) for column in _columns(self._tx, table)}
            if not there.issuperset((column.name, column.type) for column in columns):
                complain("the table is missing, or its columns have been changed")
                return
            expected = generations.live(tx, found.space)[found.projection]
            differences = self._differences(found, expected, table, columns)
            for difference in islice(differences, NAMED_ROWS):
                complain(difference)
            if more := sum(1 for _ in differences):
                complain(f"{more:,} more rows differ")

    def _differences(
        self, found: Generation, expected: Generation, table: str, columns: Sequence[_Column]
    ) -> Iterator[str]:
        key_names = [column.name for column in columns if column.in_key]
        both = heapq.merge(_rows(found, table, columns, 0), _rows(expected, table, columns, 1), key=itemgetter(0))
        for _, group in groupby(both, itemgetter(0)):
            self.rows += 1
            match [each[1:] for each in islice(group, 3)]:
                case [(0, row), (1, wanted)]:
                    if row == wanted or not (names := _differing(found.projection, columns, row, wanted)):
                        continue
                    fault = f"differs from the log in {', '.join(names)}"
                case [(1, row)]:
                    fault = "is missing"
                case [(_, row), *_]:
                    fault = "does not come from the log"
            key = ", ".join(f"{name} {value}" for name, value in zip(key_names, row, strict=False))
            yield f"the row {f'with {key} ' if key else ''}{fault}"


def _differing(projection: str, columns: Sequence[_Column], found: Row, expected: Row) -> list[str]:
    return [
        column.name
        for column, one, other in zip(columns, found, expected, strict=True)
        if one != other and not close(projection, one, other)
    ]


def close(projection: str, found: object, expected: object) -> bool:
    """Whether values that are not equal are near enough. Bit strings arrive as bytes, as `bytea` does."""
    if projection != vectors.NAME or not (isinstance(found, bytes) and isinstance(expected, bytes)):
        return False
    if len(found) != len(expected):
        return False
    return (int.from_bytes(found) ^ int.from_bytes(expected)).bit_count() <= MOST_DIFFERING_BITS * 8 * len(found)


def _columns(tx: Transaction, table: str) -> list[_Column]:
    """A table's columns besides space and generation, beginning with those of its key, in the key's order."""
    rows = tx.rows(
        """SELECT attname::text, atttypid::regtype::text, coalesce(attnum = ANY(conkey), false), attcollation <> 0
           FROM pg_attribute LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
           WHERE attrelid = to_regclass('echo.' || quote_ident(%(table)s)) AND attnum > 0 AND NOT attisdropped
             AND attname NOT IN ('space', 'generation')
           ORDER BY array_position(conkey, attnum), attnum""",
        table=table,
    )
    return [_Column(*row) for row in rows]


def _rows(generation: Generation, table: str, columns: Sequence[_Column], side: int) -> Iterator[tuple[Row, int, Row]]:
    """Each row after its key and `side`, in an order that Python shares: "C" sorts text by code point."""
    order = [
        sql.SQL('{} COLLATE "C"' if column.collatable else "{}").format(sql.Identifier(column.name))
        for column in columns
        if column.in_key
    ]
    statement = sql.SQL("SELECT {} FROM {} WHERE space = %(space)s AND generation = %(generation)s ORDER BY {}").format(
        sql.SQL(", ").join(sql.Identifier(column.name) for column in columns),
        sql.Identifier("echo", table),
        sql.SQL(", ").join([sql.Identifier("space"), *order]),
    )
    # The `content` of a record or link may be a megabyte.
    at_once = 16 if any(column.name == "content" for column in columns) else STREAM_ROWS
    for row in generation.tx.stream(
        statement.as_string(), at_once, space=generation.space, generation=generation.number
    ):
        yield row[: len(order)], side, row
