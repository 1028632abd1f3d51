"""The tools that read records and links: by key, by page, by meaning and by run."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from echo_memory import cursors
from echo_memory.errors import RecordExpired, RecordFlushed, RecordMissing
from echo_memory.instants import FOREVER, Instant, to_datetime
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import links, records
from echo_memory.projections.graph.records import Version
from echo_memory.records import presenting, requests
from echo_memory.records.policy import META_TYPES
from echo_memory.records.results import Context, Exported, Links, ListedEntity, Listing
from echo_memory.records.tenant import Tenant, spans
from echo_memory.records.walks import WAYS
from echo_memory.records.writer import End, address
from echo_memory.text.dates import format_time
from echo_memory.writing.sources import ENTITY_TYPES

P = TypeVar("P")
T = TypeVar("T")

RUN_RECORDS = 1_000  # of each type, for a pre-flight


def read(tenant: Tenant, request: requests.Address) -> Any:
    return presenting.record(tenant.read(lambda graph: _version(graph, request)), tenant.id)


def list_entities(tenant: Tenant, request: requests.List | requests.MetaList) -> Listing:
    ranges = spans(request.entity_type, among=META_TYPES if isinstance(request, requests.MetaList) else ENTITY_TYPES)

    def answer(graph: Generation) -> Listing:
        after, totals = _resumed(request, graph) or ("", [records.count(graph, span, holders=True) for span in ranges])
        found = _first(ranges, request.limit + 1, lambda span, most: records.holders(graph, span, after, most))
        shown = found[: request.limit]
        return Listing(
            total_entities=sum(totals),
            by_type={presenting.type_of(span.first): n for span, n in zip(ranges, totals, strict=True) if n},
            entities=[ListedEntity(e.entity_type, e.entity_name, e.keys, to_datetime(e.updated_at)) for e in shown],
            next_cursor=_cursor(request, graph, shown[-1].node, totals) if shown != found else None,
        )

    return tenant.read(answer)


def export(tenant: Tenant, request: requests.Export) -> Exported:
    ranges = spans(request.entity_type, request.entity_name)

    def answer(graph: Generation) -> Exported:
        after, total = _resumed(request, graph) or (("", ""), sum(records.count(graph, span) for span in ranges))
        found = _first(ranges, request.limit + 1, lambda span, most: records.page(graph, span, after, most))
        shown = presenting.fitting(graph, found[: request.limit], records.of_facts)
        more = _cursor(request, graph, (shown[-1].node, shown[-1].slot), total) if len(shown) < len(found) else None
        return Exported(total, [presenting.record(version, tenant.id) for version in shown], more)

    return tenant.read(answer)


def get_links(tenant: Tenant, request: requests.GetLinks) -> Links:
    ranges, kind, ways = spans(request.entity_type, request.entity_name), request.link_type, WAYS[request.direction]
    if ways == WAYS["both"] and not (request.entity_type or request.entity_name):
        ways = WAYS["outgoing"]  # every link is someone's outgoing one, and is given once

    def answer(graph: Generation) -> Links:
        def count(way: links.Way) -> int:
            return sum(links.count(graph, way, span, kind) for span in ranges) if way in ways else 0

        def fetch(part: tuple[links.Way, records.Span], most: int) -> list[tuple[links.Way, links.Link]]:
            after = place if part[0] == begun else ("", "", "")
            return [(part[0], row) for row in links.page(graph, *part, kind, after, most)]

        (begun, *place), totals = _resumed(request, graph) or ((ways[0], "", "", ""), list(map(count, WAYS["both"])))
        parts = [(way, span) for way in ways if way == begun or begun == ways[0] for span in ranges]
        found = _first(parts, request.limit + 1, fetch)
        rows = presenting.fitting(graph, [row for _, row in found[: request.limit]], links.of_facts)
        shown, more = [(way, row) for (way, _), row in zip(found, rows, strict=False)], None
        if len(shown) < len(found):
            way, last = shown[-1]
            more = _cursor(request, graph, (way, *last.place(way)), totals)
        out, into = ([presenting.link(row, tenant.id) for its, row in shown if its == way] for way in WAYS["both"])
        return Links(out, into, totals[0], totals[1], sum(totals), more)

    return tenant.read(answer)


def pre_flight(tenant: Tenant, request: requests.PreFlight) -> Context:
    """A run is the records that share a `run_id`. Of those that have none, the newest of each type are given."""
    slug, most = request.agent_slug, request.max_executions

    def answer(graph: Generation) -> Context:
        found = [records.newest_of_agent(graph, kind, slug, RUN_RECORDS) for kind in ("agent_metadata", "agent_result")]
        merged = sorted(found[0] + found[1], reverse=True)
        runs = list(dict.fromkeys(result.run for result in merged if result.run))[:most]
        loose = [[result for result in each if not result.run][:most] for each in found]
        wanted = [result.fact_id for result in merged if result.run in runs or any(result in each for each in loose)]
        versions = records.of_facts(graph, wanted, whole=False)
        fitting = presenting.fitting(graph, [versions[fact_id] for fact_id in wanted], records.of_facts)
        shown = [presenting.record(version, tenant.id) for version in fitting]
        cut = any(len(each) == RUN_RECORDS and each[-1].run in runs for each in found)
        return Context(
            agent_metadata=[record for record in shown if record.entity_type == "agent_metadata"],
            agent_results=[record for record in shown if record.entity_type == "agent_result"],
            execution_count=len(runs) or max(map(len, loose)),
            agent_slug=slug,
            truncated=cut or len(shown) < len(wanted),
        )

    return tenant.read(answer)


def _cursor(request: requests.Paged, graph: Generation, place: object, totals: object) -> str:
    """It carries the totals that the first page counted, so that no later one counts again."""
    return cursors.write([place, totals], _listing(request, graph))


def _resumed(request: requests.Paged, graph: Generation) -> Any:
    return request.cursor and cursors.read(request.cursor, lambda _: _listing(request, graph))


def _listing(request: requests.Paged, graph: Generation) -> object:
    return type(request).__name__, graph.space, request.model_dump(exclude={"cursor", "limit", "client_id"})


def _first(parts: Iterable[P], limit: int, fetch: Callable[[P, int], Sequence[T]]) -> list[T]:
    """The first rows of several ranges, taken in turn."""
    found: list[T] = []
    for part in parts:
        if len(found) < limit:
            found += fetch(part, limit - len(found))
    return found


def _version(graph: Generation, request: requests.Address) -> Version:
    owner = End(request.entity_type, request.entity_name)
    where = address(owner, request.key)
    if not (found := records.latest(graph, *owner, request.key)):
        raise RecordMissing(f"the record {where} was not found: check the key, or write it")
    version, highest = found
    _check_kept(version, f"the record {where}")
    if request.version is not None:
        if not (earlier := records.numbered(graph, version.record_id, request.version)):
            cause = "it was erased" if request.version <= highest else f"the latest is {highest}"
            raise RecordMissing(f"version: version {request.version} of {where} was not found: {cause}")
        _check_kept(earlier, f"version {earlier.version} of {where}")
        return earlier
    if version.version < highest:
        raise RecordMissing(f"the record {where} was not found, as its latest version was erased: write it again")
    if version.valid_to < FOREVER:
        raise RecordMissing(
            f"the record {where} was replaced on {_when(version.valid_to)} by a fact that is not a record: "
            f"explain_fact on {version.fact_id} shows it. Write the key again to give it a value"
        )
    return version


def _check_kept(version: Version, what: str) -> None:
    if version.flushed_at is not None:
        raise RecordFlushed(
            f"{what} was flushed on {_when(version.flushed_at)}: write it again, or restore {version.fact_id} "
            "with forget_facts"
        )
    if version.expired:
        raise RecordExpired(f"{what} expired on {_when(version.expires_at or 0)}: write it again")


def _when(time: Instant) -> str:
    return format_time(to_datetime(time).replace(microsecond=0))
