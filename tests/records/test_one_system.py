"""Records are facts: the core tools, the audit and the operations cover them, and both vocabularies agree."""

import pytest

from echo_memory import Memory, RecordFlushed, RecordMissing
from tests.rows import live_rows, rebuilt_rows
from tests.support import fact, sentences, write

TERMS = ("client", "acme", "terms")


def test_a_record_is_recalled_explained_and_replayed(memory):
    write(memory, fact("Acme buys beans", "Acme"), entities=[{"name": "Acme", "type": "Client"}])
    first = memory.shared_memory_write(*TERMS, {"payment": {"days": 60}})
    second = memory.acting_as(agent_id="other").shared_memory_upsert(*TERMS, {"payment": {"days": 30}})
    current = ["acme (client) terms: payment days: 30", "Acme buys beans"]
    assert sentences(memory, about="acme") == current and len(memory.list_entities("shared").entities) == 1
    assert memory.query_memory("shared", "payment terms of acme").facts[0].fact_id == second.fact_id
    assert [each.fact for each in memory.auditor.replay()] == current[::-1]
    for story in (memory.auditor.why(first.id), memory.explain_fact("shared", first.id)):
        told = [(each.agent_id, each.summary) for each in story.events if each.mutation_type == "record_written"]
        assert [agent for agent, _ in told] == ["writer", "other"] and '{"days":60}' in told[0][1]
        assert story.fact_id == second.fact_id


def test_forgetting_is_flushing_and_a_key_never_has_two_values(memory):
    first = memory.shared_memory_write(*TERMS, 60)
    memory.forget_facts("shared", [first.fact_id], "wrong")
    with pytest.raises(RecordFlushed):
        memory.shared_memory_read(*TERMS)
    memory.forget_facts("shared", [first.fact_id], "right", restore=True)
    assert memory.shared_memory_read(*TERMS) == first
    memory.shared_memory_flush(*TERMS)
    assert sentences(memory) == []
    memory.shared_memory_write(*TERMS, 30)
    memory.forget_facts("shared", [first.fact_id], "right", restore=True)
    assert sentences(memory) == ["acme (client) terms: 30"] and memory.shared_memory_read(*TERMS).value == 30


@pytest.mark.parametrize("how", ["supersedes", "replaces"])
def test_a_fact_that_replaces_a_record_ends_it(memory, how):
    record = memory.shared_memory_write(*TERMS, 60)
    mark = {how: [record.fact_id] if how == "supersedes" else "same_relation"}
    write(memory, fact("Acme pays up front", "acme", "terms", **mark))
    with pytest.raises(RecordMissing, match="replaced"):
        memory.shared_memory_read(*TERMS)
    assert memory.shared_memory_export().records == [] and sentences(memory) == ["Acme pays up front"]
    assert memory.shared_memory_write(*TERMS, 30).version == 2


def test_what_is_restated_does_not_expire_with_a_record(memory, clock):
    lasting = memory.shared_memory_write(*TERMS, 60)
    memory.shared_memory_write("client", "acme", "mood", "calm", ttl=60)
    reply = write(memory, *(fact(sentence, "acme") for sentence in sentences(memory)))
    assert reply.restated == [lasting.fact_id] and memory.shared_memory_read(*TERMS) == lasting
    clock.advance(seconds=61)
    assert sentences(memory) == ["acme (client) mood: calm", "acme (client) terms: 60"]
    assert not write(memory, fact("Acme is angry", "acme", "mood")).possible_conflicts


def test_pipeline_data_stays_out_of_recall(memory):
    key = ("kg_summary", "acme", "digest")
    memory.shared_memory_meta_upsert(*key, {"text": "zebra"})
    stored = memory.shared_memory_meta_upsert(*key, {"text": "zebra [a](client:acme)"})
    assert (memory.shared_memory_meta_read(*key), stored.body) == (stored, {"text": "zebra [a](client:acme)"})
    assert memory.shared_memory_meta_list().by_type == {"kg_summary": 1}
    assert sentences(memory) == sentences(memory, "acme digest zebra") == sentences(memory, about="acme") == []
    assert sentences(memory, as_of=stored.updated_at) == sentences(memory, valid_at=stored.created_at) == []
    assert memory.shared_memory_search("acme digest zebra", match_threshold=0).results == []
    assert memory.shared_memory_list().entities == list(memory.auditor.replay()) == []
    assert memory.shared_memory_flush(confirm=True).total_scanned == 0


def test_erasure_leaves_nothing_of_a_value_and_revives_no_version(memory, stored_text):
    memory.shared_memory_write("client", "acme", "other", "stays")
    first = memory.shared_memory_write(*TERMS, "walrus")
    second = memory.shared_memory_upsert(*TERMS, "zebra [x](contact:quokka)", {"note": "okapi"})
    memory.operator.erase(second.fact_id, reason="asked")
    assert not [word for word in ("zebra", "quokka", "okapi") if word in stored_text()]
    with pytest.raises(RecordMissing, match="erased"):
        memory.shared_memory_read(*TERMS)
    assert live_rows(memory) == rebuilt_rows(memory)
    assert memory.shared_memory_write(*TERMS, "narwhal").version == 3
    memory.operator.erase(first.id, reason="asked")
    assert not [word for word in ("walrus", "narwhal") if word in stored_text()]
    assert [record.key for record in memory.shared_memory_export().records] == ["other"]
    assert live_rows(memory) == rebuilt_rows(memory) and memory.verifier.verify().ok


def test_a_backup_restores_records_and_links(memory, databases, tmp_path):
    memory.shared_memory_write(*TERMS, "Ask [Maya](contact:maya)", source="specialist")
    memory.shared_memory_upsert(*TERMS, "é" * 400_000)
    memory.backups.backup(tmp_path / "archive")
    url = databases.create()
    with Memory(database_url=url, background=False) as other:
        other.backups.restore(tmp_path / "archive")
        assert other.shared_memory_export() == memory.shared_memory_export()
        assert other.shared_memory_get_links() == memory.shared_memory_get_links()
    databases.drop(url)


def test_erasing_an_old_version_leaves_the_record_live(memory):
    old, new = (memory.shared_memory_upsert("client", "acme", "terms", days) for days in (60, 30))
    memory.operator.erase(old.fact_id, reason="asked")
    assert memory.shared_memory_export().records == [new]


def test_a_database_from_before_the_live_columns_gets_what_a_rebuild_gives(memory, sql):
    for key, tier in (("kept", None), ("kept", None), ("flushed", None), ("expiring", "specialist")):
        memory.shared_memory_upsert("client", "acme", key, "[Ada](user:ada)", ttl_tier=tier)
    memory.shared_memory_flush(key="flushed")
    memory.shared_memory_unlink(memory.shared_memory_link("user", "ada", "client", "acme", "knows").id)
    sql.execute("ALTER TABLE echo.record DROP live_until")
    sql.execute("ALTER TABLE echo.link DROP live")
    sql.execute("DELETE FROM echo.migration WHERE name = '0004_live_records.sql'")
    with Memory(background=False) as upgraded:
        assert (upgraded.shared_memory_export().total_records, upgraded.shared_memory_get_links().total_links) == (2, 1)
        assert live_rows(upgraded) == rebuilt_rows(upgraded)
