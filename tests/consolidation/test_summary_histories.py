"""After any history of wordings and endings, a summary states only current facts, and each level is bounded."""

import random
import re
from collections import Counter
from contextlib import suppress

import pytest

from echo_memory import InvalidInput, NotFound
from echo_memory.consolidation import planning
from echo_memory.projections.summaries import rows
from echo_memory.replies import to_json
from tests.consolidation.cold import assert_rebuild_equals_live, catch_up, later, opened
from tests.support import fact, write
from tests.test_state_machine import EXAMPLES

MARK = re.compile(r"mark\d+x")


class History:
    """Each fact has a mark of its own. An agent words a summary with every mark that it was shown."""

    def __init__(self, memory, sql, seed):
        self.memory, self.sql, self.chance = memory, sql, random.Random(seed)
        self.marks, self.current, self.forgotten, self.offers = {}, set(), set(), []

    def summaries(self):
        statement = "SELECT ids[1] FROM echo.audit_event WHERE type = 'summary_formed' ORDER BY position"
        return [summary_id for (summary_id,) in self.sql.execute(statement)]

    def add(self, count=6, **more):
        marks = [f"mark{len(self.marks) + number}x" for number in range(count)]
        facts = [fact(f"It needs {mark}.", self.chance.choice(["hub", "api"]), "needs", mark, **more) for mark in marks]
        writer = self.memory.acting_as(project=self.chance.choice(["web", ""]))
        ids = write(writer, *facts, assume_new=True).edges_created
        self.marks |= zip(ids, marks, strict=True)
        self.current.update(ids)

    def consolidate(self):
        self.memory.consolidate(now=later())
        catch_up(self.memory)
        tops = self.sql.execute("SELECT level FROM echo.summary WHERE parent IS NULL AND facts > 0")
        assert max(Counter(tops).values()) <= planning.MOST_TOPS

    def fetch(self):
        with suppress(NotFound):
            self.offers.append(self.memory.write_summary("shared", self.chance.choice(self.summaries()[-8:])))

    def word(self):
        self.fetch()
        while self.offers:
            offer = self.offers.pop()
            with suppress(InvalidInput, NotFound):
                self.memory.write_summary("shared", offer.summary_id, " ".join(set(MARK.findall(to_json(offer)))))

    def end(self):
        ending = self.chance.choice([each for each in self.marks if each in self.current][:12])
        self.current.remove(ending)
        match self.chance.randrange(4):
            case 0:
                self.add(1, supersedes=[ending])
            case 1:
                self.memory.operator.erase(ending, reason="asked")
            case _:
                self.memory.forget_facts("shared", [ending], "wrong")
                self.forgotten.add(ending)

    def restore(self):
        if self.forgotten:
            self.memory.forget_facts("shared", list(self.forgotten), "right after all", restore=True)
            self.current, self.forgotten = self.current | self.forgotten, set()

    def check(self, *, thoroughly=False):
        memory, shown = self.memory, []
        for asked in ({"digest": True}, {"about": "hub", "top_k": 1}, {"digest": True, "project": "web"}):
            shown += memory.query_memory("all", **asked).summaries
            assert not any(
                memory.query_memory("all", **asked, **{axis: later(0)}).summaries for axis in ("as_of", "valid_at")
            )
        for summary_id in self.summaries()[0 if thoroughly else -8 :]:
            with suppress(NotFound):
                shown.append(opened(memory, summary_id))
                if thoroughly:
                    shown += [memory.auditor.why(summary_id), memory.write_summary("shared", summary_id)]
        if thoroughly:
            shown += [*memory.auditor.log(types=["summary_formed", "summary_worded"]), *memory.auditor.replay()]
        assert set(MARK.findall(to_json(shown))) <= {self.marks[each] for each in self.current}


@pytest.mark.parametrize("seed", range(max(1, EXAMPLES // 12)))
def test_no_summary_states_a_fact_that_has_ended(memory, sql, monkeypatch, seed):
    small = {"FACTS_A_SUMMARY": (2, 4), "SUMMARIES_A_SUMMARY": (2, 3), "MOST_TOPS": 3, "WARMEST_TOPS": 1}
    for name, value in small.items():
        monkeypatch.setattr(planning, name, value)
    monkeypatch.setattr(rows, "EXAMPLES", 6)
    history = History(memory, sql, seed)
    history.add(40)
    history.consolidate()
    steps = {"add": 1, "consolidate": 1, "fetch": 2, "word": 4, "end": 4, "restore": 2}
    for step in history.chance.choices(list(steps), list(steps.values()), k=50):
        getattr(history, step)()
        history.check()
    history.check(thoroughly=True)
    assert_rebuild_equals_live(memory)
