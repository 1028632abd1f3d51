import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from echo_memory import InvalidInput, Memory
from echo_memory.projections.graph import views
from echo_memory.recall.ranking import finder
from echo_memory.replies import to_json
from tests.support import fact, sentences, write


def now(sql):
    return sql.execute("SELECT max(recorded_at) FROM echo.audit_event").fetchone()[0]


def works_at(employer, **more):
    return fact(f"Tom works at {employer}", "Tom", "works_at", employer, replaces="same_relation", **more)


def test_a_fact_comes_back_with_its_provenance(memory):
    billing = memory.acting_as(agent_id="codex", project="shop")
    written = write(billing, fact("Billing uses Stripe", target="Stripe"), occurred_at="2025-03-01T12:00:00+01:00")
    (found,) = json.loads(to_json(memory.query_memory("shared", "stripe")))["facts"]
    assert found.pop("score") > 0 and "keyword" in found.pop("matched")
    assert found == {
        "fact_id": written.edges_created[0],
        "fact": "Billing uses Stripe",
        "source": "billing",
        "relation_type": "uses",
        "target": "Stripe",
        "confidence": "extracted",
        "date": "2025-03-01T11:00:00Z",
        "provenance": {"session_id": "s1", "agent_id": "codex", "project": "shop"},
    }


def test_a_digest_ignores_the_query_and_gives_the_latest_writes(memory):
    for number, date in enumerate(["2024-01-01", "2020-01-01", "2022-01-01"]):
        write(memory, fact(f"Note number {number}"), occurred_at=date)
    assert sentences(memory, "zebra", digest=True, top_k=2) == ["Note number 2", "Note number 1"]


def test_a_digest_of_all_scopes_is_in_the_order_of_writing(memory):
    for number, (scope, year) in enumerate([("shared", 2024), ("shared", 2023), ("solo", 2020), ("shared", 2019)]):
        write(memory, fact(f"Note {number}"), scope=scope, occurred_at=f"{year}-01-01")
    assert sentences(memory, scope="all", top_k=3) == ["Note 3", "Note 2", "Note 1"]


def test_about_gives_an_entitys_facts_whatever_the_query(memory):
    orders = fact("Orders are kept there", "api", "stores_in", "Postgres")
    version = fact("It runs version 16", "Postgres", "version")
    write(memory, orders, version, fact("Sessions are in Redis", "api", "stores_in", "Redis"))
    for query in ("what do we know", "?", "*"):
        assert set(sentences(memory, query, about=["postgres"])) == {orders["fact"], version["fact"]}
    assert sentences(memory, "which version", about="postgres")[0] == version["fact"]
    assert sentences(memory, about=["Postgres", "API"]) == [orders["fact"]]
    assert sentences(memory, about=["Postgres", "Redis"]) == sentences(memory, "orders", about="nobody") == []


def test_about_a_hub_finds_its_old_fact_by_the_query(memory):
    write(memory, fact("The user is allergic to peanuts", "user", "note"), fact("Peanuts are legumes", "peanuts"))
    write(memory, *(fact(f"The user closed ticket {number}", "user", "closed") for number in range(400)))
    found = sentences(memory, "allergic to peanuts", about="user")
    assert found[0] == "The user is allergic to peanuts" and "Peanuts are legumes" not in found


@pytest.mark.parametrize("asking", [{"query": "where does Tom work"}, {"about": "Tom"}, {}])
def test_the_two_time_axes_combine(memory, sql, asking):
    write(memory, works_at("Acme"), occurred_at="2024-01-01")
    before_globex = now(sql)
    write(memory, works_at("Globex"), occurred_at="2024-06-01")
    before_initech = now(sql)
    write(memory, works_at("Initech"), occurred_at="2023-01-01")

    def employers(**times):
        return [sentence.split()[-1] for sentence in sentences(memory, **asking, **times)]

    assert employers() == ["Globex"]
    assert employers(as_of=before_globex) == employers(valid_at="2024-03-01") == ["Acme"]
    assert employers(valid_at="2023-03-01") == ["Initech"]
    assert employers(valid_at="2024-07-01", as_of=before_globex) == ["Acme"]
    assert employers(valid_at="2023-03-01", as_of=before_initech) == employers(as_of="2024-03-01") == []


def test_a_date_filter_is_the_same_in_every_time_zone(memory, product):
    write(memory, works_at("Acme"), occurred_at="2024-01-01")
    write(memory, works_at("Globex"), occurred_at="2024-06-01T03:00")
    west, east = (
        product.json("recall", "--about", "Tom", "--valid-at", "2024-06-01", TZ=zone, PGTZ=zone)
        for zone in ("America/Los_Angeles", "Asia/Tokyo")
    )
    assert west == east
    assert [(each["fact"], each["valid_until"]) for each in west["facts"]] == [
        ("Tom works at Acme", "2024-06-01T03:00:00Z")
    ]


def test_a_project_sees_what_it_wrote_or_restated_among_many_others(memory):
    shop, blog = memory.acting_as(project="shop"), memory.acting_as(project="blog")
    write(shop, fact("Tests run with pytest", "tests"))
    write(blog, fact("Tests need a database", "tests"))
    write(blog, *(fact(f"Tests run tests in suite {number}", "tests") for number in range(400)))
    write(shop, fact("Tests need a database", "tests"))
    assert set(sentences(memory, "run tests", project="shop")) == {"Tests run with pytest", "Tests need a database"}


