"""The MCP server as a process: the protocol, start-up, and several servers at once."""

import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from echo_memory import Memory
from tests.support import COMMAND, episode, fact, sentences

CLIENT = {"name": "raw-client", "version": "1"}
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Wire:
    def __init__(self, process, modern):
        self.process, self._meta = process, {"_meta": MODERN} if modern else {}
        if not modern:
            self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=CLIENT)
            process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def ask(self, method, **params):
        request = {"method": method, "params": params | self._meta, "jsonrpc": "2.0", "id": 7}
        self.process.stdin.write(json.dumps(request).encode().replace(b"LATIN", b"\xe9") + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline())
        assert reply["id"] == 7
        return reply["result"]

    def call(self, tool, **arguments):
        return json.loads(self.ask("tools/call", name=tool, arguments=arguments)["content"][0]["text"])


@contextmanager
def served(modern=False, **env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "serve"], env=os.environ | env, **pipes) as process:
        try:
            yield Wire(process, modern)
        finally:
            process.kill()


def check_schema(schema):
    assert "type" in schema
    assert schema["type"] != "array" or check_schema(schema["items"])
    return all(each["description"] and check_schema(each) for each in schema.get("properties", {}).values())


def test_a_real_client_gets_plain_schemas_and_errors_that_name_the_field(product):
    with product.client() as client:
        tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in client.tools()]
        listed = json.dumps({"tools": tools}, separators=(",", ":"))
        assert len(listed) < 10_000
        assert "$ref" not in listed
        assert "anyOf" not in listed
        assert all(check_schema(tool["inputSchema"]) for tool in tools)
        for field, value in [("top_k", 101), ("query", ""), ("colour", "red")]:
            reply = client.call("query_memory", **{"scope": "shared", "query": "x", field: value})
            assert (reply["error"].startswith(field), reply["retryable"]) == (True, False)
        as_text = {"facts": json.dumps([fact("It works")]), "scope": "Shared", "occurred_at": None}
        assert client.call("write_episode", **episode(fact("x")) | as_text)["stored"]
        assert len(client.call("query_memory", scope="all", about="billing", top_k="5")["facts"]) == 1


@pytest.mark.parametrize("modern", [False, True])
def test_broken_requests_are_refused_by_name_in_either_era(database_url, modern):
    with served(modern) as wire:
        for text, error in [("a\ud800", "facts[0].fact"), ("cafLATIN", "facts[0].fact"), ("x" * 2**23, "8 MB")]:
            assert error in wire.call("write_episode", **episode(fact(text)))["error"]
        wire.call("write_episode", **episode(fact("Fine 🙂")))
        (found,) = wire.call("query_memory", scope="shared", digest=True)["facts"]
        assert (found["fact"], found["provenance"]["agent_id"]) == ("Fine 🙂", "raw-client")


def test_a_stalling_hub_holds_nothing_up_and_vectors_catch_up_later(memory, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        with served(**env) as wire:
            wire.call("write_episode", **episode(fact("The physician prescribed antibiotics")))
            reply = wire.call("query_memory", scope="shared", query="antibiotics")
            assert (len(reply["facts"]), "degraded" in reply) == (1, True)
            assert wire.process.communicate(timeout=20) == (b"", None)
            assert wire.process.returncode == 0
    reply = memory.query_memory("shared", "doctor prescribing medicine")
    assert (len(reply.facts), reply.degraded) == (1, None)


def test_the_handshake_does_not_wait_for_the_database():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/x?connect_timeout=3600"
        with served(ECHO_MEMORY_DATABASE_URL=url) as wire:
            assert wire.ask("tools/list")["tools"]


def test_four_servers_on_an_empty_home_keep_every_acknowledged_fact_once():
    def work(server):
        texts = [f"Server {server} wrote {number}" for number in range(50 if server else 20)]
        with served() as wire:  # which ends by killing it, the first while the others still write
            assert all(wire.call("write_episode", **episode(fact(text, f"s{server}")))["stored"] for text in texts)
        return texts

    with ThreadPoolExecutor(4) as pool:
        written = list(pool.map(work, range(4)))
    with Memory(background=False) as memory:
        assert [sentences(memory, about=f"s{server}")[::-1] for server in range(4)] == written


def test_requests_that_were_sent_before_the_input_ended_are_answered(memory, product):
    def line(method, params, **more):
        return json.dumps({"jsonrpc": "2.0", "method": method, "params": params | {"_meta": MODERN}} | more)

    lines = [
        line("tools/call", {"name": "write_episode", "arguments": episode(fact(f"No. {n}"))}, id=n) for n in range(40)
    ]
    lines += [line("notifications/cancelled", {"requestId": 39}), "torn"]
    replies = {
        reply["id"]: reply
        for reply in map(json.loads, product.run("serve", stdin="\n".join(lines)).stdout.splitlines())
    }
    assert replies.pop(None)["error"]["code"] == -32700
    assert replies.keys() - {39} == set(range(39))
    assert {f"No. {n}" for n in replies} <= set(sentences(memory))
    assert product.run("serve", stdin="").stdout == ""


@pytest.mark.parametrize(
    ("redirection", "cause"),
    [
        ("<&-", "standard input is closed"),
        (">&-", "standard output is closed"),
        ("0>/dev/null", "cannot read standard input"),
        ("1</dev/null", "cannot write to standard output"),
    ],
)
def test_a_server_without_a_usable_input_or_output_says_so_in_one_line(database_url, redirection, cause):
    ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, "serve"]
    done = subprocess.run(command, input=ping * 20_000, capture_output=True, text=True, timeout=60)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and line.startswith(f"Error: {cause}")
