import gzip
import io
import json
from datetime import UTC, datetime

import pytest

from echo_memory import NotFound
from echo_memory.importers import json_lines
from echo_memory.importers.json_lines import read_lines
from echo_memory.importers.shapes import recognised
from tests.support import sentences

ENTITY = {"type": "entity", "name": "Jo", "entityType": "person", "observations": ["Likes tea", " ", "Lives in Oslo"]}
RELATION = {"type": "relation", "from": "Jo", "to": "Acme", "relationType": "works_at"}
MEMORIES = [
    {"id": "1", "memory": "Is vegan", "user_id": "jo", "agent_id": "chef", "created_at": "2024-07-20T01:30:00-07:00"},
    {"id": "2", "memory": "Plays chess", "user_id": "jo", "created_at": None, "updated_at": None, "metadata": None},
]
RECORD = {
    "id": "7",
    "client_id": "acme",
    "entity_type": "client",
    "entity_name": "Globex",
    "key": "terms",
    "value": {"days": 30, "contact": "[Jo](contact:jo)"},
    "metadata": {"agent_id": "sales"},
    "source": "specialist",
    "confidence": 0.8,
    "version": 3,
    "ttl_tier": "curated",
    "soft_delete_at": None,
    "archived": False,
    "created_at": "2024-01-01T00:00:00+00:00",
    "updated_at": "2024-02-01T00:00:00+00:00",
}


def test_the_reference_servers_file_with_what_goes_wrong_in_it(memory, imports):
    untyped = {"name": "Bo", "entityType": "dog", "observations": ["Barks", {"a": 1}]}
    lines = ['{"type":"entity","observations":[', json.dumps(ENTITY), "", json.dumps(untyped), '{"text": "?"}']
    text = "\ufeff" + "\r\n".join([*lines, json.dumps(RELATION), '{"type": "relation", "from": "Jo"}'])
    done = imports("memory.json", text)
    assert [problem.line for problem in done.problems] == [1, 4, 5, 7]
    assert sentences(memory) == ["Jo works at Acme", "Barks", "Lives in Oslo", "Likes tea"]
    assert imports("memory.json").episodes == 0
    graph = {"entities": [ENTITY | {"observations": ["Likes tea", "Rows"]}], "relations": [RELATION]}
    assert (imports("graph.json", json.dumps(graph, indent=2)).facts, sentences(memory)[0]) == (1, "Rows")


def test_mem0_keeps_dates_and_authors_however_it_was_saved(memory, imports):
    assert imports("a.json", json.dumps({"results": MEMORIES}, indent=2)).facts == 2
    vegan = memory.query_memory("shared", "vegan").facts[0]
    assert (vegan.source, vegan.provenance.agent_id) == ("jo", "chef")
    assert vegan.date == datetime(2024, 7, 20, 8, 30, tzinfo=UTC)
    for saved in (json.dumps(MEMORIES), "\n".join(map(json.dumps, MEMORIES)), json.dumps({"results": MEMORIES})):
        done = imports("b.gz", gzip.compress(saved.encode()))
        assert (done.already_imported, done.episodes, done.refused) == (2, 0, 0)


def test_a_document_names_the_line_of_each_bad_item(imports):
    items = [{"memory": "Fine"}, {"memory": None}, {"memory": "When?", "created_at": "soon"}, 7]
    text = "[\n" + ",\n".join(map(json.dumps, items)) + "\n]"
    assert [problem.line for problem in imports("a.json", text).problems] == [3, 4, 5]
    (problem,) = imports("a.json", text[:-12]).problems
    assert (problem.line, "broken" in problem.error) == (4, True)


def test_exactly_one_page_of_mem0_is_remarked_on(imports):
    page = [{"memory": f"Fact {number}"} for number in range(21)]
    assert "get_all" in imports("a.json", json.dumps(page[:20])).remarks[0]
    assert not imports("a.json", json.dumps(page)).remarks
    assert imports("a.json", "").remarks == ["the file holds no items"]


def test_an_export_of_records_becomes_records(memory, imports):
    lapsed = [RECORD | {"key": "old", "soft_delete_at": "2024-03-01"}, RECORD | {"key": "gone", "archived": True}]
    export = json.dumps({"total_records": 4, "records": [RECORD, *lapsed, RECORD | {"entity_type": "planet"}]})
    done = imports("export.json", export)
    assert (done.records, done.lapsed, done.refused) == (3, 2, 1)
    record = memory.shared_memory_read("client", "globex", "terms")
    assert (record.value, record.version, record.source) == (RECORD["value"], 3, "specialist")
    assert (record.created_at.month, record.updated_at.month, record.soft_delete_at) == (1, 2, None)
    assert memory.shared_memory_get_links().total_links == 1
    assert {each.provenance.agent_id for each in memory.query_memory("shared", digest=True).facts} == {"sales"}
    for key in ("old", "gone"):
        with pytest.raises(NotFound):
            memory.shared_memory_read("client", "globex", key)
    assert imports("export.json").already_imported == 3

    newer = RECORD | {"value": "net 60", "version": 4, "updated_at": "2024-05-01"}
    older = RECORD | {"value": "net 10", "updated_at": "2024-01-15"}
    done = imports("export.json", json.dumps([newer, older]))
    assert "newer version" in done.problems[0].error
    assert memory.shared_memory_read("client", "globex", "terms").value == "net 60"


@pytest.mark.parametrize(
    "first", ['{"type": "entity", "name": "b", "observations": [', '["a", "b', "[INFO] started", "["]
)
@pytest.mark.parametrize(
    ("between", "refused"), [(" \r\n", [1]), ('{"ty\n', [1, 2]), ('{"observations": [\n\n', [1, 2]), ("[1,\n", [1, 2])]
)
def test_torn_first_lines_cost_only_themselves(first, between, refused):
    *problems, whole = read_lines(io.BufferedReader(io.BytesIO(f"{first}\n{between}{json.dumps(ENTITY)}\n".encode())))
    assert ([problem.line for problem in problems], whole.arguments) == (refused, ENTITY)


def test_mem0s_metadata_and_categories_stay_with_the_memory(memory, imports):
    metadata = {"cuisine": "thai", "stars": 0, "note": None, "api_key": "a1B2c3D4e5f6G7h8"}
    imports("a.json", json.dumps([{"memory": "Is vegan", "metadata": metadata, "categories": ["food"]}]))
    expected = 'Is vegan (cuisine: thai; stars: 0; api_key: [redacted:secret]; categories: ["food"])'
    assert sentences(memory, "thai") == [expected]


@pytest.mark.parametrize("depth", [101, 900, 1_000, 100_000])
@pytest.mark.parametrize("form", ["{}\n", "[{}]\n", "[\n{}]"])
def test_deep_nesting_is_refused_by_its_line(form, depth):
    text = form.format('{"memory": "a", "metadata": ' + "[" * depth + "]" * depth + "}")
    (problem,) = recognised(read_lines(io.BufferedReader(io.BytesIO(text.encode()))))
    assert "depth" in problem.error or "deeper" in problem.error


def test_a_line_or_document_past_its_limit_is_refused_by_name(imports, monkeypatch):
    monkeypatch.setattr(json_lines, "MAX_DOCUMENT", 100)
    assert "256 MB" in imports("a.json", json.dumps(MEMORIES, indent=1)).problems[0].error
    done = imports("a.gz", gzip.compress(b"x" * 2**24 + b"\n" + json.dumps(MEMORIES[0]).encode(), 1))
    assert (done.facts, "8 MB" in done.problems[0].error) == (1, True)
