"""Reads of the links between records' entities. A link is there for as long as its fact is current."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from echo_memory.events import Source
from echo_memory.instants import FOREVER, Instant
from echo_memory.projections.generations import HERE, Generation
from echo_memory.projections.graph.keyed import PAGE_CONTENT, own_fact, slot_of
from echo_memory.projections.graph.records import Span
from echo_memory.storage.transaction import strings

Way = Literal["outgoing", "incoming"]


class Link(NamedTuple):
    fact_id: str
    source_node: str
    target_node: str
    slot: str
    source_name: str
    target_name: str
    link_type: str
    source: Source
    confidence: float
    created_at: Instant
    size: int
    content: str | None  # a page leaves out one that is large

    def place(self, way: Way) -> tuple[str, str, str]:
        """Where it stands in the order of a page."""
        ends = (self.source_node, self.target_node) if way == "outgoing" else (self.target_node, self.source_node)
        return (*ends, self.slot)


class Step(NamedTuple):
    start: str
    node: str
    name: str
    fact_id: str


_ENDS = {"outgoing": ("source", "target"), "incoming": ("target", "source")}
_LIVE = f"echo.link WHERE {HERE} AND live"
_FROM = f"echo.link l, {own_fact('l')} WHERE {HERE} AND live"
_COLUMNS = """fact_id, source_node, target_node, slot, source_name, target_name, link_type, source, confidence,
              valid_from"""
_PAGE = f"SELECT {_COLUMNS}, {PAGE_CONTENT} FROM {_FROM}"


def _typed(link_type: str | None) -> str:
    return "AND slot = %(slot)s" if link_type else ""


def of_facts(graph: Generation, fact_ids: Collection[str], *, whole: bool = True) -> dict[str, Link]:
    select = f"SELECT {_COLUMNS}, octet_length(content), content FROM {_FROM}" if whole else _PAGE
    rows = graph.rows(f"{select} AND fact_id = ANY(%(ids)s::text[])", ids=strings(fact_ids))
    return {row[0]: Link(*row) for row in rows}


def unreplaced(graph: Generation, source: str, target: str, link_type: str) -> list[str]:
    """The facts of a link that are current, or would be if they were restored."""
    rows = graph.rows(
        f"""SELECT fact_id FROM echo.link l, {own_fact("l")} WHERE {HERE} AND valid_to = {FOREVER}
            AND source_node = %(source)s AND target_node = %(target)s AND slot = %(slot)s""",
        source=source,
        target=target,
        slot=slot_of(link_type),
    )
    return [fact_id for (fact_id,) in rows]


def between(
    graph: Generation, sources: Collection[str], targets: Collection[str], link_type: str | None, limit: int
) -> list[Link]:
    """The links from some nodes to others. The index is probed for the targets, so a hub costs no more."""
    rows = graph.rows(
        f"""{_PAGE} AND source_node = ANY(%(sources)s::text[]) AND target_node = ANY(%(targets)s::text[])
            {_typed(link_type)} ORDER BY source_node, target_node, slot LIMIT %(limit)s""",
        sources=strings(sources),
        targets=strings(targets),
        slot=slot_of(link_type or ""),
        limit=limit,
    )
    return list(map(Link._make, rows))


def page(
    graph: Generation, way: Way, span: Span, link_type: str | None, after: Sequence[str], limit: int
) -> list[Link]:
    """The links at some nodes that follow a `place`, in order."""
    near, far = _ENDS[way]
    order, place = f"{near}_node, {far}_node, slot", max((span.first, "", ""), tuple(after))
    rows = graph.rows(
        f"""{_PAGE} AND ({order}) > (%(near)s, %(far)s, %(after)s) AND {near}_node <= %(last)s {_typed(link_type)}
            ORDER BY {order} LIMIT %(limit)s""",
        **dict(zip(("near", "far", "after"), place, strict=True)),
        last=span.last,
        slot=slot_of(link_type or ""),
        limit=limit,
    )
    return list(map(Link._make, rows))


def count(graph: Generation, way: Way, span: Span, link_type: str | None) -> int:
    near = _ENDS[way][0]
    statement = f"SELECT count(*) FROM {_LIVE} AND {near}_node BETWEEN %(first)s AND %(last)s {_typed(link_type)}"
    return int(graph.value(statement, **span._asdict(), slot=slot_of(link_type or "")))


def steps(
    graph: Generation,
    nodes: Collection[str],
    ways: Collection[Way],
    link_type: str | None,
    seen: Collection[str],
    limit: int,
) -> list[Step]:
    """The first links from some nodes to others that were not seen yet. A hub's are read no further than that."""
    branches = " UNION ALL ".join(
        f"""(SELECT {far}_node, {far}_name, fact_id FROM {_LIVE} AND {near}_node = start {_typed(link_type)}
               AND {far}_node NOT IN (SELECT unnest(%(seen)s::text[]) COLLATE "POSIX")
             ORDER BY {near}_node, {far}_node, slot)"""
        for near, far in map(_ENDS.__getitem__, ways)
    )
    rows = graph.rows(
        f"SELECT start, l.* FROM unnest(%(nodes)s::text[]) AS start, LATERAL ({branches}) l LIMIT %(limit)s",
        nodes=strings(nodes),
        seen=strings(seen),
        slot=slot_of(link_type or ""),
        limit=limit,
    )
    return list(map(Step._make, rows))
