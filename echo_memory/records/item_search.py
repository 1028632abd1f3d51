"""Searches the items below a namespace. A query only puts them in order: it leaves none out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import orjson

from echo_memory.arguments import MAX_TEXT
from echo_memory.projections import vectors
from echo_memory.projections.candidates import Reader
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import items, records
from echo_memory.projections.graph.items import ItemView
from echo_memory.projections.graph.records import Version
from echo_memory.recall.freshness import Meaning
from echo_memory.records.tenant import Tenant
from echo_memory.store import Live

Test = Callable[[dict[str, Any]], bool]

RANKED = 200  # whatever page is asked for, so that pages neither overlap nor leave gaps
COMPARED = 5_000  # the newest so many are compared with the query one by one. Older ones are found by the indexes
_AT_ONCE = 200
# Items are no conversation and no graph, so what was written next to one, or links to it, must not move it.
_OWN_SIGNALS = ("cosine", "best_of_each")


def search(
    tenant: Tenant, prefix: str, query: str | None, test: Test | None, start: int, stop: int
) -> list[tuple[Version, float | None]]:
    asked = (query or "").strip()[:MAX_TEXT].replace("\0", " ").encode(errors="replace").decode()

    def answer(live: Live, meaning: Meaning) -> list[tuple[Version, float | None]]:
        graph, scores = live.graph, {}
        if test:
            keys = list(islice(_passing(graph, prefix, test), None if asked else stop))
        else:
            keys = items.newest(graph, prefix, max(stop + RANKED, COMPARED) if asked else stop)
        if asked and keys:
            scores = _scores(live, ItemView(graph, prefix=prefix, among=keys if test else None), keys, meaning)
        page = [*scores, *(key for key in keys if key not in scores)][start:stop]
        return [(version, scores.get(version.fact_key)) for version in _versions(graph, page)]

    return tenant.search(asked, answer) or []


def _passing(graph: Generation, prefix: str, test: Test) -> Iterator[int]:
    versions = _versions(graph, items.newest(graph, prefix, None))
    return (each.fact_key for each in versions if test(orjson.loads(each.content or "")[0]))


def _versions(graph: Generation, keys: list[int]) -> Iterator[Version]:
    """With their contents, of which only one large one is held at a time."""
    for start in range(0, len(keys), _AT_ONCE):
        found = records.at_keys(graph, batch := keys[start : start + _AT_ONCE])
        for version in map(found.__getitem__, batch):
            yield version if version.content else records.of_facts(graph, [version.fact_id])[version.fact_id]


def _scores(live: Live, view: ItemView, keys: list[int], meaning: Meaning) -> dict[int, float]:
    """The indexes cover the whole space, where a small namespace is crowded out. So its nearest items are added."""
    from echo_memory.recall.ranking import rank  # loads numpy
    from echo_memory.recall.ranking.weights import WEIGHTS

    reading, likely = meaning.of(live), keys[:COMPARED]
    if reading and len(likely) > RANKED:
        distances = Reader(view, live.terms, live.vectors).distances(likely, vectors.code_of(reading.embedding.vector))
        likely.sort(key=distances.__getitem__)
    hits = rank(live, replace(view, likely=likely[:RANKED]), meaning, RANKED, only_order=True)
    most = sum(WEIGHTS[name] for name in _OWN_SIGNALS)
    scores = {hit.key: sum(hit.signals[name] for name in _OWN_SIGNALS) / most for hit in hits}
    return dict(sorted(scores.items(), key=lambda each: (-each[1], -each[0])))
