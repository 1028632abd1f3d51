"""Whatever a client's files or a hook's input hold, the outcome is a right one or a refusal that changes nothing."""

import json
import tomllib
from contextlib import ExitStack, suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from echo_memory import InvalidInput
from echo_memory.clients import hooks, installing
from echo_memory.clients.catalogue import CLIENTS, claude_folder
from echo_memory.clients.json_text import JsonText
from tests.fuzzing import JSON, TEXT, damaged

JSONC = b"""// mine
{"servers": {
  "a": {"url": "http://x//y", "n": [1, 2.5,]}, /* ours */
  "echo-memory": {"command": "old", "args": ["serve", "--tools", "core"], "env": {"A": "1"}},
}, "inputs": []}
"""
TOML = b"""model = "o3" # mine
limit = nan
[mcp_servers.a]
env = { A = "1" }
[mcp_servers.echo-memory]
args = ["serve"]
env.B = "2"

# next
[[profiles]]
x = 1
"""
ENTRIES = JSON | st.fixed_dictionaries(
    {"args": st.just(["serve"]) | st.lists(JSON, max_size=2).map(lambda more: ["serve", *more])},
    optional={"command": JSON, "env": JSON | st.dictionaries(st.just("ECHO_MEMORY_TEAM_ID"), JSON)},
)
HOOKS = JSON | st.lists(JSON | st.fixed_dictionaries({"hooks": JSON | st.lists(JSON, max_size=2)}), max_size=2)


def set_up_and_remove(name, content):
    """Nothing but our entry changes, and a second run changes nothing."""
    client = CLIENTS[name]
    (path := client.user_file()).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)

    def read():
        text = path.read_bytes().decode("utf-8-sig")
        data = (tomllib.loads(text) if name == "codex" else JsonText(text).data) or {}
        servers = data.pop(client.key, None) or {}
        return servers.pop("echo-memory", None), repr((sorted(servers.items()), sorted(data.items())))

    try:
        installing.install(name, None, None, dry_run=False)
    except InvalidInput as error:
        assert ("left as it is" in str(error), path.read_bytes()) == (True, content)
        return False
    ours, others = read()
    assert "serve" in ours["args"]
    assert not installing.install(name, None, None, dry_run=False).changed
    installing.remove(name, None, dry_run=False)
    assert read() == (None, others)
    path.write_bytes(content)
    assert read()[1] == others
    return True


@pytest.mark.parametrize(("name", "content"), [("vscode", JSONC), ("codex", TOML)], ids=["jsonc", "toml"])
@given(data=st.data())
def test_a_damaged_file_is_edited_rightly_or_left_alone(name, content, data):
    set_up_and_remove(name, data.draw(damaged(content)))


def test_the_undamaged_files_are_edited():
    assert set_up_and_remove("vscode", JSONC) and set_up_and_remove("codex", TOML)


@given(ENTRIES, HOOKS)
@example({"args": ["serve"], "env": {"ECHO_MEMORY_TEAM_ID": "\ud800"}}, None)
def test_an_entry_of_any_shape_is_edited_rightly_or_left_alone(entry, groups):
    claude_folder().mkdir(exist_ok=True)
    (claude_folder() / "settings.json").write_text(json.dumps({"hooks": {"SessionStart": groups}}))
    set_up_and_remove("claude-code", json.dumps({"mcpServers": {"echo-memory": entry}}).encode())


@pytest.mark.parametrize("name", ["vscode", "codex"])
@pytest.mark.parametrize("unit", [b"[", b"/* ", b'"\\', b"a = ["], ids=repr)
def test_what_never_closes_is_refused(name, unit):
    assert not set_up_and_remove(name, unit * 200_000)


@given(
    st.sampled_from(hooks.EVENTS),
    JSON
    | st.fixed_dictionaries(
        {},
        optional={
            "cwd": JSON,
            "prompt": JSON,
            "tool_input": JSON | st.fixed_dictionaries({"file_path": JSON | TEXT.map("{}/CLAUDE.md".format)}),
        },
    ),
)
def test_a_hook_answers_any_input_or_names_its_fault(memory, monkeypatch, user, event, given):
    monkeypatch.setattr(hooks, "_open", lambda _: memory)
    monkeypatch.chdir(user)
    with ExitStack() as cleanup, suppress(InvalidInput):
        assert hooks.answer(event.argument, lambda: json.dumps(given).encode(), cleanup) == ""
