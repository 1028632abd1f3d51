"""Writing and reading records: versions, permissions, values, pages and concurrent writers."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echo_memory import Conflict, Forbidden, InvalidInput, RecordFlushed, RecordMissing
from echo_memory.records import presenting, searching
from tests.support import fact, write

TERMS = ("client", "acme", "terms")
KEY = "sk-ant-" + "a1B2c3D4" * 4


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def pages(call, **arguments):
    found = [call(**arguments)]
    while found[-1].next_cursor:
        found.append(call(**arguments, cursor=found[-1].next_cursor))
    return found


def test_a_key_is_written_once_and_then_only_as_its_next_version(memory):
    first = memory.shared_memory_write("Client", " ACME ", "Terms", {"days": 60}, "decision", "bot", priority=0)
    assert (first.version, first.client_id, first.ttl_tier, first.soft_delete_at) == (1, "shared", "curated", None)
    assert first.metadata == {"category": "decision", "agent_id": "bot", "priority": 0}
    assert memory.shared_memory_read(*TERMS) == first
    with pytest.raises(Conflict, match="already exists"):
        memory.shared_memory_write(*TERMS, 1)
    second = memory.shared_memory_upsert(*TERMS, {"days": 30}, expected_version=1)
    with pytest.raises(Conflict, match="at version 2, not 1"):
        memory.shared_memory_upsert(*TERMS, 0, expected_version=1)
    assert (second.id, second.created_at, second.metadata) == (first.id, first.created_at, first.metadata)
    assert memory.shared_memory_write(*TERMS, 15, supersede=True).version == 3
    assert memory.shared_memory_read(*TERMS, version=1) == replace(first, archived=True)
    with pytest.raises(RecordMissing, match="the latest is 3"):
        memory.shared_memory_read(*TERMS, version=4)


def test_of_twenty_strict_writes_one_wins_and_twenty_upserts_are_consecutive(memory):
    def attempt(number):
        try:
            return memory.shared_memory_write(*TERMS, number).value
        except Conflict:
            return None

    with ThreadPoolExecutor(20) as threads:
        (winner,) = [value for value in threads.map(attempt, range(20)) if value is not None]
        assert memory.shared_memory_read(*TERMS).value == winner
        written = list(threads.map(lambda number: memory.shared_memory_upsert(*TERMS, number), range(20)))
    assert sorted(record.version for record in written) == list(range(2, 22))
    assert all(memory.shared_memory_read(*TERMS, version=each.version).value == each.value for each in written)


def test_a_write_whose_commit_went_unanswered_is_stored_once(memory, monkeypatch):
    commit, lost = psycopg.Connection.commit, []

    def unanswered(connection):
        commit(connection)
        if not lost:
            lost.append(True)
            raise psycopg.OperationalError("the connection is lost")

    memory.shared_memory_list()
    monkeypatch.setattr(psycopg.Connection, "commit", unanswered)
    assert memory.shared_memory_write(*TERMS, 1).version == 1 and lost.pop()
    assert memory.shared_memory_upsert(*TERMS, 2).version == 2 and lost


def test_records_differ_by_type_by_spelling_and_by_key(memory):
    long = "ü" * 499
    names = ["acme corp", "acme-corp", "acme_corp", long + "a", long + "b", 'a"b\\c,{d}%', "x:y"]
    keys = [(kind, name, key) for kind in ("client", "supplier") for name in names for key in ("a b", "a-b", long)]
    ids = [memory.shared_memory_write(*key, "same").id for key in keys]
    assert [memory.shared_memory_read(*key).id for key in keys] == ids and len(set(ids)) == len(keys)
    exported = [record for page in pages(memory.shared_memory_export, limit=5) for record in page.records]
    assert sorted(record.id for record in exported) == sorted(ids)


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(-1e300, 1e300) | st.text(max_size=9)
values = st.recursive(scalars, lambda item: st.lists(item) | st.dictionaries(st.text(max_size=3), item), max_leaves=8)


@settings(max_examples=40)
@given(values.filter(lambda value: value is not None) | st.sampled_from(["", " ", "\0", '{"a": 1}', nested(32), {}]))
def test_a_value_comes_back_exactly(memory, value):
    memory.shared_memory_upsert(*TERMS, value)
    assert repr(memory.shared_memory_read(*TERMS).value) == repr(value)


def test_bad_input_is_refused_with_what_is_allowed(memory):
    for change, message in [
        ({"entity_type": "planet"}, "entity_type: should be 'skill', .* 'agent_metadata'"),
        ({"entity_type": "kg_summary"}, "entity_type"),
        ({"source": "rumour"}, "source: should be 'manual', .* 'system'"),
        ({"ttl_tier": "long"}, "ttl_tier: should be 'curated', .* 'memory_agent_lo'"),
        ({"category": "gossip"}, "category: should be 'knowledge'"),
        ({"value": "x" * 2**20}, "value: .* 1 MB"),
        ({"value": nested(33)}, "32 levels"),
        ({"value": nested(400)}, "32 levels"),
        ({"value": [math.nan]}, "nan"),
        ({"value": {1: 2}}, "value: is not JSON"),
        ({"value": 2**70}, "value: is not JSON"),
        ({"value": "\ud800"}, "value: is not JSON"),
        ({"value": date(2024, 1, 1)}, "value: has a date"),
        ({"value": None}, "value: is required"),
        ({"value": " ".join(f"[a](client:{n})" for n in range(501))}, "limit of 500"),
        ({"key": " "}, "key: is required"),
        ({"key": "a\0"}, "key: has a NUL"),
        ({"ttl": 0}, "ttl"),
        ({"confidence": math.nan}, "confidence"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            memory.shared_memory_write(**{"entity_type": "client", "entity_name": "a", "key": "k", "value": 1} | change)
    with pytest.raises(InvalidInput, match="frontmatter: a snapshot needs it"):
        memory.shared_memory_upsert("snapshot", "a", "k", 1, source="system")
    with pytest.raises(InvalidInput, match="confirm=true"):
        memory.shared_memory_flush(entity_name=" ")
    assert memory.shared_memory_export().total_records == 0


def test_a_source_writes_only_its_types_in_its_own_tenant(memory):
    for source, allowed, refused in [("manual", "user", "snapshot"), ("specialist", "snapshot", "routine")]:
        memory.shared_memory_write(allowed, "a", "k", 1, source=source)
        with pytest.raises(Forbidden, match=f"{source} may write only skill.* use one of .*system"):
            memory.shared_memory_write(refused, "b", "k", 1, source=source)
        with pytest.raises(Forbidden):
            memory.shared_memory_link(refused, "b", "user", "a", "knows", source)
    assert memory.shared_memory_write("routine", "a", "k", 1, source="memory_agent", client_id="Shared")
    with pytest.raises(Forbidden, match="your tenant is 'shared'"):
        memory.shared_memory_list(client_id="solo")
    other = memory.acting_as(user_id="grace")
    assert other.shared_memory_list().entities == other.shared_memory_search("a").results == []
    with pytest.raises(RecordMissing):
        other.shared_memory_read("user", "a", "k")


def test_a_token_cannot_end_or_restore_what_it_cannot_write(memory):
    routine = memory.shared_memory_write("routine", "acme", "terms", 1, source="system")
    link = memory.shared_memory_link("routine", "acme", "client", "acme", "bills", "system")
    flushed = memory.shared_memory_write("snapshot", "old", "k", 1, source="system")
    memory.shared_memory_flush("snapshot")
    memory.shared_memory_write(*TERMS, 1, source="system")
    manual = memory.on_behalf_of(replace(memory.caller, sources=("manual",)))
    for refused in (
        lambda: manual.shared_memory_flush(entity_name="acme"),
        lambda: manual.shared_memory_unlink(link.id),
        lambda: manual.forget_facts("shared", [routine.fact_id], "wrong"),
        lambda: manual.forget_facts("shared", [flushed.fact_id], "right", restore=True),
        lambda: write(manual, fact("That is over.", supersedes=[routine.fact_id])),
    ):
        with pytest.raises(Forbidden, match=r"of the type (routine|snapshot).* one of .*system"):
            refused()
    assert (memory.shared_memory_export().total_records, memory.shared_memory_get_links().total_links) == (2, 1)
    assert manual.shared_memory_upsert(*TERMS, 2).version == 2
    assert manual.shared_memory_flush("client").flushed_count == 1


def test_secrets_are_masked_in_values_and_in_keys(memory, stored_text):
    value = {"note": [f"use {KEY} here"], "db": {"password": "hunter two"}, KEY: 1, KEY + "x": 2, "token_count": 5}
    record = memory.shared_memory_upsert(*TERMS, value, {"Authorization": "Basic dXNlcjpodW50ZXIy"})
    assert record.value["note"] == ["use [redacted:anthropic_key] here"] and len(record.value) == len(value)
    assert record.value["token_count"] == 5
    assert {each.field for each in record.redacted} == {"body", "frontmatter"}
    memory.shared_memory_write("user", "ada", "wifi_password", "hunter three")
    memory.shared_memory_link("user", "ada", "client", "acme", "knows", metadata={"api_key": "q8Zr2xV9mK4hunter"})
    one, two = (memory.shared_memory_write("user", "ada", KEY + end, end) for end in "12")
    assert memory.shared_memory_read("user", "ada", one.key).value == "1"
    assert memory.shared_memory_read("user", "ada", KEY + "2") == replace(two, redacted=[])
    assert not [secret for secret in ("hunter", "a1b2c3d4", "dxnlcjpo") if secret in stored_text()]


def test_a_flush_counts_what_it_finds_and_frees_the_key(memory):
    for key in [TERMS, ("client", "acme", "owner"), ("supplier", "acme", "terms"), ("client", "globex", "terms")]:
        memory.shared_memory_write(*key, 1)
    assert memory.shared_memory_flush(*TERMS).flushed_count == 1
    again = memory.shared_memory_flush(entity_name="Acme", key="terms")
    assert (again.flushed_count, again.total_scanned, again.skipped_already_flushed) == (1, 2, 1)
    with pytest.raises(RecordFlushed):
        memory.shared_memory_read(*TERMS)
    assert memory.shared_memory_write(*TERMS, 2).version == 2
    assert memory.shared_memory_flush(confirm=True).flushed_count == 3


def test_pages_cover_everything_once_in_order_and_within_their_budget(memory, monkeypatch):
    keys = [(kind, name, key) for kind in ("client", "user") for name in ("a", "a b", "b") for key in "xy"]
    for key in reversed(keys):
        memory.shared_memory_write(*key, "word " * 1000)
    listed = pages(memory.shared_memory_list, limit=2)
    assert [(page.total_entities, page.by_type) for page in listed] == [(6, {"client": 3, "user": 3})] * 3
    entities = [(each.entity_type, each.entity_name, each.key_count) for page in listed for each in page.entities]
    assert entities == [(kind, name, 2) for kind, name, _ in keys[::2]]
    monkeypatch.setattr(presenting, "PAGE_BYTES", 26_000)
    exported = pages(memory.shared_memory_export)
    assert [(len(page.records), page.total_records) for page in exported] == [(5, 12), (5, 12), (2, 12)]
    assert [(r.entity_type, r.entity_name, r.key) for page in exported for r in page.records] == keys
    assert exported[0].records[0].value == "word " * 1000
    assert memory.shared_memory_export(entity_name="a").total_records == 4
    for cursor in (listed[0].next_cursor, "é", "abc"):
        with pytest.raises(InvalidInput, match="cursor"):
            memory.shared_memory_export(cursor=cursor)


@pytest.mark.parametrize("ranked", [200, 2])
def test_search_finds_only_live_records_however_many_facts_are_nearer(memory, monkeypatch, ranked):
    monkeypatch.setattr(searching, "RANKED", ranked)
    memory.shared_memory_write(*TERMS, {"note": "Bills are settled after sixty days"}, "decision")
    memory.shared_memory_write("supplier", "globex", "terms", "We pay their invoices in a week", "knowledge")
    memory.shared_memory_write("skill", "baking", "bread", "Proof the dough overnight")
    write(memory, *(fact(f"When are invoices paid? Rumour {n}") for n in range(300)))

    def found(**filters):
        results = memory.shared_memory_search("when are invoices paid?", **filters).results
        return [record.entity_name for record in results]

    assert found() == ["globex", "acme"]
    assert found(entity_type="client") == found(category="decision") == ["acme"]
    assert found(match_count=1) == ["globex"] and found(match_threshold=0.99) == []
    memory.shared_memory_flush("supplier")
    assert found() == ["acme"]
