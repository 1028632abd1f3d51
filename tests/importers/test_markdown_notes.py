import re
import sys

import pytest

from echo_memory import InvalidInput
from echo_memory.importers.markdown import notes_in
from echo_memory.writing import notes
from tests.support import fact, sentences, write

FILE = """\
---
description: How we ship
globs: *.py: all
---
Loose words
on two lines.

# Shop

## Deploys

**Never do these:**

- push on *Friday*
- skip review
  - even for typos

<!-- hidden -->

| Stage | Host |
|---|---|
| prod | web1 |

```sh
# not a heading
make deploy
```

## Always use tabs
## Links
See [the guide].

[the guide]: https://example.com/guide
"""


def test_each_item_stands_under_its_headings():
    assert [(note.line, note.topic, note.text) for note in notes_in(FILE, "rules")] == [
        (1, "rules", "How we ship"),
        (5, "rules", "Loose words on two lines."),
        (14, "Deploys", "Shop > Deploys: Never do these: push on *Friday*"),
        (15, "Deploys", "Shop > Deploys: Never do these: skip review"),
        (16, "Deploys", "Shop > Deploys: Never do these: skip review: even for typos"),
        (22, "Deploys", "Shop > Deploys: Stage: prod; Host: web1"),
        (24, "Deploys", "Shop > Deploys: # not a heading\nmake deploy"),
        (29, "Shop", "Shop: Always use tabs"),
        (31, "Links", "Shop > Links: See [the guide]."),
        (33, "rules", "[the guide]: https://example.com/guide"),
    ]


def test_a_long_note_is_split_and_loses_nothing():
    words = [f"word{number}" for number in range(3_000)]
    parts = [note.text for note in notes_in(" ".join(words), "long")]
    assert max(map(len, parts)) <= 4_000
    assert " ".join(parts).split() == words


def test_odd_markdown_is_read_or_refused_but_never_dropped():
    assert notes_in("#\xa0Tabs\n- always", "a")[0].text == "Tabs: always"
    assert notes_in(f"{'word ' * 100}end\n---\nmore", "a")[0].text.endswith("word end")
    with pytest.raises(InvalidInput, match="nested"):
        notes_in(">" * 500 + " deep", "a")


def test_another_way_of_saving_adds_nothing(memory, imports):
    done = imports("rules.mdc", FILE)
    assert (done.facts, done.queued, done.refused) == (10, 1, 0)
    assert "make deploy" in sentences(memory, "make deploy")[0]
    again = imports("rules.mdc", "\ufeff\r\n" + FILE.replace("\n", "\r\n"))
    assert (again.facts, again.queued, again.retired, again.already_imported) == (0, 0, 0, 10)


def test_a_note_that_goes_is_retired_and_one_that_comes_back_returns(memory, imports, monkeypatch):
    monkeypatch.setattr(notes, "MAX_FACTS", 2)
    imports("a.md", "- one\n- two\n- three\n")
    ids = {each.fact: each.fact_id for each in memory.query_memory("shared", digest=True).facts}
    assert imports("a.md", "- one\n- four\n").retired == 2
    assert sentences(memory) == ["four", "one"]
    memory.operator.rebuild()
    assert imports("a.md", "- two\n- one\n- four\n").restored == 1
    assert ids["two"] in [each.fact_id for each in memory.query_memory("shared", digest=True).facts]
    assert imports("a.md", "").retired == 3


def test_a_note_that_comes_back_is_not_restored_beside_its_twin(memory, imports):
    imports("a.md", "- one\n")
    imports("a.md", "")
    write(memory, fact("One", "a"))
    assert imports("a.md", "- one\n").restated == 1
    assert sentences(memory) == ["One"]


def test_an_import_undoes_nobodys_decision(memory, imports):
    write(memory, fact("theirs", "a"))
    imports("a.md", text := "- forgotten\n- erased\n- replaced\n- theirs\n")
    ids = {each.fact: each.fact_id for each in memory.query_memory("shared", digest=True).facts}
    memory.forget_facts("shared", [ids["forgotten"]], "wrong")
    memory.operator.erase(ids["erased"], reason="asked")
    write(memory, fact("better", "a", supersedes=[ids["replaced"]]))
    for content in (text, "", text):
        imports("a.md", content)
        assert sentences(memory) == ["better", "theirs"]


