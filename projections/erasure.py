"""Takes erased text out of every generation at once, rather than when each reaches the erasure in its turn."""

from collections.abc import Sequence

from echo_memory.errors import Incompatible
from echo_memory.events import PayloadsErased
from echo_memory.log import read
from echo_memory.log.format import Entry
from echo_memory.projections import generations, runner
from echo_memory.projections.projection import Projection
from echo_memory.storage.transaction import Transaction


def erase_everywhere(
    tx: Transaction, projections: Sequence[Projection], space: int, erasures: Sequence[Entry[PayloadsErased]]
) -> None:
    """The caller holds the head lock, so no generation is added, and deletes the payloads in this transaction."""
    # A batch that has read the payloads holds its generation's lock. So it commits before its rows are looked for
    # here, and the batch after it finds the payloads gone.
    found, head = generations.lock_every(tx, space), read.last_position(tx, space)
    if unknown := {generation.projection for generation in found} - {projection.name for projection in projections}:
        raise Incompatible(f"this version cannot erase from the {min(unknown)} projection: upgrade this installation")
    for projection in projections:
        own = [generation for generation in found if generation.projection == projection.name]
        if not own:  # the checkpoints were dropped, but perhaps not the rows that they counted
            generations.delete_rows(tx, space, projection.tables)
        for generation in own:
            if runner.usable(projection, generation, head) and generation.state != "retired":
                if not (projection.inline and generation.state == "live"):  # that one applied them as they were added
                    (projection.erase or projection.apply)(generation, erasures)
            else:
                generations.delete_rows(tx, space, projection.tables, generation.number)
                generation.position = 0
            generation.halted = None  # the cause may quote the text. If the event still fails, it halts again
            generations.save(generation)
