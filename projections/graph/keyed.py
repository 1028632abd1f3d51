"""What events do to the rows of records and links. Whether one is live follows from its fact's row."""

from collections.abc import Sequence
from hashlib import blake2b

import orjson

from echo_memory.events import (
    Event,
    FactRestored,
    FactRetracted,
    FactSuperseded,
    LinkMade,
    PayloadsErased,
    RecordWritten,
)
from echo_memory.instants import FOREVER
from echo_memory.log.format import Entry
from echo_memory.projections.generations import HERE, Generation
from echo_memory.storage.transaction import strings

TABLES = ("record", "link")
SESSION = "records"  # of every fact that is a version or a link

# A page of rows comes with their sizes, and with only those contents that are small.
PAGE_CONTENT = "octet_length(content), CASE WHEN octet_length(content) <= 4096 THEN content END"

INDEXED_CHARACTERS = 150  # three such texts fit in one index entry, at four bytes a character
_RECORD_TEXTS = ("node", "slot", "entity_name", "key", "category", "run", "content")
_RECORD_COLUMNS = {
    **dict.fromkeys(("position", "version", "created_at", "expires_at", "ttl", "live_until"), "int8"),
    "confidence": "float8",
    "latest": "bool",
    **dict.fromkeys(("id", "fact_id", "entity_type", "source", "tier", *_RECORD_TEXTS), "text"),
}
_LINK_COLUMNS = {
    "live": "bool",
    "confidence": "float8",
    **dict.fromkeys(("fact_id", "source", "source_node", "target_node", "slot"), "text"),
    **dict.fromkeys(("source_name", "target_name", "link_type", "content"), "text"),
}


def slot_of(text: str) -> str:
    """Stands for a name or a key in an index: the text itself or, if that is long, its start and a digest."""
    if len(text) <= INDEXED_CHARACTERS:
        return text
    return text[:INDEXED_CHARACTERS] + blake2b(text.encode(), digest_size=16).hexdigest()


def node_of(entity_type: str, name: str) -> str:
    return f"{entity_type}:{slot_of(name)}"


def content_of(event: RecordWritten) -> str:
    return f"[{event.value},{event.metadata}]"


def own_fact(table: str) -> str:
    """SQL to join a row to its fact. The planner may not start from the facts, which would read them all."""
    return f"""LATERAL (SELECT key AS fact_key, source AS entity_id, source_name AS entity, valid_from, valid_to,
                        retracted FROM echo.fact WHERE {HERE} AND id = {table}.fact_id OFFSET 0) f"""


def apply(graph: Generation, entries: Sequence[Entry[Event]]) -> None:
    """The facts' rows already show these events."""
    versions, links, changed, erased = [], [], [], list[str]()
    just_written = None
    for entry in entries:
        match event := entry.event:
            case RecordWritten():
                versions.append((entry.position, event))
                just_written = None if entry.erased else event.fact_id
            case LinkMade() if not entry.erased:
                links.append(_link_row(event))
            case FactSuperseded() if event.rule == "rewritten" and event.successor_id == just_written:
                pass  # adding that version ends this one, which spares an update a statement
            case FactSuperseded() | FactRetracted() | FactRestored():
                changed.append(event.fact_id)
            case PayloadsErased():
                erased += event.fact_ids
    _add_versions(graph, versions)
    graph.copy("link", _LINK_COLUMNS, links)
    if changed:
        _follow_facts(graph, changed)
    if erased:
        _erase(graph, erased)


def _add_versions(graph: Generation, versions: Sequence[tuple[int, RecordWritten]]) -> None:
    """An erased version leaves a row without text, so that its number is not given out again."""
    newest = {event.record_id: event.version for _, event in versions if event.key}
    rows = [_record_row(position, event, newest.get(event.record_id) == event.version) for position, event in versions]
    _mark_newest(graph, [record for record, version in newest.items() if version > 1], latest=False)
    graph.copy("record", _RECORD_COLUMNS, rows)


def _follow_facts(graph: Generation, fact_ids: Sequence[str]) -> None:
    current = f"(SELECT valid_to = {FOREVER} AND NOT retracted FROM echo.fact WHERE {HERE} AND id = fact_id)"
    wanted = f"WHERE {HERE} AND fact_id = ANY(%(ids)s::text[])"
    graph.execute(
        f"""WITH links AS (UPDATE echo.link SET live = {current} {wanted})
            UPDATE echo.record SET live_until = CASE WHEN {current} THEN coalesce(expires_at, {FOREVER}) ELSE 0 END
            {wanted}""",
        ids=strings(fact_ids),
    )


def _record_row(position: int, event: RecordWritten, latest: bool) -> tuple[object, ...]:
    expiry = FOREVER if event.expires_at is None else event.expires_at
    return (
        *(position, event.version, event.created_at, event.expires_at, event.ttl, expiry if latest else 0),
        *(event.confidence, latest, event.record_id, event.fact_id, event.entity_type, event.source, event.tier),
        *(_texts(event) if event.key else [""] * len(_RECORD_TEXTS)),
    )


def _texts(event: RecordWritten) -> tuple[str, ...]:
    metadata = orjson.loads(event.metadata)
    labels = (metadata.get(name) for name in ("category", "run_id"))
    return (
        *(node_of(event.entity_type, event.entity_name), slot_of(event.key), event.entity_name, event.key),
        *(slot_of(label.replace("\0", "")) if isinstance(label, str) else "" for label in labels),
        content_of(event),
    )


def _link_row(event: LinkMade) -> tuple[object, ...]:
    return (
        *(True, event.confidence, event.fact_id, event.source),
        *(node_of(event.source_type, event.source_name), node_of(event.target_type, event.target_name)),
        *(slot_of(event.link_type), event.source_name, event.target_name, event.link_type, event.metadata),
    )


def _erase(graph: Generation, fact_ids: Sequence[str]) -> None:
    ids, blanks = strings(fact_ids), ", ".join(f"{column} = ''" for column in _RECORD_TEXTS)
    graph.execute(f"DELETE FROM echo.link WHERE {HERE} AND fact_id = ANY(%(ids)s::text[])", ids=ids)
    records = graph.rows(
        f"""UPDATE echo.record SET latest = false, live_until = 0, {blanks}
            WHERE {HERE} AND fact_id = ANY(%(ids)s::text[]) RETURNING id""",
        ids=ids,
    )
    _mark_newest(graph, list({record for (record,) in records}), latest=True)


def _mark_newest(graph: Generation, records: Sequence[str], *, latest: bool) -> None:
    """Set `latest` on each record's newest row that is not erased. One that is no longer the latest has ended."""
    if records:
        graph.execute(
            f"""UPDATE echo.record SET latest = %(latest)s, live_until = CASE WHEN %(latest)s THEN live_until ELSE 0 END
                WHERE {HERE} AND fact_id = ANY(ARRAY(
                    SELECT (SELECT fact_id FROM echo.record WHERE {HERE} AND id = wanted AND key <> ''
                            ORDER BY version DESC LIMIT 1)
                    FROM unnest(%(records)s::text[]) AS wanted))""",
            latest=latest,
            records=strings(records),
        )
