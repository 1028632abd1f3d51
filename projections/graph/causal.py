"""Look-ups among the facts that have a causal hint."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from echo_memory.projections.graph.facts import HERE
from echo_memory.projections.graph.views import View
from echo_memory.storage.transaction import strings

_SOURCE_IS_CAUSE = ("led_to",)
_TARGET_IS_CAUSE = ("caused_by", "enabled_by", "blocked_by")
_CONTRADICTS = ("contradicts",)


class Link(NamedTuple):
    key: int  # the fact
    start: str  # the entity that was asked about
    end: str


def causes_of(view: View, entities: Collection[str], limit: int) -> list[Link]:
    return _links(view, entities, _TARGET_IS_CAUSE, _SOURCE_IS_CAUSE, limit)


def effects_of(view: View, entities: Collection[str], limit: int) -> list[Link]:
    return _links(view, entities, _SOURCE_IS_CAUSE, _TARGET_IS_CAUSE, limit)


def contradictions_of(view: View, entities: Collection[str], limit: int) -> list[Link]:
    return _links(view, entities, _CONTRADICTS, _CONTRADICTS, limit)


def _links(
    view: View, entities: Collection[str], as_source: Sequence[str], as_target: Sequence[str], limit: int
) -> list[Link]:
    """For each entity, its newest facts in view with each of the hints for the end at which it stands."""
    branches = " UNION ".join(
        f"""(SELECT key, {start}, {end} FROM echo.fact f
             WHERE {HERE} AND {start} COLLATE "POSIX" = e AND causal_hint = '{hint}' AND {view.shown}
             ORDER BY key DESC LIMIT {limit:d})"""
        for start, end, hints in (("source", "target", as_source), ("target", "source", as_target))
        for hint in hints
    )
    statement = f"SELECT f.* FROM unnest(%(entities)s::text[]) AS e, LATERAL ({branches}) f ORDER BY key DESC"
    return list(map(Link._make, view.rows(statement, entities=strings(entities))))
