"""The log as entries to read: filtered, and in the order of time across scopes."""

import heapq
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from echo_memory import cursors
from echo_memory.audit.logs import Log
from echo_memory.audit.mentions import Mentions
from echo_memory.audit.requests import Filters, GetAuditLog
from echo_memory.audit.results import AuditEntry, AuditLog
from echo_memory.audit.telling import tell
from echo_memory.audit.wording import MUTATION_TYPES, SHOWN
from echo_memory.errors import InvalidInput, NotFound
from echo_memory.events import ActorIntroduced, AliasAdded, EntityCreated, Event, FactRecorded
from echo_memory.log import ids, read
from echo_memory.log.format import Entry
from echo_memory.log.read import Selection
from echo_memory.storage.transaction import Transaction
from echo_memory.text.names import name_key


def page(logs: Sequence[Log], request: GetAuditLog) -> AuditLog:
    def listing(positions: Mapping[str, int]) -> list[int]:
        """The spaces that a reader has begun. Another may be opened between two pages."""
        return [log.space for log in logs if log.scope in positions and 0 < positions[log.scope] <= log.head]

    after: dict[str, int] = cursors.read(request.cursor, listing) if request.cursor else {}
    filters = Filters.model_construct(since=request.since, fact_id=request.fact_id)
    merged = _told(logs, selections(logs, filters, after), request.limit + 1, newest=False)
    found = list(islice(merged, request.limit + 1))
    entries = found[: request.limit]
    after |= {entry.scope or logs[0].scope: entry.position for entry in entries}
    return AuditLog(entries, cursors.write(after, listing(after)) if len(found) > len(entries) else None)


def entries(logs: Sequence[Log], wanted: Sequence[Selection], last: int | None) -> Iterator[AuditEntry]:
    """All the entries selected or, given `last`, only the newest."""
    merged = _told(logs, wanted, last, newest=last is not None)
    return merged if last is None or len(logs) < 2 else iter(deque(merged, last))


def _told(logs: Sequence[Log], wanted: Sequence[Selection], limit: int | None, *, newest: bool) -> Iterator[AuditEntry]:
    """In the order of time. The limit is on each log's entries."""

    def of(log: Log, selection: Selection) -> Iterator[AuditEntry]:
        def work(tx: Transaction, batch: list[Entry[Event]]) -> list[AuditEntry]:
            return tell(batch, Mentions(tx, log.space, batch), log.label)

        return log.stream(selection, work, limit, newest)

    return heapq.merge(*map(of, logs, wanted), key=lambda entry: entry.timestamp)


def selections(logs: Sequence[Log], filters: Filters, after: Mapping[str, int]) -> list[Selection]:
    """What the filters mean in each log, past the positions already seen. An unknown fact or entity is an error."""
    if filters.entity and filters.fact_id:
        raise InvalidInput("entity: cannot be combined with a fact: give one of the two")
    types = _types(filters)
    found = [_selection(log, filters, types, after.get(log.scope, 0)) for log in logs]
    if filters.fact_id and not any(selection.ids for selection in found):
        raise no_fact(filters.fact_id)
    if filters.entity and not any(selection.ids for selection in found):
        raise NotFound(f"entity: no entity {filters.entity!r} in this scope: `echo-memory entities` lists them")
    return found


def no_fact(fact_id: str) -> NotFound:
    kind = "summary" if fact_id.startswith(ids.SUMMARY) else "fact"
    return NotFound(f"fact_id: no {kind} {fact_id!r} in this scope: use an id that query_memory gives, and its scope")


def _types(filters: Filters) -> list[str]:
    if not filters.types:
        return list(MUTATION_TYPES) if filters.bookkeeping else SHOWN
    shown = sorted(set(MUTATION_TYPES.values()))
    if unknown := [word for word in filters.types if word not in shown and word not in MUTATION_TYPES]:
        raise InvalidInput(f"type: {unknown[0]!r} is not a type of event: use {', '.join(shown)}")
    return [name for name, called in MUTATION_TYPES.items() if {name, called} & set(filters.types)]


def _selection(log: Log, filters: Filters, types: list[str], after: int) -> Selection:
    def bounded(tx: Transaction) -> Selection:
        first = after if filters.since is None else max(after, read.position_before(tx, log.space, filters.since))
        last = log.head if filters.until is None else read.position_before(tx, log.space, filters.until + 1)
        wanted = Selection(types, first + 1, min(last, log.head))
        if fact_id := filters.fact_id:
            known = fact_id.startswith(ids.FACT) and read.naming(tx, log.space, [fact_id], FactRecorded)
            return replace(wanted, ids=[fact_id] if known else [])
        return wanted

    wanted = log.database.read(bounded)
    if filters.agent:
        wanted = replace(wanted, actors=_actors(log, filters.agent))
    if filters.entity:
        wanted = replace(wanted, ids=_entities(log, filters.entity), with_facts=True)
    return replace(wanted, last=0) if wanted.actors == [] else wanted


def _actors(log: Log, agent: str) -> list[str]:
    return [event.actor_id for event in log.events(ActorIntroduced) if name_key(event.agent) == name_key(agent)]


def _entities(log: Log, id_or_name: str) -> list[str]:
    if log.database.read(lambda tx: read.naming(tx, log.space, [id_or_name.lower()], EntityCreated)):
        return [id_or_name.lower()]
    named = [event.entity_id for event in log.giving_name(EntityCreated, "name", id_or_name)]
    return named + [event.entity_id for event in log.giving_name(AliasAdded, "alias", id_or_name)]
