"""In a forked child, a memory works or refuses. It never loses a write or hangs."""

import multiprocessing
import os
import sys
import threading
import time
from importlib import import_module

import pytest

from echo_memory import Agent, InvalidInput, Memory, RemoteMemory, forks
from echo_memory.projections.background import Background
from tests.support import fact, sentences, write

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def succeeds_in_a_child(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join(30)
    process.kill()
    return process.exitcode == 0


def find(memory, slug):
    with Agent(memory, slug).run() as run:
        run.finding("seen", slug)


@pytest.mark.parametrize("end", [Memory.close, lambda _: os._exit(0)], ids=["closing", "abruptly"])
def test_a_childs_run_is_stored_however_it_ends(memory, end):
    find(memory, "parent")
    assert succeeds_in_a_child(lambda: (find(memory, "child"), end(memory)))
    memory.outbox.wait()
    for slug in ("parent", "child"):
        (result,) = memory.shared_memory_pre_flight(slug).agent_results
        assert (result.value, result.version) == (slug, 1)


def test_a_child_embeds_in_the_background_and_answers(database_url):
    def child():
        caught_up = threading.Event()
        memory._store.upkeep = lambda _: caught_up.set() or True
        write(memory, fact("The child drinks coffee", "child"))
        assert caught_up.wait(20)
        assert sentences(memory, "who drinks coffee")[0] == "The child drinks coffee"
        memory.close()

    with Memory() as memory:
        write(memory, fact("The parent likes tea", "parent"))
        assert succeeds_in_a_child(child)


def test_a_fork_waits_for_an_import_in_the_background(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import time; time.sleep(0.5)")
    monkeypatch.syspath_prepend(tmp_path)
    background = Background(lambda _: bool(import_module("slow_to_import")))
    background.notify(1)
    while "slow_to_import" not in sys.modules:
        time.sleep(0.01)
    assert succeeds_in_a_child(lambda: (import_module("slow_to_import"), forks.refuse_if_torn()))
    background.stop()


def test_a_child_refuses_if_the_fork_could_not_wait(memory, monkeypatch):
    def child():
        with pytest.raises(InvalidInput, match="forked while memory was busy"):
            sentences(memory, "tea")
        memory.close()

    monkeypatch.setattr(forks, "WAIT_SECONDS", 0.05)
    began, released = threading.Event(), threading.Event()
    background = Background(lambda _: began.set() or released.wait())
    background.notify(1)
    began.wait()
    refused = succeeds_in_a_child(child)
    released.set()
    background.stop()
    assert refused and write(memory, fact("The parent goes on")).edges_created


def test_a_child_shares_no_connection_to_a_server():
    with RemoteMemory("http://127.0.0.1/mcp", "token") as remote:  # never called
        parents = remote._http
        assert succeeds_in_a_child(lambda: sys.exit(remote._http is parents))