def test_a_folder_follows_its_files(memory, imports, tmp_path):
    folder = tmp_path / "memory"
    (folder / "node_modules").mkdir(parents=True)
    (folder / "node_modules/x.md").write_text("not ours")
    with pytest.raises(InvalidInput, match="no Markdown file"):
        imports("memory")
    (folder / "a.md").write_text("# T\n- shared\n- only a")
    (folder / "b.md").write_text("# T\n- shared")
    assert imports("memory").facts == 2
    (folder / "b.md").rename(folder / "c.md")
    (folder / "a.md").unlink()
    assert imports("memory").retired == 1
    assert [each.path for each in memory.pending_documents().documents] == [str(folder / "c.md")]
    (folder / "c.md").write_text("# T\n- shared", "utf-16")
    (problem,) = imports("memory").problems
    assert (problem.file, "UTF-8" in problem.error) == (str(folder / "c.md"), True)
    assert sentences(memory) == ["T: shared"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_with_an_unstorable_name_does_not_stop_its_folder(imports, tmp_path):
    (tmp_path / "memory").mkdir()
    for name in ("a\udcff.md", "b.md"):
        (tmp_path / "memory" / name).write_text("a note")
    done = imports("memory")
    assert (done.facts, done.problems[0].file[-8:]) == (1, "a\\xff.md")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("---\n# Rules\n- a\n\n---\n- b\n", ["Rules: a", "Rules: b"]),
        ("- a\n\n<!-- torn\n\n- b\n- c\n", ["a", "torn", "b", "c"]),
        ("<div>a <!-- torn\nb", ["<div>a <!-- torn\nb"]),
        ("---\n# why\ndescription: >-\n  folded\n  words\nglobs: x\n---\n- a", ["folded words", "a"]),
        ("---\ndescription:\nglobs: x\n---\n- a", ["a"]),
        (' \n\t\n---\ndescription: "`make` it"\n---\na', ["`make` it", "a"]),
        (
            "| Run | Why |\n|--|--|\n| `ps | wc` | counts |\n| a \\| b | c |",
            ["`ps | wc` | counts", "Run: a | b; Why: c"],
        ),
        ("# Rules\n- \n", ["Rules"]),
        ("```sh run it first\nmake\n```\n```sh\nls\n```", ["sh run it first\nmake", "ls"]),
        ("[a]: x\n[a]: y", ["[a]: x", "[a]: y"]),
        ("| a | b |\n|--|--|\n", ["a | b"]),
        ("## Use tabs\n---\n## Wrap\n<!-- later -->\n## B\nx", ["Use tabs", "Wrap", "B: x"]),
    ],
)
def test_no_text_is_lost_in_silence(text, expected):
    assert [note.text for note in notes_in(text, "rules")] == expected


def test_a_file_belongs_to_its_own_project_or_to_none(memory, imports, tmp_path):
    shop = tmp_path / "my work" / "web.shop"
    for repository in (shop, shop.parent / "web"):
        (repository / ".git").mkdir(parents=True)
    claudes = f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(shop))}/memory/c.md"
    memory.caller = memory.acting_as(project="elsewhere").caller
    for name in ("a.md", shop / "b.md", claudes):
        imports(name, f"note {str(name)[-4]}")
    found = {each.fact: each.provenance.project for each in memory.query_memory("shared", digest=True).facts}
    assert found == {"note a": None, "note b": "web.shop", "note c": "web.shop"}


def test_any_number_of_notes_can_go_in_events_of_bounded_size(memory, imports, sql, monkeypatch):
    monkeypatch.setattr("echo_memory.writing.notes.MAX_FACTS", 2)
    imports("a.md", "- a\n- b\n- c")
    assert (imports("a.md", "").retired, sentences(memory)) == (3, [])
    sizes = "SELECT json_array_length(structure -> 'facts') FROM echo.audit_event WHERE type = 'notes_changed'"
    assert max(sql.execute(sizes)) == (2,)
