"""After any history of records, both vocabularies agree with a plain model, and with a rebuild."""

import uuid
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from echo_memory import Conflict, NotFound
from tests.rows import live_rows, rebuilt_rows
from tests.support import fact, write
from tests.test_state_machine import EXAMPLES, found, picks

KEYS = [("client", "a-b", "k"), ("client", "a b", "k"), ("user", "a b", "k")]
DAYS = {"curated": float("inf"), "specialist": 30, "memory_agent_lo": 7}
NEVER = (float("inf"), 0)

keys = st.sampled_from(KEYS)


@dataclass
class Version:
    """Times are (day, step), as the real clock moves on a little with each step."""

    key: tuple
    number: int
    value: int
    fact_id: str
    tier: str
    expires: tuple
    replaced: tuple = NEVER
    flushed: tuple = NEVER
    erased: bool = False


class RecordHistories(RuleBasedStateMachine):
    def __init__(self, memory, clock):
        super().__init__()
        self.memory, self.clock = memory.acting_as(user_id=uuid.uuid4().hex), clock
        self.day, self.step, self.versions, self.notes = 0, 0, [], set()

    @property
    def now(self):
        return self.day, self.step

    def kept(self, key=None):
        return [each for each in self.versions if not each.erased and key in (None, each.key)]

    def live(self, key=None):
        return [each for each in self.kept(key) if each.replaced == each.flushed == NEVER and each.expires > self.now]

    def pick(self, number):
        return self.kept()[number % len(self.kept())]

    @rule(key=keys, value=st.integers(0, 1), tier=st.none() | st.sampled_from(list(DAYS)), strict=st.booleans())
    def put(self, key, value, tier, strict):
        live = self.live(key)
        if live and strict:
            with pytest.raises(Conflict):
                self.memory.shared_memory_write(*key, value)
            return
        reply = self.memory.shared_memory_write(*key, value, supersede=not strict, ttl_tier=tier)
        if not self.kept(key):  # with all its versions erased, the record starts anew
            self.versions = [each for each in self.versions if each.key != key]
        number = 1 + sum(each.key == key for each in self.versions)
        for each in self.kept(key):
            each.replaced = min(each.replaced, self.now)
        tier = tier or (live[0].tier if live else "curated")
        self.versions.append(Version(key, number, value, reply.fact_id, tier, (self.day + DAYS[tier], self.step)))

    @rule(key=keys)
    def flush(self, key):
        assert self.memory.shared_memory_flush(*key).flushed_count == len(self.live(key))
        for each in self.live(key):
            each.flushed = self.now

    @precondition(lambda self: self.kept())
    @rule(number=picks, restore=st.booleans())
    def forget(self, number, restore):
        version = self.pick(number)
        self.memory.forget_facts("shared", [version.fact_id], "testing", restore)
        version.flushed = NEVER if restore else min(version.flushed, self.now)

    @precondition(lambda self: self.kept())
    @rule(number=picks)
    def supersede(self, number):
        version = self.pick(number)
        self.notes.update(write(self.memory, fact(f"Note {self.step}", supersedes=[version.fact_id])).edges_created)
        version.replaced = min(version.replaced, self.now)

    @precondition(lambda self: self.kept())
    @rule(number=picks)
    def erase(self, number):
        self.memory.operator.erase(self.pick(number).fact_id, scope="shared", reason="testing")
        self.pick(number).erased = True

    @rule(days=st.sampled_from([7, 25, 90]))
    def wait_and_prune(self, days):
        self.clock.advance(days=days)
        self.day += days
        due = []
        for key in KEYS:
            versions, going = self.kept(key), []
            for index, each in enumerate(versions):
                ended = min(each.expires, each.flushed)
                if ended < (self.day - 90, self.step) and (each is versions[-1] or ended < each.replaced):
                    going = versions[: index + 1]
            due += going
        assert self.memory.operator.prune("shared").versions == len(due)
        for each in due:
            each.erased = True

    @invariant()
    def both_vocabularies_agree(self):
        self.step += 1
        expected = {each.fact_id: (*each.key, each.number, each.value) for each in self.live()}
        exported, listed = self.memory.shared_memory_export(), self.memory.shared_memory_list()
        records = exported.records
        assert exported.total_records == listed.total_entities == len(expected)
        assert {r.fact_id: (r.entity_type, r.entity_name, r.key, r.version, r.value) for r in records} == expected
        assert {each.fact_id for each in found(self.memory)} == expected.keys() | self.notes
        for key in KEYS:
            try:
                assert [self.memory.shared_memory_read(*key).fact_id] == [each.fact_id for each in self.live(key)]
            except NotFound:
                assert not self.live(key)

    def teardown(self):
        assert {each.fact_id for each in self.memory.auditor.replay()} == {e.fact_id for e in self.live()} | self.notes
        assert live_rows(self.memory) == rebuilt_rows(self.memory)


def test_records_agree_with_facts_a_plain_model_and_a_rebuild(memory, clock):
    limits = settings(max_examples=EXAMPLES, stateful_step_count=25)
    run_state_machine_as_test(lambda: RecordHistories(memory, clock), settings=limits)
    assert memory.verifier.verify().ok
