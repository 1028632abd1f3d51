"""Ending facts in bulk or in a circle, and bringing them back."""

import pytest

from echo_memory import InvalidInput
from echo_memory.replies import to_json
from tests.support import fact, sentences, write


def test_a_reply_names_every_retired_fact_and_quotes_only_some(memory):
    old = write(memory, *(fact(f"Version {number}. " + "word " * 700) for number in range(30))).edges_created
    reply = write(memory, fact("Billing uses Adyen", replaces="same_relation"))
    assert sorted(each.fact_id for each in reply.superseded) == sorted(old)
    assert [each.with_ for each in reply.superseded] == ["Billing uses Adyen"] * 5 + [None] * 25
    assert reply.truncated and len(to_json(reply)) < 20_000
    assert not write(memory, fact("Billing uses Stripe", replaces="same_relation")).truncated


@pytest.mark.parametrize("count", [2, 3])
def test_facts_that_supersede_one_another_are_refused(memory, count):
    said = [f"Billing uses processor {number}" for number in range(count)]
    ids = write(memory, *map(fact, said)).edges_created
    with pytest.raises(InvalidInput, match=r"facts\[0\] and facts\[1\].* supersede one another"):
        write(memory, *(fact(sentence, supersedes=[ids[index - 1]]) for index, sentence in enumerate(said)))
    assert sorted(sentences(memory)) == said


def test_a_fact_is_not_restored_beside_its_twin(memory):
    (first,) = write(memory, fact("Billing uses Adyen", target="Adyen")).edges_created
    memory.forget_facts("shared", [first], "wrong")
    (second,) = write(memory, fact("billing uses  ADYEN", "Adyen", "serves", "billing")).edges_created
    reply = memory.forget_facts("shared", [first], "right", restore=True)
    assert (reply.restored, reply.unchanged, reply.held_as) == ([], [first], {first: second})
    assert len(sentences(memory)) == 1

    memory.forget_facts("shared", [second], "wrong")
    reply = memory.forget_facts("shared", [first, second], "right", restore=True)
    assert (reply.restored, reply.held_as) == ([first], {second: first})
    assert sentences(memory) == ["Billing uses Adyen"]


def test_a_record_is_restored_even_if_a_fact_has_its_sentence(memory):
    record = memory.shared_memory_write("client", "acme", "terms", "net 30")
    (sentence,) = sentences(memory)
    memory.shared_memory_flush("client")
    write(memory, fact(sentence, "acme"), entities=[])
    assert memory.forget_facts("shared", [record.fact_id], "needed", restore=True).restored
    assert memory.shared_memory_read("client", "acme", "terms").value == "net 30"


@pytest.mark.parametrize("rule", ["same_edge", "same_relation"])
def test_history_written_in_any_order_makes_one_chain(memory, rule):
    for year in (2019, 2015, 2011, 2017, 2013, 2012):
        write(memory, fact(f"The rate of {year}", target="Rate", replaces=rule), occurred_at=f"{year}-01-01")
    held = [sentences(memory, valid_at=f"{year}-06-01") for year in range(2011, 2020)]
    assert held == [[f"The rate of {year}"] for year in (2011, 2012, 2013, 2013, 2015, 2015, 2017, 2017, 2019)]
