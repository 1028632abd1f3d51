"""The few ways in which the rest of the product talks to PostgreSQL."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any

import psycopg
from psycopg import sql

Row = tuple[Any, ...]
Connection = psycopg.Connection[Row]

# Ends a SELECT that must run where a space's rows are: under Citus, on a worker.
AT_SPACE = "FROM echo.head WHERE space = %(space)s"

STREAM_ROWS = 500
_STREAMS = count()


class Transaction:
    """Runs statements with named parameters, inside a transaction that `Database` began."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._cursor = connection.cursor(binary=True)
        self._changes = connection.cursor(binary=True)  # apart, so that a late answer is never taken for a query's

    @contextmanager
    def pipelined(self) -> Iterator[None]:
        """Send changes without waiting for their answers, so that the server works while the next is made.

        A failure is raised later in the block, and `execute` has no count. For a few rows: `copy` sends each alone.
        """
        with self.connection.pipeline():
            yield

    def execute(self, statement: str, /, **parameters: object) -> int:
        """Run a statement, and return how many rows it changed."""
        return self._changes.execute(statement, parameters).rowcount

    def rows(self, statement: str, /, **parameters: object) -> list[Row]:
        return self._cursor.execute(statement, parameters).fetchall()

    def row(self, statement: str, /, **parameters: object) -> Row | None:
        return self._cursor.execute(statement, parameters).fetchone()

    def value(self, statement: str, /, **parameters: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        row = self.row(statement, **parameters)
        return row[0] if row else None

    def stream(self, statement: str, at_once: int = STREAM_ROWS, /, **parameters: object) -> Iterator[Row]:
        """Any number of rows, fetched a few at a time. Other statements may run meanwhile."""
        name = f"stream_{next(_STREAMS)}"
        self.connection.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {statement}", parameters, prepare=False)
        while rows := self._cursor.execute(f"FETCH {at_once:d} FROM {name}", prepare=False).fetchall():
            yield from rows
        self.connection.execute(f"CLOSE {name}", prepare=False)

    def copy(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
        """Insert rows into a table of the schema. `columns` gives each column's name and type."""
        copying, inserting = _statements(table, *columns)
        if self.connection.pgconn.pipeline_status:  # which forbids COPY
            for row in rows:
                self._changes.execute(inserting, row)
            return
        with self._changes.copy(copying) as copy:
            copy.set_types(list(columns.values()))
            for row in rows:
                copy.write_row(row)


@cache
def _statements(table: str, *columns: str) -> tuple[str, str]:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    target = sql.SQL("{} ({})").format(sql.Identifier("echo", table), names).as_string()
    values = ", ".join(["%s"] * len(columns))
    return f"COPY {target} FROM STDIN (FORMAT BINARY)", f"INSERT INTO {target} VALUES ({values})"


def integers(values: Iterable[int]) -> str:
    """A `bigint[]` literal. psycopg adapts lists item by item in Python, which would dominate a query's time."""
    return "{" + ",".join(map(str, values)) + "}"


def strings(values: Iterable[str]) -> str:
    """A `text[]` literal, to be passed as a parameter, for the same reason."""
    return "{" + ",".join('"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"' for value in values) + "}"
