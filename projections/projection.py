"""What a projection is: a name, a version, its tables and its handlers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from echo_memory.events import Event
from echo_memory.log.format import Entry
from echo_memory.projections.generations import Generation
from echo_memory.storage.database import Database


@dataclass(frozen=True)
class Projection:
    name: str
    version: int  # raise it when the same events would give other rows: every space then rebuilds by itself
    tables: tuple[str, ...]
    apply: Callable[[Generation, Sequence[Entry[Event]]], None]
    inline: bool  # updated in each write's own transaction, rather than afterwards by a worker
    # Looks after what is not rows, such as indexes, once a space has caught up. Returns false if it has to wait.
    tend: Callable[[Database, int], bool] = lambda database, space: True
    unverified: tuple[
        str, ...
    ] = ()  # of its tables, those that only point to rows of the others, and vary with batches
    batch_events: int = 5_000
    batch_bytes: int = 4_000_000  # of payload
    types: tuple[str, ...] = ()  # the only events that it needs to be given. Default: all
    erase: Callable[[Generation, Sequence[Entry[Event]]], None] | None = None  # ahead of its turn. Default: `apply`
