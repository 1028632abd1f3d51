"""Turns rows into results, and keeps a page of them within its budget."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import orjson

from echo_memory.events import RecordWritten
from echo_memory.instants import FOREVER, Instant, to_datetime
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import links
from echo_memory.projections.graph.keyed import content_of
from echo_memory.projections.graph.records import Version
from echo_memory.records.policy import GRACE, META_TYPES
from echo_memory.records.results import Edge, Link, MetaRecord, Record

Row = TypeVar("Row", Version, links.Link)

PAGE_BYTES = 4 * 2**20  # of values. It holds the largest record, so every page has one


def record(version: Version, client_id: str) -> Any:
    """A `Record` or, of pipeline data, a `MetaRecord`."""
    return _record(version, client_id, version.content or "", version.written_at, version.valid_to < FOREVER)


def written(event: RecordWritten, client_id: str, now: Instant) -> Any:
    """What `record` gives for the version that an event has just made, with the links that came of it."""
    made = _record(event, client_id, content_of(event), now, False)
    return replace(made, links_created=event.links) if event.links else made


def edge(row: links.Link) -> Edge:
    return Edge(**_joining(row))


def link(row: links.Link, client_id: str) -> Link:
    metadata, created_at = orjson.loads(row.content or ""), to_datetime(row.created_at)
    return Link(**_joining(row), client_id=client_id, source=row.source, metadata=metadata, created_at=created_at)


def type_of(node: str) -> str:
    return node.partition(":")[0]


def fitting(
    graph: Generation, rows: Sequence[Row], load: Callable[[Generation, Collection[str]], Mapping[str, Row]]
) -> list[Row]:
    """As many of the first rows as fit in a page, with the large contents that they came without."""
    kept = rows[: sum(size <= PAGE_BYTES for size in accumulate(row.size for row in rows))]
    large = [row.fact_id for row in kept if row.content is None]
    loaded = load(graph, large) if large else {}
    return [loaded.get(row.fact_id, row) for row in kept]


def _record(version: Version | RecordWritten, client_id: str, content: str, updated_at: Instant, archived: bool) -> Any:
    value, metadata = orjson.loads(content)
    expiry = version.expires_at
    kind: Any = partial(MetaRecord, body=value) if version.entity_type in META_TYPES else partial(Record, value=value)
    return kind(
        id=version.record_id,
        fact_id=version.fact_id,
        client_id=client_id,
        entity_type=version.entity_type,
        entity_name=version.entity_name,
        key=version.key,
        metadata=metadata,
        source=version.source,
        confidence=version.confidence,
        version=version.version,
        ttl_tier=version.tier,
        soft_delete_at=None if expiry is None else to_datetime(expiry),
        hard_delete_at=None if expiry is None else to_datetime(expiry + GRACE),
        archived=archived,
        created_at=to_datetime(version.created_at),
        updated_at=to_datetime(updated_at),
    )


def _joining(row: links.Link) -> dict[str, Any]:
    return {
        "id": row.fact_id,
        "source_entity_type": type_of(row.source_node),
        "source_entity_name": row.source_name,
        "target_entity_type": type_of(row.target_node),
        "target_entity_name": row.target_name,
        "link_type": row.link_type,
        "confidence": row.confidence,
    }
