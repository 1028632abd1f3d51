"""One scope's log, and the points in it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import orjson

from echo_memory.errors import InvalidInput
from echo_memory.events import Event
from echo_memory.instants import Instant, to_instant
from echo_memory.log import erasure, read, spaces
from echo_memory.log.format import Entry
from echo_memory.log.read import Selection
from echo_memory.scopes import ALL, Caller
from echo_memory.storage.database import Database
from echo_memory.storage.transaction import Transaction
from echo_memory.text.dates import parse_time
from echo_memory.text.names import name_key

T = TypeVar("T")
E = TypeVar("E", bound=Event)
Work = Callable[[Transaction, list[Entry[Event]]], list[T]]
Point = int | float | str | datetime | None  # a position or a time; None and "now" are the end

BATCH = 1_000
BATCH_BYTES = 4_000_000  # of payloads, since a record's may be a megabyte
_SELECTED = 20 * BATCH  # positions at once
_NUMBER = re.compile(r"[-+#]?\d+(\.\d+)?(e[-+]?\d+)?")  # `log` prints a position as #12
_UNIX_SECONDS = 10**9  # a number from here on is a time after 2001, and not a position


@dataclass(frozen=True, slots=True)
class Log:
    """A space's log as far as `head`. Space 0 stands for one that nobody has written to."""

    database: Database
    scope: str
    space: int
    head: int
    among_others: bool
    clock: Instant = 0  # the time by which a record's expiry is judged

    @property
    def label(self) -> str | None:
        return self.scope if self.among_others else None

    def stream(self, wanted: Selection, work: Work[T], limit: int | None = None, newest: bool = False) -> Iterator[T]:
        """What `work` makes of some events, or of the first or the newest of them, a batch at a time.

        Events never change, so each batch is a transaction of its own, and a slow reader holds nothing open.
        """
        rest = replace(wanted, last=min(wanted.last, self.head))
        paged = limit is None and wanted.ids is None  # selecting by id reads every match, so that is done once
        while True:
            select = partial(read.select, space=self.space, wanted=rest, limit=_SELECTED if paged else limit)
            positions = self.database.read(partial(select, newest=newest))
            yield from self._in_batches(positions, work)
            if not paged or len(positions) < _SELECTED:
                return
            rest = replace(rest, first=positions[-1] + 1)

    def events(self, kind: type[E], after: int = 0) -> Iterator[E]:
        return self.stream(Selection([kind.NAME], after + 1), _events)

    def giving_name(self, kind: type[E], field: str, name: str) -> Iterator[E]:
        """The events of a type that have a name in a field. Payloads have no index, so the database sifts them."""
        key = name_key(name)
        words = re.findall("[a-z0-9]+", key)
        sifted = self.database.read(lambda tx: read.maybe_containing(tx, self.space, kind, words))
        return self._in_batches([at for at, body in sifted if _may_name(body, field, key)], _events)

    def until(self, point: Point, argument: str) -> "Log":
        """This log as it was at a point."""
        text = str(point).strip().lower()
        if point is None or text == "now":
            return replace(self, clock=self.database.read(read.now))
        if _NUMBER.fullmatch(text) and (number := float(text.removeprefix("#"))) < _UNIX_SECONDS:
            if self.among_others:
                raise InvalidInput(f"{argument}: each scope has its own positions: name one scope, or give a time")
            if not (0 <= number <= self.head and number == (position := int(number))):
                raise InvalidInput(
                    f"{argument}: there is no position {text[:30]}, as this log ends at {self.head}: "
                    "give a position up to that, `now`, or a time like 2024-01-02T15:04:05Z"
                )
            event = self.database.read(lambda tx: read.records(tx, self.space, position, position))
            return replace(self, head=position, clock=event[0].recorded_at if event else 0)
        try:
            time = to_instant(parse_time(point))
        except ValueError as error:
            raise InvalidInput(f"{argument}: {error}, or give a position") from None
        position = self.database.read(lambda tx: read.position_before(tx, self.space, time + 1))
        return replace(self, head=min(self.head, position), clock=time)

    def _in_batches(self, positions: list[int], work: Work[T]) -> Iterator[T]:
        def run(tx: Transaction, batch: list[int]) -> list[T]:
            entries = read.at(tx, self.space, batch)
            erasure.refuse_lost_payloads(tx, self.space, entries)
            return work(tx, entries)

        for start in range(0, len(positions), BATCH):
            part = positions[start : start + BATCH]
            sized = partial(read.in_batches, space=self.space, positions=part, payload_bytes=BATCH_BYTES)
            for batch in self.database.read(sized):
                yield from self.database.read(partial(run, batch=batch))


def _may_name(body: bytes, field: str, key: str) -> bool:
    try:
        return name_key(orjson.loads(body)[field]) == key
    except (ValueError, LookupError, TypeError, AttributeError):
        return True  # it is damaged, which the checked read then reports


def _events(_: Transaction, batch: list[Entry[Event]]) -> list[Any]:
    return [entry.event for entry in batch]


def open_logs(database: Database, caller: Caller, scope: str) -> list[Log]:
    def find(tx: Transaction) -> list[Log]:
        found = {
            word: space.id if (space := spaces.find(tx, name)) else 0 for word, name in caller.readable(scope).items()
        }
        several = scope.lower() == ALL or len(found) > 1
        return [Log(database, word, space, read.last_position(tx, space), several) for word, space in found.items()]

    return database.read(find)
