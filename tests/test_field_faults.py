"""Faults that users of other memory servers have met. Those not here are tested beside their features."""

import json
import re
import subprocess
import sys
import threading
import tomllib
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest

from echo_memory import InvalidInput, Memory
from echo_memory.replies import to_json
from echo_memory.settings import DEFAULT_MODEL
from echo_memory.text import models
from echo_memory.text.model import Model
from echo_memory.text.model_files import locate
from echo_memory.text.model_tokens import Reader
from echo_memory.writing.imports import Line
from tests.support import episode, fact, sentences, write
from tests.test_serving import served

ROOT = Path(__file__).parents[1]


@pytest.fixture
def quick_models(monkeypatch):
    """Models named like `a-64`, of so many dimensions, which give each token a random vector of their own."""
    reader = Reader(locate(DEFAULT_MODEL, download=True).tokenizer)

    def load(name, download):
        table = np.random.default_rng(list(name.encode())).normal(size=(31_000, int(name[2:]))).astype("f4")
        return Model(name, reader, lambda ids: (table[ids].mean(1), table[ids]))

    monkeypatch.setattr(models, "load_model", load)
    monkeypatch.setattr(models, "locate", lambda name, download: None)


def test_a_name_like_an_earlier_one_holds_no_fact_back(memory):
    for name in ("main.py", "models.py", "ERR_CONN_RESET", "ERR_CONN_REFUSED"):
        assert write(memory, fact(f"{name} came up", name)).edges_created
        assert sentences(memory, about=name) == [f"{name} came up"]


def test_two_true_facts_on_one_edge_both_stay(memory):
    told = ["The api stores orders in Postgres", "The api takes advisory locks in Postgres"]
    for sentence in told:
        assert not write(memory, fact(sentence, "api", "uses", "Postgres")).superseded
    assert sentences(memory) == told[::-1]


def test_an_unmarked_correction_names_its_rival_and_comes_first(memory):
    write(memory, fact("Billing uses Stripe", target="Stripe"))
    reply = write(memory, fact("Billing uses Adyen", target="Adyen"))
    assert [each.fact for each in reply.possible_conflicts] == ["Billing uses Stripe"]
    assert sentences(memory, "what does billing use") == ["Billing uses Adyen", "Billing uses Stripe"]


def test_scripts_forms_and_identifiers_are_found_first_and_by_keyword(memory):
    asked = {
        "缓存": "订单服务的缓存每小时刷新",
        "会議": "明日の会議は十時から始まります",
        "резервная копия": "Здесь хранятся резервные копии",
        "configuracao": "A configuração fica no cofre",
        "caf\u00e9": "The cafe\u0301 opens at eight",
        "cre\u0300me": "We order cr\u00e8me on Mondays",
        "main.py": "It starts in src/app/main.py",
        "get user by id": "getUserById returns null",
    }
    for number, sentence in enumerate(asked.values()):
        write(memory, fact(sentence, f"thing {number}"))
    for query, sentence in asked.items():
        best = memory.query_memory("shared", query).facts[0]
        assert (best.fact, "keyword" in best.matched) == (sentence, True)


@pytest.mark.parametrize("odd", ["a\0b", "a\ud800b"])
def test_unstorable_text_is_refused_by_name_in_every_field(memory, sql, odd):
    entity, answer = {"name": "billing", "type": "service"}, {"resolved_to": "new"}
    changes = {name: {name: odd} for name in ("scope", "session_id", "occurred_at")}
    changes |= {f"entities[0].{name}": {"entities": [entity | {name: odd}]} for name in (*entity, "aliases")}
    changes |= {
        f"facts[0].{name}": {"facts": [fact("Fine") | {name: odd}]}
        for name in (*fact("Fine"), "target", "causal_hint", "replaces", "supersedes")
    }
    changes |= {
        f"entity_resolutions.billing.{name}": {"entity_resolutions": {"billing": answer | {name: odd}}}
        for name in ("resolved_to", "rationale")
    }
    changes["entity_resolutions"] = {"entity_resolutions": {odd: answer}}
    for place, change in changes.items():
        with pytest.raises(InvalidInput, match=f"^{re.escape(place)}"):
            memory.write_episode(**episode(fact("Fine")) | change)
    for name in ("user_id", "agent_id", "project"):
        with pytest.raises(InvalidInput, match=name):
            memory.acting_as(**{name: odd})
    assert sql.execute("SELECT count(*) FROM echo.audit_event").fetchone() == (0,)


