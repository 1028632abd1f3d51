"""Whatever is given as an id, a cursor, a position or a time is answered, or refused with a message."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from echo_memory import InvalidInput, NotFound
from tests.consolidation.cold import fill, later
from tests.test_state_machine import EXAMPLES

texts = st.text(st.characters(), max_size=12)
zones = st.sampled_from([None, UTC, timezone(timedelta(hours=23)), timezone(timedelta(hours=-23))])
times = st.datetimes(timezones=zones) | st.sampled_from([datetime.min, datetime.max])
numbers = st.integers() | st.integers(-3, 40) | st.floats()
points = st.one_of(
    texts,
    numbers,
    numbers.map(str),
    times,
    times.map(str),
    st.booleans(),
    st.text("0123456789-+#.eT:Z ٣²", max_size=22),
)
fuzzed = settings(max_examples=3 * EXAMPLES)


@pytest.fixture
def known(memory):
    """An id of each kind."""
    fact_id = min(fill(memory, ["billing"], 4))
    memory.consolidate(now=later())
    record = memory.shared_memory_write("client", "acme", "terms", 1, ttl=60)
    entity = memory.list_entities("shared").entities[0].node_id
    actor = next(memory.auditor.log(types="actor_introduced")).summary.rstrip(".").split()[-1]
    return [fact_id, entity, actor, record.id, *memory.auditor.why(fact_id).within]


def attempt(*calls):
    for call in calls:
        with suppress(InvalidInput, NotFound):
            call()


@fuzzed
@given(points, points)
@example(datetime.min, datetime.max)
@example("9" * 5_000, "1e999")
def test_any_point(memory, known, one, other):
    auditor = memory.auditor
    attempt(
        lambda: list(auditor.replay(until=one)),
        lambda: list(auditor.diff(one, other).removed),
        lambda: list(auditor.diff(0, other).removed),
        lambda: list(auditor.log(since=one)),
        lambda: list(auditor.log(until=other)),
        lambda: memory.consolidate(now=one, dry_run=True),
    )
    assert len(list(auditor.replay())) == 5


@fuzzed
@given(st.data())
def test_any_id(memory, known, data):
    start = data.draw(st.sampled_from([*known, "", "f_", "e_", "s_", "r_"]))
    given = data.draw(st.sampled_from([str, str.upper]))(start) + data.draw(st.sampled_from(["", "@3", " "]) | texts)
    attempt(
        lambda: memory.explain_fact("all", given),
        lambda: memory.get_audit_log("all", fact_id=given),
        lambda: list(memory.auditor.log(entity=given)),
        lambda: list(memory.auditor.log(agent=given)),
        lambda: memory.write_summary("shared", given),
        lambda: memory.query_memory("all", summary_id=given),
        lambda: memory.shared_memory_unlink(given),
    )
    with suppress(InvalidInput, NotFound):
        memory.auditor.why(given)
        assert given.strip().lower().partition("@")[0] in known


@fuzzed
@given(st.integers(0, 60), st.integers(0, 3), texts)
def test_a_cursor_that_was_changed_is_refused(memory, known, start, length, text):
    memory.shared_memory_upsert("client", "acme", "owner", 1)
    for page in (lambda **more: memory.get_audit_log("all", **more), memory.shared_memory_export):
        cursor = page(limit=1).next_cursor
        changed = cursor[:start] + text + cursor[start + length :]
        if changed.strip() not in (cursor, ""):
            with pytest.raises(InvalidInput, match="cursor"):
                page(cursor=changed)
