import json
import re
import unicodedata
import uuid

import pytest
from psycopg.conninfo import make_conninfo

from echo_memory import InvalidInput, Memory, NotFound
from echo_memory.audit import auditor, logs
from echo_memory.errors import Damaged
from echo_memory.log import read
from echo_memory.text.names import name_key
from tests.audit.stories import command, remember
from tests.support import fact, write


def types(entries):
    return [entry.mutation_type for entry in entries]


def test_the_audit_log_has_the_contract_s_entries_and_no_bookkeeping(memory):
    assert memory.get_audit_log("all").entries == []
    old = remember(memory, "Billing uses Stripe")
    new = remember(memory, "Billing uses Adyen", replaces="same_relation")
    memory.forget_facts("shared", [new], "never signed")

    page = memory.get_audit_log("shared")

    assert types(page.entries) == ["entity_created", "created", "created", "fact_superseded", "invalidated"]
    ending = page.entries[3]
    assert (ending.before_fact, ending.after_fact) == ("Billing uses Stripe", "Billing uses Adyen")
    assert (ending.affected_edge_ids, ending.agent_id, ending.session_id) == ([old, new], "writer", "s1")
    assert "never signed" in page.entries[4].summary and page.next_cursor is None
    assert types(memory.get_audit_log("shared", fact_id=old).entries) == ["created", "fact_superseded"]
    assert memory.get_audit_log("shared", since=ending.timestamp).entries == page.entries[2:]
    assert types(memory.auditor.log(bookkeeping=True))[:2] == ["space_opened", "actor_introduced"]


@pytest.mark.parametrize("scope", ["shared", "all"])
def test_pages_add_up_to_the_whole_log(memory, scope):
    for number in range(6):
        write(memory, fact(f"Fact {number}a"), fact(f"Fact {number}b"), scope=["shared", "solo"][number % 2])
    entries, cursor = [], None
    while cursor or not entries:
        page = memory.get_audit_log(scope, limit=3, cursor=cursor)
        entries, cursor = entries + page.entries, page.next_cursor
    assert entries == memory.get_audit_log(scope).entries == sorted(entries, key=lambda entry: entry.timestamp)
    assert len(entries) == {"shared": 7, "all": 14}[scope]
    assert list(memory.auditor.log(scope, last=4)) == entries[-4:]


def test_a_cursor_of_another_space_is_refused_like_any_other_nonsense(memory):
    other = memory.acting_as(user_id="bob")
    for each in (memory, other):
        write(each, fact("One"), fact("Two"))
    own, foreign = (each.get_audit_log("shared", limit=1).next_cursor for each in (memory, other))
    for cursor in (foreign, own[:-2], own.swapcase(), "3", "é", "A" * 12 + "WzFd"):
        with pytest.raises(InvalidInput, match=r"^cursor: is not one that this scope gave out"):
            memory.get_audit_log("shared", cursor=cursor)


def test_filters_narrow_the_log(memory, monkeypatch):
    monkeypatch.setattr(logs, "BATCH", 2)
    monkeypatch.setattr(logs, "_SELECTED", 3)
    old = remember(memory, "Billing uses Stripe", target="Stripe")
    remember(memory.acting_as(agent_id="reviewer"), "Billing uses Adyen", target="Adyen", supersedes=[old])
    log = memory.auditor.log
    assert types(log(agent="Reviewer")) == ["entity_created", "created", "fact_superseded"]
    assert types(log(agent="nobody")) == []
    assert types(log(entity="stripe")) == ["entity_created", "created", "fact_superseded"]
    assert types(log(types=["Fact-Superseded", "fact_recorded"])) == ["created", "created", "fact_superseded"]
    assert types(log(types="entity_created", agent="writer")) == ["entity_created"] * 2
    assert types(log(until=next(log()).timestamp)) == ["entity_created", "entity_created", "created"]
    with pytest.raises(InvalidInput, match=r"use .* created, "):
        log(types="deleted")
    with pytest.raises(NotFound, match="Strype"):
        log(entity="Strype")


def test_following_yields_each_new_event_once_even_in_a_space_not_yet_opened(memory, monkeypatch):
    writes = iter(["One", "Two"])
    monkeypatch.setattr(auditor, "sleep", lambda _: remember(memory, next(writes)))
    following = memory.auditor.log(follow=True, types="created")
    assert [next(following).after_fact for _ in range(2)] == ["One", "Two"]


def test_the_log_command_says_when_it_cuts_and_keeps_text_inert(memory):
    write(memory, *(fact(f"Fact {number} \x1b[2J\nforged") for number in range(500)))
    cut, whole = json.loads(command("log", "--json")), json.loads(command("log", "--all", "--json"))
    assert cut == {"truncated": True, "entries": whole["entries"][-100:]}
    assert len(whole["entries"]) == 501
    (line,) = command("log", "-n", 1).splitlines()
    assert r"Fact 499 \x1b[2J\nforged" in line


