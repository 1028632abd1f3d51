"""What a real machine does to a program: its clock steps back, its database vanishes, its caches rot."""

import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from echo_memory import Memory, Unavailable
from echo_memory.log import append
from echo_memory.operating.daily import DAILY_FILES, Daily
from echo_memory.settings import DEFAULT_MODEL
from echo_memory.storage.embedded import EmbeddedServer
from echo_memory.text import model_files
from tests.support import COMMAND, Product, episode, fact, sentences, write

HOUR = 3_600_000_000
AS_AN_ORDINARY_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []  # root writes anywhere


def test_what_was_written_before_the_clock_stepped_back_is_current_and_can_be_corrected(memory):
    lock = append.lock

    def an_hour_fast(tx, space):
        head = lock(tx, space)
        head.now += HOUR
        return head

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(append, "lock", an_hour_fast)
        write(memory, fact("Billing uses Stripe", target="Stripe"))
        memory.shared_memory_upsert("client", "acme", "plan", "basic")
    assert sentences(memory, "what does billing use") == ["Billing uses Stripe"]
    assert write(memory, fact("Billing uses Adyen", target="Adyen", replaces="same_relation")).superseded
    memory.shared_memory_upsert("client", "acme", "plan", "gold")
    assert sentences(memory, "what does billing use") == sentences(memory, about="billing") == ["Billing uses Adyen"]
    assert memory.shared_memory_read("client", "acme", "plan").version == 2
    assert "Billing uses Adyen" in [held.fact for held in memory.auditor.replay()]
    assert memory.verifier.verify().ok


def test_daily_backups_go_on_after_the_clock_steps_back(tmp_path):
    def back_up(path):
        if failing:
            raise Unavailable("no database")
        path.touch()

    daily, fast, failing = Daily(tmp_path, back_up, None), datetime(2031, 1, 1, 12, tzinfo=UTC), False
    for day in range(DAILY_FILES):
        daily.do_what_is_due(fast + timedelta(day))
    failing = True
    daily.do_what_is_due(fast + timedelta(DAILY_FILES))
    failing = False
    daily.do_what_is_due(datetime(2030, 1, 1, 12, tzinfo=UTC))
    assert (tmp_path / "daily-2030-01-01.jsonl.gz").exists() and (tmp_path / "weekly-2030-W01.jsonl.gz").exists()


def test_a_read_only_home_is_named(tmp_path):
    (tmp_path / "home").mkdir(mode=0o500)
    done = subprocess.run([*AS_AN_ORDINARY_USER, *COMMAND, "status"], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "Permission denied" in line and "ECHO_MEMORY_HOME" in line


def test_every_interface_shares_an_awkward_home_and_recovers_from_stale_files(tmp_path):
    home = tmp_path.joinpath(*["Zoë's mémoire à long terme." * 4] * 4)
    product = Product(ECHO_MEMORY_HOME=str(home))
    try:
        with product.client() as agent, Memory(home=home, background=False) as memory:
            assert agent.call("write_episode", **episode(fact("Billing uses Adyen")))["stored"]
            stale = (home / "postgres/data/postmaster.pid").read_bytes()
            for left in (stale, b"", bytes(len(stale))):  # as power cuts leave it
                EmbeddedServer(home).stop()
                for name in ("data/postmaster.pid", "control.lock", "alive.lock"):
                    (home / "postgres" / name).write_bytes(left)
                assert sentences(memory) == ["Billing uses Adyen"]
            assert agent.call("query_memory", scope="shared", digest=True)["facts"]
            assert product.json("verify")["events"]
    finally:
        EmbeddedServer(home).stop()


def test_a_database_that_vanishes_in_mid_call_is_named_and_taken_up_again(tmp_path, monkeypatch):
    server, store = EmbeddedServer(tmp_path / "home"), append.store
    monkeypatch.setenv("ECHO_MEMORY_DATABASE_URL", server.start())  # so that only the test starts it again
    product = Product()
    with product.client() as agent, Memory(background=False) as memory:
        assert agent.call("write_episode", **episode(fact("Before")))["stored"]
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Unavailable, match="check that it is running"):
            patch.setattr(append, "store", lambda *arguments: (store(*arguments), server.stop()))
            write(memory, fact("Never acknowledged"))
        reply = agent.call("write_episode", **episode(fact("Never acknowledged")))
        assert "check that it is running" in reply["error"] and reply["retryable"]
        assert "check that it is running" in product.run("recall", "before", status=1).stderr
        server.start()
        assert agent.call("write_episode", **episode(fact("After")))["stored"]
        assert sentences(memory) == ["After", "Before"] and memory.verifier.verify().ok


@pytest.fixture
def cache(databases, tmp_path, monkeypatch):
    """A copy of the hub's cache, and a hub that serves the original. `databases` has downloaded the model."""
    original = model_files.locate(DEFAULT_MODEL, download=False).folder
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository, _ = model_files._repository(DEFAULT_MODEL)
    snapshot, offered = repository / "snapshots/abc", ["config.json", "onnx/model_quantized.onnx", "tokenizer.json"]
    for folder in (snapshot / "onnx", repository / "blobs", repository / "refs"):
        folder.mkdir(parents=True)
    (repository / "refs/main").write_text("abc")
    for file in offered:
        (snapshot / file).symlink_to(
            shutil.copy(original / file, repository / "blobs" / (original / file).readlink().name)
        )

    def download(name, file, force_download=False):
        if force_download or not (snapshot / file).exists():
            shutil.copy(original / file, (snapshot / file).readlink())
        return snapshot / file

    listing = SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in offered])
    monkeypatch.setattr("huggingface_hub.model_info", lambda name, timeout: listing)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return snapshot


DAMAGE = {
    "zeroed in the middle": lambda blob, data: blob.write_bytes(data[:-400] + bytes(200) + data[-200:]),
    "cut": lambda blob, data: blob.write_bytes(data[:100]),
    "deleted": lambda blob, data: blob.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["onnx/model_quantized.onnx", "tokenizer.json", "config.json"])
def test_a_damaged_model_cache_is_never_used_and_mends_itself(cache, file, damage):
    sound = (cache / file).read_bytes()
    DAMAGE[damage]((cache / file).readlink(), sound)
    with pytest.raises(Unavailable, match="damaged"):
        model_files.locate(DEFAULT_MODEL, download=False)
    assert model_files.locate(DEFAULT_MODEL, download=True).folder == cache
    assert (cache / file).read_bytes() == sound


def test_with_a_damaged_model_and_no_network_recall_is_by_keyword(cache, product, tmp_path):
    (cache / "onnx/model_quantized.onnx").write_bytes(b"cut")
    product.env = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    with product.client() as agent:
        assert agent.call("write_episode", **episode(fact("Billing uses Adyen")))["stored"]
        replies = agent.call("query_memory", scope="shared", query="adyen"), product.json("recall", "adyen")
    for reply in replies:
        assert [each["fact"] for each in reply["facts"]] == ["Billing uses Adyen"] and "network" in reply["degraded"]
