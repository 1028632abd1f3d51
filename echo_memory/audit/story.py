"""The story of one fact or entity. However much happened to it, a story is short, and says what it leaves out."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from echo_memory.audit import tiers
from echo_memory.audit.mentions import Mentions, quoted
from echo_memory.audit.results import Story
from echo_memory.audit.telling import tell
from echo_memory.audit.wording import MUTATION_TYPES, SHOWN, counted, when
from echo_memory.events import (
    EVENT_TYPES,
    EntityCreated,
    EntityMerged,
    EntitySplit,
    Event,
    FactRecorded,
    FactRestored,
    FactRetracted,
    FactsCooled,
    FactsRecalled,
    FactSuperseded,
    PayloadsErased,
    RecordWritten,
)
from echo_memory.instants import Instant
from echo_memory.log import ids, read
from echo_memory.log.format import Entry
from echo_memory.log.read import Selection
from echo_memory.log.spaces import Space
from echo_memory.storage.transaction import Transaction

E = TypeVar("E", bound=Event)

ENDS = 3  # of each type of event, the first and the last so many are told
NEAREST_LINKS = 10  # of a chain of replacements, each way; its last link is told too
FOLLOWED_LINKS = 1_000
NEWEST_FACTS = 10

_FATES = {FactRetracted.NAME, FactRestored.NAME, PayloadsErased.NAME}
_TOLD = {*SHOWN, FactsRecalled.NAME, FactsCooled.NAME} - {FactSuperseded.NAME}  # replacements are told as chains


class _Gathering:
    """The positions of the events to tell, and what is left out."""

    def __init__(self, tx: Transaction, space: int, origin: Entry[Event]) -> None:
        self.tx, self.space = tx, space
        self.positions = {origin.position}
        self.left_out: list[str] = []

    def add_events_of(self, ids: Collection[str], types: Collection[str]) -> set[str]:
        """Returns the other types of event that there are."""
        others = set()
        for one_id, kind, count, positions in read.sample(self.tx, self.space, ids, ENDS):
            if kind not in types:
                others.add(kind)
                continue
            self.positions.update(positions)
            if count > 2 * ENDS:
                self.left_out.append(f"{count - 2 * ENDS:,} of the {count:,} {MUTATION_TYPES[kind]} events of {one_id}")
        return others

    def add_chain(self, fact_id: str, *, onward: bool) -> list[str]:
        """Returns the facts that the told links lead to, nearest first."""
        links = read.replacements(self.tx, self.space, fact_id, FOLLOWED_LINKS + 1, onward=onward)
        told = links[:NEAREST_LINKS] + links[NEAREST_LINKS:][-1:]
        way = "later" if onward else "earlier"
        if len(links) > FOLLOWED_LINKS:
            self.left_out.append(f"the chain of {way} replacements beyond {told[-1][1]}, where it may go on")
        if len(links) > len(told):
            skipped = counted(len(links) - len(told), f"{way} replacement")
            self.left_out.append(f"{skipped} between {told[-2][1]} and {told[-1][1]}")
        self.positions.update(position for position, _ in told)
        return [fact for _, fact in told]


def of_fact(tx: Transaction, space: Space, fact_id: str) -> Story | None:
    """A record's id stands for the fact of its latest version."""
    if fact_id.startswith(ids.RECORD):
        latest = read.selected(tx, space.id, Selection([RecordWritten.NAME], ids=[fact_id]), 1, newest=True)
        fact_id = next((e.event.fact_id for e in _of(latest, RecordWritten)), fact_id)
    origins = [e for e in read.naming(tx, space.id, [fact_id], FactRecorded) if e.event.fact_id == fact_id]
    if not origins:
        return None
    origin, fact = origins[0], origins[0].event
    found = _Gathering(tx, space.id, origin)
    later: list[str] = []
    if FactSuperseded.NAME in found.add_events_of({fact_id, fact.source_id, fact.target_id}, _TOLD):
        later = found.add_chain(fact_id, onward=True)
        chain = {*later, *found.add_chain(fact_id, onward=False)} - {fact_id}
        found.add_events_of(chain, {*_FATES, RecordWritten.NAME})
        found.positions.update(read.select(tx, space.id, Selection([FactRecorded.NAME], ids=chain), None))
    entries = read.at(tx, space.id, found.positions)
    names = Mentions(tx, space.id, entries)

    status, state = _fact_state(entries, origin, names, read.now(tx) if fact.shown_until else 0)
    if status == "replaced" and len(later) > 1:
        state += f" The chain of replacements leads on to {names.fact(later[-1])}."
    standing = tiers.of_fact(tx, space.id, fact_id, entries, status == "current")
    written = (
        f"{names.who(origin.actor)} wrote it on {when(origin.recorded_at)}, in the episode at position {fact.episode}"
    )
    weight = f", with the confidence “{fact.confidence}”"
    return Story(
        fact_id=fact_id,
        fact=fact.sentence or None,
        status=status,
        scope=space.name.kind,
        summary=f"{state} {written} of {_place(space)}{weight}.{standing.sentence}",
        tier=standing.tier,
        within=[entry.event.summary_id for entry in standing.above],
        events=tell(entries, names, brief=True),
        left_out=sorted(found.left_out),
    )


