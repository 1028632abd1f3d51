from collections import Counter
from datetime import UTC, datetime, timedelta

import networkx as nx
import numpy as np
import pytest

from echo_memory.projections.candidates import Reader
from echo_memory.projections.graph.views import View
from echo_memory.recall.freshness import Meaning
from echo_memory.recall.query import each_space
from echo_memory.recall.ranking import pagerank, weights
from tests.support import fact, sentences, write

NOTES = [
    fact("The api stores orders in Postgres.", "api", "stores_in", "Postgres"),
    fact("Deploys run through GitHub Actions on every merge.", "deploy", "runs_on", "GitHub Actions"),
    fact("The user prefers tabs over spaces.", "user", "prefers"),
    fact("The entry point is src/app/main.py.", "entry point", "is"),
    fact("getUserById returns null for deleted accounts.", "lookup", "returns"),
    fact("订单服务的缓存每小时刷新", "订单服务", "note"),
    fact("数据库在凌晨备份", "数据库", "note"),
    fact("明日の会議は十時から始まります", "予定", "note"),
    fact("Резервные копии хранятся тридцать дней", "бэкап", "note"),
    fact("Сервер перезапускается по понедельникам", "сервер", "note"),
    fact("A configuração do servidor fica no cofre", "servidor", "note"),
    fact("The caf\u00e9 opens at eight", "lobby", "note"),
]


@pytest.fixture
def notes(memory):
    for note in NOTES:
        write(memory, note)
    return memory


def test_facts_are_found_by_meaning_and_by_keyword_in_any_script(notes):
    expected = {
        "which database keeps the purchases": 0,
        "how do we deploy": 1,
        "main.py": 3,
        "get user by id": 4,
        "缓存": 5,
        "会議": 7,
        "резервная копия": 8,
        "configuracao": 10,
        "cafe\u0301": 11,
    }
    assert {query: sentences(notes, query)[:1] for query in expected} == {
        query: [NOTES[index]["fact"]] for query, index in expected.items()
    }


def test_text_that_the_model_cannot_read_matches_only_by_keyword(notes):
    assert sentences(notes, "缓存") == [NOTES[5]["fact"]]
    assert sentences(notes, "резервная копия") == [NOTES[8]["fact"]]
    assert sentences(notes, "天气预报") == sentences(notes, "погода завтра") == sentences(notes, "🎉") == []


@pytest.mark.parametrize("query", ["who won the world cup in 1998", "recipe for banana bread", "???"])
def test_a_subject_never_stored_gets_no_facts(notes, query):
    assert sentences(notes, query) == []


def test_a_replaced_sentence_leads_to_its_successor(memory):
    write(memory, fact("Billing uses Stripe", target="Stripe"))
    write(memory, fact("Billing uses Adyen", target="Adyen", replaces="same_relation"))

    def answer(query):
        return [(found.fact, found.earlier) for found in memory.query_memory("shared", query).facts]

    assert answer("do we use Stripe?") == [("Billing uses Adyen", "Billing uses Stripe")]
    assert answer("what does billing use") == [("Billing uses Adyen", None)]


def test_a_long_chain_of_corrections_is_one_result_and_crowds_out_nothing(memory):
    write(memory, fact("The release checklist is in the wiki", "checklist", "is_in"))
    write(memory, fact("The release is called Aardvark", "release", "is"))
    for number in range(260):
        write(memory, fact(f"The release is number {number}", "release", "is", replaces="same_edge"))
    assert set(sentences(memory, "release")) == {"The release is number 259", "The release checklist is in the wiki"}
    found = memory.query_memory("shared", "Aardvark").facts[0]
    assert (found.fact, found.earlier) == ("The release is number 259", "The release is called Aardvark")


def test_a_forgotten_fact_is_not_shown_even_as_earlier(memory):
    (old,) = write(memory, fact("Billing uses Stripe", target="Stripe")).edges_created
    write(memory, fact("Billing uses Adyen", target="Adyen", replaces="same_relation"))
    memory.forget_facts("shared", [old], "never true")
    assert not any(found.earlier for found in memory.query_memory("shared", "billing uses Stripe").facts)


@pytest.mark.parametrize("providers", [("Stripe", "Adyen"), ("Adyen", "Stripe")])
def test_of_two_unmarked_rivals_the_newer_comes_first(notes, providers):
    for provider in providers:
        write(notes, fact(f"Billing uses {provider}", target=provider))
    assert sentences(notes, "what does billing use")[:2] == [f"Billing uses {name}" for name in reversed(providers)]
    assert sentences(notes, f"does billing use {providers[0]}")[0] == f"Billing uses {providers[0]}"


def test_an_unmarked_correction_comes_first_on_a_hub_and_in_other_words(notes):
    write(notes, *(fact(f"The user prefers {taste}", "user", "prefers") for taste in map("option{}".format, range(12))))
    write(notes, fact("The user prefers black for formatting Python", "user", "prefers", "black"))
    write(notes, fact("The tax service listens on port 9013", "tax service", "port"))
    write(notes, fact("The user prefers ruff for formatting Python", "user", "prefers", "ruff"))
    write(notes, fact("The tax service moved to port 7001", "tax service", "port"))
    assert "ruff" in sentences(notes, "which formatter does the user prefer for Python")[0]
    assert "7001" in sentences(notes, "which port does the tax service listen on")[0]


def test_an_exact_keyword_outranks_the_facts_written_beside_it(memory):
    told = ["订单服务的缓存每小时刷新", "订单服务由支付团队负责", "订单服务使用消息队列"]
    write(memory, *(fact(sentence, "订单服务", f"relation{number}") for number, sentence in enumerate(told)))
    assert sentences(memory, "缓存") == sentences(memory, "缓存", top_k=1) == told[:1]


