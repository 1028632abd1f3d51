"""The official TypeScript clients use every tool: version 1 with a handshake, and version 2 without one."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.access.test_matrix import FIELDS, LINK, LOCAL_ONLY, META, RECORD, each_call
from tests.access.web import serving
from tests.consolidation.cold import fill, later
from tests.support import COMMAND, EVERY_TOOLSET, episode, fact

HERE = Path(__file__).parent

pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (HERE / "node_modules").is_dir()),
    reason="needs Node.js 20, and `npm install --no-package-lock` in tests/typescript",
)


class Thrown(Exception):
    """By the client."""


class Bridge:
    def __init__(self, process):
        self._process = process

    def ask(self, *request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        outcome = json.loads(self._process.stdout.readline())
        if "thrown" in outcome:
            raise Thrown(outcome["thrown"])
        return outcome["value"]

    def call(self, tool, /, **arguments):
        result = self.ask("callTool", {"name": tool, "arguments": arguments})
        (content,) = result["content"]
        reply = json.loads(content["text"])
        assert result.get("isError", False) == ("error" in reply)
        return reply


@contextmanager
def connected(**options):
    command = ["node", HERE / "bridge.mjs", json.dumps(options)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        (client := Bridge(process)).ask("connect")
        yield client
    assert process.returncode == 0


def stocked(client, memory):
    fill(memory, ["archive"])
    memory.consolidate(now=later())
    (fact_id,) = client.call("write_episode", **episode(fact("Billing uses Stripe 🙂\u2028")))["edges_created"]
    client.call("shared_memory_write", **RECORD, value={"days": 30})
    client.call("shared_memory_meta_upsert", **META, value=[None])
    return SimpleNamespace(
        fact=fact_id,
        entity=re.search(r"e_[a-z2-7]{14}", str(client.call("explain_fact", scope="shared", fact_id=fact_id)))[0],
        summary=client.call("write_summary", scope="shared")["summary_id"],
        link=client.call("shared_memory_link", **LINK | {"target_entity_name": "globex"})["id"],
        cursor=client.call("get_audit_log", scope="shared", limit=1)["next_cursor"],
    )


@pytest.mark.parametrize("sdk", [1, 2])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_every_tool_answers_and_refuses(memory, sdk, transport):
    with ExitStack() as stack:
        where = {"stdio": [*COMMAND, "serve", "--tools", EVERY_TOOLSET]}
        if transport == "http":
            site = stack.enter_context(serving(tools=EVERY_TOOLSET, rate=10_000))
            where = {
                "url": f"{site.url}/mcp",
                "token": memory.access.create_token(user="ada", agent="typescript").token,
            }
        client = stack.enter_context(connected(sdk=sdk, **where))
        assert client.ask("getServerVersion")["name"] == "echo-memory"
        assert "Recall first" in client.ask("getInstructions")
        assert sdk == 1 or client.ask("getNegotiatedProtocolVersion") == "2026-07-28"
        hints = {tool["name"]: tool["annotations"] for tool in client.ask("listTools")["tools"]}
        assert hints.keys() == FIELDS.keys() - (LOCAL_ONLY if transport == "http" else set())
        removing = {name for name, hint in hints.items() if hint.get("destructiveHint")}
        assert removing == {"forget_facts", "shared_memory_flush", "shared_memory_unlink"}

        calls = [(tool, arguments) for tool, _, arguments in each_call(stocked(client, memory), "shared")]
        calls += [("pending_documents", {}), ("mark_ingested", {"paths": ["/a.md"]})] * (transport == "stdio")
        assert {tool for tool, _ in calls} == hints.keys()
        for tool, arguments in calls:
            assert "error" not in (reply := client.call(tool, **arguments)), (tool, reply)
            assert client.call(tool, **arguments, colour="red")["error"].startswith("colour: ")
        found = client.call("query_memory", scope="shared", query="billing Mollie")["facts"][0]
        assert (found["fact"], found["provenance"]["agent_id"]) == ("Billing uses Mollie", "typescript")

        deep = json.loads("[" * 300 + "]" * 300)
        for tool, arguments, cause in [
            ("recall", {}, "there is no tool"),
            ("query_memory", {"scope": "shared", "query": "x", "top_k": 101}, "top_k: "),
            ("query_memory", {"scope": "shared", "query": "\ud800"}, "query: is not valid Unicode"),
            ("shared_memory_write", RECORD | {"value": deep}, "32 levels"),
        ]:
            reply = client.call(tool, **arguments)
            assert (cause in reply["error"], reply["retryable"]) == (True, False)
        assert client.ask("complaints") == []
        try:  # over HTTP the status is 413, which a client throws
            too_large = client.call("query_memory", scope="shared", query="x" * 2**23)["error"]
        except Thrown as error:
            too_large = str(error)
        assert "8 MB" in too_large
        assert client.call("query_memory", scope="shared", digest=True)["facts"]


@pytest.mark.parametrize("sdk", [1, 2])
def test_a_wrong_token_is_refused_with_the_cause(database_url, sdk):
    with (
        serving() as site,
        pytest.raises(Thrown, match=r"401|token"),
        connected(sdk=sdk, url=f"{site.url}/mcp", token="x"),
    ):
        pass
