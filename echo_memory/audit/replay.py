"""What memory held at the end of a log, and how a shorter and a longer one differ.

Facts are read a batch at a time, each batch with the later events that name its facts, so nothing grows with the log.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast, get_args

from echo_memory.audit.logs import BATCH, Log
from echo_memory.events import Event, FactRecorded, FactRestored, FactRetracted, FactSuperseded, PayloadsErased
from echo_memory.log import erasure, read
from echo_memory.log.format import Entry
from echo_memory.log.read import Selection
from echo_memory.projections.graph import fact_handlers
from echo_memory.projections.graph.fact_handlers import Change
from echo_memory.projections.graph.facts import Fact
from echo_memory.recall.reply import held_fields
from echo_memory.recall.results import HeldFact
from echo_memory.storage.transaction import Transaction

_CHANGES = [kind.NAME for kind in get_args(Change)]


def current(tx: Transaction, log: Log, recorded: Sequence[Entry[Event]]) -> list[Fact]:
    """Those of some recorded facts that were current at a log's end, as they were then. An erased fact never is."""
    known = [cast(Entry[FactRecorded], entry) for entry in recorded if entry.position <= log.head]
    erasure.refuse_lost_payloads(tx, log.space, known)
    facts = {entry.event.fact_id: fact_handlers.recorded(entry) for entry in known if not entry.erased}
    changes = read.select(tx, log.space, Selection(_CHANGES, last=log.head, ids=facts), None)
    for start in range(0, len(changes), BATCH):
        for entry in read.at(tx, log.space, changes[start : start + BATCH]):
            if (change := cast(Change, entry.event)).fact_id in facts:
                facts[change.fact_id] = fact_handlers.changed(facts[change.fact_id], change)
    return [
        fact for fact in facts.values() if fact.current and (fact.shown_until is None or fact.shown_until > log.clock)
    ]


def present(tx: Transaction, log: Log, facts: list[Fact]) -> list[HeldFact]:
    actors = read.actors(tx, log.space, {fact.actor for fact in facts})
    return [HeldFact(**held_fields(fact, actors[fact.actor].agent, log.label)) for fact in facts]


def held(log: Log, after: int = 0) -> Iterator[HeldFact]:
    """The current facts, in the order in which they were recorded."""
    recorded = Selection([FactRecorded.NAME], after + 1)
    return log.stream(recorded, lambda tx, batch: present(tx, log, current(tx, log, batch)))


def added(start: Log, end: Log) -> Iterator[HeldFact]:
    yield from _turned(start, end, [FactRestored.NAME], held_in=end, missing_in=start)
    yield from held(end, after=start.head)


def removed(start: Log, end: Log) -> Iterator[HeldFact]:
    """The facts that only expired come last."""
    unexpired = replace(end, clock=start.clock)

    def lasted(tx: Transaction, fact_ids: Sequence[str]) -> list[HeldFact]:
        recorded = read.naming(tx, start.space, fact_ids, FactRecorded)
        kept = {fact.id for fact in current(tx, unexpired, recorded)}
        return present(tx, start, [fact for fact in current(tx, start, recorded) if fact.id in kept])

    yield from _turned(start, end, [FactSuperseded.NAME, FactRetracted.NAME], held_in=start, missing_in=unexpired)
    expired = start.database.read(lambda tx: read.expiring(tx, start.space, start.clock, end.clock))
    for first in range(0, len(expired), BATCH):
        yield from start.database.read(partial(lasted, fact_ids=expired[first : first + BATCH]))


def erased(start: Log, end: Log) -> Iterator[str]:
    return (fact_id for event in end.events(PayloadsErased, after=start.head) for fact_id in event.fact_ids)


def _turned(start: Log, end: Log, types: list[str], *, held_in: Log, missing_in: Log) -> Iterator[HeldFact]:
    """The facts from before `start` that such events touched, and that were current at one end only."""
    space, between = end.space, Selection(types, start.head + 1)

    def work(tx: Transaction, batch: list[Entry[Event]]) -> list[HeldFact]:
        touched = {cast(Change, entry.event).fact_id for entry in batch}
        # A fact that turned more than once belongs to the batch with its first turn.
        earlier = read.selected(tx, space, replace(between, last=batch[0].position - 1, ids=touched))
        touched -= {cast(Change, entry.event).fact_id for entry in earlier}
        recorded = [entry for entry in read.naming(tx, space, touched, FactRecorded) if entry.position <= start.head]
        both = {fact.id for fact in current(tx, missing_in, recorded)}
        return present(tx, end, [fact for fact in current(tx, held_in, recorded) if fact.id not in both])

    return end.stream(between, work)
