"""Turns events into entries that a person can read."""

from collections.abc import Sequence
from itertools import islice

from echo_memory.audit.mentions import InBulk, Mentions, named_by
from echo_memory.audit.results import AuditEntry
from echo_memory.audit.wording import MUTATION_TYPES, sentence
from echo_memory.events import Event, FactRecorded, FactRestated, FactRestored, FactRetracted, FactSuperseded
from echo_memory.instants import to_datetime
from echo_memory.log import ids
from echo_memory.log.format import Entry

MAX_AFFECTED = 100  # an erasure can name every fact there is


def tell(
    entries: Sequence[Entry[Event]], names: Mentions, scope: str | None = None, *, brief: bool = False
) -> list[AuditEntry]:
    """`brief` leaves out the whole sentences before and after, whose beginnings the summary quotes, and the ids
    of facts that come in bulk."""
    told = []
    for entry in entries:
        event, actor = entry.event, names.actors.get(entry.actor)
        before, after = ("", "") if brief else _change(event)
        most = 0 if brief and isinstance(event, InBulk) else MAX_AFFECTED
        gone = " The text of this event is gone." if entry.erased else ""
        told.append(
            AuditEntry(
                position=entry.position,
                timestamp=to_datetime(entry.recorded_at),
                mutation_type=MUTATION_TYPES[event.NAME],
                summary=f"{names.who(entry.actor)} {sentence(event, names)}.{gone}",
                agent_id=actor.agent if actor else "",
                user_id=actor.user if actor else None,
                session_id=getattr(event, "session_id", "") or None,
                affected_edge_ids=list(islice(named_by(event, ids.FACT), most)),
                before_fact=names.sentence(before),
                after_fact=names.sentence(after),
                scope=scope,
            )
        )
    return told


def _change(event: Event) -> tuple[str, str]:
    """The ids of the fact that was held before an event, and of the one held after it."""
    match event:
        case FactRecorded() | FactRestated() | FactRestored():
            return "", event.fact_id
        case FactSuperseded():
            return event.fact_id, event.successor_id
        case FactRetracted():
            return event.fact_id, ""
    return "", ""
