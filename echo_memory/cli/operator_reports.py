"""The results of operators' commands, as lines to read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from echo_memory.cli.output import counted

if TYPE_CHECKING:
    from echo_memory.consolidation.consolidator import Consolidated
    from echo_memory.operating.backup import BackedUp
    from echo_memory.operating.doctor import Diagnosis
    from echo_memory.operating.erasing import Erasure
    from echo_memory.operating.pruning import Pruned
    from echo_memory.operating.rebuilding import Rebuilt
    from echo_memory.operating.restore import Restored
    from echo_memory.operating.status import ProjectionStatus, Status
    from echo_memory.storage.citus import Distribution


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


def consolidated(done: Consolidated) -> Iterator[str]:
    if done.facts:
        summaries = counted(done.summaries, "summary", "summaries")
        yield f"{'Would gather' if done.dry_run else 'Gathered'} {counted(done.facts, 'cold fact')} into {summaries}."
    if done.higher_summaries:
        yield f"Formed {counted(done.higher_summaries, 'summary', 'summaries')} of summaries."
    if done.cooled:
        yield f"{counted(done.cooled, 'fact that was in use has', 'facts that were in use have')} gone cold."
    if not (done.facts or done.higher_summaries or done.cooled):
        yield "Nothing to consolidate: a fact goes cold after 30 days without use, and a summary takes at least 4."


def pruned(result: Pruned) -> Iterator[str]:
    due = f"{counted(result.versions, 'version')} of {counted(result.records, 'record')}"
    yield f"{'Would erase' if result.dry_run else 'Erased'} {due}." if result.versions else "No record is due."


def backed_up(result: BackedUp) -> Iterator[str]:
    extent = f"{counted(result.events, 'event')} in {counted(result.spaces, 'space')}"
    yield f"Backed up {extent} to {result.path} ({counted(result.bytes, 'byte')})."


def restored(result: Restored) -> Iterator[str]:
    if result.events:
        yield f"Restored {counted(result.events, 'event')} in {counted(result.spaces, 'space')}."
    else:
        yield "Nothing to restore: the database holds every event of the archive."
    if result.events and result.unchanged_spaces:
        yield f"Nothing was lacking in {counted(result.unchanged_spaces, 'other space')}."
    if result.erased_payloads:
        yield f"Erased {counted(result.erased_payloads, 'payload')}, as the archive records."
    if result.degraded:
        yield f"Note: {result.degraded}"


def distributed(result: Distribution) -> Iterator[str]:
    layout = f"{counted(result.shards, 'shard')} on {counted(result.workers, 'worker')}"
    if result.converted:
        yield f"Distributed {counted(len(result.converted), 'table')}: {layout}."
    else:
        yield f"Every table is already distributed: {layout}."
