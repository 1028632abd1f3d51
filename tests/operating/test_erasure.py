"""Erased text is nowhere, and all else is as it was."""

import os
import pty
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from psycopg.sql import SQL, Identifier

from echo_memory.errors import Incompatible, InvalidInput, NotFound
from echo_memory.importers.json_lines import read_lines
from echo_memory.operating import erasing
from echo_memory.projections import rebuild, runner, terms
from echo_memory.replies import to_json
from echo_memory.storage.embedded_programs import binary
from tests.operating.interruptions import Interrupted, interrupt
from tests.rows import live_rows, rebuilt_rows
from tests.support import COMMAND, episode, fact, sentences, write

SECRET = "quokka"  # in every string that must go


def holds_secret(text):
    return SECRET in text.lower() or SECRET.encode().hex() in text


def tables_with_secret(sql):
    tables = [name for (name,) in sql.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'echo'")]
    select = SQL("SELECT coalesce(string_agg(t::text, ''), '') FROM {} t")
    return [t for t in tables if holds_secret(sql.execute(select.format(Identifier("echo", t))).fetchone()[0])]


def entity_ids(memory):
    return {entity.name: entity.node_id for entity in memory.list_entities("shared").entities}


def assert_sound(memory):
    assert memory.verifier.verify().ok
    assert live_rows(memory) == rebuilt_rows(memory)


@pytest.fixture
def secret_fact(memory):
    """A fact with every kind of text hanging on it, between two that stay."""
    write(memory, fact("Billing uses Stripe", target="Stripe"), occurred_at="2020-01-01")
    secretive = memory.acting_as(project="quokka-project")
    said = fact("Billing is run by Quokka Smith", relation="quokka_runs", target="Quokka Smith")
    arguments = episode(said, session_id="quokka-session", occurred_at="2021-01-01")
    arguments["entities"][1] |= {"type": "quokka-keeper", "aliases": ["Quokka S"]}
    (fact_id,) = secretive.write_episode(**arguments).edges_created
    write(memory.acting_as(project="quokka-again"), said, session_id="quokka-restated")
    memory.record_recall_save("shared", fact_id, "Quokka note", "quokka-agent")
    memory.forget_facts("shared", [fact_id], "Quokka left")
    memory.forget_facts("shared", [fact_id], "Quokka came back", restore=True)
    memory.merge_entities("shared", "Quokka Smith", "Stripe", "Quokka is Stripe")
    memory.split_entity("shared", "Quokka Smith", "Quokka is not Stripe")
    write(memory, fact("Billing runs nightly", relation="runs"))
    return fact_id


def test_a_dump_and_the_statistics_hold_no_erased_text(memory, secret_fact, sql, database_url):
    def dump():
        return subprocess.run([binary("pg_dump"), database_url], capture_output=True, text=True, check=True).stdout

    assert sentences(memory, "who runs billing")
    before = datetime.now(UTC)
    sql.execute("ANALYZE")
    assert holds_secret(dump())
    vectors = len(live_rows(memory, names=["vectors"])["vector"])

    done = memory.operator.erase(secret_fact, reason="request 4711")

    assert (done.fact_ids, len(done.entity_ids)) == ([secret_fact], 1)
    assert not holds_secret(dump() + to_json(done))
    assert not holds_secret(str(sql.execute("SELECT s::text FROM pg_stats s WHERE schemaname = 'echo'").fetchall()))
    assert len(live_rows(memory, names=["vectors"])["vector"]) == vectors - 1
    for when in ({}, {"as_of": before}, {"valid_at": before}):
        assert sentences(memory, **when) == ["Billing runs nightly", "Billing uses Stripe"]
    assert set(entity_ids(memory)) == {"billing", "Stripe"}
    story = to_json(memory.explain_fact("shared", secret_fact))
    assert "request 4711" in story and not holds_secret(story)
    assert_sound(memory)


@pytest.mark.parametrize("stop_at", [3, 7, 9, 12])
def test_a_rebuild_under_way_loses_the_text_and_ends_equal(memory, secret_fact, sql, stop_at):
    store, space = memory._store, memory.operator.status().spaces[0].space
    for projection in store.projections:
        with pytest.raises(Interrupted):
            stepwise = replace(projection, batch_events=stop_at)
            rebuild.rebuild(store.database, stepwise, space, report=interrupt)

    memory.operator.erase(secret_fact, reason="asked")

    assert tables_with_secret(sql) == []
    live = live_rows(memory)
    for projection in store.projections:
        assert rebuild._finish(store.database, projection, space, runner.Turn())
    assert live_rows(memory) == live
    assert len(live_rows(memory, names=["vectors"])["vector"]) == 2


@pytest.mark.parametrize(
    "change", ["state = 'retired'", "version = 0", "halted = 'position 7: quokka'"], ids=lambda change: change[:7]
)
def test_retired_outdated_and_halted_generations_lose_the_text(memory, secret_fact, sql, change):
    store, space = memory._store, memory.operator.status().spaces[0].space
    with pytest.raises(Interrupted):
        rebuild.rebuild(store.database, store.projections[0], space, report=interrupt)
    sql.execute(f"UPDATE echo.generation SET {change} WHERE state = 'building'")
    memory.operator.erase(secret_fact, reason="asked")
    assert tables_with_secret(sql) == []


def test_a_projection_that_this_version_lacks_refuses_the_erasure(memory, secret_fact, sql):
    sql.execute(
        """INSERT INTO echo.generation (space, generation, version, projection, state)
           SELECT space, 1, 1, 'novel', 'live' FROM echo.head"""
    )
    with pytest.raises(Incompatible, match="novel"):
        memory.operator.erase(secret_fact, reason="asked")
    assert "Billing is run by Quokka Smith" in sentences(memory)


def test_erasing_a_correction_revives_nothing_and_keeps_the_chain(memory):
    def correct(name):
        return write(memory, fact(f"Billing uses {name}", target=name, replaces="same_relation")).edges_created[0]

    _, middle, last = map(correct, ["Stripe", "Adyen", "Mollie"])
    memory.operator.erase(middle, reason="asked")
    assert sentences(memory, "Stripe") == ["Billing uses Mollie"]
    memory.operator.erase(last, reason="asked")
    assert sentences(memory) == sentences(memory, "Stripe") == []
    assert set(entity_ids(memory)) == {"billing", "Stripe"}  # a replaced fact still names them
    assert_sound(memory)


def test_an_entity_goes_with_all_merged_with_it_and_all_their_facts(memory, sql):
    write(memory, fact("Quokka likes tea", "Quokka", target="tea"), fact("Ada likes tea", "Ada", target="tea"))
    (old,) = write(memory, fact("Ada met Quokka S", "Ada", "met", "Quokka S")).edges_created
    write(memory, fact("Quokka S has a quokka hat", "Quokka S", target="quokka hat"))
    memory.forget_facts("shared", [old], "no quokka")
    memory.merge_entities("shared", "Quokka S", "Quokka", "both quokka")

    done = memory.operator.erase(entity_ids(memory)["Quokka"].upper(), reason="asked")

    assert (done.extent, len(done.fact_ids), len(done.entity_ids)) == ("entity", 3, 3)
    assert tables_with_secret(sql) == []
    assert sentences(memory) == ["Ada likes tea"]
    assert_sound(memory)


def test_merges_still_hold_through_an_entity_that_lost_its_last_fact(memory, sql):
    made = write(memory, *(fact(f"{name} is fast", name) for name in ("pg", "Quokka", "Postgres"))).edges_created
    memory.write_episode("shared", "s1", [{"name": "psql", "type": "thing"}], [])
    for entity, into in (("pg", "Quokka"), ("Quokka", "Postgres"), ("psql", "Postgres")):
        memory.merge_entities("shared", entity, into)

    memory.operator.erase(made[1], reason="asked")
    assert tables_with_secret(sql) == []
    assert sorted(sentences(memory, about="psql")) == ["Postgres is fast", "pg is fast"]

    memory.operator.erase(made[0], reason="asked")
    memory.operator.erase(made[2], reason="asked")
    assert entity_ids(memory) == {}  # psql never had a fact, and was only a name for the others
    assert_sound(memory)


def test_a_scope_is_emptied_and_stays_usable(memory, secret_fact, sql, monkeypatch):
    monkeypatch.setattr(erasing, "POSITIONS_AN_EVENT", 4)
    write(memory, fact("Mine alone"), scope="solo")
    assert len(memory.operator.erase(scope="shared", everything=True, reason="asked").fact_ids) == 3
    assert tables_with_secret(sql) == []
    assert (sentences(memory, scope="all"), entity_ids(memory)) == (["Mine alone"], {})
    assert write(memory, fact("Billing uses Stripe", target="Stripe")).edges_created
    assert sentences(memory, "stripe") == ["Billing uses Stripe"]
    assert_sound(memory)


def test_importing_again_brings_nothing_back(memory, sql, tmp_path):
    path = tmp_path / "episodes.jsonl"
    path.write_text(to_json(episode(fact("Quokka likes tea", "Quokka"), fact("Billing uses Stripe"))))
    for _ in range(2):
        with path.open("rb") as file:
            memory.import_lines(read_lines(file))
        if erasable := entity_ids(memory).get("Quokka"):
            assert memory.operator.erase(erasable, reason="asked").position < 10
    assert tables_with_secret(sql) == []
    assert sentences(memory) == ["Billing uses Stripe"]


def test_erasing_twice_adds_no_event_and_another_user_needs_no_scope(memory, secret_fact):
    first = memory.acting_as(user_id="grace").operator.erase(secret_fact, reason="asked")
    again = memory.operator.erase(secret_fact, reason="asked")
    assert (first.owner, again.payloads, again.position) == ("ada", 0, first.position)


def test_what_was_written_after_the_preview_is_not_erased_unseen(memory, secret_fact):
    shown = memory.operator.preview_erasure(scope="shared", everything=True)
    write(memory, fact("Billing moved to Berlin"))
    with pytest.raises(InvalidInput, match="more would be erased"):
        memory.operator.erase(scope="shared", everything=True, reason="asked", agreed=shown)
    assert len(sentences(memory)) == 4


def test_an_unclear_request_erases_nothing(memory, secret_fact):
    for error, request in [
        (InvalidInput, {}),
        (InvalidInput, {"id": " ", "scope": "shared"}),
        (InvalidInput, {"scope": "shared"}),
        (InvalidInput, {"everything": True}),
        (InvalidInput, {"id": "", "scope": "shared", "everything": True}),
        (InvalidInput, {"id": secret_fact, "scope": "shared", "everything": True}),
        (InvalidInput, {"scope": "all", "everything": True}),
        (InvalidInput, {"id": secret_fact, "reason": ""}),
        (NotFound, {"id": "shared"}),
        (NotFound, {"id": secret_fact, "scope": "solo"}),
        (NotFound, {"scope": "solo", "everything": True}),
    ]:
        with pytest.raises(error):
            memory.operator.erase(**{"reason": "asked"} | request)
    assert len(sentences(memory)) == 3


def test_the_command_shows_what_will_go_and_asks(memory, secret_fact, product):
    def on_a_terminal(answer):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        command = [*COMMAND, "erase", secret_fact, "--reason", "asked"]
        done = subprocess.run(command, stdin=theirs, capture_output=True, timeout=60)
        os.close(ours), os.close(theirs)
        return done.returncode, len(sentences(memory))

    refused = product.run("erase", secret_fact, "--reason", "asked", stdin="y\n", status=1).stderr
    assert "fact: Billing is run by Quokka Smith" in refused and "entity: Quokka Smith" in refused
    assert "--yes" in refused
    assert on_a_terminal(b"\n") == (1, 3)
    assert on_a_terminal(b"y\n") == (0, 2)
    without_an_id = ("erase", "--scope", "shared", "--reason", "asked", "--yes")
    assert "--everything" in product.run(*without_an_id, status=1).stderr
    assert len(product.json(*without_an_id, "--everything")["fact_ids"]) == 2


def test_an_erasure_of_many_events_leaves_the_terms_of_a_rebuild(memory, monkeypatch):
    monkeypatch.setattr(erasing, "POSITIONS_AN_EVENT", 40)
    monkeypatch.setattr(terms, "_FACTS_AT_ONCE", 30)
    write(memory, *(fact(f"Parcel {n} went by route {n % 7}", ["Depot", "Port"][n % 3 == 0]) for n in range(420)))
    assert len(memory.operator.erase(entity_ids(memory)["Port"], reason="asked").fact_ids) == 140
    assert live_rows(memory, names=["graph", "terms"]) == rebuilt_rows(memory, names=["graph", "terms"])
