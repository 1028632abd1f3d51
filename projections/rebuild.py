"""Builds a projection anew beside the live one, and swaps the two when the new one has caught up."""

import time

from echo_memory.errors import Damaged
from echo_memory.log import append, read
from echo_memory.projections import generations, runner
from echo_memory.projections.generations import Generation
from echo_memory.projections.projection import Projection
from echo_memory.storage.database import Database
from echo_memory.storage.transaction import Transaction


def rebuild(
    database: Database,
    projection: Projection,
    space: int,
    *,
    model: str | None = None,
    report: runner.Report | None = None,
) -> None:
    """Start from the first event, while reads and writes go on. Without `model`, the recorded one is kept.

    What an earlier rebuild left is not carried on: whatever spoiled the live rows may have spoiled those too.
    """
    database.write(lambda tx: _begin(tx, projection, space, model))
    database.write(lambda tx: _sweep(tx, projection, space))
    while not _finish(database, projection, space, runner.Turn(report=report)):
        pass


def update(database: Database, projection: Projection, space: int, turn: runner.Turn) -> bool:
    """Catch up with the log, by a rebuild if no live generation is usable. Returns whether no more can be done."""
    if not database.read(lambda tx: _has_usable(tx, projection, space)):
        turn.write(database, lambda tx: _begin_unless_begun(tx, projection, space))
        # There is nothing better to serve, and queries can do with part of a projection that is allowed to lag.
        if not _finish(database, projection, space, turn, even_halted=not projection.inline):
            return False
    progress = runner.catch_up(database, projection, space, "live", turn)
    return bool(progress and (progress.done or progress.halted))


def _has_usable(tx: Transaction, projection: Projection, space: int) -> bool:
    return runner.usable(projection, generations.live(tx, space).get(projection.name), read.last_position(tx, space))


def _begin_unless_begun(tx: Transaction, projection: Projection, space: int) -> None:
    """Every process that misses the projection comes here. The first begins, and the others lend a hand."""
    head = append.lock(tx, space)
    others = generations.of(tx, space, projection.name)
    if not any(other.state != "retired" and runner.usable(projection, other, head.position) for other in others):
        _begin(tx, projection, space, None)


def _begin(tx: Transaction, projection: Projection, space: int, model: str | None) -> None:
    append.lock(tx, space)
    existing = generations.of(tx, space, projection.name)
    for generation in existing:
        runner.check_version(projection, generation)
    if not existing:  # the checkpoints were dropped, but perhaps not the rows that they counted
        generations.delete_rows(tx, space, projection.tables)
    _retire(generations.lock(tx, space, projection.name, "building"))
    model = model or generations.recorded_model(existing)
    generations.add(tx, space, projection.name, projection.version, "building", model)


def _finish(
    database: Database, projection: Projection, space: int, turn: runner.Turn, *, even_halted: bool = False
) -> bool:
    """Fill the generation that is being built and put it in place. Returns false if there is more to do."""
    progress = runner.catch_up(database, projection, space, "building", turn)
    if progress and progress.halted and not even_halted:
        raise halted(projection, progress.halted)
    if progress and not (progress.done or progress.halted):
        return False
    if not tend(database, projection, space, turn):
        return False
    if swapped := turn.write(database, lambda tx: _swap(tx, projection, space, progress)):
        tend(database, projection, space, turn)
        database.write(lambda tx: _sweep(tx, projection, space))
    return swapped


def tend(database: Database, projection: Projection, space: int, turn: runner.Turn) -> bool:
    """A query's turn leaves this to others, as it can take minutes. Returns false if it has yet to be done."""
    while not (turn.for_query or projection.tend(database, space)):
        if not turn.wait:
            return False
        time.sleep(0.2)
    return True


def halted(projection: Projection, cause: str) -> Damaged:
    return Damaged(f"the {projection.name} projection halted at {cause}. Mend that, then run `echo-memory rebuild`")


def _swap(tx: Transaction, projection: Projection, space: int, reached: runner.Progress | None) -> bool:
    # Under the head lock no write is between reading the live generation and updating it.
    head = append.lock(tx, space)
    if all(generation.state != "building" for generation in generations.of(tx, space, projection.name)):
        return True  # another process finished it
    building = generations.lock(tx, space, projection.name, "building") if reached else None
    if not (building and reached) or building.position < reached.position:
        return False  # another process is at work on it, or has begun again
    runner.check_version(projection, building)
    while projection.inline and building.position < head.position:
        runner.advance(projection, building, head.position, projection.batch_events)
    _retire(generations.lock(tx, space, projection.name, "live"))
    building.state = "live"
    generations.save(building)
    return True


def _retire(generation: Generation | None) -> None:
    if generation:
        generation.state = "retired"
        generations.save(generation)


def _sweep(tx: Transaction, projection: Projection, space: int) -> None:
    """Delete what is retired. A query that began before the swap still sees it, in its snapshot."""
    for generation in generations.lock_retired(tx, space, projection.name):
        generations.delete_rows(tx, space, projection.tables, generation.number)
        generations.remove(generation)
