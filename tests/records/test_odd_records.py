"""Whatever is given as a record, an import or an item is stored so that it can be read back, or refused."""

import uuid
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langgraph.store.base import InvalidNamespaceError

from echo_memory import InvalidInput
from echo_memory.langgraph import EchoMemoryStore
from echo_memory.records.importing import RecordBatch
from echo_memory.replies import to_json
from echo_memory.writing.imports import Line
from tests.test_state_machine import EXAMPLES

ODD = ["-", "\\", "\x1f_", "İ" * 500, "\u0958" * 500, "😀" * 500, "SK-ANT-" + "A1B2C3D4" * 4, "[redacted:x]", "J\u030c"]

texts = st.text(st.characters(), max_size=6) | st.sampled_from(ODD)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts | texts.map("[a](client:{})".format)
anything = st.recursive(scalars, lambda item: st.lists(item, max_size=3) | st.dictionaries(texts, item), max_leaves=5)
times = st.datetimes().map(str) | st.sampled_from([0, -1, "9999-12-31", "0001-01-01"])
fuzzed = settings(max_examples=4 * EXAMPLES)


@pytest.fixture
def fresh(memory):
    return lambda: memory.acting_as(user_id=uuid.uuid4().hex)


def assert_all_can_be_read(memory):
    for record in memory.shared_memory_export().records:
        assert memory.shared_memory_read(record.entity_type, record.entity_name, record.key) == record
    for link in memory.shared_memory_get_links().outgoing:
        assert link in memory.shared_memory_get_links(link.target_entity_type, link.target_entity_name).incoming
    assert to_json([list(memory.auditor.log()), list(memory.auditor.export())])


@fuzzed
@given(texts, texts, anything, st.none() | anything)
@example("İ" * 500, "k", 1, None)
@example("acme", "SK-ANT-" + "A1B2C3D4" * 4, 1, None)
def test_any_record(fresh, name, key, value, frontmatter):
    memory = fresh()
    try:
        written = memory.shared_memory_upsert("client", name, key, value, frontmatter)
    except InvalidInput:
        assert memory.shared_memory_export().total_records == 0
    else:
        assert memory.shared_memory_read("client", name, key).value == written.value
    assert_all_can_be_read(memory)


exported = st.fixed_dictionaries(
    {"entity_type": st.just("client"), "entity_name": st.just("acme"), "key": st.just("k"), "value": st.just(1)},
    optional={
        **dict.fromkeys(("soft_delete_at", "created_at", "updated_at"), times),
        "version": st.integers(0, 2**31),
        "archived": st.booleans(),
    },
)


@fuzzed
@given(st.lists(exported, max_size=3), st.sampled_from(["metadata", "key", "value", "source", "other"]), anything)
@example([{"entity_type": "user", "entity_name": "a", "key": "k", "value": 1, "soft_delete_at": datetime.max}], "", 1)
def test_any_exported_record(fresh, records, field, odd):
    memory, lines = fresh(), [*records, *(each | {field: odd} for each in records[:1])]
    done = memory.import_lines([RecordBatch([Line(number, each) for number, each in enumerate(lines)])])
    assert done.records + done.already_imported + len(done.problems) == len(lines)

    assert_all_can_be_read(memory)


@fuzzed
@given(st.lists(texts, max_size=3).map(tuple), texts, st.dictionaries(texts, anything, max_size=2), st.data())
def test_any_item(fresh, namespace, key, value, data):
    store, counts = EchoMemoryStore(fresh()), st.integers(-1, 2) | st.integers()
    with suppress(InvalidInput, InvalidNamespaceError):
        paths = st.none() | st.lists(st.text("a$*.[]{},-1", max_size=5), max_size=2)
        store.put(namespace, key, value, data.draw(paths), ttl=data.draw(st.none() | st.floats(1) | st.floats(None, 0)))
        (found,) = store.search(namespace)
        assert store.get(namespace, key).value == store.get(found.namespace, found.key).value == found.value
    with suppress(InvalidInput):
        store.put(("n",), "k", {"a": 1, "b": "text"})
        compared = st.dictionaries(st.sampled_from(["$gt", "$ne", "$in", "a", 1]), anything | st.just(10**400))
        wanted = data.draw(st.dictionaries(st.sampled_from(["a", "b", 1]), anything | compared) | anything)
        store.search((), query=data.draw(texts), filter=wanted, limit=data.draw(counts), offset=data.draw(counts))
    with suppress(InvalidInput):
        depth, limit, offset = (data.draw(counts) for _ in range(3))
        assert all(store.list_namespaces(max_depth=depth, limit=limit, offset=offset)) and min(limit, offset) >= 0
