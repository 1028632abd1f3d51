"""Decides which entity each name in an episode means. Nothing is merged on a guess."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from echo_memory.errors import InvalidInput, NotFound
from echo_memory.events import AliasAdded, EntityCreated, EntityKeptApart, Resolution
from echo_memory.log import ids
from echo_memory.projections.graph import entities
from echo_memory.projections.graph.entities import Entity, Named
from echo_memory.text.names import name_key
from echo_memory.writing import merges
from echo_memory.writing.advice import near_matches
from echo_memory.writing.draft import Draft
from echo_memory.writing.requests import EntityInput, ResolutionInput, WriteEpisode
from echo_memory.writing.results import AmbiguousEntity, Candidate


class Resolved(NamedTuple):
    entity: Entity
    by: Resolution


@dataclass
class Cast:
    """An episode's entities."""

    by_key: dict[str, Resolved] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)  # by entity id: the ids merged with it, root first
    created: list[Entity] = field(default_factory=list)  # new, and not yet compared with those spelled alike
    ambiguous: list[AmbiguousEntity] = field(default_factory=list)

    def __getitem__(self, name: str) -> Resolved:
        return self.by_key[name_key(name)]


class Resolver:
    """Remembers what it has read and decided, so it serves for all the episodes of one draft."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._names: dict[str, list[Named]] = {}  # by name key: the entities that bear it, oldest first
        self._owners: dict[str, list[Entity]] = {}  # of those, the ones that have it as their own name
        self._groups: dict[str, list[str]] = {}
        self._cast = Cast()
        self._meanings: dict[str, list[Resolved]] = {}  # by name key: the entities that the episode gives it to
        self._reported: set[str] = set()  # the episode's ambiguous mentions
        self._session = ""

    def resolve(self, episode: WriteEpisode) -> Cast:
        cast = self._cast = Cast()
        self._session, self._meanings, self._reported = episode.session_id, defaultdict(list), set()
        answers = {name_key(mention): answer for mention, answer in episode.entity_resolutions.items()}
        aliases = {name_key(alias) for entity in episode.entities for alias in entity.aliases}
        ends = [
            (f"facts[{index}].{role}", name, name_key(name))
            for index, fact in enumerate(episode.facts)
            for role, name in (("source", fact.source), ("target", fact.target))
            if name
        ]
        declared = [(name_key(entity.name), entity) for entity in episode.entities]
        self._load({*answers, *aliases, *(key for key, _ in declared), *(key for _, _, key in ends)})

        # A name that the call also gives as an alias comes last, so that the order of the list does not matter.
        for key, entity in sorted(declared, key=lambda each: each[0] in aliases):
            self._declare(key, entity, answers.get(key))
        for mention, answer in episode.entity_resolutions.items():
            if all(name_key(mention) != key for key, _ in declared):
                self._meanings[name_key(mention)] = [self._answered(mention, None, answer)]
        for place, name, key in ends:
            if key not in cast.by_key:
                if not self._names[key]:
                    raise InvalidInput(f"{place}: {name!r} is not a known entity: add it to entities")
                cast.by_key[key] = self._meant(name, key)
        self._find_groups(relinked=bool(answers))
        return cast

    def _declare(self, key: str, given: EntityInput, answer: ResolutionInput | None) -> None:
        if answer:
            resolved = self._answered(given.name, given.type, answer)
        elif self._names[key]:
            resolved = self._known(given.name, key, given.type)
        else:
            resolved = self._create(given.name, given.type)
            self._cast.created.append(resolved.entity)
        self._meanings[key].append(resolved)
        for alias in given.aliases:
            self._add_alias(resolved.entity, alias)

    def _meant(self, mention: str, key: str) -> Resolved:
        """What a fact means by a name: what the episode declares under it, which may be more than one thing."""
        if not (meanings := self._meanings[key]):
            return self._known(mention, key, None)
        meanings = [each for each in meanings if each.by != "alias"] or meanings
        distinct = sorted({each.entity.root: each.entity for each in meanings}.values(), key=lambda each: each.key)
        if len(distinct) == 1:
            return meanings[0]
        self._report(mention, distinct)
        return Resolved(distinct[0], "oldest")

    def _known(self, mention: str, key: str, kind: str | None) -> Resolved:
        named = self._names[key]
        bearers = entities.best_bearers(named)
        if len({entity.root for entity in bearers}) == 1:
            return Resolved(bearers[0], "alias" if all(each.is_alias for each in named) else "name")
        if len(typed := _of_type(bearers, kind)) == 1:
            return Resolved(typed[0], "type")
        self._report(mention, typed or bearers)
        return Resolved((typed or bearers)[0], "oldest")

    def _answered(self, mention: str, kind: str | None, answer: ResolutionInput) -> Resolved:
        """Follow the caller's word on a mention."""
        key = name_key(mention)
        self._reload(key)
        own = self._owners[key]
        if answer.resolved_to == "new":
            return self._keep_apart(mention, kind, _of_type(own, kind) if kind else own, answer.rationale)
        into = entities.by_id(self._draft.graph, [answer.resolved_to]).get(answer.resolved_to)
        if not into or not into.name:
            raise NotFound(
                f"entity_resolutions[{mention!r}].resolved_to: no entity {answer.resolved_to!r} in this scope: "
                'give a node_id from ambiguous_entities, or "new"'
            )
        if any(each.entity.id == into.id for each in self._names[key]):
            return Resolved(into, "caller")
        entity = self._only(mention, _of_type(own, kind) or own) if own else self._create(mention, kind or into.type)[0]
        merges.merge(self._draft, entity, into, answer.rationale, self._session)
        return Resolved(entity, "caller")

    def _keep_apart(self, mention: str, kind: str | None, existing: list[Entity], reason: str) -> Resolved:
        if not existing and not kind:
            raise InvalidInput(f"entity_resolutions[{mention!r}]: add this new entity, with its type, to entities")
        resolved = Resolved(self._only(mention, existing), "caller") if existing else self._create(mention, kind or "")
        entity = resolved.entity
        if entity.root != entity.id:
            merges.split(self._draft, entity, reason, self._session)
            return resolved
        self._draft.flush()
        others = [each.node_id for found in near_matches(self._draft.graph, [entity]) for each in found.candidates]
        if others or reason:
            event = EntityKeptApart(entity_id=entity.id, other_ids=others, reason=reason, session_id=self._session)
            self._draft.add(event)
        return resolved

    def _only(self, mention: str, bearers: list[Entity]) -> Entity:
        if len(bearers) > 1:
            raise InvalidInput(
                f"entity_resolutions[{mention!r}]: several entities have this name: list it in entities with one of "
                f"their types ({', '.join(entity.type for entity in bearers[:5])})"
            )
        return bearers[0]

    def _create(self, name: str, kind: str) -> Resolved:
        named = self._names[name_key(name)]
        event = EntityCreated(
            entity_id=ids.new_id(ids.ENTITY),
            namesake=bool(named),
            name=name,
            entity_type=kind,
            session_id=self._session,
        )
        entity = entities.created(self._draft.add(event))
        named.append(Named(entity, is_alias=False))
        self._owners[name_key(name)].append(entity)
        self._groups[entity.id] = [entity.id]
        return Resolved(entity, "new")

    def _add_alias(self, entity: Entity, alias: str) -> None:
        key = name_key(alias)
        named = self._names[key]
        self._meanings[key].append(Resolved(entity, "alias"))
        place = bisect_left(named, entity.key, key=lambda each: each.entity.key)
        if place == len(named) or named[place].entity.id != entity.id:
            self._draft.add(AliasAdded(entity_id=entity.id, alias=alias, session_id=self._session))
            # Another entity has this for its own name. It may be the same thing, or merely a namesake.
            self._report(entity.name, (owner for owner in self._owners[key] if owner.root != entity.root))
            named.insert(place, Named(entity, is_alias=True))

    def _report(self, mention: str, bearers: Iterable[Entity]) -> None:
        if mention not in self._reported and (few := list(islice(bearers, 5))):
            self._reported.add(mention)
            candidates = [Candidate(entity.id, entity.name, entity.type, 1.0) for entity in few]
            self._cast.ambiguous.append(AmbiguousEntity(mention, candidates))

    def _load(self, keys: Collection[str]) -> None:
        if missing := {key for key in keys if key not in self._names}:
            found = entities.by_name(self._draft.graph, missing)
            self._names.update({key: found.get(key, []) for key in missing})
            self._owners |= {key: [each.entity for each in self._names[key] if not each.is_alias] for key in missing}

    def _reload(self, key: str) -> None:
        self._draft.flush()
        del self._names[key]
        self._load([key])

    def _find_groups(self, *, relinked: bool) -> None:
        cast = {resolved.entity.id: resolved.entity for resolved in self._cast.by_key.values()}
        if relinked:  # merges and splits change the roots of entities that were read before them
            self._draft.flush()
            self._names, self._groups = {}, {}
            cast = entities.by_id(self._draft.graph, cast)
        if missing := {entity.root for entity in cast.values()} - self._groups.keys():
            self._groups |= entities.merged_into(self._draft.graph, missing)
        self._cast.groups = {entity.id: self._groups[entity.root] for entity in cast.values()}


def _of_type(bearers: list[Entity], kind: str | None) -> list[Entity]:
    return [entity for entity in bearers if kind and name_key(entity.type) == name_key(kind)]
