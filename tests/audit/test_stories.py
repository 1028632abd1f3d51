from dataclasses import MISSING, fields
from typing import get_args
from unittest.mock import Mock

import pytest

from echo_memory import Damaged, NotFound
from echo_memory.audit.export import FORMATS
from echo_memory.audit.wording import sentence
from echo_memory.events import EVENT_TYPES, FactRestated
from echo_memory.replies import to_json
from tests.audit.stories import append_events, command, remember
from tests.support import episode, fact, write


@pytest.mark.parametrize("kind", EVENT_TYPES.values())
def test_every_type_of_event_can_be_told_without_its_text(kind):
    def example(annotation):
        words = [each for each in get_args(annotation) if isinstance(each, str)]
        return words[0] if words else 1 if int in (annotation, *get_args(annotation)) else "x"

    event = kind(**{each.name: example(each.type) for each in fields(kind) if each.default is MISSING})
    assert sentence(event, Mock(fact=str, entity=str))[0].islower()


def test_a_story_tells_each_event_with_its_author_and_reason(memory):
    reviewer = memory.acting_as(agent_id="reviewer")
    entities = [{"name": "billing", "type": "service", "aliases": ["payments"]}, {"name": "Stripe", "type": "firm"}]
    first = write(memory, fact("Billing uses Stripe", target="Stripe"), entities=entities).edges_created[0]
    second = remember(reviewer, "Billing uses Adyen", source="payments", target="Adyen", replaces="same_relation")
    write(memory, fact("billing uses ADYEN", target="Adyen"), session_id="friday")
    memory.record_recall_save("shared", second, "knew the provider")
    memory.forget_facts("shared", [second], "a mix-up")
    assert memory.explain_fact("shared", second).status == "forgotten"
    memory.forget_facts("shared", [second], "no mix-up after all", restore=True)
    third = remember(memory, "Billing uses Mollie", target="Mollie", supersedes=[second])
    fourth = remember(memory, "Billing uses cash", supersedes=[third])
    memory.merge_entities("shared", "Adyen", "Mollie", "a takeover")

    story = memory.explain_fact("all", second)

    assert (story.fact, story.status, story.left_out) == ("Billing uses Adyen", "replaced", [])
    assert "reviewer (for ada) wrote it" in story.summary and fourth in story.summary
    told = "\n".join(entry.summary for entry in story.events)
    for words in (
        "written “payments”, was known by an alias",
        "replaces those with its source and relation",
        "again in session “friday”",
        "knew the provider",
        "“a mix-up”",
        "“no mix-up after all”",
        "named it as superseded",
        "“a takeover”",
    ):
        assert words in told
    links = [entry.affected_edge_ids for entry in story.events if entry.mutation_type == "fact_superseded"]
    assert links == [[first, second], [second, third], [third, fourth]]
    assert [entry.position for entry in story.events] == sorted({entry.position for entry in story.events})


def test_a_back_filled_fact_says_why_it_ended(memory):
    remember(memory, "Ada works at B", "2024-06-01", replaces="same_relation")
    early = remember(memory, "Ada works at A", "2024-01-01", replaces="same_relation")
    story = memory.explain_fact("shared", early)
    assert "held until 2024-06-01" in story.summary
    assert "written as history" in story.events[-1].summary


def test_explain_fact_stays_within_the_scope_but_why_needs_none(memory):
    other = memory.acting_as(user_id="bob")
    secret = other.write_episode(**episode(fact("Bob likes tea"), scope="solo")).edges_created[0]
    remember(memory, "Ada likes coffee")
    errors = []
    for fact_id in (secret, "f_nothing", memory.list_entities("shared").entities[0].node_id):
        with pytest.raises(NotFound) as raised:
            memory.explain_fact("all", fact_id)
        errors.append(str(raised.value).replace(fact_id, "ID"))
    assert len(set(errors)) == 1
    assert "solo memory of writer (for bob)" in command("why", secret.upper())
    for unknown in ("f_nothing", "s_nothing"):
        with pytest.raises(NotFound, match=r"no fact, .* or summary"):
            memory.auditor.why(unknown)


def test_an_entity_s_story_follows_merges_and_splits_and_is_short_for_a_hub(memory):
    write(memory, *(fact(f"Postgres has trait {n}", source="Postgres") for n in range(300)))
    remember(memory, "PostgreSQL is a database", source="PostgreSQL")
    entity = memory.merge_entities("shared", "Postgres", "PostgreSQL", "one product").node_id
    story = memory.auditor.why(entity)
    assert (story.name, story.status, len(story.events)) == ("Postgres", "merged", 12)
    assert story.left_out == ["the oldest 290 of its 300 facts"]
    memory.split_entity("shared", "Postgres", "two after all")
    story = memory.auditor.why(entity)
    assert story.status == "current" and "two after all" in story.events[-1].summary


