import json
import random
import stat
import subprocess

import networkx
import pytest
from markdown_it import MarkdownIt

from echo_memory import InvalidInput
from echo_memory.audit import logs
from echo_memory.importers.json_lines import read_lines
from tests.audit.stories import command, remember
from tests.support import COMMAND, fact, sentences, write

ODD = [
    '<script>alert(1)</script> & ]]> &amp; "quoted"',
    "# no heading\n- no list\n\n```\n![no](image) *plain* _text_ \\",
    "1. not a list \x1b[31m \x85 \u202e 缓存 \ufffe",
    "- tab\tand\r\nreturn",
]


def ids(facts):
    return [found.fact_id for found in facts]


def test_replay_and_diff_agree_with_what_queries_saw_at_every_step(memory, monkeypatch):
    monkeypatch.setattr(logs, "BATCH", 3)
    chance, known, seen = random.Random(4), [remember(memory, "The first")], {0: set()}
    for step in range(50):
        if chance.random() < 0.4:
            done = memory.forget_facts("shared", [chance.choice(known[:6])], "why not", restore=chance.random() < 0.5)
        else:
            item = fact(f"Value {step % 17}", chance.choice("abc"), replaces=chance.choice([None, None, "same_edge"]))
            done = write(memory, item, occurred_at=chance.choice([None, f"2020-0{chance.randint(1, 9)}-01"]))
            known += done.edges_created
        seen[done.position] = set(ids(memory.query_memory("shared", digest=True, top_k=100).facts))
    for position, current in seen.items():
        assert sorted(ids(memory.auditor.replay(until=position))) == sorted(current)
    for start, end in (sorted(chance.sample(list(seen), 2)) for _ in range(25)):
        found = memory.auditor.diff(start, end)
        assert sorted(ids(found.added)) == sorted(seen[end] - seen[start])
        assert sorted(ids(found.removed)) == sorted(seen[start] - seen[end])


def test_replayed_facts_have_the_shape_of_recalled_ones(memory):
    assert json.loads(command("replay", "--json")) == {"facts": []}
    item = fact("The outage led to the move", target="move", causal_hint="led_to")
    for date in ("2024-01-01", "2024-02-01"):
        write(memory.acting_as(project="shop"), item, occurred_at=date)
    (recalled,) = json.loads(command("recall", "--digest", "--scope", "all", "--json"))["facts"]
    del recalled["score"], recalled["matched"]
    assert json.loads(command("replay", "--scope", "all", "--json")) == {"facts": [recalled]}


def test_a_point_is_a_position_or_a_time(memory):
    old = write(memory, fact("Stripe"), fact("Also Stripe")).edges_created
    remember(memory, "Adyen", supersedes=old)
    time = memory.get_audit_log("shared").entries[0].timestamp
    assert ids(memory.auditor.replay(until=time)) == ids(memory.auditor.replay(until=" 5 ")) == old
    assert [ids(memory.auditor.replay(until=point)) for point in ("#5", "+5", 5.0)] == [old] * 3
    assert ids(memory.auditor.replay(until=1_700_000_000)) == []
    assert [entry.position for entry in memory.auditor.steps(until=4)] == [3, 4]
    assert [line[0] for line in command("diff", time.isoformat(), "now").splitlines()] == ["-", "-", "+"]
    for point, message in ((99, "ends at 8"), (-1, "ends at 8"), (4.5, "ends at 8"), ("soon", "not a usable time")):
        with pytest.raises(InvalidInput, match=message):
            memory.auditor.replay(until=point)
    with pytest.raises(InvalidInput, match="name one scope"):
        memory.auditor.replay("all", 3)
    for points in ((5, 3), ("2001-01-02", "2001-01-01")):
        with pytest.raises(InvalidInput, match="earlier point first"):
            memory.auditor.diff(*points)


