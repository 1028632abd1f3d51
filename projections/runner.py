"""Applies events to projections. It owns the batches, transactions and checkpoints; handlers own none."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import psycopg

from echo_memory.errors import Incompatible, Unavailable
from echo_memory.events import Event
from echo_memory.log import erasure, read
from echo_memory.log.format import Entry, decode
from echo_memory.projections import generations
from echo_memory.projections.generations import Generation, State
from echo_memory.projections.projection import Projection
from echo_memory.storage.database import Database
from echo_memory.storage.transaction import AT_SPACE, Transaction

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Progress:
    space: int
    projection: str
    position: int
    head: int
    halted: str | None = None

    @property
    def done(self) -> bool:
        return self.position >= self.head


Report = Callable[[Progress], None]


@dataclass(frozen=True, slots=True)
class Turn:
    """How a caller wants projecting done."""

    deadline: float = float("inf")  # by the monotonic clock: no batch but the first begins after it
    wait: bool = True  # for another process that is at work on the generation
    report: Report | None = None
    for_query: bool = False  # someone is waiting for an answer

    def write(self, database: Database, work: Callable[[Transaction], T]) -> T:
        """A query waits for no lock beyond its deadline: `Unavailable` is raised instead."""

        def limited(tx: Transaction) -> T:
            if self.for_query:
                milliseconds = max(1, int(1000 * (self.deadline - time.monotonic())))
                tx.connection.execute(f"SET LOCAL lock_timeout = {milliseconds:d}", prepare=False)
            return work(tx)

        return database.write(limited)


def apply(projection: Projection, generation: Generation, entries: Sequence[Entry[Event]]) -> None:
    """Apply the events that follow a checkpoint, and move it, in the caller's transaction."""
    before = generation.position
    projection.apply(generation, entries)
    generation.position = entries[-1].position
    generations.save(generation)
    if generation.position >= 32 and generation.position.bit_length() > before.bit_length():
        # The planner's statistics must not lag far behind young tables.
        generation.execute(f"SELECT echo.analyse_outgrown() {AT_SPACE}")


def advance(projection: Projection, generation: Generation, head: int, most: int) -> None:
    """Apply one batch from the log to a generation that the caller has locked."""
    if projection.types:
        _advance_sparsely(projection, generation, head, most)
        return
    tx, space, first = generation.tx, generation.space, generation.position + 1
    last = read.fitting(tx, space, first, min(head, generation.position + most), projection.batch_bytes)
    _replay(projection, generation, list(map(decode, read.checked_records(tx, space, first, last))))


def _replay(projection: Projection, generation: Generation, entries: Sequence[Entry[Event]]) -> None:
    erasure.refuse_lost_payloads(generation.tx, generation.space, entries)
    apply(projection, generation, entries)


def _advance_sparsely(projection: Projection, generation: Generation, head: int, most: int) -> None:
    """Read only the events of the projection's types, so that an import of facts costs it next to nothing."""
    tx, space, first = generation.tx, generation.space, generation.position + 1
    # A batch of one is the very next event, so that a failure is put at its true position.
    positions = read.select(tx, space, read.Selection(projection.types, first, head), most)
    if most == 1 and positions and positions[0] > first:
        positions, head = [], positions[0] - 1
    if positions:
        _replay(projection, generation, read.at(tx, space, positions))
    if len(positions) < most and generation.position < head:
        generation.position = head
        generations.save(generation)


def check_version(projection: Projection, generation: Generation) -> None:
    if generation.version > projection.version:
        raise Incompatible(
            f"the {projection.name} projection was built by a newer version of Echo Memory: upgrade this installation"
        )


def usable(projection: Projection, generation: Generation | None, head: int) -> bool:
    """Whether a generation needs nothing but the events after its checkpoint."""
    if generation is None:
        return False
    check_version(projection, generation)
    return generation.version == projection.version and generation.position <= head


def catch_up(database: Database, projection: Projection, space: int, state: State, turn: Turn) -> Progress | None:
    """Bring a generation up to the head, or as far as the turn allows, a transaction for each batch.

    Returns None if no such generation is usable, or if another process is at work on it and the turn does not wait.
    """
    most = projection.batch_events
    while True:
        try:
            step = partial(_step, projection=projection, space=space, state=state, most=most, wait=turn.wait)
            progress = turn.write(database, step)
        except _BatchFailed as failure:
            most = failure.size // 2  # close in on the event that fails, applying all before it
            continue
        if progress and turn.report:
            turn.report(progress)
        if not progress or progress.done or progress.halted or time.monotonic() >= turn.deadline:
            return progress


class _BatchFailed(Exception):
    def __init__(self, size: int) -> None:
        self.size = size


def _step(tx: Transaction, projection: Projection, space: int, state: State, most: int, wait: bool) -> Progress | None:
    generation = generations.lock(tx, space, projection.name, state, wait=wait)
    head = read.last_position(tx, space)
    if not (generation and usable(projection, generation, head)):
        return None
    before = generation.position
    if before < head and not generation.halted:
        try:
            with tx.connection.transaction():  # a savepoint
                advance(projection, generation, head, most)
        except (Unavailable, Incompatible, MemoryError, psycopg.OperationalError, psycopg.ProgrammingError):
            raise  # no fault of the event
        except Exception as error:
            if (size := min(most, head - before)) > 1:
                raise _BatchFailed(size) from error
            generation.position = before
            generation.halted = f"position {before + 1}: {_cause(error)}"
            generations.save(generation)
    return Progress(space, projection.name, generation.position, head, generation.halted)


def _cause(error: Exception) -> str:
    """Short, and storable whatever the error quotes."""
    return f"{type(error).__name__}: " + repr(str(error).partition("\n")[0][:300])[1:-1]
