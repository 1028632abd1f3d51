"""Stores the records of an export of agent-shared-memory, with their versions, dates and authors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import orjson
from pydantic import ConfigDict, Field

from echo_memory.arguments import Time, Word, parse_redacting
from echo_memory.errors import Forbidden, InvalidInput
from echo_memory.events import FactRetracted, ItemsImported
from echo_memory.instants import SECOND, Instant
from echo_memory.log import ids
from echo_memory.projections.graph import imported, records
from echo_memory.records import policy, requests
from echo_memory.records.writer import End, Past, Put, Writer, references
from echo_memory.scopes import Caller
from echo_memory.store import Store
from echo_memory.writing import sources
from echo_memory.writing.draft import Draft, write
from echo_memory.writing.imports import Imported, Line, Problem, fingerprint


class _Exported(requests.Request):
    model_config = ConfigDict(extra="ignore")

    entity_type: Annotated[Literal[sources.EntityType, policy.MetaType], Word]
    entity_name: requests.EntityName
    key: requests.Key
    value: requests.Value
    metadata: requests.Object | None = None
    source: requests.Claimed = "migration"
    confidence: requests.Confidence = 1.0
    version: int = Field(1, ge=1, lt=2**31)
    ttl_tier: requests.AnyTier = None
    soft_delete_at: Time | None = None
    archived: bool = False
    created_at: Time | None = None
    updated_at: Time | None = None


@dataclass(frozen=True, slots=True)
class _Checked:
    line: int
    record: _Exported
    put: Put
    redacted: int

    @property
    def identity(self) -> bytes:
        return orjson.dumps(self.record.model_dump(exclude={"client_id"}), option=orjson.OPT_SORT_KEYS)


@dataclass(frozen=True, slots=True)
class RecordBatch:
    """Records by one author."""

    lines: Sequence[Line]

    def store(self, store: Store, caller: Caller, scope: str | None, report: Imported) -> set[int]:
        space, checked = caller.space(scope or caller.record_scope), []
        for line in self.lines:
            try:
                author = caller.renamed(caller.user, line.author or caller.agent, caller.project)
                checked.append(_check(caller, line))
            except (InvalidInput, Forbidden) as error:
                report.refuse(Problem(line.number, f"the record {str(line.arguments.get('key'))[:60]!r}: {error}"))
        if not checked:
            return set()
        written, done = write(store, author, space, partial(_decide, batch=checked))
        report.add(done)
        return {written}


def _check(caller: Caller, line: Line) -> _Checked:
    record, redacted = parse_redacting(_Exported, line.arguments)
    sources.check_claim(caller, record.source)
    owner = End(record.entity_type, record.entity_name)
    put = Put(
        owner=owner,
        key=record.key,
        value=record.value,
        source=record.source,
        confidence=record.confidence,
        metadata=record.metadata or {},
        tier=record.ttl_tier or ("migration" if record.soft_delete_at else "curated"),
        references=references(owner, record.value) if owner.type in sources.ENTITY_TYPES else (),
    )
    return _Checked(line.number, record, put, len(redacted))


def _expiry(given: Instant | None, now: Instant) -> Instant | None:
    """A date such as 9999-12-31 stands for never. One before 1970 is brought forward, as 0 marks pipeline data."""
    return None if given is None or given > now + requests.MAX_TTL * SECOND else max(given, SECOND)


def _decide(draft: Draft, batch: Sequence[_Checked]) -> tuple[int, Imported]:
    by_mark = {fingerprint(item.identity, draft.space): item for item in batch}
    seen = imported.among(draft.graph, by_mark)
    new = {mark: item for mark, item in by_mark.items() if mark not in seen}
    done, writer, stored = Imported(already_imported=len(batch) - len(new)), Writer(draft), []
    for mark, item in new.items():
        record, put = item.record, item.put
        look_ups = [(put.owner, put.key), *((put.owner, end) for end in put.references)]
        draft.flush_if_touched(look_ups)
        updated_at = min(record.updated_at or record.created_at or draft.now, draft.now)
        last, _ = records.latest(draft.graph, *put.owner, put.key) or (None, 0)
        if last and last.written_at > updated_at:
            done.refuse(
                Problem(item.line, f"the record {put.key!r} of {put.owner} has a newer version here, which stays")
            )
            continue
        expires_at = _expiry(record.soft_delete_at, draft.now)
        past = Past(record.version, min(record.created_at or updated_at, updated_at), updated_at, expires_at)
        writer.put(put, fact_id := ids.new_id(ids.FACT), past)
        if record.archived:
            draft.add(FactRetracted(fact_id=fact_id, reason="the record was archived when it was exported"))
        draft.touch(look_ups)
        stored.append(mark)
        done.records += 1
        done.lapsed += record.archived or (expires_at is not None and expires_at <= draft.now)
        done.redacted += item.redacted
    if stored:
        draft.add(ItemsImported(fingerprints=sorted(stored)))
    return draft.space, done
