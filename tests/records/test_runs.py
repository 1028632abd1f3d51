"""Pre-flight, post-flight, handoff and onboarding."""

import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from echo_memory import Agent, Conflict, Forbidden, InvalidInput, Memory, RemoteMemory, Unavailable, onboard
from echo_memory.records import outbox


def test_a_run_gets_the_latest_runs_and_leaves_its_own_without_waiting(memory):
    agent, gate = Agent(memory, "Scout"), threading.Event()
    memory.outbox.add("a slow write", gate.wait)
    for number in range(3):
        with agent.run() as run:
            assert run.context.execution_count == 0
            run.finding("price", number)
            run.decision("buy", bool(number))
    with pytest.raises(ZeroDivisionError), agent.run() as run:
        run.summary("Half done")
        with pytest.raises(InvalidInput, match="1 MB"):
            run.finding("large", "x" * 2**20)
        raise ZeroDivisionError
    gate.set()
    memory.outbox.wait()
    context = agent.pre_flight(2).context
    assert [record.value["status"] for record in context.agent_metadata] == ["failed", "completed"]
    results = [(record.key.rsplit(":", 1)[0], record.value) for record in context.agent_results]
    assert (results, context.execution_count) == (
        [("summary", "Half done"), ("decision:buy", True), ("finding:price", 2)],
        2,
    )
    with pytest.raises(Forbidden):
        Agent(memory, "scout", "manual")


def test_what_is_queued_is_stored_on_closing_and_at_exit(memory):
    with Memory(background=False) as other, Agent(other, "scout").run() as run:
        run.summary("closed")
    script = """if True:
        from echo_memory import Agent, Memory
        with Agent(Memory(), "scout").run() as run:
            for number in range(20):
                run.finding(str(number), "exited")"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert [each.value for each in memory.shared_memory_pre_flight("scout").agent_results] == ["exited"] * 20 + [
        "closed"
    ]


def test_a_run_goes_on_without_memory_and_says_why(caplog, monkeypatch):
    monkeypatch.setattr(outbox, "PAUSES", (0,))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/mcp"
        with RemoteMemory(url, "token") as remote, Agent(remote, "scout").run() as run:
            assert run.context.agent_results == []
            run.summary("Done")
    assert "scout runs without its context: cannot reach" in caplog.text and caplog.text.count("was not stored") == 2


def test_what_a_run_learned_outlasts_an_outage(memory, monkeypatch):
    monkeypatch.setattr(outbox, "PAUSES", ())
    monkeypatch.setattr(outbox, "RETRY_SECONDS", 0.01)
    upsert, stored, refusals = memory.shared_memory_upsert, threading.Semaphore(0), iter(range(8))

    def away_for_a_while(**arguments):
        if next(refusals, None) is not None:
            raise Unavailable("the database is away")
        upsert(**arguments)
        stored.release()

    monkeypatch.setattr(memory, "shared_memory_upsert", away_for_a_while)
    with Agent(memory, "scout").run() as run:
        run.summary("Done")
    assert stored.acquire(timeout=30) and stored.acquire(timeout=30)
    assert [each.value for each in memory.shared_memory_pre_flight("scout").agent_results] == ["Done"]


def test_a_handoff_comes_with_its_entities_and_a_company_is_onboarded_once(memory):
    memory.shared_memory_write("client", "acme", "terms", "Ask [Maya](contact:maya)")
    Agent(memory, "scout").hand_over("closer", "First")
    Agent(memory, "scout").hand_over("Closer", {"tip": "[Maya](contact:Maya) decides"}, [("client", "Acme")])
    newer, older = Agent(memory, "closer").pick_up()
    assert (older.from_agent, older.notes, older.entities) == ("scout", "First", [])
    assert [(e.entity_name, len(e.records), len(e.links)) for e in newer.entities] == [("acme", 1, 1), ("maya", 0, 1)]
    snapshot = onboard(memory, "Northwind", {"staff": 12}, "Warm", ["Grow"], "specialist")
    assert (snapshot.value["goals"], snapshot.soft_delete_at) == (["Grow"], None)
    with pytest.raises(Conflict):
        onboard(memory, "northwind", {}, "", [])


def test_the_example_of_three_agents_runs():
    example = Path(__file__).parents[2] / "docs/examples/three_agents.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=180)
    assert (done.returncode, done.stderr) == (0, "")
    for told in (
        "goals: ['Get paid sooner']",
        "From the researcher: Maya decides",
        "finds: [Acme](client:acme) paid its last three invoices late",
        "A stale update is refused",
        "A false source is refused",
        "recalls 4 results",
        "pays in 30 days",
        "concierge (for operations) wrote version 1",
        "negotiator (for operations) wrote version 2",
    ):
        assert told in done.stdout
