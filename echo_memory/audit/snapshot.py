"""The graph at a log's end, as streams of entities and facts for export."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import cast

from echo_memory.audit import replay
from echo_memory.audit.logs import Log
from echo_memory.events import AliasAdded, EntityCreated, EntityMerged, EntitySplit, Event, FactRecorded
from echo_memory.log import erasure, read
from echo_memory.log.format import Entry
from echo_memory.log.read import Selection
from echo_memory.projections.graph.facts import Fact
from echo_memory.recall.results import HeldFact
from echo_memory.storage.transaction import Transaction

_ENTITY_EVENTS = [kind.NAME for kind in (EntityCreated, AliasAdded, EntityMerged, EntitySplit)]


@dataclass(slots=True)
class Node:
    id: str
    name: str
    type: str
    namesake: bool
    aliases: list[str] = field(default_factory=list)
    parent_id: str | None = None  # what it is merged into
    root: "Node | None" = None  # where those merges end


@dataclass(frozen=True, slots=True)
class Edge:
    held: HeldFact
    fact: Fact
    source_type: str
    target_type: str


def nodes(log: Log) -> Iterator[Node]:
    """Every entity that is not erased, oldest first."""

    def work(tx: Transaction, batch: list[Entry[Event]]) -> list[Node]:
        own = missing = [cast(EntityCreated, entry.event).entity_id for entry in batch]
        known: dict[str, Node] = {}
        while missing and (found := _load(tx, log, missing)):
            known |= found
            missing = [node.parent_id for node in found.values() if node.parent_id and node.parent_id not in known]
        for node in known.values():
            above = node
            while above.parent_id in known:
                above = known[above.parent_id]
                node.root = above if above.name else node.root
        return [known[entity_id] for entity_id in own if known[entity_id].name]

    return log.stream(Selection([EntityCreated.NAME]), work)


def edges(log: Log) -> Iterator[Edge]:
    """The current facts, oldest first."""

    def work(tx: Transaction, batch: list[Entry[Event]]) -> list[Edge]:
        facts = replay.current(tx, log, batch)
        ends = read.naming(tx, log.space, {end for fact in facts for end in (fact.source, fact.target)}, EntityCreated)
        types = {entry.event.entity_id: entry.event.entity_type for entry in ends}
        shown = zip(replay.present(tx, log, facts), facts, strict=True)
        return [Edge(held, fact, types[fact.source], types[fact.target]) for held, fact in shown]

    return log.stream(Selection([FactRecorded.NAME]), work)


def _load(tx: Transaction, log: Log, ids: Collection[str]) -> dict[str, Node]:
    entries = read.selected(tx, log.space, Selection(_ENTITY_EVENTS, 1, log.head, ids=ids))
    erasure.refuse_lost_payloads(tx, log.space, entries)
    found: dict[str, Node] = {}
    for entry in entries:
        match event := entry.event:
            case EntityCreated():
                found[event.entity_id] = Node(event.entity_id, event.name, event.entity_type, event.namesake)
            case AliasAdded() if event.alias:
                found[event.entity_id].aliases.append(event.alias)
            case EntityMerged() | EntitySplit() if event.entity_id in found:
                found[event.entity_id].parent_id = event.parent_id if isinstance(event, EntityMerged) else None
    return found
