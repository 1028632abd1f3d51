"""The five rules of write_episode, its limits, and the writes about facts that exist."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from echo_memory import InvalidInput, NotFound
from echo_memory.records.importing import RecordBatch
from echo_memory.writing.imports import Line
from tests.rows import live_rows, rebuilt_rows
from tests.support import episode, fact, sentences, write

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def job(employer, **more):
    return fact(f"Ada works at {employer}", "ada", "works_at", employer, **more)


def names(memory):
    return sorted(entity.name for entity in memory.list_entities("shared").entities)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"facts": [fact("fine"), fact("lost", "nobody")]}, r"facts\[1\].source"),
        ({"facts": [fact("fine"), fact("x", supersedes=["f_none"])]}, r"facts\[1\].supersedes"),
        ({"facts": [fact("x", confidence="sure")]}, r"facts\[0\].confidence"),
        ({"facts": [fact("x" * 4001)]}, r"facts\[0\].fact.*4,000"),
        ({"facts": [fact("a\0b")]}, r"facts\[0\].fact.*NUL"),
        ({"facts": [fact("x")] * 501}, "facts.*500"),
        ({"entities": [{"name": "x" * 501, "type": "t"}]}, r"entities\[0\].name.*500"),
        ({"entities": [{"name": "x", "type": "t"}] * 1001}, "entities.*1,000"),
        ({"entities": [{"type": "t"}]}, r"entities\[0\].name"),
        ({"session_id": "\ud800"}, "session_id.*surrogate"),
        ({"occurred_at": "2999-01-01"}, "occurred_at.*future"),
        ({"scope": "all"}, "scope"),
    ],
)
def test_one_invalid_item_is_named_and_nothing_is_stored(memory, sql, change, error):
    with pytest.raises((InvalidInput, NotFound), match=error):
        memory.write_episode(**episode(fact("fine")) | change)
    assert sql.execute("SELECT count(*) FROM echo.audit_event").fetchone() == (0,)


def test_a_call_at_the_limits_is_stored(memory):
    facts = [fact(f"Link {n}", f"from {n}", target=f"to {n}") for n in range(499)]
    assert len(write(memory, *facts, fact("x" * 4000, "a" * 500, target="b" * 500)).edges_created) == 500


def test_odd_text_is_kept_in_every_field(memory):
    odd = "<|endoftext|> '\"\\ %s %(x)s {a,b} <script> \x1b[31m"
    writer = memory.acting_as(agent_id=odd, project=odd)
    writer.write_episode("shared", odd, [{"name": odd, "type": odd, "aliases": [odd + "2"]}], [fact(odd, odd, odd)])
    (found,) = memory.query_memory("shared", about=odd + "2").facts
    assert {found.fact, found.source, found.relation_type, found.provenance.agent_id, found.provenance.project} == {odd}
    assert live_rows(memory) == rebuilt_rows(memory)


def test_the_same_fact_from_ten_callers_at_once_is_one(memory):
    forms = ["The deploy failed", "the  DEPLOY failed"] * 5
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda form: write(memory, fact(form, relation=form)), forms))
    assert sum(len(reply.edges_created) for reply in replies) == len(sentences(memory)) == 1


def test_an_unmarked_correction_retires_nothing_until_it_is_marked(memory):
    (old,) = write(memory, job("Acme")).edges_created
    assert [each.fact_id for each in write(memory, job("Globex")).possible_conflicts] == [old]
    assert len(sentences(memory)) == 2
    assert [each.fact_id for each in write(memory, job("Globex", replaces="same_relation")).superseded] == [old]
    (found,) = memory.query_memory("shared", "Acme").facts
    assert (found.fact, found.earlier) == ("Ada works at Globex", "Ada works at Acme")
    memory.forget_facts("shared", [found.fact_id], "wrong")
    assert sentences(memory) == []


def test_replaces_spares_its_own_call_and_other_projects(memory):
    (theirs,) = write(memory.acting_as(project="api"), job("Acme")).edges_created
    reply = write(memory.acting_as(project="web"), job("B", replaces="same_relation"), job("C"))
    assert (reply.superseded, [each.fact_id for each in reply.possible_conflicts]) == ([], [theirs])


def test_a_back_filled_fact_ends_where_the_next_begins(memory):
    write(memory, job("A"), occurred_at="2024-01-01")
    write(memory, job("B", replaces="same_relation"), occurred_at="2024-06-01")
    assert write(memory, job("Z"), occurred_at="2023-01-01").possible_conflicts == []  # it cannot outdate B
    (ended,) = write(memory, job("Z", replaces="same_relation"), occurred_at="2023-01-01").backfilled
    assert ended.next_fact == "Ada works at A"
    held = [sentences(memory, valid_at=time) for time in ("2023-06-01", "2024-03-01", None)]
    assert held == [[f"Ada works at {each}"] for each in "ZAB"]


@pytest.mark.parametrize("replaces", [None, "same_relation"])
def test_a_correction_is_undone_by_the_first_fact_with_its_first_date(memory, replaces):
    write(memory, job("Acme"), occurred_at="2024-01-01")
    wrong = write(memory, job("Globex", replaces="same_relation"), occurred_at="2024-06-01").edges_created
    for _ in range(2):
        write(memory, job("Acme", supersedes=wrong, replaces=replaces), occurred_at="2024-01-01")
        assert sentences(memory) == sentences(memory, valid_at="2024-07-01") == ["Ada works at Acme"]


def test_an_episode_sent_again_with_supersedes_does_not_revive_what_it_retires(memory):
    old, _ = write(memory, job("Acme"), job("Globex")).edges_created
    for _ in range(2):
        write(memory, job("Acme"), job("Globex", supersedes=[old]))
        assert sentences(memory) == ["Ada works at Globex"]


def test_different_names_are_neither_merged_nor_offered(memory):
    given = ["Room 101", "Room 102", "v1a", "v1b", "t_valid", "t_invalid", "C", "C++", "C#", "张伟", "李娜", "main.py"]
    given += ["models.py", "ERR_CONN_RESET", "ERR_CONN_REFUSED"]
    assert not any(write(memory, fact("It exists", name)).ambiguous_entities for name in given)
    write(memory, fact("Again", "err-conn reset"))
    assert names(memory) == sorted(given)


@pytest.mark.parametrize("together", [True, False])
def test_a_near_match_is_stored_offered_merged_and_split(memory, together):
    first, second = fact("One", "Postgres"), fact("Two", "PostgreSQL")
    if not together:
        write(memory, first)
    (offer,) = write(memory, first, second).ambiguous_entities
    write(memory, entity_resolutions={offer.mention: {"resolved_to": offer.candidates[0].node_id}})
    assert sorted(sentences(memory, about="postgres")) == ["One", "Two"]
    memory.split_entity("shared", "PostgreSQL")
    assert sentences(memory, about="postgres") == ["One"]


def test_namesakes_go_by_type_or_else_to_the_older_and_are_reported(memory):
    firm, fruit = ({"name": "Apple", "type": kind} for kind in ("firm", "fruit"))
    write(memory, fact("A", "Apple"), entities=[firm])
    write(memory, fact("B", "Apple"), entities=[fruit], entity_resolutions={"Apple": {"resolved_to": "new"}})
    assert not write(memory, fact("C", "Apple"), entities=[fruit]).ambiguous_entities
    assert write(memory, fact("D", "Apple"), entities=[]).ambiguous_entities
    assert write(memory, fact("E", "Apple"), entities=[firm, fruit]).ambiguous_entities
    assert {each.type: each.facts for each in memory.list_entities("shared").entities} == {"firm": 3, "fruit": 2}


def test_secrets_never_enter_the_log(memory, sql):
    commit = "3f786850e387550fdab836ed7e6dc881de23001b"
    reply = write(memory, fact(f"{TOKEN} leaked in {commit}", TOKEN, TOKEN), session_id=TOKEN)
    assert {each.field for each in reply.redacted} == {"session_id", "name", "source", "relation_type", "fact"}
    assert memory.record_recall_save("shared", reply.edges_created[0], TOKEN).redacted
    assert memory.forget_facts("shared", reply.edges_created, TOKEN).redacted
    log = b"".join(body for (body,) in sql.execute("SELECT body FROM echo.audit_payload")).decode()
    assert TOKEN not in log
    assert commit in log


def test_no_name_reaches_another_callers_memory(memory):
    (private,) = write(memory.acting_as(user_id="a:b", agent_id="c"), fact("Mine"), scope="solo").edges_created
    for user, agent in [("a", "b:c"), ("a:b ", "c"), ("a:b", "C")]:
        other = memory.acting_as(user_id=user, agent_id=agent)
        assert sentences(other, scope="all") == []
        with pytest.raises(NotFound):
            other.forget_facts("all", [private], "not mine")
    with pytest.raises(InvalidInput, match="user_id"):
        memory.acting_as(user_id="")


def test_forgetting_spans_scopes_and_is_all_or_nothing(memory):
    ids = [write(memory, fact(scope), scope=scope).edges_created[0] for scope in ("solo", "shared")]
    with pytest.raises(NotFound, match=r"fact_ids.*f_none"):
        memory.forget_facts("all", [*ids, "f_none"], "wrong")
    assert memory.forget_facts("all", ids, "wrong").forgotten == ids
    assert sentences(memory, scope="all") == []
    assert memory.forget_facts("all", ids, "right", restore=True).restored == ids


def test_a_person_can_forget_in_any_of_their_own_agents_memories(memory):
    ids = write(memory.acting_as(agent_id="other"), fact("Private"), scope="solo").edges_created
    with pytest.raises(NotFound):
        memory.acting_as(user_id="bob").forget_anywhere(ids, "wrong")
    assert memory.forget_anywhere(ids, "wrong").forgotten == ids


def test_a_save_counts_once_and_only_across_agents(memory):
    (fact_id,) = write(memory, fact("Useful")).edges_created
    assert not memory.record_recall_save("shared", fact_id, "own").counts_toward_gate
    first, again = (memory.acting_as(agent_id="reader").record_recall_save("all", fact_id, "helped") for _ in range(2))
    assert (first.recorded, first.written_by, first.counts_toward_gate) == (True, "writer", True)
    assert (again.already_recorded, again.cross_tool_saves) == (True, 1)


def test_an_entity_counts_only_facts_that_recall_shows(memory):
    write(memory, fact("Billing runs nightly"))
    lapsed = {"entity_type": "client", "entity_name": "Globex", "value": "net 30", "soft_delete_at": "2024-03-01"}
    memory.import_lines([RecordBatch([Line(1, lapsed | {"key": key}) for key in "ab"])])
    assert [each.facts for each in memory.list_entities("shared").entities] == [1, 0]
    assert memory.list_entities("shared", limit=1).entities[0].name == "billing"


def test_an_alias_of_many_entities_is_added_once_to_each_and_means_the_oldest(memory):
    def bearers(*names):
        return [{"name": name, "type": "thing", "aliases": ["Unit", "unit", "Hall"]} for name in names]

    write(memory, fact("North is cold", "North"), fact("Hall is wide", "Hall"))
    entities = bearers("South", "East", "North", "South")
    written = write(memory, fact("A unit is small", "Unit"), entities=entities, assume_new=True)
    assert {each.mention: [c.name for c in each.candidates] for each in written.ambiguous_entities} == {
        **{name: ["Hall"] for name in ("South", "East", "North")},
        "Unit": ["North", "South", "East"],
    }
    assert len(list(memory.auditor.log(types="alias_added"))) == 6
    assert not write(memory, entities=entities).stored
