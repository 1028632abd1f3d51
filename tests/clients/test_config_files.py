import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echo_memory import InvalidInput, Unavailable
from echo_memory.clients.catalogue import CLIENTS
from echo_memory.clients.config_file import ConfigFile
from echo_memory.clients.json_text import JsonText

ENTRY = {"command": "/a b/python", "args": ["serve"], "env": {"A": "é\\"}}


def edit(path, change):
    file = ConfigFile(path)
    change(file)
    file.save()
    return path.read_bytes().decode()


@pytest.mark.parametrize(
    "original",
    [
        '{\n  "servers": {}\n}\n',
        '{"servers":{"a":{"url":"http://x//y,}"}},"n":1.10}',
        '\ufeff// top\r\n{\r\n\t"servers": {\r\n\t\t"a": {} // last\r\n\t}\r\n}',
        '{\n    "servers": {\n        /* none, } yet */\n    },\n}\n',
        '{\n  "servers": {\n    "a": [1,],\n    // "b": {},\n  }\n}\n',
    ],
)
def test_adding_and_removing_gives_back_the_same_bytes(tmp_path, original):
    (path := tmp_path / "mcp.json").write_bytes(original.encode())
    added = edit(path, lambda file: file.put(["servers", "ours"], ENTRY))
    assert ConfigFile(path).get(["servers", "ours"], dict) == ENTRY
    assert ("\r\n" not in original) or "\n" not in added.replace("\r\n", "")
    assert edit(path, lambda file: file.delete(["servers", "ours"])) == original


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["", " ", "\n", "// c,}\n", "/* , */"]), min_size=14, max_size=14), st.data())
def test_deleting_keeps_the_other_items_and_comments(gaps, data):
    tokens = ["{", '"a":1', ",", '"b":[2]', ",", '"c":"//"', data.draw(st.sampled_from(["", ","])), "}"]
    text = JsonText(original := "".join(token + gap for token, gap in zip(tokens, gaps, strict=False)))
    expected = dict(text.data)
    for key in data.draw(st.permutations("abc")):
        text.delete([key])
        del expected[key]
        assert text.data == expected
    assert [text.text.count(mark) for mark in ("// c", "/*")] == [original.count(mark) for mark in ("// c", "/*")]


@pytest.mark.parametrize(
    "original",
    [
        "",
        'model = "o3" # best\n',
        '# top\r\n[mcp_servers.a]\r\ncommand = "a"\r\n\r\n# my profile\r\n[profiles.x]\r\nmodel = "y"\r\n',
        '[mcp_servers.a]\ncommand = "a"\n[tui]\nx = 1\n[mcp_servers.b]\ncommand = "b"',
        'mcp_servers = { a = { command = "a" } }\n',
        'mcp_servers.a.command = "a"\nmodel = "o3"\n',
    ],
)
def test_toml_keeps_its_values_and_comments(tmp_path, original):
    (path := tmp_path / "config.toml").write_bytes(original.encode())
    before = {"mcp_servers": {}} | tomllib.loads(original)
    added = edit(path, lambda file: file.put(["mcp_servers", "ours"], ENTRY))
    assert tomllib.loads(added) == before | {"mcp_servers": before["mcp_servers"] | {"ours": ENTRY}}
    removed = edit(path, lambda file: file.delete(["mcp_servers", "ours"]))
    assert {"mcp_servers": {}} | tomllib.loads(removed) == before
    assert all(line in added and line in removed for line in original.splitlines() if "#" in line)


def test_removing_a_toml_table_spares_the_comment_on_the_next(tmp_path):
    (path := tmp_path / "config.toml").write_text("[s.ours]\na = 1\n[s.ours.env]\nb = 2\n\n# mine\n[other]\nc = 3\n")
    assert edit(path, lambda file: file.delete(["s", "ours"])).strip() == "# mine\n[other]\nc = 3"


def test_a_file_keeps_its_mode_and_its_link(tmp_path):
    (real := tmp_path / "dotfiles.json").write_text('{"a": {"b": 1 /* why */, "c": 2}}')
    real.chmod(0o640)
    (link := tmp_path / "mcp.json").symlink_to(real)
    assert edit(link, lambda file: file.put(["a"], {"b": 1, "c": 3})) == '{"a": {"b": 1 /* why */, "c": 3}}'
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640


def test_another_programs_change_is_not_overwritten(tmp_path):
    file = ConfigFile(path := tmp_path / "mcp.json")
    file.put(["a"], 1)
    path.write_text('{"theirs": 1}')
    with pytest.raises(Unavailable, match="another program"):
        file.save()
    assert json.loads(path.read_text()) == {"theirs": 1}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", b'{"a": '),
        ("a.json", b"[]"),
        ("a.json", b'{"servers": 1}'),
        ("a.json", b"\xff\xfe{"),
        ("a.toml", b"[a"),
    ],
)
def test_a_file_that_is_not_understood_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInput, match="left as it is"):
        ConfigFile(tmp_path / name).get(["servers", "ours"], dict)


def test_a_packaged_claude_desktop_gets_the_file_that_it_reads(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))
    private = tmp_path / "Packages/Claude_abc/LocalCache/Roaming/Claude/claude_desktop_config.json"
    assert CLIENTS["claude-desktop"].user_file() != private
    private.parent.mkdir(parents=True)
    assert CLIENTS["claude-desktop"].user_file() == private
