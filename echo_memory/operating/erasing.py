"""The `erase` operation: decides what goes with a fact, an entity or a scope, and removes its text for good."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from echo_memory.arguments import Arguments, Id, Name, Text
from echo_memory.errors import InvalidInput, NotFound
from echo_memory.events import EntityCreated, FactRecorded, PayloadsErased
from echo_memory.log import erasure, ids, read
from echo_memory.log.erasure import Holder
from echo_memory.log.spaces import Space
from echo_memory.projections import vector_index
from echo_memory.projections.erasure import erase_everywhere
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import entities, facts
from echo_memory.scopes import Caller
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store
from echo_memory.writing.draft import Draft

Extent = Literal["fact", "entity", "document", "scope"]

SHOWN = 10
POSITIONS_AN_EVENT = 5_000


class Target(Arguments):
    id: Id | None = None
    scope: Name | None = None


class Reason(Arguments):
    reason: Text


@dataclass(frozen=True, slots=True)
class Erasure:
    """What an erasure would take, or took. Only a preview quotes anything."""

    extent: Extent
    space: int
    scope: str
    owner: str
    fact_ids: list[str]
    entity_ids: list[str]
    payloads: int  # the events that lose their text: those of the facts and entities, and all that hang on them
    position: int | None = None  # of the log, once it is done
    some_facts: list[str] = field(default_factory=list)
    some_entities: list[str] = field(default_factory=list)


def find_space(store: Store, made_id: str | None, among: Sequence[Space]) -> Space:
    if made_id is None:
        if not among:
            raise NotFound("scope: nothing was ever stored in this scope: check the user and the agent")
        return among[0]
    by_id = {space.id: space for space in among}
    if found := store.database.read(lambda tx: erasure.space_of(tx, made_id, by_id)):
        return by_id[found]
    raise NotFound(
        f"id: no fact or entity {made_id!r}: `echo-memory recall` and `echo-memory entities` show ids, "
        "and a whole scope is erased by --scope NAME --everything"
    )


def preview(store: Store, space: Space, made_id: str | None) -> Erasure:
    def work(tx: Transaction) -> Erasure:
        graph = store.live(tx, space.id).graph
        found = _summary(space, made_id, _holders(graph, made_id))
        sentences = [fact.sentence for fact in facts.by_id(graph, found.fact_ids[:SHOWN]).values()]
        names = [entity.name for entity in entities.by_id(graph, found.entity_ids[:SHOWN]).values()]
        return replace(found, some_facts=sentences, some_entities=names)

    return store.read(work)


def erase(
    store: Store, caller: Caller, space: Space, made_id: str | None, reason: str, agreed: Erasure | None
) -> Erasure:
    def work(tx: Transaction) -> Erasure:
        draft = Draft(store, tx, space.id, caller)
        holders = _holders(draft.graph, made_id)
        found = _summary(space, made_id, holders)
        if agreed and not {*found.fact_ids, *found.entity_ids} <= {*agreed.fact_ids, *agreed.entity_ids}:
            raise InvalidInput("more would be erased than was shown, as the memory has changed since: run this again")
        _remove(store, draft, found.extent, holders, reason)
        return replace(found, position=draft.position)

    done = store.write(work)
    vector_index.tend(store.database, space.id, store.vectors.name, only_drop=True)  # a half-made one may quote codes
    store.notify(space.id)
    return done


def erase_facts(store: Store, draft: Draft, fact_ids: Collection[str], reason: str) -> None:
    """Erase facts of one space, in the caller's transaction."""
    _remove(store, draft, "fact", _hanging_on(draft.graph, fact_ids), reason)


def _remove(store: Store, draft: Draft, extent: Extent, holders: Sequence[Holder], reason: str) -> None:
    if holders:
        entries = [draft.add(event) for event in _events(extent, holders, reason)]
        erasure.delete_payloads(draft.tx, draft.space, (holder.position for holder in holders))
        draft.flush()
        erase_everywhere(draft.tx, store.projections, draft.space, entries)


def _holders(graph: Generation, made_id: str | None) -> list[Holder]:
    """The events that lose their text, oldest first. They are found in the log, whatever the graph has lost."""
    tx, space = graph.tx, graph.space
    if made_id is None:
        return sorted(erasure.every_holder(tx, space))
    # Merged entities are one thing under several names, so a request for one is a request for all.
    asked = entities.linked(graph, [made_id], None) if _extent(made_id) == "entity" else [made_id]
    # A record stands for all its versions. The links that a value made quote it, so they go with it.
    versions = [] if _extent(made_id) == "entity" else erasure.versions_named(tx, space, made_id)
    return _hanging_on(graph, asked + versions)


def _hanging_on(graph: Generation, asked: Collection[str]) -> list[Holder]:
    tx, space = graph.tx, graph.space
    going = erasure.facts_naming(tx, space, asked)
    gone = {*asked, *erasure.made_by(going, FactRecorded), *_left_without_facts(graph, going)}
    gone.update(read.summaries_above(tx, space, erasure.made_by(going, FactRecorded)))  # for their wordings
    return sorted(going + erasure.others_naming(tx, space, gone))


def _left_without_facts(graph: Generation, going: Collection[Holder]) -> set[str]:
    """The entities that only these facts name, and those merged with them if the whole group is left with none."""
    losses = Counter(entity for fact in going for entity in fact.ids[1:])
    bare = erasure.without_more_facts(graph.tx, graph.space, losses)
    groups = entities.merged_into(graph, {entity.root for entity in entities.by_id(graph, bare).values()}).values()
    others = {entity: 0 for group in groups for entity in group if entity not in losses}
    factless = bare | erasure.without_more_facts(graph.tx, graph.space, others)
    return bare.union(*filter(factless.issuperset, groups))


def _extent(made_id: str | None) -> Extent:
    if made_id is None:
        return "scope"
    return "entity" if made_id.startswith(ids.ENTITY) else "document" if made_id.startswith(ids.DOCUMENT) else "fact"


def _summary(space: Space, made_id: str | None, holders: Sequence[Holder]) -> Erasure:
    made = erasure.made_by(holders, FactRecorded), erasure.made_by(holders, EntityCreated)
    return Erasure(_extent(made_id), space.id, space.name.kind, space.name.owner, *made, len(holders))


def _events(extent: Extent, holders: Sequence[Holder], reason: str) -> list[PayloadsErased]:
    """Events of bounded size, the newest text first."""
    parts = [holders[start : start + POSITIONS_AN_EVENT] for start in range(0, len(holders), POSITIONS_AN_EVENT)]
    return [
        PayloadsErased(
            extent=extent,
            fact_ids=erasure.made_by(part, FactRecorded),
            entity_ids=erasure.made_by(part, EntityCreated),
            positions=[holder.position for holder in part],
            reason=reason,
        )
        for part in reversed(parts)
    ]
