"""Reads of keyed records. A version's times, and how it ended, are in its fact's row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from echo_memory.events import Source, Tier
from echo_memory.instants import FOREVER, Instant
from echo_memory.log.read import NOW
from echo_memory.projections.generations import HERE, Generation
from echo_memory.projections.graph.keyed import PAGE_CONTENT, SESSION, node_of, own_fact, slot_of
from echo_memory.projections.graph.views import View
from echo_memory.storage.transaction import Row, integers, strings


class Version(NamedTuple):
    record_id: str
    fact_id: str
    version: int
    entity_type: str
    entity_name: str
    key: str
    source: Source
    confidence: float
    tier: Tier
    ttl: int | None
    created_at: Instant
    expires_at: Instant | None
    node: str
    slot: str
    fact_key: int
    entity_id: str  # of the entity that its fact is on
    entity: str
    written_at: Instant
    valid_to: Instant
    flushed_at: Instant | None
    expired: bool  # before anything replaced it
    size: int
    content: str | None  # a page leaves out one that is large

    @property
    def live(self) -> bool:
        return self.valid_to == FOREVER and self.flushed_at is None and not self.expired


class Span(NamedTuple):
    """A range of nodes, both ends included."""

    first: str
    last: str

    @classmethod
    def of(cls, entity_type: str, name: str | None) -> "Span":
        # ";" is the character after ":".
        return cls(*[node_of(entity_type, name)] * 2) if name else cls(f"{entity_type}:", f"{entity_type};")


class Holder(NamedTuple):
    """An entity, as its live records name it."""

    node: str
    entity_type: str
    entity_name: str
    keys: int
    updated_at: Instant


class Result(NamedTuple):
    """A live record of an agent's, and the run that left it."""

    position: int
    fact_id: str
    run: str


_FROM = f"echo.record r, {own_fact('r')} WHERE {HERE}"
LIVE = f"latest AND live_until > (SELECT {NOW})"  # as a subquery, the time is worked out once and not for each row
_IN_SPAN = "node >= %(first)s AND node <= %(last)s"
# The last state in which a retracted fact was not yet retracted held until the retraction.
_FLUSHED_AT = f"""CASE WHEN retracted THEN (
    SELECT max(held_until) FROM echo.fact_version v WHERE {HERE} AND fact = fact_key AND NOT v.retracted) END"""
# A version that was replaced before it could end is part of a living record's history, and stays.
# The first test needs no fact, and rules out every live record.
_ENDED = f"""live_until < (SELECT {NOW} - %(age)s) AND key <> '' AND least(expires_at, {_FLUSHED_AT})
    < least({NOW} - %(age)s, CASE WHEN NOT latest THEN valid_to END)"""
_COLUMNS = f"""id, fact_id, version, entity_type, entity_name, key, source, confidence, tier, ttl, created_at,
    expires_at, node, slot, fact_key, entity_id, entity, valid_from, valid_to, {_FLUSHED_AT},
    coalesce(expires_at <= least(valid_to, {NOW}), false)"""
_WHOLE = f"SELECT {_COLUMNS}, octet_length(content), content FROM {_FROM}"
_PAGE = f"SELECT {_COLUMNS}, {PAGE_CONTENT} FROM {_FROM}"


def latest(graph: Generation, entity_type: str, name: str, key: str) -> tuple[Version, int] | None:
    """A key's newest version that is not erased, live or not, and the highest number that the record has used."""
    rows = graph.rows(
        f"""SELECT r.*, (SELECT version FROM echo.record WHERE {HERE} AND id = r.id ORDER BY version DESC LIMIT 1)
            FROM ({_WHOLE} AND node = %(node)s AND slot = %(slot)s AND latest) r""",
        node=node_of(entity_type, name),
        slot=slot_of(key),
    )
    return (Version._make(rows[0][:-1]), rows[0][-1]) if rows else None


def numbered(graph: Generation, record_id: str, number: int) -> Version | None:
    statement = f"{_WHOLE} AND id = %(id)s AND version = %(number)s AND key <> ''"
    return next(iter(_versions(graph.rows(statement, id=record_id, number=number))), None)


def of_facts(graph: Generation, fact_ids: Collection[str], *, whole: bool = True) -> dict[str, Version]:
    statement = f"{_WHOLE if whole else _PAGE} AND fact_id = ANY(%(ids)s::text[]) AND key <> ''"
    rows = graph.rows(statement, ids=strings(fact_ids))
    return {version.fact_id: version for version in _versions(rows)}


def types_of(graph: Generation, fact_ids: Collection[str]) -> set[str]:
    """Of the records among some facts, and of the entities that the links among them start at."""
    wanted = f"WHERE {HERE} AND fact_id = ANY(%(ids)s::text[])"
    rows = graph.rows(
        f"""SELECT entity_type FROM echo.record {wanted}
            UNION SELECT split_part(source_node, ':', 1) COLLATE "C" FROM echo.link {wanted}""",
        ids=strings(fact_ids),
    )
    return {kind for (kind,) in rows}


