"""Which types of record each source may write. A token lists its sources, and so bounds what its holder may change."""

from collections.abc import Iterable
from typing import Literal, get_args

from echo_memory.errors import Forbidden
from echo_memory.events import Event, FactRestored, FactRetracted, FactSuperseded, Source
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import records
from echo_memory.scopes import Caller

EntityType = Literal[
    "skill", "client", "contact", "supplier", "user", "snapshot", "routine", "agent_result", "agent_metadata"
]
ENTITY_TYPES: tuple[str, ...] = get_args(EntityType)

WRITABLE: dict[str, tuple[str, ...]] = {
    "manual": ("skill", "client", "contact", "supplier", "user"),
    "specialist": tuple(kind for kind in ENTITY_TYPES if kind != "routine"),
    "memory_agent": ENTITY_TYPES,
    "migration": ENTITY_TYPES,
    "system": ENTITY_TYPES,
}


def check_claim(caller: Caller, source: Source) -> None:
    if source not in caller.sources:
        raise Forbidden(f"source: your token may not claim {source!r}: it allows {', '.join(caller.sources) or 'none'}")


def check_writable(source: Source, entity_type: str) -> None:
    """Any source may write pipeline data."""
    if entity_type in ENTITY_TYPES and entity_type not in WRITABLE[source]:
        raise Forbidden(
            f"source: {source} may write only {', '.join(WRITABLE[source])}. "
            f"For {entity_type}, use one of {_able(entity_type)}"
        )


def check_changes(graph: Generation, caller: Caller, events: Iterable[Event]) -> None:
    """Whoever may not write a record or a link may not end it or bring it back either, by any tool."""
    if not (barred := set(ENTITY_TYPES).difference(*(WRITABLE[source] for source in caller.sources))):
        return
    changed = [
        event.fact_id
        for event in events
        if isinstance(event, FactRetracted | FactRestored)
        or (isinstance(event, FactSuperseded) and event.rule != "rewritten")  # a rewrite has claimed its source
    ]
    if changed and (found := barred & records.types_of(graph, changed)):
        raise Forbidden(
            f"this would change a record or link of the type {min(found)}, which your token's sources may not write: "
            f"leave that out, or ask for a token with one of {_able(min(found))}"
        )


def _able(entity_type: str) -> str:
    return ", ".join(source for source, kinds in WRITABLE.items() if entity_type in kinds)
