import asyncio
import random
import time
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from echo_memory import AsyncMemory, InvalidInput
from echo_memory.langgraph import EchoMemoryStore
from echo_memory.records import items, searching
from tests.support import fact, sentences, write

NOTES = {"food": "I love pizza", "job": "I am a plumber", "pet": "My dog is called Rex"}


@pytest.fixture
def store(memory, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    return EchoMemoryStore(memory)


class State(TypedDict, total=False):
    user: str
    notes: dict
    question: str
    answer: list


def compiled(node, store):
    return StateGraph(State).add_node("agent", node).add_edge(START, "agent").compile(store=store)


def keys(found):
    return [item.key for item in found]


def test_a_graph_remembers_between_runs_and_keeps_users_apart(store, memory):
    def agent(state: State, runtime: Runtime):
        for key, text in state.get("notes", {}).items():
            runtime.store.put(("users", state["user"]), key, {"text": text})
        return {"answer": keys(runtime.store.search(("users", state["user"]), query=state.get("question"), limit=1))}

    graph = compiled(agent, store)
    graph.invoke({"user": "ada", "notes": NOTES})
    graph.invoke({"user": "Ada", "notes": {"other": "I'm hungry"}})
    assert graph.invoke({"user": "ada", "question": "I'm hungry"})["answer"] == ["food"]
    assert graph.invoke({"user": "ad", "question": "I'm hungry"})["answer"] == []
    assert sentences(memory, "plumber")[0] == "text: I am a plumber"
    assert memory.shared_memory_list().total_entities == 0
    assert memory.verifier.verify(projections=True).ok


def test_an_async_graph_uses_every_operation(store, memory):
    async def agent(state: State, runtime: Runtime):
        own, place = runtime.store, ("users", "ada")
        await asyncio.gather(*(own.aput(place, key, {"text": text, "n": len(text)}) for key, text in NOTES.items()))
        await own.adelete(place, "food")
        found = await own.asearch(("users",), query="which animal", filter={"n": {"$gt": 5}})
        return {"answer": [keys(found), await own.aget(place, "food"), await own.alist_namespaces()]}

    graph = compiled(agent, EchoMemoryStore(AsyncMemory.of(memory), "solo"))
    assert asyncio.run(graph.ainvoke({}))["answer"] == [["pet", "job"], None, [("users", "ada")]]
    assert store.list_namespaces() == []


def test_random_operations_give_what_langgraphs_own_store_gives(store):
    chance, model = random.Random(1), InMemoryStore()
    labels = ["a", "A", "a-b", "a b", " ", "%", "é", "e\u0301", "x" * 148, "x" * 150, "x" * 150 + "y"]
    names = ["", "\\", "\\k", "k", "K", " k", "k" * 300, "k" * 299 + "j"]
    places = [tuple(chance.choices(labels, k=chance.randint(1, 3))) for _ in range(30)]
    for _ in range(15):
        ops = [
            PutOp(chance.choice(places), chance.choice(names), value if chance.random() < 0.8 else None)
            for n in range(12)
            for value in [
                {"n": n, "tags": ["x", n % 2], "deep": {"odd": n % 2 == 1, "s": "\0 <b>"}, "e": {}, "f": n / 3}
            ]
        ]
        ops += [GetOp(op.namespace, op.key) for op in ops]
        got, expected = ([item and item.value for item in each.batch(ops)] for each in (store, model))
        assert got == expected

    def found(source, prefix, wanted):
        return sorted((i.namespace, i.key, str(i.value)) for i in source.search(prefix, filter=wanted, limit=999))

    filters = [
        {"n": 3},
        {"n": {"$gte": 4, "$lt": "9"}},
        {"deep": {"odd": True}},
        {"tags": ["x", 0]},
        {"no": {"$ne": 1}},
    ]
    for prefix, wanted in [*(((), each) for each in filters), *(((label,), None) for label in labels)]:
        assert found(store, prefix, wanted) == found(model, prefix, wanted)
    model._data = {place: held for place, held in model._data.items() if held}  # it lists those that it only looked in
    for options in [{}, {"max_depth": 1}, {"suffix": ("a",)}, {"prefix": ("*", "A")}, {"limit": 3, "offset": 2}]:
        assert store.list_namespaces(**options) == model.list_namespaces(**options)
    for place in places:
        assert store.list_namespaces(prefix=place[:2]) == model.list_namespaces(prefix=place[:2])


def test_pages_of_a_query_hold_every_item_once_even_in_a_crowded_space(store, memory, monkeypatch):
    monkeypatch.setattr(searching, "RANKED", 10)
    write(memory, *(fact(f"Dinner {n} was a tasty meal") for n in range(200)))
    store.put(("n",), "food", {"text": "I love pizza"})
    store.batch([PutOp(("n",), str(n), {"text": f"Ticket {n} is closed"}) for n in range(25)])
    pages = [item for at in (0, 8, 16, 24) for item in store.search(("n",), query="tasty meal", limit=8, offset=at)]
    assert pages[0].key == "food" and pages[0].score > pages[1].score
    assert sorted(keys(pages)) == sorted(["food", *map(str, range(25))])
    assert keys(store.search(("n",), limit=2)) == ["24", "23"]


def test_only_current_and_indexed_text_is_searched(store, memory):
    store.put(("n",), "changed", {"text": "zebra"})
    first = store.get(("n",), "changed")
    store.put(("n",), "changed", {"text": "invoice"})
    store.put(("n",), "field", {"title": "a striped horse", "body": "walrus" * 2000}, index=["title"])
    store.put(("n",), "hidden", {"text": "zebra"}, index=False)
    found = store.search(("n",), query="zebra")
    assert [(item.key, item.score is None) for item in found] == [
        ("field", False),
        ("changed", False),
        ("hidden", True),
    ]
    assert found[0].value["body"] == "walrus" * 2000
    assert keys(store.search((), filter={"title": {"$gt": "a"}})) == ["field"]
    assert sorted(sentences(memory)) == ["a striped horse", "text: invoice"]
    assert found[1].created_at == first.created_at < found[1].updated_at


def test_secrets_are_masked_and_keys_that_hold_them_stay_apart(store, sql):
    one, other = ("ghp_" + letter * 6 + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5" for letter in "Qq")
    store.put((one,), one, {"password": "q7Zr2xV9mK4tB8wN", "n": 1}, index=["password"])
    store.put((one,), other, {"n": 2})
    assert [store.get((one,), key).value["n"] for key in (one, other)] == [1, 2]
    assert all(store.get(item.namespace, item.key) for item in store.search((one,)))
    log = b"".join(body for (body,) in sql.execute("SELECT body FROM echo.audit_payload"))
    assert b"a1B2c3" not in log and b"q7Zr2x" not in log


def test_a_bad_put_is_named_and_its_batch_stores_nothing(store):
    for bad, cause in [
        (PutOp(("n",), "k", {"x": float("nan")}), "value: has the number nan"),
        (PutOp(("n",), "k", {1: 2}), "value: is not JSON"),
        (PutOp(("n",), "k" * 501, {}), "key: is longer"),
        (PutOp(("n",), "\0", {}), "key: has a NUL"),
        (PutOp(("n",), "k", {}, ttl=-1), "ttl"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            store.batch([PutOp(("n",), "good", {}), bad])
    with pytest.raises(InvalidNamespaceError):
        store.batch([GetOp(("a.b",), "k")])
    with pytest.raises(InvalidInput, match="not an operator"):
        store.search((), filter={"n": {"$in": [1]}})
    endless = {}
    endless["n"] = endless
    with pytest.raises(InvalidInput, match="32 levels"):
        store.search((), filter=endless)
    assert store.search(()) == []


def test_an_item_expires_unless_it_is_read_or_put_without_a_ttl(memory, monkeypatch):
    monkeypatch.setattr(items, "_SLACK", 1)  # so that every read renews
    store = EchoMemoryStore(memory, ttl={"default_ttl": 3 / 60})
    store.put(("kept",), "k", {})
    store.put(("kept",), "k", {}, ttl=None)
    store.put(("read",), "k", {"text": "hello"})
    store.put(("unread",), "k", {})
    first, deadline = store.get(("read",), "k"), time.monotonic() + 30
    while store.get(("unread",), "k", refresh_ttl=False) and time.monotonic() < deadline:
        assert store.get(("read",), "k") == first
        time.sleep(0.2)
    assert store.list_namespaces() == [("kept",), ("read",)]
