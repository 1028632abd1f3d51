"""Entities, the names that lead to them, and the merges that link them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from echo_memory.events import AliasAdded, EntityCreated, EntityMerged, EntitySplit, Event, PayloadsErased
from echo_memory.instants import FOREVER, Instant
from echo_memory.log.format import Entry
from echo_memory.projections.generations import HERE, Generation
from echo_memory.projections.graph import facts
from echo_memory.storage.transaction import integers, strings
from echo_memory.text.hashing import hash64
from echo_memory.text.names import name_key, spelling_keys

TABLES = ("entity", "entity_name", "entity_spelling", "entity_merge")

_BLOCK_LIMIT = 40  # names read from one spelling block: a crowded one says little about any of them


class Entity(NamedTuple):
    id: str
    key: int
    name: str
    type: str
    root: str
    degree: int


class Named(NamedTuple):
    entity: Entity
    is_alias: bool


_ENTITY_COLUMNS = {"id": "text", "key": "int8", "name": "text", "type": "text", "root": "text", "degree": "int4"}
_NAME_COLUMNS = {"hash": "int8", "entity": "text", "name_key": "text", "is_alias": "bool"}
_SPELLING_COLUMNS = {"block": "int8", "key": "int8", "entity": "text", "name_key": "text"}
_ENTITY = "e.id, e.key, e.name, e.type, e.root, e.degree"
_HERE = "e.space = %(space)s AND e.generation = %(generation)s"
_MERGE_IN_FORCE = f"{HERE} AND entity = %(entity)s AND split_at = %(forever)s"


def created(entry: Entry[EntityCreated]) -> Entity:
    event = entry.event
    return Entity(event.entity_id, entry.position, event.name, event.entity_type, event.entity_id, 0)


def apply(graph: Generation, entries: Sequence[Entry[Event]]) -> None:
    """An erased entity leaves a row without text, as the merges that pass through it still hold."""
    new, names, spellings = [], [], []
    for entry in entries:
        if isinstance(event := entry.event, EntityCreated):
            new.append(created(entry))  # type: ignore[arg-type]
        if isinstance(event, EntityCreated | AliasAdded) and not entry.erased:
            key = name_key(event.alias if isinstance(event, AliasAdded) else event.name)
            names.append((hash64(key), event.entity_id, key, isinstance(event, AliasAdded)))
            spellings += [(hash64(block), entry.position, event.entity_id, key) for block in spelling_keys(key)]
    graph.copy("entity", _ENTITY_COLUMNS, new)
    graph.copy("entity_name", _NAME_COLUMNS, names)
    graph.copy("entity_spelling", _SPELLING_COLUMNS, spellings)
    for entry in entries:
        if isinstance(entry.event, EntityMerged):
            _merge(graph, entry.event, entry.position, entry.recorded_at)
        elif isinstance(entry.event, EntitySplit):
            _split(graph, entry.event, entry.recorded_at)
    erasures = [entry.event for entry in entries if isinstance(entry.event, PayloadsErased)]
    if erased := [entity for erasure in erasures for entity in erasure.entity_ids]:
        _erase(graph, strings(erased))


def _erase(graph: Generation, ids: str) -> None:
    if graph.rows(
        f"""UPDATE echo.entity e SET name = '', type = ''
            WHERE {_HERE} AND id = ANY(%(ids)s::text[]) AND name <> '' RETURNING id""",
        ids=ids,
    ):
        for table in ("entity_name", "entity_spelling"):
            # No index leads from an entity to these rows. IS TRUE has the ids hashed, for one pass over them.
            graph.execute(
                f"DELETE FROM echo.{table} e WHERE {_HERE} AND (entity IN (SELECT unnest(%(ids)s::text[]))) IS TRUE",
                ids=ids,
            )


def _merge(graph: Generation, event: EntityMerged, position: int, time: Instant) -> None:
    graph.execute(
        """INSERT INTO echo.entity_merge (space, generation, entity, parent, position, merged_at, split_at)
           VALUES (%(space)s, %(generation)s, %(entity)s, %(parent)s, %(position)s, %(time)s, %(forever)s)""",
        entity=event.entity_id,
        parent=event.parent_id,
        position=position,
        time=time,
        forever=FOREVER,
    )
    _set_root(graph, event.entity_id, by_id(graph, [event.parent_id])[event.parent_id].root)


def _split(graph: Generation, event: EntitySplit, time: Instant) -> None:
    statement = f"UPDATE echo.entity_merge SET split_at = %(time)s WHERE {_MERGE_IN_FORCE}"
    graph.execute(statement, entity=event.entity_id, time=time, forever=FOREVER)
    _set_root(graph, event.entity_id, event.entity_id)


def _set_root(graph: Generation, entity: str, root: str) -> None:
    graph.execute(
        f"UPDATE echo.entity e SET root = %(root)s WHERE {_HERE} AND id = ANY(%(group)s::text[])",
        root=root,
        group=strings(linked(graph, [entity], None)),
    )


def add_to_degrees(graph: Generation, changes: Mapping[str, int]) -> None:
    if changes := {entity: change for entity, change in changes.items() if change}:
        graph.execute(
            f"""UPDATE echo.entity e SET degree = degree + change
                FROM unnest(%(ids)s::text[], %(changes)s::int[]) AS c (id, change)
                WHERE {_HERE} AND e.id = c.id""",
            ids=strings(changes),
            changes=integers(changes.values()),
        )


def by_id(graph: Generation, ids: Collection[str]) -> dict[str, Entity]:
    rows = graph.rows(
        f"SELECT {_ENTITY} FROM echo.entity e WHERE {_HERE} AND id = ANY(%(ids)s::text[])", ids=strings(ids)
    )
    return {row[0]: Entity(*row) for row in rows}


def by_name(graph: Generation, keys: Collection[str]) -> dict[str, list[Named]]:
    """The entities that bear each name key, oldest first. Keys that name nothing are left out."""
    rows = graph.rows(
        f"""SELECT n.name_key, n.is_alias, e.* FROM echo.entity_name n,
            LATERAL (SELECT {_ENTITY} FROM echo.entity e WHERE {_HERE} AND e.id = n.entity LIMIT 1) e
            WHERE n.space = %(space)s AND n.generation = %(generation)s AND n.hash = ANY(%(hashes)s::bigint[])
            ORDER BY e.key""",
        hashes=integers(map(hash64, keys)),
    )
    found = defaultdict(list)
    for key, is_alias, *entity in rows:
        found[key].append(Named(Entity(*entity), is_alias))
    return {key: named for key, named in found.items() if key in keys}


def best_bearers(named: Sequence[Named]) -> list[Entity]:
    """The entities whose own name it is or, if there are none, those that have it as an alias."""
    return [each.entity for each in named if not each.is_alias] or [each.entity for each in named]


def spelled_like(graph: Generation, keys: Collection[str]) -> dict[str, set[tuple[str, str]]]:
    """For each name key, the (entity id, name key) pairs that are worth comparing with it."""
    blocks = {key: [hash64(block) for block in spelling_keys(key)] for key in keys}
    rows = graph.rows(
        f"""SELECT b.block, s.* FROM unnest(%(blocks)s::bigint[]) AS b (block), LATERAL (
                SELECT entity, name_key FROM echo.entity_spelling
                WHERE {HERE} AND block = b.block
                ORDER BY key DESC LIMIT {_BLOCK_LIMIT}) s""",
        blocks=integers({block for each in blocks.values() for block in each}),
    )
    members = defaultdict(set)
    for block, entity, key in rows:
        members[block].add((entity, key))
    return {key: {member for block in each for member in members[block]} for key, each in blocks.items()}


def merged_into(graph: Generation, roots: Collection[str]) -> dict[str, list[str]]:
    """For each root, its own id and those of the entities now merged into it."""
    groups = {root: [root] for root in roots}
    for entity, root in graph.rows(
        f"SELECT id, root FROM echo.entity e WHERE {_HERE} AND root = ANY(%(roots)s::text[]) AND root <> id",
        roots=strings(roots),
    ):
        groups[root].append(entity)
    return groups


def linked(graph: Generation, ids: Collection[str], as_of: Instant | None) -> list[str]:
    """These entities, and all that merges linked to them at that time."""
    rows = graph.rows(
        f"""WITH RECURSIVE reached (id) AS (
               SELECT unnest(%(ids)s::text[]) COLLATE "C"
               UNION
               SELECT CASE WHEN entity = id THEN parent ELSE entity END FROM reached JOIN echo.entity_merge
                   ON {HERE} AND (entity = id OR parent = id)
               WHERE merged_at <= %(time)s AND %(time)s < split_at)
           SELECT id FROM reached""",
        ids=strings(ids),
        time=FOREVER - 1 if as_of is None else as_of,
    )
    return [entity for (entity,) in rows]


def parent_of(graph: Generation, entity: str) -> str | None:
    statement = f"SELECT parent FROM echo.entity_merge WHERE {_MERGE_IN_FORCE}"
    parent: str | None = graph.value(statement, entity=entity, forever=FOREVER)
    return parent


def busiest(graph: Generation, containing: str, limit: int) -> list[tuple[Entity, list[str]]]:
    """Entities with the keys of their aliases, those with the most facts that recall can show first."""
    names = f"FROM echo.entity_name WHERE {HERE}"
    chosen = (
        f"id = ANY(ARRAY(SELECT entity {names} AND strpos(name_key, %(part)s) > 0))" if containing else "name <> ''"
    )
    hidden = facts.hidden_by_entity(graph)
    rows = graph.rows(
        f"SELECT {_ENTITY} FROM echo.entity e WHERE {_HERE} AND {chosen} ORDER BY degree DESC, key LIMIT %(limit)s",
        part=name_key(containing),
        limit=limit + len(hidden),
    )
    counted = (entity._replace(degree=entity.degree - hidden.get(entity.id, 0)) for entity in map(Entity._make, rows))
    found = sorted(counted, key=lambda entity: (-entity.degree, entity.key))[:limit]
    aliases = defaultdict(list)
    for entity, key in graph.rows(
        f"SELECT entity, name_key {names} AND is_alias AND entity = ANY(%(ids)s::text[]) ORDER BY name_key",
        ids=strings(entity.id for entity in found),
    ):
        aliases[entity].append(key)
    return [(entity, aliases[entity.id]) for entity in found]
