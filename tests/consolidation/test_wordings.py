"""An agent may word a summary, and no summary outlives the facts that it states."""

import re

import pytest

from echo_memory import InvalidInput, Memory, NotFound
from echo_memory.projections.summaries import rows
from tests.consolidation.cold import (
    assert_rebuild_equals_live,
    catch_up,
    everything_shown,
    fill,
    later,
    opened,
    tall,
)
from tests.support import fact, write

ENDINGS = {
    "replaced": lambda memory, fact_id: write(memory, fact("That is over.", "news", supersedes=[fact_id])),
    "forgotten": lambda memory, fact_id: memory.forget_facts("shared", [fact_id], "wrong"),
    "erased": lambda memory, fact_id: memory.operator.erase(fact_id, reason="asked"),
}


@pytest.fixture
def summary(memory):
    fill(memory, ["billing"])
    memory.consolidate(now=later())
    return memory.write_summary("shared")


def test_summaries_are_handed_out_until_all_are_worded(memory, summary):
    assert len(summary.facts) == 8 and not summary.stored
    done = memory.write_summary("shared", summary.summary_id, "Billing has parts; key AKIAIOSFODNN7EXAMPL3.")
    (shown,) = opened(memory, summary.summary_id).summaries
    assert done.redacted and shown.worded and shown.text.startswith("Billing has parts") and "AKIA" not in shown.text
    assert memory.write_summary("shared", summary.summary_id, shown.text).position == done.position
    assert memory.write_summary("shared").summary_id is memory.write_summary("solo").summary_id is None
    for arguments, cause in (((None, "Text."), "summary_id"), ((summary.summary_id, "a " * 501), "1,000")):
        with pytest.raises(InvalidInput, match=cause):
            memory.write_summary("shared", *arguments)


@pytest.mark.parametrize("how", ENDINGS)
def test_no_level_states_an_ended_fact_whether_or_not_the_projection_lags(memory, how):
    _, _, above = tall(memory)
    leading = opened(memory, above[0]).facts[0]
    for summary_id in above:
        memory.write_summary("shared", summary_id, "A zeppelin.")
    counts = [opened(memory, each).summaries[0].fact_count for each in above]
    assert "zeppelin" in everything_shown(memory, above)
    ENDINGS[how](memory, leading.fact_id)
    for _ in ("lagging", "caught up"):
        shown = everything_shown(memory, above)
        assert "zeppelin" not in shown and leading.target not in shown
        assert [opened(memory, each).summaries[0].fact_count + 1 for each in above] == counts
        catch_up(memory)
    part = memory.auditor.why(above[0]).parts[0]
    assert (part.fact, part.status) == (None, how)
    assert_rebuild_equals_live(memory)


def test_a_reader_far_ahead_of_the_projection_trusts_no_wording(memory, summary, monkeypatch):
    monkeypatch.setattr(rows, "MOST_UNAPPLIED", 2)
    memory.write_summary("shared", summary.summary_id, "A zeppelin.")
    memory.forget_facts("shared", [*fill(memory, ["other"], 3), summary.facts[0].fact_id], "wrong")
    assert "zeppelin" not in everything_shown(memory, [summary.summary_id])


def test_a_wording_made_before_a_fact_ended_is_refused(memory, summary):
    memory.forget_facts("shared", [summary.facts[0].fact_id], "wrong")
    memory.acting_as(agent_id="another").write_summary("shared")
    with pytest.raises(InvalidInput, match="has ended since"):
        memory.write_summary("shared", summary.summary_id, summary.facts[0].fact)
    again = memory.write_summary("shared", summary.summary_id)
    assert again.facts == summary.facts[1:]
    with Memory(agent_id="writer", background=False) as other_server:
        assert other_server.write_summary("shared", again.summary_id, "Seven parts.").stored
    assert opened(memory, again.summary_id).summaries[0].text == "Seven parts."
    assert memory.explain_fact("shared", again.summary_id) == memory.explain_fact("shared", summary.summary_id)


def test_one_session_s_fetch_does_not_admit_another_s_stale_wording(memory, summary):
    stale = summary
    for ended in summary.facts[:2]:
        memory.forget_facts("shared", [ended.fact_id], "wrong")
        fresh = memory.write_summary("shared")
        with pytest.raises(InvalidInput, match="has ended since"):
            memory.write_summary("shared", stale.summary_id, ended.fact)
        stale = fresh


def test_a_summary_whose_facts_have_all_ended_is_gone_and_restored_facts_form_a_new_one(memory, summary):
    ids = [each.fact_id for each in summary.facts]
    memory.forget_facts("shared", ids, "wrong")
    memory.forget_facts("shared", ids, "right after all", restore=True)
    with pytest.raises(NotFound):
        memory.write_summary("shared", summary.summary_id, "Nothing.")
    assert memory.consolidate(now=later()).facts == 8
    (new,) = memory.query_memory("shared", digest=True).summaries
    assert new.summary_id != summary.summary_id and new.fact_count == 8
    assert_rebuild_equals_live(memory)


def test_erasing_a_fact_erases_every_wording_ever_above_it(memory, sql):
    fact_id, _, above = tall(memory)
    for summary_id in above:
        memory.write_summary("shared", summary_id, "A zeppelin.")
    memory.forget_facts("shared", [fact_id], "wrong")
    for summary_id in above:
        memory.write_summary("shared", memory.write_summary("shared", summary_id).summary_id, "Another zeppelin.")
    unrelated = next(each for each in opened(memory, above[1]).summaries if each.summary_id not in above)
    memory.write_summary("shared", unrelated.summary_id, "A balloon.")
    memory.operator.erase(fact_id, reason="asked")
    assert not sql.execute("SELECT FROM echo.audit_payload WHERE position('zeppelin' IN body) > 0").rowcount
    assert sql.execute("SELECT wording FROM echo.summary WHERE wording > ''").fetchall() == [("A balloon.",)]
    assert memory.verifier.verify().ok
    assert_rebuild_equals_live(memory)


def test_quoted_sentences_do_not_run_into_one_another(memory):
    write(memory, *(fact(f"Billing allows {number}") for number in range(8)))
    memory.consolidate(now=later())
    (summary,) = memory.query_memory("shared", digest=True).summaries
    assert re.fullmatch(r"(Billing allows \d\. ?){3}", summary.text)


def test_a_fact_that_was_brought_back_no_longer_stands_for_the_summaries_that_it_left(memory):
    _, _, (_, top) = tall(memory)
    left = opened(memory, top).facts[0]
    memory.forget_facts("shared", [left.fact_id], "wrong")
    memory.forget_facts("shared", [left.fact_id], "right after all", restore=True)
    offer = memory.write_summary("shared", top)
    memory.write_summary("shared", offer.summary_id, offer.facts[0].fact)
    memory.forget_facts("shared", [left.fact_id], "wrong again")
    assert left.fact not in everything_shown(memory, [top])
    assert_rebuild_equals_live(memory)


def test_a_higher_summary_has_sentences_for_as_long_as_it_has_facts(memory, monkeypatch):
    monkeypatch.setattr(rows, "EXAMPLES", 5)
    _, _, (_, top) = tall(memory)
    while memory.auditor.why(top).status == "current":
        reply = opened(memory, top)
        assert any(each.fact in reply.summaries[0].text for each in reply.facts)
        memory.forget_facts("shared", [each.fact_id for each in reply.facts], "wrong")
        catch_up(memory)
    with pytest.raises(NotFound):
        opened(memory, top)
    assert_rebuild_equals_live(memory)
