"""Generations: the copies of a projection for one space, each with its checkpoint.

One generation is live and answers queries. A rebuild fills another beside it, and then retires the first.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from psycopg import sql

from echo_memory.storage.transaction import Row, Transaction, integers, strings

HERE = "space = %(space)s AND generation = %(generation)s"  # in a statement of a `Generation`

State = Literal["building", "live", "retired"]


@dataclass(slots=True)
class Generation:
    """A generation as one transaction sees it. Its statements get the parameters `space` and `generation`."""

    tx: Transaction
    space: int
    projection: str
    number: int
    version: int
    state: State
    position: int
    model: str | None
    halted: str | None

    def execute(self, statement: str, /, **parameters: object) -> int:
        return self.tx.execute(statement, space=self.space, generation=self.number, **parameters)

    def rows(self, statement: str, /, **parameters: object) -> list[Row]:
        return self.tx.rows(statement, space=self.space, generation=self.number, **parameters)

    def value(self, statement: str, /, **parameters: object) -> Any:
        return self.tx.value(statement, space=self.space, generation=self.number, **parameters)

    def copy(self, table: str, columns: Mapping[str, str], rows: Sequence[Iterable[object]]) -> None:
        if rows:
            keyed = ((self.space, self.number, *row) for row in rows)
            self.tx.copy(table, {"space": "int8", "generation": "int4", **columns}, keyed)


_SELECT = """SELECT space, projection, generation, version, state, position, model, halted
             FROM echo.generation WHERE space = %(space)s"""
_ORDER = " ORDER BY projection, generation"


def every(tx: Transaction, space: int) -> list[Generation]:
    return [Generation(tx, *row) for row in tx.rows(_SELECT + _ORDER, space=space)]


def of(tx: Transaction, space: int, projection: str) -> list[Generation]:
    return [generation for generation in every(tx, space) if generation.projection == projection]


def recorded_model(found: Sequence[Generation]) -> str | None:
    """The model of a projection's live generation or, if it has lost that, of its oldest."""
    return next((each.model for each in sorted(found, key=lambda each: each.state != "live") if each.model), None)


def live(tx: Transaction, space: int) -> dict[str, Generation]:
    return {generation.projection: generation for generation in every(tx, space) if generation.state == "live"}


def lock(tx: Transaction, space: int, projection: str, state: State, *, wait: bool = True) -> Generation | None:
    """Lock a checkpoint, so that the next events are applied by this transaction and no other."""
    row = tx.row(
        _SELECT + " AND projection = %(projection)s AND state = %(state)s AND state <> 'retired' FOR UPDATE"
        + ("" if wait else " SKIP LOCKED"),
        space=space,
        projection=projection,
        state=state,
    )  # fmt: skip
    return Generation(tx, *row) if row else None


def lock_every(tx: Transaction, space: int) -> list[Generation]:
    return [Generation(tx, *row) for row in tx.rows(_SELECT + _ORDER + " FOR UPDATE", space=space)]


def lock_retired(tx: Transaction, space: int, projection: str) -> list[Generation]:
    """Leaves out those that another transaction is deleting."""
    statement = _SELECT + " AND projection = %(projection)s AND state = 'retired' FOR UPDATE SKIP LOCKED"
    return [Generation(tx, *row) for row in tx.rows(statement, space=space, projection=projection)]


def spaces_behind(tx: Transaction, versions: Mapping[str, int]) -> list[int]:
    """The spaces in which any of these projections has work that it can do."""
    # Here and in `lag`, a plain join that was planned for a few spaces would compare every space with every other.
    rows = tx.rows(
        """SELECT h.space FROM echo.head h, LATERAL (
               SELECT count(*) AS idle FROM echo.generation g
               WHERE g.space = h.space AND state = 'live' AND (g.position = h.position OR halted IS NOT NULL)
                 AND version >= (%(versions)s::int[])[array_position(%(names)s::text[], projection)]) g
           WHERE idle < %(count)s""",
        names=strings(versions),
        versions=integers(versions.values()),
        count=len(versions),
    )
    return [space for (space,) in rows]


@dataclass(frozen=True, slots=True)
class Lag:
    """How far a projection is behind, over all spaces."""

    events: int
    halted: int  # spaces


def lag(tx: Transaction, projection: str) -> Lag:
    ((events, halted),) = tx.rows(
        """SELECT coalesce(sum(h.position - coalesce(g.position, 0)), 0)::bigint, count(halted) FROM echo.head h
           LEFT JOIN LATERAL (SELECT position, halted FROM echo.generation g
                              WHERE g.space = h.space AND state = 'live' AND projection = %(projection)s
                              LIMIT 1) g ON true""",
        projection=projection,
    )
    return Lag(events, halted)


def retire_everywhere(tx: Transaction, projection: str) -> None:
    tx.execute("UPDATE echo.generation SET state = 'retired' WHERE projection = %(name)s", name=projection)


def add(tx: Transaction, space: int, projection: str, version: int, state: State, model: str | None = None) -> None:
    """Start an empty generation. The caller holds the head lock, so that two cannot take one number."""
    tx.execute(
        """INSERT INTO echo.generation (space, projection, generation, version, state, model)
           SELECT %(space)s, %(projection)s, coalesce(max(generation), 0) + 1, %(version)s, %(state)s, %(model)s
           FROM echo.generation WHERE space = %(space)s AND projection = %(projection)s""",
        space=space,
        projection=projection,
        version=version,
        state=state,
        model=model,
    )


def save(generation: Generation) -> None:
    generation.execute(
        """UPDATE echo.generation SET state = %(state)s, position = %(position)s, model = %(model)s,
                                      halted = %(halted)s
           WHERE space = %(space)s AND projection = %(projection)s AND generation = %(generation)s""",
        projection=generation.projection,
        state=generation.state,
        position=generation.position,
        model=generation.model,
        halted=generation.halted,
    )


def remove(generation: Generation) -> None:
    statement = f"DELETE FROM echo.generation WHERE {HERE} AND projection = %(projection)s"
    generation.execute(statement, projection=generation.projection)


def delete_rows(tx: Transaction, space: int, tables: Iterable[str], number: int | None = None) -> None:
    """Empty one generation of a projection's tables, or all of them."""
    statement = sql.SQL("DELETE FROM {} WHERE space = %(space)s AND generation BETWEEN %(low)s AND %(high)s")
    for table in tables:
        named = statement.format(sql.Identifier("echo", table)).as_string()
        tx.execute(named, space=space, low=number or 0, high=number or 2**31 - 1)