@contextmanager
def hub_with_the_model():
    """The address of a hub that serves this machine's copy."""
    model = locate(DEFAULT_MODEL, download=True)
    files = {str(path.relative_to(model.folder)): path.read_bytes() for path in (model.tokenizer, model.onnx)}
    listing = json.dumps({"id": DEFAULT_MODEL, "siblings": [{"rfilename": name} for name in files]}).encode()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = next((content for name, content in files.items() if self.path.endswith(name)), listing)
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag", sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{hub.server_port}"
        hub.shutdown()


def test_a_cold_start_with_a_download_prints_only_replies(tmp_path):
    with hub_with_the_model() as hub, served(HF_HUB_CACHE=str(tmp_path / "cache"), HF_ENDPOINT=hub) as wire:
        wire.call("write_episode", **episode(fact("The physician prescribed antibiotics")))
        for _ in range(600):  # each reply is parsed, so any other line fails
            if "degraded" not in (reply := wire.call("query_memory", scope="shared", query="a doctor gave medicine")):
                break
            threading.Event().wait(0.1)
        assert len(reply["facts"]) == 1
        assert wire.process.communicate(timeout=20) == (b"", None)


@pytest.mark.parametrize("changed", ["b-64", "b-128"], ids=["same dimension", "another dimension"])
def test_servers_with_different_models_keep_to_the_recorded_one_until_a_rebuild(
    database_url, sql, quick_models, changed
):
    def take_turns(*servers):
        """Each writes the same sentence about an entity of its own: one model gives them all one code."""
        for server in servers * 2:
            write(server, fact("The deploy failed", f"service {len(sentences(server))}"))
            assert not server.query_memory("shared", "deploy").degraded
        (codes,) = sql.execute("SELECT array_agg(DISTINCT code::text) FROM echo.vector").fetchone()
        generations = sql.execute("SELECT generation, model FROM echo.generation WHERE projection = 'vectors'")
        return codes, generations.fetchall()

    with Memory(model="a-64", background=False) as first, Memory(model=changed, background=False) as second:
        (before,), generations = take_turns(first, second)
        assert generations == [(1, "a-64")]
        second.operator.rebuild("vectors")
        (after,), generations = take_turns(first, second)
        assert (generations, len(after), after != before) == ([(2, changed)], int(changed[2:]), True)


def test_a_hub_keeps_to_the_budget_and_its_size_costs_nobody(database_url, quick_models, monkeypatch):
    def tickets(whose, numbers):
        return Line(1, episode(*(fact(f"{whose} closed ticket {number}", "user", "closed") for number in numbers)))

    with Memory(model="a-64", background=False) as memory:
        small = memory.acting_as(user_id="bob")
        memory.import_lines(tickets("Ada", range(start, start + 500)) for start in range(0, 20_000, 500))
        small.import_lines([tickets("Bob", range(10))])
        rows_read, transaction = [], memory._store.database.transaction

        @contextmanager
        def counting(**options):
            count = """SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int FROM pg_class
                       WHERE relnamespace = 'echo'::regnamespace"""
            with transaction(**options) as tx:
                before = tx.value(count)
                yield tx
                rows_read.append(tx.value(count) - before)

        monkeypatch.setattr(memory._store.database, "transaction", counting)
        assert sorted(sentences(small, "closed ticket")) == [f"Bob closed ticket {number}" for number in range(10)]
        assert sentences(memory, "which user closed ticket 12345")[0] == "Ada closed ticket 12345"
        reply = memory.query_memory("shared", about="user", top_k=100)
        assert reply.facts and len(to_json(reply)) <= 20_000
        assert write(memory, fact("Ada closed the last ticket", "user", "closed")).possible_conflicts
        assert max(rows_read) < 5_000


def test_every_imported_library_is_declared_within_bounds_and_none_is_pinned():
    """CI installs the newest versions that these bounds allow, and runs every test on them."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["langgraph"]
    assert all(re.search(r">=[\d.]+,<[\d.]+", each) for each in required)
    declared = {re.match(r"[\w-]+", each)[0] for each in required}
    sources = " ".join(
        path.read_text() for folder in ("echo_memory", "projections") for path in (ROOT / folder).rglob("*.py")
    )
    imported = set(re.findall(r"^ *(?:from (\w+)[\w.]* import|import (\w+)[\w.]*(?: as \w+)?$)", sources, re.MULTILINE))
    modules = {one or other for one, other in imported} - {"echo_memory", *sys.stdlib_module_names}
    origins = packages_distributions()
    undeclared = {
        module
        for module in modules
        if declared.isdisjoint(name.lower().replace("_", "-") for name in origins.get(module, ()))
    }
    # Each comes with a declared library, or with the extra that needs it.
    assert undeclared <= {"mcp_types", "psycopg_pool", "pydantic_core", "sentence_transformers", "torch"}
    assert not subprocess.run(["git", "ls-files", "*.lock"], cwd=ROOT, capture_output=True).stdout
