"""The results of operators' commands, as lines to read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from echo_memory.cli.output import counted

if TYPE_CHECKING:
    from echo_memory.operating.doctor import Diagnosis
    from echo_memory.operating.erasing import Erasure
    from echo_memory.operating.rebuilding import Rebuilt
    from echo_memory.operating.status import ProjectionStatus, Status


def status(result: Status) -> Iterator[str]:
    yield f"Database: {result.database_url}{' (embedded)' if result.embedded else ''}"
    yield f"Model for new spaces: {result.model}"
    if not result.spaces:
        yield "Nothing is stored yet."
    for space in result.spaces:
        whose = " / ".join(filter(None, (space.org, space.owner, space.agent)))
        yield f"{space.scope}{whose and ' of '}{whose} (space {space.space}): {counted(space.position, 'event')}"
        yield from (f"  {each.name:<9} {_condition(each)}" for each in space.projections)
        held = space.consolidation
        if held.summaries or held.in_use:
            tiers = f"{counted(held.consolidated, 'fact')} consolidated, {held.archived:,} archived"
            yield f"  {counted(held.summaries, 'summary', 'summaries')}: {tiers}; {held.in_use:,} in use"


def _condition(projection: ProjectionStatus) -> str:
    state = None if projection.state == "live" else projection.state
    lag = f"{counted(projection.lag, 'event')} behind" if projection.lag else "up to date"
    halted = f"HALTED at {projection.halted}" if projection.halted else None
    return ", ".join(filter(None, (state, lag, projection.model, halted)))


def diagnosis(result: Diagnosis) -> Iterator[str]:
    yield from (f"{'ok' if check.ok else 'PROBLEM':<8} {check.name}: {check.finding}" for check in result.checks)


def rebuilt(result: Rebuilt) -> Iterator[str]:
    source = f"{counted(result.events, 'event')} in {counted(result.spaces, 'space')}"
    yield f"Rebuilt {', '.join(result.projections)} from {source}."
    if result.models:
        yield f"Model: {', '.join(result.models)}"


def to_be_erased(result: Erasure) -> Iterator[str]:
    yield f"This erases {_amount(result)}."
    for kind, some, every in (
        ("fact", result.some_facts, result.fact_ids),
        ("entity", result.some_entities, result.entity_ids),
    ):
        yield from (f"  {kind}: {text}" for text in some)
        if len(every) > len(some):
            yield f"  and {len(every) - len(some):,} more"


def erased(result: Erasure) -> Iterator[str]:
    if result.payloads:
        yield f"Erased {_amount(result)}."
        yield "Backups made before now still hold the text."
    else:
        yield "Nothing is left to erase."


def _amount(result: Erasure) -> str:
    things = f"{counted(len(result.fact_ids), 'fact')} and {counted(len(result.entity_ids), 'entity', 'entities')}"
    things = "a memory file's path" if result.extent == "document" else things
    return f"{things} from the {result.scope} scope of {result.owner}: the text of {counted(result.payloads, 'event')}"