def test_import_takes_back_an_export(memory, tmp_path, monkeypatch):
    write(memory, *map(fact, ODD), occurred_at="2024-01-01")
    firm = [{"name": "Apple", "type": "firm", "aliases": ["AAPL"]}]
    write(memory, fact("Apple makes phones", "Apple"), entities=firm)
    fruit = {"entities": [{"name": "Apple", "type": "fruit"}], "entity_resolutions": {"Apple": {"resolved_to": "new"}}}
    write(memory, fact("An apple is sweet", "Apple"), **fruit)
    write(memory, fact("Postgres is fast", "Postgres"), fact("PostgreSQL is old", "PostgreSQL"))
    memory.merge_entities("shared", "Postgres", "PostgreSQL")
    memory.forget_facts("shared", [remember(memory, "A mistake")], "wrong")
    path = tmp_path / "memory.jsonl"
    path.write_text("readable by all")
    command("export", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.read_text() == command("export")

    monkeypatch.setenv("ECHO_MEMORY_USER_ID", "bob")
    command("import", path)
    bob = memory.acting_as(user_id="bob")
    original, copy = ([(f.fact, f.date) for f in each.auditor.replay()] for each in (memory, bob))
    assert copy == original
    assert sentences(bob, about="AAPL") == ["Apple makes phones"]
    assert len(sentences(bob, about="Postgres")) == 2


def test_text_stays_text_in_markdown_and_graphml(memory, tmp_path):
    fact_ids = write(memory, *(fact(text, text, text, "other") for text in ODD), session_id=ODD[1]).edges_created
    command("export", tmp_path / "memory.GraphML")
    graph = networkx.read_graphml(tmp_path / "memory.GraphML")
    spelled = [text.replace("\x1b", r"\u001b").replace("\ufffe", r"\ufffe") for text in ODD]
    assert {data["id"]: data["fact"] for *_, data in graph.edges(data=True)} == dict(
        zip(fact_ids, spelled, strict=True)
    )
    assert {name for _, name in graph.nodes(data="name")} == {*spelled, "other"}

    tokens = MarkdownIt().enable("strikethrough").parse(command("export", "--format", "markdown"))
    assert [token.tag for token in tokens if token.type == "heading_open"] == ["h1", "h2", "h3", "h2"]
    assert sum(token.type == "list_item_open" for token in tokens) == 4 + 5
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert any(child.content.startswith(ODD[0]) for child in inline)


def test_a_refused_export_leaves_the_old_file(memory, tmp_path):
    (path := tmp_path / "old.md").write_text("kept")
    for args in ([path, "--format", "pdf"], [path, "--until", 7], [tmp_path], [tmp_path / "no" / "folder"]):
        with pytest.raises(InvalidInput):
            command("export", *args)
    assert path.read_text() == "kept"


def test_exporting_to_dev_stdout_keeps_the_file_that_it_leads_to(memory, tmp_path):
    remember(memory, "Billing uses Adyen")
    (path := tmp_path / "all.jsonl").write_text("earlier\n")
    with path.open("a") as appending:
        subprocess.run([*COMMAND, "export", "/dev/stdout"], stdout=appending, check=True)
    assert path.read_text() == "earlier\n" + command("export")


def test_with_json_an_export_prints_only_json(memory, product, tmp_path):
    remember(memory, "Billing uses Adyen")
    path = tmp_path / "memory.md"
    reported = json.loads(command("export", path, "--json"))
    assert reported == {"path": str(path), "format": "markdown", "bytes": len(path.read_bytes())}
    assert command("export", "--json") == command("export")
    assert product.run("export", "--json", "--format", "graphml", status=2).stdout == ""


def test_text_that_masking_lengthened_past_its_limit_comes_back(memory, tmp_path):
    sentence, name = ("pwd=ab1 " * 500), ("pwd=ab1 " * 62).strip()
    write(memory, fact(sentence, name, relation=name), session_id=name)
    (stored,) = memory.auditor.replay()
    assert len(stored.fact) > 4_000 and len(stored.source) > 500
    command("export", path := tmp_path / "memory.jsonl")
    with path.open("rb") as file:
        assert memory.import_lines(read_lines(file), "solo").problems == []
    (again,) = memory.auditor.replay("solo")
    assert (again.fact, again.source, again.relation_type) == (stored.fact, stored.source, stored.relation_type)
    with pytest.raises(InvalidInput, match="4,000 characters"):
        write(memory, fact("[redacted:password]" + "a" * 4_000))
