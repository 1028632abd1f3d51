"""The tools that change records and links."""

from typing import Any

from echo_memory.errors import NotFound
from echo_memory.events import FactRetracted
from echo_memory.instants import to_datetime
from echo_memory.log import ids
from echo_memory.projections.graph import links, records
from echo_memory.records import presenting, requests
from echo_memory.records.results import Flushed, Link, Unlinked
from echo_memory.records.tenant import Tenant, spans
from echo_memory.records.writer import End, Put, Writer, references
from echo_memory.writing import sources
from echo_memory.writing.draft import Draft

_RETRACTIONS_AT_ONCE = 2_000


def write(tenant: Tenant, request: requests.Write) -> Any:
    metadata = request.model_dump(include={"category", "agent_id", "priority"}, exclude_none=True) or None
    more = {"metadata": metadata, "expected": None if request.supersede else 0, "ttl": request.ttl}
    return _put(tenant, request, request.value, request.auto_link, **more)


def upsert(tenant: Tenant, request: requests.Upsert | requests.MetaUpsert) -> Any:
    more = {"metadata": request.frontmatter, "expected": request.expected_version}
    if isinstance(request, requests.MetaUpsert):
        return _put(tenant, request, request.value, False, **more)
    return _put(tenant, request, request.body, request.auto_link, **more)


def flush(tenant: Tenant, request: requests.Flush) -> Flushed:
    def decide(draft: Draft) -> Flushed:
        scanned = flushed = 0
        for span in spans(request.entity_type, request.entity_name):
            for fact_id, already in records.matching(draft.graph, span, request.key):
                scanned += 1
                if not already:
                    draft.add(FactRetracted(fact_id=fact_id, reason="the record was flushed"))
                    if (flushed := flushed + 1) % _RETRACTIONS_AT_ONCE == 0:
                        draft.flush()
        return Flushed(flushed, scanned, scanned - flushed, to_datetime(draft.now))

    return tenant.write(decide)


def link(tenant: Tenant, request: requests.MakeLink) -> Link:
    start = End(request.source_entity_type, request.source_entity_name)
    end = End(request.target_entity_type, request.target_entity_name)
    sources.check_claim(tenant.caller, request.source)
    sources.check_writable(request.source, start.type)

    def decide(draft: Draft) -> Link:
        claim = request.source, request.confidence, request.metadata
        fact_id = Writer(draft).link((start, end), request.link_type, *claim)
        draft.flush()
        return presenting.link(links.of_facts(draft.graph, [fact_id])[fact_id], tenant.id)

    return tenant.write(decide)


def unlink(tenant: Tenant, request: requests.Unlink) -> Unlinked:
    retracted = False

    def decide(draft: Draft) -> Unlinked:
        nonlocal retracted  # by an attempt whose COMMIT went unanswered
        if links.of_facts(draft.graph, [request.link_id]):
            draft.add(FactRetracted(fact_id=request.link_id, reason="the link was removed"))
            retracted = True
        if not retracted:
            raise NotFound(f"link_id: there is no link {request.link_id!r}: shared_memory_get_links gives their ids")
        return Unlinked(True, request.link_id)

    return tenant.write(decide)


def _put(tenant: Tenant, request: requests.Write | requests.Update, value: object, linked: bool, **more: Any) -> Any:
    owner, fact_id = End(request.entity_type, request.entity_name), ids.new_id(ids.FACT)
    sources.check_claim(tenant.caller, request.source)
    sources.check_writable(request.source, owner.type)
    put = Put(
        owner=owner,
        key=request.key,
        value=value,
        source=request.source,
        confidence=request.confidence,
        tier=request.ttl_tier,
        references=references(owner, value) if linked else (),
        **more,
    )
    reply = None

    def decide(draft: Draft) -> Any:
        nonlocal reply
        # After a COMMIT that went unanswered, the write must neither conflict with itself nor make a second version.
        if reply is None or not records.of_facts(draft.graph, [fact_id]):
            reply = presenting.written(Writer(draft).put(put, fact_id), tenant.id, draft.now)
        return reply

    return tenant.write(decide)
