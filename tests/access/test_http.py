import json
import logging
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import anyio
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from echo_memory import InvalidInput, Memory
from echo_memory.arguments import MAX_REQUEST_BYTES
from echo_memory.cli import app
from echo_memory.mcp.http import gate, logs
from echo_memory.mcp.http.limits import Coalesced, Rates
from echo_memory.mcp.http.options import Options
from echo_memory.mcp.tools import TOOLS
from tests.access.web import message, serving, serving_processes, until
from tests.support import episode, fact, write


def metric(site, name, **labels):
    families = text_string_to_metric_families(site.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == f"echo_memory_{name}"]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_a_real_client_is_known_by_its_token_and_by_nothing_of_the_server_s(grant):
    own = Memory(user_id="root", agent_id="daemon", org_id="host", team_id="ops", project="srv", background=False)
    with serving(own) as site:
        with site.client(grant()) as client:
            assert [tool.name for tool in client.tools()] == [tool.name for tool in TOOLS if tool.remote]
            client.call("write_episode", **episode(fact("Billing uses Stripe")))
            assert "not a scope of yours" in client.call("query_memory", scope="team", digest=True)["error"]
        with site.client(grant(agent="other"), "/mcp/?project=caf%C3%A9") as client:
            client.call("write_episode", **episode(fact("Billing runs nightly", relation="runs")))
            found = client.call("query_memory", scope="all", digest=True)["facts"]
            save = {"scope": "all", "fact_id": found[0]["fact_id"], "note": "helped", "recalled_by": "someone"}
            assert client.call("record_recall_save", **save)["recalled_by"] == "other"
    assert [each["provenance"] for each in found] == [
        {"session_id": "s1", "agent_id": "other", "project": "café"},
        {"session_id": "s1", "agent_id": "bot"},
    ]