def test_a_deep_chain_is_told_near_the_fact_and_at_its_ends(memory):
    chain = [remember(memory, f"The version is {n}", replaces="same_relation") for n in range(41)]
    story = memory.explain_fact("shared", chain[20])
    told = {fact_id for entry in story.events for fact_id in entry.affected_edge_ids}
    assert told == {*chain[:2], *chain[10:31], *chain[-2:]}
    assert story.left_out == [
        f"9 earlier replacements between {chain[10]} and {chain[0]}",
        f"9 later replacements between {chain[30]} and {chain[40]}",
    ]


def test_ten_thousand_restatements_are_counted_and_do_not_crowd_out_the_rest(memory):
    fact_id = remember(memory, "The deploy failed")
    memory.record_recall_save("shared", fact_id, "it helped")
    append_events(memory, [FactRestated(fact_id=fact_id, stated_at=n, dated=True, valid_from=0) for n in range(10_000)])
    story = memory.explain_fact("shared", fact_id)
    assert story.left_out == [f"9,994 of the 10,000 fact_restated events of {fact_id}"]
    assert len(story.events) == 9 and "it helped" in to_json(story)


def test_erased_text_is_shown_nowhere_and_the_erasure_is_told(memory):
    old = remember(memory, "The code is xyzzy")
    memory.record_recall_save("shared", old, "said xyzzy")
    new = remember(memory, "The code has changed", supersedes=[old])
    memory.acting_as(agent_id="officer").operator.erase(old, reason="a request under the law")

    story = memory.explain_fact("shared", old)
    assert (story.status, story.fact) == ("erased", None)
    assert "officer (for ada) erased this fact" in story.summary
    assert "a request under the law" in story.events[-1].summary
    assert "an erased fact" in command("why", new)
    assert f"x {old}" in command("diff", 0)
    for args in (["why", old], ["why", new], ["log"], ["replay", "--until", 5], ["diff", 5, "now"], ["export"]):
        assert "xyzzy" not in command(*args)


@pytest.mark.parametrize("extent", ["entity", "scope"])
def test_an_erased_entity_or_scope_still_has_a_story(memory, extent):
    declared = [{"name": "Xyzzy", "type": "xyzzy", "aliases": ["xyzzy two"]}, {"name": "Xyzzy Ltd", "type": "firm"}]
    fact_id = write(memory, fact("Xyzzy is late", "Xyzzy"), entities=declared).edges_created[0]
    entity = memory.merge_entities("shared", "Xyzzy", "Xyzzy Ltd", "both are xyzzy").node_id
    memory.forget_facts("shared", [fact_id], "xyzzy was on time")
    memory.operator.erase(
        **({"id": entity} if extent == "entity" else {"scope": "shared", "everything": True}), reason="asked to"
    )
    remember(memory, "Life goes on")

    for one_id in (fact_id, entity):
        story = memory.auditor.why(one_id)
        assert story.status == "erased" and story.summary.startswith("writer (for ada) erased this")
        assert "“asked to”" in story.events[-1].summary and "xyzzy" not in to_json(story).lower()
    for args in (["log", "--bookkeeping"], ["replay"], *(["export", "--format", name] for name in FORMATS)):
        printed = command(*args)
        assert "Life goes on" in printed and "xyzzy" not in printed.lower()


def test_text_that_is_missing_without_an_erasure_is_called_so(memory, sql):
    fact_id = remember(memory, "Billing uses Stripe")
    sql.execute("ALTER TABLE echo.audit_payload DISABLE TRIGGER append_only")
    sql.execute("DELETE FROM echo.audit_payload WHERE position = 4")
    assert "no erasure accounts for it" in memory.explain_fact("shared", fact_id).summary
    memory.forget_facts("shared", [fact_id], "wrong")
    auditor = memory.auditor
    for read in (auditor.replay, auditor.log, auditor.export, lambda: auditor.diff(4).removed):
        with pytest.raises(Damaged, match=r"position 4: .* no erasure accounts for it"):
            list(read())


def test_an_edited_event_is_not_told_as_true(memory, sql):
    fact_id = remember(memory, "Billing uses Stripe")
    sql.execute("ALTER TABLE echo.audit_event DISABLE TRIGGER append_only")
    sql.execute("UPDATE echo.audit_event SET recorded_at = '2001-01-01Z' WHERE type = 'fact_recorded'")
    for read in (lambda: memory.explain_fact("shared", fact_id), lambda: list(memory.auditor.replay())):
        with pytest.raises(Damaged, match="position 4"):
            read()
