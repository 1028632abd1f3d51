"""Tells by its shape what wrote a JSON object, and turns it into what this product stores."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from echo_memory.importers.pieces import pieces
from echo_memory.records.importing import RecordBatch
from echo_memory.writing.imports import SESSION, Line, Problem, Remark
from echo_memory.writing.requests import MAX_FACTS

Given = Mapping[str, Any]

# Where the exports keep their items.
LISTS = ("results", "memories", "records", "entities", "relations")
MEM0_PAGE = 20
RECORDS_AT_ONCE = 200


def is_export(given: Given) -> bool:
    """Whether an object only holds items."""
    is_item = "facts" in given or "session_id" in given
    return not is_item and any(isinstance(given.get(name), list) for name in LISTS)


def recognised(lines: Iterable[Line | Problem]) -> Iterator[Line | Problem | RecordBatch | Remark]:
    records: dict[str | None, list[Line]] = {}  # by author
    memories, line = 0, None
    for line in lines:
        if isinstance(line, Problem):
            yield line
            continue
        given = line.arguments
        if "facts" in given or "entities" in given or "session_id" in given:
            yield line
        elif "entity_name" in given:
            metadata = given.get("metadata")
            author = _first(metadata, "agent_id") if isinstance(metadata, dict) else None
            records.setdefault(author, []).append(Line(line.number, given, author))
            if len(records[author]) == RECORDS_AT_ONCE:
                yield RecordBatch(records.pop(author))
        elif "memory" in given:
            memories += 1
            yield from _memory(line.number, given)
        elif "observations" in given or "entityType" in given or given.get("type") == "entity":
            yield from _entity(line.number, given)
        elif "relationType" in given or given.get("type") == "relation":
            yield _relation(line.number, given, ("from", "relationType", "to"), "mcp-memory")
        elif "relationship" in given:
            target = "target" if "target" in given else "destination"
            yield _relation(line.number, given, ("source", "relationship", target), "mem0")
        else:
            yield Problem(
                line.number,
                f"an object with the fields {str(list(given)[:8])[:200]} is neither an episode, an entity or relation "
                "of the MCP memory server, a memory of mem0 nor a record of agent-shared-memory",
            )
    yield from map(RecordBatch, records.values())
    if line is None:
        yield Remark("the file holds no items")
    if memories == MEM0_PAGE:
        yield Remark(
            "the file has exactly 20 memories, which is where mem0's get_all stops unless given a higher limit"
        )


def _entity(number: int, given: Given) -> Iterator[Line | Problem]:
    name, observations = _first(given, "name"), given.get("observations") or []
    if not name:
        yield Problem(number, "name: the entity has none")
        return
    sentences: list[str] = []
    for index, each in enumerate(observations if isinstance(observations, list) else [observations]):
        if isinstance(each, str) and "\0" not in each:
            sentences += pieces(each)
        elif each is not None:
            yield Problem(number, f"observations[{index}]: is not text. The entity's other observations are stored")
    entity = {"name": name, "type": _first(given, "entityType") or "thing"}
    for start in range(0, len(sentences) or 1, MAX_FACTS):
        yield Line(number, _notes(f"{SESSION}mcp-memory", entity, "observation", sentences[start : start + MAX_FACTS]))


def _memory(number: int, given: Given) -> Iterator[Line | Problem]:
    if not (isinstance(text := given["memory"], str) and text.strip()):
        yield Problem(number, f"memory: has no text (id {str(given.get('id'))[:60]})")
        return
    if details := "; ".join(_details(given)):
        text = f"{text.strip()} ({details})"
    user = _first(given, "user_id")
    entity = {"name": user or _first(given, "agent_id") or "mem0", "type": "person" if user else "thing"}
    episode = _notes(_first(given, "run_id") or f"{SESSION}mem0", entity, "memory", list(pieces(text)))
    # An update rewrites the text, which therefore dates from then.
    date = given.get("updated_at") or given.get("created_at")
    yield Line(number, episode | {"occurred_at": date}, _first(given, "agent_id", "actor_id"))


def _details(memory: Given) -> Iterator[str]:
    """What mem0 keeps beside a memory's text, in words: a fact has no other place for it, and so it is searchable."""
    metadata = memory.get("metadata")
    fields = metadata if isinstance(metadata, dict) else {"metadata": metadata}
    for name, value in (*fields.items(), ("categories", memory.get("categories"))):
        if value not in (None, "", [], {}):
            yield f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def _relation(number: int, given: Given, fields: Sequence[str], origin: str) -> Line | Problem:
    if missing := [name for name in fields if not _first(given, name)]:
        return Problem(number, f"{missing[0]}: the relation has none")
    source, relation, target = (str(given[name]).strip() for name in fields)
    sentence = f"{source} {relation.replace('_', ' ')} {target}"
    fact = {"source": source, "target": target, "relation_type": relation, "fact": sentence, "confidence": "extracted"}
    entities = [{"name": name, "type": "thing"} for name in (source, target)]
    return Line(number, {"session_id": SESSION + origin, "entities": entities, "facts": [fact]})


def _notes(session: str, entity: Given, relation: str, sentences: Sequence[str]) -> dict[str, Any]:
    note = {"source": entity["name"], "relation_type": relation, "confidence": "extracted"}
    return {"session_id": session, "entities": [entity], "facts": [note | {"fact": each} for each in sentences]}


def _first(given: Given, *names: str) -> str | None:
    """The first of these fields that holds a name."""
    found = (str(value).strip() for name in names if isinstance(value := given.get(name), str | int))
    return next(filter(None, found), None)