def of_entity(tx: Transaction, space: Space, entity_id: str) -> Story | None:
    origins = read.naming(tx, space.id, [entity_id], EntityCreated)
    if not origins:
        return None
    origin = origins[0]
    found = _Gathering(tx, space.id, origin)
    found.add_events_of([entity_id], EVENT_TYPES)
    count, newest = read.facts_on(tx, space.id, entity_id, NEWEST_FACTS)
    if count > len(newest):
        found.left_out.append(f"the oldest {count - len(newest):,} of its {count:,} facts")
    found.positions.update(newest)
    facts = {entry.event.fact_id for entry in _of(read.at(tx, space.id, newest), FactRecorded)}
    found.add_events_of(facts, {*_FATES, FactSuperseded.NAME})
    link = _last_link(tx, space.id, entity_id)
    found.positions.update([link.position] if link else [])
    entries = read.at(tx, space.id, found.positions)
    names = Mentions(tx, space.id, entries)

    if origin.erased:
        status, state = "erased", _erased_state("entity", entries, origin, names)
    elif link and isinstance(link.event, EntityMerged):
        status, state = "merged", f"This entity is merged into {names.entity(link.event.parent_id)}."
    else:
        status, state = "current", f"This entity has the type {quoted(origin.event.entity_type)}."
    added = f"{names.who(origin.actor)} added it to {_place(space)} on {when(origin.recorded_at)}"
    return Story(
        node_id=entity_id,
        name=origin.event.name or None,
        status=status,
        scope=space.name.kind,
        summary=f"{state} {added}. {counted(count, 'fact has', 'facts have')} named it.",
        events=tell(entries, names, brief=True),
        left_out=sorted(found.left_out),
    )


def _last_link(tx: Transaction, space: int, entity_id: str) -> Entry[EntityMerged | EntitySplit] | None:
    """An entity's own last merge or split, which may lie among many merges of others into it."""
    links: list[Entry[EntityMerged | EntitySplit]] = [
        *read.naming(tx, space, [entity_id], EntityMerged),
        *read.naming(tx, space, [entity_id], EntitySplit),
    ]
    return max((e for e in links if e.event.entity_id == entity_id), key=lambda e: e.position, default=None)


def _fact_state(
    entries: Sequence[Entry[Event]], origin: Entry[FactRecorded], names: Mentions, now: Instant
) -> tuple[str, str]:
    if origin.erased:
        return "erased", _erased_state("fact", entries, origin, names)
    own = [entry for entry in entries if getattr(entry.event, "fact_id", None) == origin.event.fact_id]
    marks = [entry for entry in own if isinstance(entry.event, FactRetracted | FactRestored)]
    if marks and isinstance(marks[-1].event, FactRetracted):
        return "forgotten", f"This fact was retracted on {when(marks[-1].recorded_at)}."
    if endings := _of(own, FactSuperseded):
        ending = endings[-1].event
        return "replaced", f"This fact held until {when(ending.valid_to)}, and then: {names.fact(ending.successor_id)}."
    if (until := origin.event.shown_until) == 0:
        return "current", "This fact is pipeline data, which recall never shows."
    if until is not None and until <= now:
        return "expired", f"This fact expired on {when(until)}."
    return "current", "This fact is current."


def _erased_state(what: str, entries: Sequence[Entry[Event]], origin: Entry[Event], names: Mentions) -> str:
    for erasure in _of(entries, PayloadsErased):
        if origin.position in erasure.event.positions:
            return f"{names.who(erasure.actor)} erased this {what} on {when(erasure.recorded_at)}."
    return f"The text of this {what} is missing, and no erasure accounts for it: run `echo-memory verify`."


def _of(entries: Sequence[Entry[Event]], kind: type[E]) -> list[Entry[E]]:
    return [entry for entry in entries if isinstance(entry.event, kind)]  # type: ignore[misc]


def _place(space: Space) -> str:
    name = space.name
    return f"the {name.kind} memory of {f'{name.agent} (for {name.owner})' if name.agent else name.owner}"