def at_keys(graph: Generation, fact_keys: Sequence[int]) -> dict[int, Version]:
    rows = graph.rows(
        f"""{_PAGE} AND fact_id = ANY(ARRAY(
                SELECT id FROM echo.fact WHERE {HERE} AND key = ANY(%(keys)s::bigint[])))""",
        keys=integers(fact_keys),
    )
    return {version.fact_key: version for version in _versions(rows)}


def page(graph: Generation, span: Span, after: Sequence[str], limit: int) -> list[Version]:
    """Live records that follow a (node, slot), in that order."""
    node, slot = max((span.first, ""), tuple(after))
    rows = graph.rows(
        f"""{_PAGE} AND (node, slot) > (%(node)s, %(slot)s) AND node <= %(last)s AND {LIVE}
            ORDER BY node, slot LIMIT %(limit)s""",
        node=node,
        slot=slot,
        last=span.last,
        limit=limit,
    )
    return _versions(rows)


def holders(graph: Generation, span: Span, after: str, limit: int) -> list[Holder]:
    """The entities with live records that follow a node, in order."""
    rows = graph.rows(
        f"""SELECT node, min(entity_type), min(entity_name), count(*), max(valid_from) FROM {_FROM}
            AND node > %(after)s AND {_IN_SPAN} AND {LIVE} GROUP BY node ORDER BY node LIMIT %(limit)s""",
        **span._asdict(),
        after=after,
        limit=limit,
    )
    return list(map(Holder._make, rows))


def count(graph: Generation, span: Span, *, holders: bool = False) -> int:
    """The live records, or the entities that have one. It reads an index alone."""
    counted = f"SELECT {'DISTINCT node' if holders else ''} FROM echo.record WHERE {HERE} AND {_IN_SPAN} AND {LIVE}"
    return int(graph.value(f"SELECT count(*) FROM ({counted}) r", **span._asdict()))


def matching(graph: Generation, span: Span, key: str | None) -> list[tuple[str, bool]]:
    """The facts of the records that are live or flushed, each with whether it is flushed."""
    return graph.rows(
        f"""SELECT fact_id, retracted FROM {_FROM} AND {_IN_SPAN}{" AND slot = %(slot)s" if key else ""}
            AND latest AND (retracted OR {LIVE})""",
        **span._asdict(),
        slot=slot_of(key or ""),
    )


def newest_of_agent(graph: Generation, entity_type: str, name: str, limit: int) -> list[Result]:
    rows = graph.rows(
        f"""SELECT position, fact_id, run FROM echo.record WHERE {HERE} AND node = %(node)s AND {LIVE}
            AND entity_type IN ('agent_result', 'agent_metadata') ORDER BY position DESC LIMIT %(limit)s""",
        node=node_of(entity_type, name),
        limit=limit,
    )
    return list(map(Result._make, rows))


def ended(graph: Generation, age: int, after: str, limit: int) -> list[str]:
    """The ids, after one, of the records with a version that expired or was flushed more than so long ago."""
    rows = graph.rows(
        f"SELECT DISTINCT id FROM {_FROM} AND id > %(after)s AND {_ENDED} ORDER BY id LIMIT %(limit)s",
        age=age,
        after=after,
        limit=limit,
    )
    return [record for (record,) in rows]


def ended_versions(graph: Generation, age: int, record_ids: Collection[str]) -> dict[str, str]:
    """The facts of such versions, and of the versions before them, each with its record's id."""
    rows = graph.rows(
        f"""SELECT r.* FROM unnest(%(ids)s::text[]) AS wanted, LATERAL (
                SELECT fact_id, id FROM echo.record WHERE {HERE} AND id = wanted AND key <> '' AND version <= (
                    SELECT version FROM {_FROM} AND id = wanted AND {_ENDED} ORDER BY version DESC LIMIT 1)
                OFFSET 0) r""",
        age=age,
        ids=strings(record_ids),
    )
    return dict(rows)


def some_keys(graph: Generation, span: Span, category: str | None, limit: int) -> list[int]:
    """The facts' keys of a few live records, of the type that a span covers."""
    entity_type = span.first.removesuffix(":")
    chosen = "category = %(category)s AND category <> '' AND entity_type = %(type)s" if category else _IN_SPAN
    statement = f"SELECT fact_key FROM {_FROM} AND {chosen} AND {LIVE} LIMIT %(limit)s"
    rows = graph.rows(statement, **span._asdict(), type=entity_type, category=category, limit=limit)
    return [key for (key,) in rows]


@dataclass(frozen=True)
class RecordView(View):
    """The facts of live records, and no others."""

    entity_type: str | None = None
    category: str | None = None

    @cached_property
    def shown(self) -> str:
        # The filters are outside the look-up, so that no other index can be chosen for it.
        return f"""({super().shown} AND f.session_id = '{SESSION}' AND (
            SELECT entity_type = coalesce(%(entity_type)s, entity_type) AND category = coalesce(%(category)s, category)
            FROM echo.record WHERE {HERE} AND fact_id = f.id))"""

    def rows(self, statement: str, /, **parameters: object) -> list[Row]:
        return super().rows(statement, entity_type=self.entity_type, category=self.category, **parameters)


def _versions(rows: list[Row]) -> list[Version]:
    return list(map(Version._make, rows))
