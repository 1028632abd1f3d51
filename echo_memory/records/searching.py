"""Searches records, and the items below a namespace.

The indexes cover the whole space, where other facts can crowd these out. So the ranker is also told of likely ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import orjson

from echo_memory.arguments import MAX_TEXT
from echo_memory.projections import vectors
from echo_memory.projections.candidates import Reader
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import items, records
from echo_memory.projections.graph.items import ItemView
from echo_memory.projections.graph.records import RecordView, Version
from echo_memory.projections.graph.views import View
from echo_memory.recall.freshness import Meaning
from echo_memory.records import presenting, requests
from echo_memory.records.results import Found
from echo_memory.records.tenant import Tenant, spans
from echo_memory.store import Live

Test = Callable[[dict[str, Any]], bool]

RANKED = 200  # likely ones. Also the items ranked, whatever the page, so that pages neither overlap nor leave gaps
COMPARED = 5_000  # so many are compared with the query one by one. Further ones are found by the indexes
_AT_ONCE = 200
# Items are no conversation and no graph, so what was written next to one, or links to it, must not move it.
_OWN_SIGNALS = ("cosine", "best_of_each")


def search_records(tenant: Tenant, request: requests.Search) -> Found:
    from echo_memory.recall.ranking import rank  # loads numpy

    def answer(live: Live, meaning: Meaning) -> Found:
        graph, count = live.graph, request.match_count
        view = RecordView(graph, entity_type=request.entity_type, category=request.category)

        def some(most: int) -> list[int]:
            parts = (records.some_keys(graph, span, request.category, most) for span in spans(request.entity_type))
            return list(islice(chain.from_iterable(parts), most))

        def ranked(likely: list[int]) -> dict[int, float]:
            # More are ranked than are wanted, as the threshold is on similarity alone, and the order is not.
            hits = rank(live, replace(view, likely=likely), meaning, 2 * count)
            return {hit.key: hit.similarity for hit in hits if hit.similarity >= request.match_threshold}

        if len(keys := some(RANKED + 1)) <= RANKED:
            similar = ranked(keys) if keys else {}
        elif len(similar := ranked([])) < count:
            similar = ranked(_nearest(live, view, some(COMPARED), meaning))
        versions = records.at_keys(graph, list(similar)[:count])
        shown = presenting.fitting(graph, [versions[key] for key in similar if key in versions], records.of_facts)
        results = [replace(presenting.record(v, tenant.id), similarity=round(similar[v.fact_key], 3)) for v in shown]
        return Found(request.query, len(results), results, len(shown) < len(versions), meaning.degraded)

    return tenant.search(request.query, answer) or Found(request.query, 0, [])


def search_items(
    tenant: Tenant, prefix: str, query: str | None, test: Test | None, start: int, stop: int
) -> list[tuple[Version, float | None]]:
    """A query only puts them in order: it leaves none out."""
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
    from echo_memory.recall.ranking import rank  # loads numpy
    from echo_memory.recall.ranking.weights import WEIGHTS

    likely = _nearest(live, view, keys[:COMPARED], meaning)
    hits = rank(live, replace(view, likely=likely), meaning, RANKED, only_order=True)
    most = sum(WEIGHTS[name] for name in _OWN_SIGNALS)
    scores = {hit.key: sum(hit.signals[name] for name in _OWN_SIGNALS) / most for hit in hits}
    return dict(sorted(scores.items(), key=lambda each: (-each[1], -each[0])))


def _nearest(live: Live, view: View, keys: list[int], meaning: Meaning) -> list[int]:
    if (reading := meaning.of(live)) and len(keys) > RANKED:
        distances = Reader(view, live.terms, live.vectors).distances(keys, vectors.code_of(reading.embedding.vector))
        keys = sorted(keys, key=distances.__getitem__)
    return keys[:RANKED]