def test_a_date_in_the_query_prefers_facts_stated_or_restated_then(memory):
    for month in ("03", "05", "09"):
        write(memory, fact(f"The deploy of build{month} failed", "deploy", "failed"), occurred_at=f"2023-{month}-10")
    assert sentences(memory, "which deploy failed in May 2023")[0] == "The deploy of build05 failed"
    for date in ("2023-11-20", "2024-02-01"):
        write(memory, fact("The deploy of build03 failed", "deploy", "failed"), occurred_at=date)
    assert sentences(memory, "which deploy failed on 20 November 2023")[0] == "The deploy of build03 failed"
    write(memory, fact("The backup failed", "backup"), occurred_at=datetime.now(UTC) - timedelta(days=1))
    assert sentences(memory, "what failed yesterday")[0] == "The backup failed"


def test_an_answer_is_found_through_the_question_before_it(memory):
    def turn(speaker, listener, text):
        return fact(f"{speaker}: {text}", speaker, "told", listener)

    write(memory, *(turn("Ann", "Ben", f"I read chapter {number} of the manual.") for number in range(40)))
    write(memory, turn("Ann", "Ben", "What did you name your new puppy?"), turn("Ben", "Ann", "Biscuit, of course."))
    assert "Ben: Biscuit, of course." in sentences(memory, "What is the name of Ben's puppy?", top_k=2)


@pytest.mark.parametrize("merged", [False, True])
def test_a_chain_of_three_edges_is_returned_whole_past_a_hub(memory, merged):
    chain = [
        fact("Quillpad was developed by Norvale Labs.", "Quillpad", "developed_by", "Norvale Labs"),
        fact("Norvale is based in Tarnia.", "Norvale" if merged else "Norvale Labs", "based_in", "Tarnia"),
        fact("The capital of Tarnia is Oskel.", "Tarnia", "capital", "Oskel"),
    ]
    for link in chain:
        write(memory, link)
    write(memory, *(fact(f"The capital of Land{n} is Town{n}.", f"Land{n}", "capital", f"Town{n}") for n in range(150)))
    write(memory, *(fact(f"Firm{n} is based in Land{n}.", f"Firm{n}", "based_in", f"Land{n}") for n in range(150)))
    write(memory, *(fact(f"Tarnia hosted envoy {n}.", "Tarnia", "hosted", f"envoy {n}") for n in range(300)))
    if merged:
        memory.merge_entities("shared", "Norvale", "Norvale Labs")
    found = sentences(memory, "What is the capital of the country where the developer of Quillpad is based?")
    assert {link["fact"] for link in chain} <= set(found[:5])


def test_the_end_of_a_long_fact_is_found_by_meaning(notes):
    long = "The weekly report lists open tickets and their owners. " * 68 + "Lastly, the puppy is allergic to chicken."
    write(notes, fact(long, "report"))
    assert sentences(notes, "dog food allergy")[0] == long


def test_a_fact_is_found_by_an_entity_that_its_sentence_leaves_out(notes):
    write(notes, fact("It runs version 7", "Redis", "runs"), fact("It runs version 16", "Kafka", "runs"))
    assert sentences(notes, "Redis version")[0] == "It runs version 7"
    write(notes, fact("The office moved there last spring", "office", "moved_to", "Trondheim"))
    assert sentences(notes, "Trondheim")[0] == "The office moved there last spring"


def test_the_longest_query_is_answered(notes):
    query = " ".join(f"word{number}" for number in range(440)) + " getUserById"
    assert sentences(notes, query[-4000:], about="lookup") == [NOTES[4]["fact"]]


def test_explain_gives_each_signals_part(notes, product):
    found = product.json("recall", "orders", "--explain")["facts"][0]
    assert found["signals"].keys() == weights.WEIGHTS.keys() and found["signals"]["window"] > 0
    assert "signals" not in product.json("recall", "orders")["facts"][0]


def test_pagerank_agrees_with_networkx():
    chance = np.random.default_rng(0)
    source, target, pull = chance.integers(0, 30, 90), chance.integers(0, 30, 90), chance.uniform(0.1, 3, 90)
    source, target, pull = (column[source != target] for column in (source, target, pull))
    start = np.zeros(30)
    start[source[:2]] = 1, 0.5
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(zip(source.tolist(), target.tolist(), pull.tolist(), strict=True))
    transitions = nx.google_matrix(graph, pagerank.DAMPING, dict(enumerate(start)))
    expected = dict(zip(graph, np.linalg.matrix_power(transitions, 200)[0], strict=True))

    passed = np.bincount(source, pagerank.flow(source, target, pull, start, 200), 30)
    ratios = [passed[node] / expected[node] for node in set(source.tolist()) if expected[node] > 1e-6]
    assert len(ratios) > 10 and np.allclose(ratios, ratios[0], rtol=1e-4)


def test_the_links_read_are_bounded_and_small_entities_come_first(memory):
    for hub in ("Tarnia", "Velland"):
        write(memory, *(fact(f"{hub} did deed {n}.", hub, f"deed {n}") for n in range(120)))
    write(memory, fact("Oskel is a port.", "Oskel"))
    ids = {entity.name: entity.node_id for entity in memory.list_entities("shared").entities}

    def read(live, _):
        reader = Reader(View(live.graph), live.terms, live.vectors)
        return Counter(link.entity for link in reader.links([ids["Velland"], ids["Tarnia"], ids["Oskel"]], None, 150))

    (links,) = each_space(memory._store, memory.caller, "shared", Meaning(memory._store, ""), read)
    assert links == {ids["Oskel"]: 1, ids["Velland"]: 128, ids["Tarnia"]: 21}
