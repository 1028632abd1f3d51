"""Decides the events of records and links. Each version and each link is a fact, and an event that adds the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from echo_memory.arguments import MAX_NAME, MAX_TEXT
from echo_memory.errors import Conflict, InvalidInput
from echo_memory.events import (
    EntityCreated,
    FactRecorded,
    FactSuperseded,
    LinkMade,
    RecordWritten,
    Resolution,
    Source,
    Tier,
)
from echo_memory.instants import FOREVER, SECOND, Instant
from echo_memory.log import ids
from echo_memory.projections.graph import entities, links, records
from echo_memory.projections.graph.keyed import SESSION, node_of
from echo_memory.projections.graph.records import Version
from echo_memory.records import values
from echo_memory.records.policy import DEFAULT_TIERS, LIFETIMES, META_TYPES
from echo_memory.records.requests import folded
from echo_memory.text.names import name_key
from echo_memory.writing.claims import causal_hint_of
from echo_memory.writing.draft import Draft
from echo_memory.writing.sources import ENTITY_TYPES

MAX_REFERENCES = 500
REFERENCES = "references"


class End(NamedTuple):
    """An entity, as records name it."""

    type: str
    name: str

    @property
    def node(self) -> str:
        return node_of(*self)

    def __str__(self) -> str:
        return f"{self.name} ({self.type})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Put:
    """A version to be written."""

    owner: End
    key: str
    value: Any
    source: Source
    confidence: float = 1.0
    metadata: Mapping[str, Any] | None = None  # None, like a missing tier and ttl, keeps what a live record has
    tier: Tier | None = None
    ttl: int | None = None
    expected: int | None = None  # the version that must be current; 0 if there must be none
    references: Sequence[End] = ()
    words: str | None = None  # its fact's sentence, instead of its address and value. Empty keeps it out of recall


class _Side(NamedTuple):
    """The entity at one end of a fact."""

    id: str
    name: str
    by: Resolution


class Past(NamedTuple):
    """What an imported version brings with it."""

    version: int
    created_at: Instant
    updated_at: Instant
    expires_at: Instant | None


def references(owner: End, value: Any) -> list[End]:
    found = dict.fromkeys(End(kind, folded(name)) for kind, name in values.references(value) if kind in ENTITY_TYPES)
    ends = [end for end in found if end != owner and 0 < len(end.name) <= MAX_NAME]
    if len(ends) > MAX_REFERENCES:
        raise InvalidInput(
            f"the value refers to more than the limit of {MAX_REFERENCES} entities: split it, or set auto_link=false"
        )
    return ends


def address(owner: End, key: str) -> str:
    return f"{owner.type} / {owner.name} / {key}"


class Writer:
    """Reads the graph as the draft found it, so between two writes to one key or link the draft must be flushed."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._entities: dict[tuple[str, str], _Side] = {}

    def put(self, put: Put, fact_id: str, past: Past | None = None) -> RecordWritten:
        draft, owner = self._draft, put.owner
        last, number = records.latest(draft.graph, *owner, put.key) or (None, 0)
        live = last if last and last.live else None
        _check_expected(put, live)
        tier = put.tier or (live.tier if live else DEFAULT_TIERS[put.source])
        ttl = put.ttl or (live.ttl if live and not put.tier else None)
        lifetime = ttl * SECOND if ttl else LIFETIMES[tier]
        expires_at = past.expires_at if past else lifetime and draft.now + lifetime
        metadata = orjson.loads(live.content or "")[1] if live and put.metadata is None else put.metadata

        made = self._link_references(put)
        if owner.type in META_TYPES:
            # All on one entity, and without their values: pipeline data must add no name or term to recall.
            holder, sentence = End("pipeline data", f"meta:{owner.type}"), f"Pipeline data {address(owner, put.key)}"
        elif put.words is not None:
            holder, sentence = owner, put.words or address(owner, put.key)
        else:
            holder, sentence = owner, f"{owner} {put.key}: "
            sentence += values.in_words(put.value, MAX_TEXT - len(sentence))
        entity = _Side(last.entity_id, last.entity, "name") if last else self._entity(holder)
        shown_until = 0 if owner.type in META_TYPES or put.words == "" else expires_at
        self._record_fact(fact_id, entity, entity, put.key, sentence, put.confidence, shown_until, past)
        event = RecordWritten(
            fact_id=fact_id,
            record_id=last.record_id if last else ids.new_id(ids.RECORD),
            version=max(number + 1, past.version if past else 0),
            entity_type=owner.type,
            source=put.source,
            confidence=put.confidence,
            tier=tier,
            ttl=ttl,
            created_at=live.created_at if live else past.created_at if past else draft.now,
            expires_at=expires_at,
            links=made,
            entity_name=owner.name,
            key=put.key,
            value=orjson.dumps(put.value).decode(),
            metadata=orjson.dumps(metadata or {}).decode(),
        )
        draft.add(event)
        if last and last.valid_to == FOREVER:  # also one that was flushed, or restoring it would give the key two
            self._supersede(last.fact_id, fact_id, past.updated_at if past else draft.now)
        return event

    def link(
        self,
        ends: tuple[End, End],
        link_type: str,
        source: Source,
        confidence: float,
        metadata: Mapping[str, Any] | None,
    ) -> str:
        """The id of the one link of this type between two entities. If it differed, a new one replaces it."""
        graph, (start, end) = self._draft.graph, ends
        earlier = links.unreplaced(graph, start.node, end.node, link_type)
        old = next(iter(links.of_facts(graph, earlier).values()), None) if earlier else None
        content = str(old.content) if old and metadata is None else orjson.dumps(metadata or {}).decode()
        if old and (old.source, old.confidence, old.content) == (source, confidence, content):
            return old.fact_id
        fact_id, sentence = ids.new_id(ids.FACT), f"{start} {link_type} {end}"
        self._record_fact(fact_id, self._entity(start), self._entity(end), link_type, sentence, confidence, None)
        self._draft.add(
            LinkMade(
                fact_id=fact_id,
                source_type=start.type,
                target_type=end.type,
                source=source,
                confidence=confidence,
                source_name=start.name,
                target_name=end.name,
                link_type=link_type,
                metadata=content,
            )
        )
        for replaced in earlier:
            self._supersede(replaced, fact_id, self._draft.now)
        return fact_id

    def _link_references(self, put: Put) -> list[str]:
        if not put.references:
            return []
        targets = [end.node for end in put.references]
        existing = links.between(self._draft.graph, [put.owner.node], targets, REFERENCES, len(targets))
        linked = {link.target_node for link in existing}
        new = [end for end in put.references if end.node not in linked]
        return [self.link((put.owner, end), REFERENCES, put.source, put.confidence, {}) for end in new]

    def _record_fact(
        self,
        fact_id: str,
        source: _Side,
        target: _Side,
        relation: str,
        sentence: str,
        confidence: float,
        shown_until: Instant | None,
        past: Past | None = None,
    ) -> None:
        draft = self._draft
        event = FactRecorded(
            fact_id=fact_id,
            episode=draft.next_position(),
            source_id=source.id,
            target_id=target.id,
            source_by=source.by,
            target_by=target.by,
            confidence="extracted" if confidence >= 0.9 else "inferred" if confidence >= 0.5 else "ambiguous",
            causal_hint=causal_hint_of(relation) if source.id != target.id else None,
            valid_from=past.updated_at if past else draft.now,
            dated=past is not None,
            shown_until=shown_until,
            sentence=sentence,
            relation=relation,
            source_name=source.name,
            target_name=target.name,
            session_id=SESSION,
            project=draft.caller.project or "",
        )
        draft.add(event)

    def _supersede(self, old: str, new: str, time: Instant) -> None:
        self._draft.add(
            FactSuperseded(fact_id=old, successor_id=new, valid_to=time, rule="rewritten", session_id=SESSION)
        )

    def _entity(self, end: End) -> _Side:
        """The entity of this name and type. One of another type is not taken to be the same thing."""
        key, kind = identity = name_key(end.name), name_key(end.type)
        if identity in self._entities:
            return self._entities[identity]
        named = entities.by_name(self._draft.graph, [key]).get(key, [])
        if typed := [each for each in named if name_key(each.entity.type) == kind]:
            by: Resolution = "alias" if all(each.is_alias for each in typed) else "name" if len(named) == 1 else "type"
            entity = entities.best_bearers(typed)[0]
            return self._entities.setdefault(identity, _Side(entity.id, entity.name, by))
        new = ids.new_id(ids.ENTITY)
        self._draft.add(
            EntityCreated(entity_id=new, namesake=bool(named), name=end.name, entity_type=end.type, session_id=SESSION)
        )
        self._entities[identity] = _Side(new, end.name, "name")
        return _Side(new, end.name, "new")


def _check_expected(put: Put, live: Version | None) -> None:
    if put.expected is None or put.expected == (live.version if live else 0):
        return
    where = address(put.owner, put.key)
    if live is None:
        raise Conflict(f"expected_version: {where} has no current version: give 0 to create it")
    if put.expected == 0:
        raise Conflict(
            f"key: {where} already exists, at version {live.version}: "
            "to replace it, write with supersede=true, or upsert without expected_version=0"
        )
    raise Conflict(f"expected_version: {where} is at version {live.version}, not {put.expected}: read it again")