def test_a_client_without_a_handshake_is_served(site, grant):
    version = "2026-07-28"
    body = message("query_memory", {"scope": "shared", "digest": True})
    meta = {"protocolVersion": version, "clientCapabilities": {}}
    body["params"]["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    headers = {"MCP-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": "query_memory"}
    response = site.post(grant(), body=json.dumps(body), headers=headers)
    assert response.json()["result"]["content"][0]["text"] == '{"facts":[]}'
    assert "mcp-session-id" not in response.headers


def test_host_and_origin_are_checked_also_behind_a_proxy(grant):
    token = grant()
    with serving(allow_hosts=["https://Memory.example/mcp"], allow_origins=["https://app.example:443/"]) as site:
        for headers, status in [
            ({"Host": "memory.example", "X-Forwarded-Proto": "https"}, 200),
            ({"Host": "memory.example:8443", "Origin": "https://app.example"}, 200),
            ({"Origin": site.url}, 200),
            ({"Host": "other.example", "X-Forwarded-Host": "memory.example"}, 421),
            ({"Host": "localhost.other.example"}, 421),
            ({"Origin": "http://app.example"}, 403),
            ({"Origin": "http://localhost:3000"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            response = site.post(token, headers=headers)
            assert response.status_code == status, headers
            assert status == 200 or "--allow-" in response.json()["error"]
        asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
        assert site.http.options("/mcp", headers=asking).headers["access-control-allow-origin"] == asking["Origin"]
        paths = ("/healthz", "/metrics")
        assert [site.http.get(path, headers={"Host": "other.example"}).status_code for path in paths] == [200, 421]


@pytest.mark.parametrize("given", [{"host": ""}, {"allow_hosts": ["*"]}, {"allow_origins": ["app.example"]}])
def test_a_bad_address_is_refused(given):
    with pytest.raises(InvalidInput, match="--"):
        Options(**given)


def test_bad_bodies_are_refused_by_name(site, grant):
    token = grant()
    for body in (b" " * (MAX_REQUEST_BYTES + 1), (b" " * 2**20 for _ in range(9))):
        response = site.post(token, body=body)
        assert (response.status_code, "8 MB" in response.json()["error"]) == (413, True)
    assert "query: is not valid Unicode" in site.call(token, "query_memory", scope="all", query="\ud800")["error"]
    for body in (b"{", b"[]", b"\xff", b"[" * 100_000):
        assert site.post(token, body=body).status_code == 400
    assert "project: has a NUL" in site.post(token, path="/mcp?project=%00").json()["error"]
    assert site.post(token).is_success


def test_each_token_has_its_own_rate_and_large_requests_count_for_more(grant):
    eager, bulky, calm = grant(), grant(), grant()
    with serving(rate=1) as site:
        refused = until(lambda: (response := site.post(eager)).status_code == 429 and response)
        assert (refused.headers["retry-after"], refused.json()["retryable"]) == ("1", True)
        assert site.post(bulky, body=json.dumps(message("query_memory", {})) + " " * 7_000_000).is_success
        assert [site.post(token).status_code for token in (bulky, calm)] == [429, 200]


def test_workers_spend_one_allowance(tmp_path):
    Rates(1, tmp_path).spend("t_one", 1_000)
    other = Rates(1, tmp_path)
    assert (other.wait("t_one") > 900, other.wait("t_two")) == (True, 0)


def test_blocked_calls_hold_up_neither_other_users_nor_other_tenants(site, grant, sql, databases, monkeypatch):
    monkeypatch.setattr(gate, "USER_QUEUE", 10)
    ada, bo, cy = (grant(user=user, allow={"all": ["write"]}) for user in ("ada", "bo", "cy"))
    stranger, writing = grant(org="globex"), episode(fact("Slow"), scope="org")
    site.call(ada, "write_episode", **writing)

    def blocked():
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        if databases.workers:
            waiting = f"SELECT sum(result::int) FROM run_command_on_workers('{waiting}')"
        return sql.execute(waiting).fetchone()[0]

    with ThreadPoolExecutor(30) as pool:
        with sql.transaction():
            space = sql.execute("SELECT id FROM echo.space WHERE kind = 'org'").fetchone()
            sql.execute("SELECT FROM echo.head WHERE space = %s FOR UPDATE", space)
            calls = [pool.submit(site.post, ada, "write_episode", writing) for _ in range(11)]
            until(lambda: any(call.done() for call in calls))
            assert site.post(bo).is_success
            calls += [pool.submit(site.post, token, "write_episode", writing) for token in [bo, cy] * 5]
            until(lambda: blocked() >= 4)
            assert site.call(stranger, "write_episode", **episode(fact("Quick")))["stored"]
            assert site.http.get("/readyz").is_success
        assert sorted(call.result().status_code for call in calls) == [200] * 20 + [429]


def test_a_shared_check_never_answers_from_before_the_question():
    async def ask_while_one_runs():
        runs, answers = [], []

        async def work():
            runs.append(len(runs) + 1)
            await anyio.sleep(0.01)
            return runs[-1]

        async def ask():
            answers.append(await check())

        check = Coalesced(work)
        async with anyio.create_task_group() as tasks:
            for _ in range(5):
                tasks.start_soon(ask)
        return answers

    assert anyio.run(ask_while_one_runs) == [1, 2, 2, 2, 2]


def test_without_its_database_the_server_lives_but_admits_nobody(grant, tmp_path):
    nowhere = Memory(database_url=f"postgresql:///echo?host={tmp_path}", background=False)
    with serving(nowhere) as site:
        response = site.post(grant())
        assert (response.status_code, response.json()["retryable"]) == (503, True)
        assert str(tmp_path) not in response.text
        assert [site.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        assert "echo_memory_database_up 0" in site.http.get("/metrics").text


def test_lag_is_reported_and_then_worked_off(memory):
    position = write(memory, fact("Written by a command")).position
    with serving(Memory(user_id="server")) as site:
        assert metric(site, "projection_lag_events", projection="vectors") == position
        until(lambda: metric(site, "projection_lag_events", projection="vectors") == 0)


def test_a_fault_is_logged_without_the_text_that_caused_it(site, grant, caplog, monkeypatch):
    def fail(self, query, **_):
        logging.getLogger("some.library").warning(f"cannot read {query}")
        raise KeyError(query)

    monkeypatch.setattr(Memory, "query_memory", fail)
    assert "internal error" in site.call(grant(), "query_memory", scope="all", query="zebra")["error"]
    lines = "\n".join(map(logs.Lines().format, caplog.records))
    assert ("KeyError" in lines, "some.library" in lines, "zebra" in lines) == (True, True, False)


def test_one_worker_refuses_endless_headers_and_a_taken_port_and_leaves_nothing_behind(
    product, grant, tmp_path, monkeypatch
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    with serving_processes(tmp_path / "log") as (site, server):
        assert site.post(grant()).is_success
        with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2])), timeout=30) as endless:
            endless.sendall(b"POST /mcp HTTP/1.1\r\nX-Long: " + b"a" * 20_000)
            assert endless.recv(12) == b"HTTP/1.1 400"
        assert "--port" in product.run("serve", "--http", "--port", site.url.rpartition(":")[2], status=1).stderr
    assert (server.returncode, list(scratch.glob("echo-memory-*"))) == (0, [])


@pytest.mark.parametrize("args", [["--port", "1"], ["--http", "--agent", "a"], ["--http", "--workers", "0"]])
def test_options_that_would_be_ignored_are_wrong_usage(args):
    assert CliRunner().invoke(app, ["serve", *args]).exit_code == 2


def test_workers_share_revocations_and_metrics_and_outlive_a_killed_one(memory, grant, tmp_path):
    log, token = tmp_path / "log", grant(user="zebra-user", org="zebra-org")

    def served():
        lines = map(json.loads, log.read_text().splitlines(keepends=True)[:-1])
        return {line["process"] for line in lines if line.get("status") == 200}

    with serving_processes(log, "--workers", "2") as (site, server), ThreadPoolExecutor(8) as pool:

        def statuses(token):
            return list(pool.map(lambda _: site.post(token).status_code, range(8)))

        site.call(token, "write_episode", **episode(fact("A zebra fact", source="zebra")))
        site.call(token, "zebra_tool")
        seen = []
        until(lambda: seen.extend(statuses(token)) or len(served()) == 2)
        memory.access.revoke_token(token)
        assert statuses(token) + statuses(token) == [401] * 16
        until(lambda: metric(site, "http_requests_total", status="401") == 16)
        victim = psutil.Process(served().pop())
        assert victim.ppid() == server.pid
        victim.kill()
        until(lambda: not victim.is_running())
        assert metric(site, "call_seconds_count", tool="query_memory", outcome="ok") == seen.count(200)
        assert not re.search("zebra|acme|ada", site.http.get("/metrics").text)
    assert server.returncode == 0
    assert not re.search(f"zebra|{token}", log.read_text())


def test_a_remote_caller_is_not_told_how_the_server_is_set_up(site, grant, sql):
    token = grant()
    site.call(token, "write_episode", **episode(fact("Billing uses Adyen")))
    sql.execute("DROP TABLE echo.fact")
    error = site.call(token, "query_memory", scope="shared", digest=True)["error"]
    assert error == "the server cannot serve this memory: its operator can run `echo-memory doctor`"