def test_everything_works_for_a_read_only_role_with_every_projection_dropped(memory, sql, database_url, monkeypatch):
    old = remember(memory, "Billing uses Stripe")
    remember(memory, "Billing uses Adyen", supersedes=[old])
    commands = [
        ["why", old],
        ["log", "--entity", "billing"],
        ["replay"],
        ["replay", "--events"],
        ["diff", 4],
        ["export"],
    ]
    before = [command(*args) for args in commands], memory.get_audit_log("all"), memory.explain_fact("all", old)

    kept = ["audit_event", "audit_payload", "head", "space", "migration"]
    others = "SELECT tablename FROM pg_tables WHERE schemaname = 'echo' AND tablename <> ALL(%s)"
    for (table,) in sql.execute(others, [kept]).fetchall():
        sql.execute(f"DROP TABLE IF EXISTS echo.{table} CASCADE")
    role = f"auditor_{uuid.uuid4().hex}"
    sql.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'test'; GRANT USAGE ON SCHEMA echo TO {role}")
    sql.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA echo TO {role}")
    try:
        monkeypatch.setenv("ECHO_MEMORY_DATABASE_URL", make_conninfo(database_url, user=role, password="test"))
        with Memory(agent_id="writer", background=False) as reader:
            tools = reader.get_audit_log("all"), reader.explain_fact("all", old)
            assert reader._store.database.read(lambda tx: tx.value("SELECT current_user::text")) == role
        assert ([command(*args) for args in commands], *tools) == before
    finally:
        sql.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_the_tools_answer_over_mcp(memory, product):
    fact_id = remember(memory, "Billing uses Stripe")
    with product.client() as client:
        assert client.call("explain_fact", scope="all", fact_id=fact_id)["status"] == "current"
        page = client.call("get_audit_log", scope="Shared", limit="1")
        (entry,) = client.call("get_audit_log", scope="shared", cursor=page["next_cursor"])["entries"]
        assert (entry["mutation_type"], entry["after_fact"]) == ("created", "Billing uses Stripe")
        assert client.call("get_audit_log", scope="shared", limit=0)["error"].startswith("limit")


def test_an_entity_is_found_by_any_spelling_of_its_name_or_alias(memory):
    spellings = {
        "Order_Service": "order-service",
        "ＡＰＩ": "api",
        "Straße": "STRASSE",
        "缓存": "缓存",
        '5% "a"': '5% "A"',
    }
    write(memory, *(fact(name, name) for name in (*spellings, "Service Order", "order services")), assume_new=True)
    write(memory, fact("Apple", "Apple"), entities=[{"name": "Apple", "type": "firm", "aliases": ["AAPL"]}])
    for name, asked in (spellings | {"Apple": "ａａｐｌ"}).items():
        assert [entry.after_fact for entry in memory.auditor.log(entity=asked, types="created")] == [name]


def test_the_sieve_knows_every_normal_character_that_folds_to_ascii():
    normal = (each for each in map(chr, range(128, 0x20000)) if unicodedata.is_normalized("NFKC", each))
    assert {each for each in normal if re.search("[a-z0-9]", name_key(each))} <= set(read.FOLDS_TO_ASCII)


@pytest.mark.parametrize("span", [0, 5_000])
def test_the_last_entries_of_an_entity_include_what_became_of_its_older_facts(memory, monkeypatch, span):
    monkeypatch.setattr(read, "_SHORT_SPAN", span)
    own = write(memory, *(fact(f"Billing {number}") for number in range(4))).edges_created
    (other,) = write(memory, fact("Search is slow", "Search")).edges_created
    for fact_id in (own[0], other):
        memory.forget_facts("shared", [fact_id], "wrong")
    write(memory, fact("Billing again"))
    whole = list(memory.auditor.log(entity="billing"))
    assert types(whole) == ["entity_created", *["created"] * 4, "invalidated", "created"]
    for last in range(1, 9):
        assert list(memory.auditor.log(entity="billing", last=last)) == whole[-last:]


@pytest.mark.parametrize("body", [b'{"name":"billing', b'{"name":"billing\xff"}'])
def test_a_damaged_name_is_reported_when_an_entity_is_looked_for(memory, sql, body):
    remember(memory, "Billing uses Stripe")
    sql.execute("ALTER TABLE echo.audit_payload DISABLE TRIGGER append_only")
    sql.execute("UPDATE echo.audit_payload SET body = %s WHERE position = 3", [body])
    with pytest.raises(Damaged, match="echo-memory verify"):
        memory.auditor.log(entity="billing")