def test_all_ranks_both_scopes_together_and_says_which(memory):
    write(memory, fact("Billing uses Stripe for card payments"), scope="solo")
    write(memory, fact("Billing sends invoices monthly", relation="sends"))
    found = memory.query_memory("ALL", "billing card payments").facts
    assert [each.scope for each in found] == ["solo", "shared"]
    assert [each.scope for each in memory.acting_as(agent_id="other").query_memory("all", "billing").facts] == [
        "shared"
    ]
    assert [each.scope for each in memory.query_memory("all", digest=True).facts] == ["shared", "solo"]


@pytest.mark.parametrize("max_chars", [400, 1_000, 20_000])
def test_a_reply_keeps_to_its_budget(memory, max_chars):
    write(memory, *(fact(f"Finding {number}: " + 'a "long" story ' * 60, "user") for number in range(100)))
    reply = memory.query_memory("shared", about="user", top_k=100, max_chars=max_chars)
    assert reply.truncated and reply.facts
    assert len(to_json(reply)) <= max_chars


def test_a_long_replaced_sentence_does_not_crowd_out_its_successor(memory):
    write(memory, fact("Billing uses Stripe" + " for many things" * 200))
    write(memory, fact("Billing uses Adyen", replaces="same_relation"))
    reply = memory.query_memory("shared", "Stripe", max_chars=1_000)
    assert reply.truncated and len(to_json(reply)) == 1_000
    assert reply.facts[0].fact == "Billing uses Adyen" and reply.facts[0].earlier.endswith("…")


@pytest.mark.parametrize(("max_chars", "expected"), [(100, []), (450, ["Billing uses Adyen"])])
def test_the_budget_also_holds_without_a_model(database_url, tmp_path, max_chars, expected):
    with Memory(model=str(tmp_path), background=False) as memory:
        write(memory, fact("Billing uses Adyen"))
        reply = memory.query_memory("shared", "Adyen", max_chars=max_chars)
    assert reply.degraded and len(to_json(reply)) <= max_chars
    assert [each.fact for each in reply.facts] == expected


def test_an_unwritten_scope_answers_with_nothing_and_stays_unwritten(memory, sql):
    assert to_json(memory.query_memory("all", "anything")) == '{"facts":[]}'
    assert sql.execute("SELECT count(*) FROM echo.space").fetchone() == (0,)


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"query": "  "}, "query"),
        ({"query": "x" * 4001}, "query"),
        ({"query": "x", "top_k": 101}, "top_k"),
        ({"about": ["a", "b", "c"]}, "about"),
        ({"query": "x", "as_of": "01/02/2024"}, "as_of"),
        ({"query": "x", "valid_at": datetime.now(UTC).time()}, "valid_at"),
    ],
)
def test_a_bad_query_names_its_field(memory, arguments, field):
    with pytest.raises(InvalidInput, match=f"^{field}"):
        memory.query_memory("shared", **arguments)


def test_a_thread_that_outlives_the_main_one_still_gets_answers(memory):
    write(memory, *(fact(f"Billing sends {'many ' * number}invoices") for number in range(5)))
    program = """if True:
        import threading
        from echo_memory import Memory
        def ask():
            threading.main_thread().join()
            print(memory.query_memory("shared", "invoices").degraded)
        memory = Memory(background=False)
        memory.warm_up()
        threading.Thread(target=ask).start()"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "None\n"


def test_a_digest_finds_what_was_true_long_before_the_recent_writes(memory, monkeypatch):
    monkeypatch.setattr(views, "RECENT_EVENTS", 5)
    for year in (2003, 2001, 2002, 2010):
        write(memory, fact(f"Note of {year}"), occurred_at=f"{year}-01-01")
    write(memory, *(fact(f"Recent note {number}") for number in range(20)))
    write(memory, fact("Note of 2000"), occurred_at="2000-01-01")
    assert sentences(memory, valid_at="2005-01-01", top_k=3) == ["Note of 2000", "Note of 2002", "Note of 2001"]


@pytest.mark.parametrize("narrowing", [{"project": "attic"}, {"valid_at": "2002-01-01"}])
def test_a_few_facts_in_view_are_found_behind_many_better_matches_out_of_it(memory, monkeypatch, narrowing):
    monkeypatch.setattr(finder, "WIDER", 1)
    old = "After the outage, the team moved the nightly deploy to a quieter hour."
    write(memory.acting_as(project="attic"), fact(old, "team"), occurred_at="2001-01-01")
    write(memory, *(fact(f"Lunch order {number} arrived", "kitchen") for number in range(5)))
    write(memory, *(fact(f"Nightly deploy {number}", "ci") for number in range(400)))
    assert sentences(memory, "nightly deploy", **narrowing) == [old]


@pytest.mark.parametrize("small", [1, 1_000])
def test_about_in_a_project_is_the_same_whether_the_project_or_the_entity_is_read(memory, sql, monkeypatch, small):
    monkeypatch.setattr(views, "SMALL_PROJECT", small)
    shop, blog = memory.acting_as(project="shop"), memory.acting_as(project="blog")
    write(blog, fact("Tom writes posts", "Tom"), fact("Tom likes tea", "Tom"), occurred_at="2020-01-01")
    write(shop, works_at("Acme"), fact("Ann runs the till", "Ann"), occurred_at="2021-01-01")
    before = now(sql)
    write(shop, works_at("Bolt"), occurred_at="2022-01-01")
    write(shop, fact("Tom likes tea", "Tom"))
    asked = {"about": ["Tom"], "project": "shop"}
    assert sentences(memory, **asked) == ["Tom works at Bolt", "Tom likes tea"]
    assert sentences(memory, **asked, top_k=1) == ["Tom works at Bolt"]
    assert sentences(memory, **asked, as_of=before) == ["Tom works at Acme"]
    assert sentences(memory, **asked, valid_at="2021-06-01") == ["Tom works at Acme", "Tom likes tea"]
