"""Answers `trace_cause`: follows the causal hints that callers gave. Nothing here infers a cause."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from echo_memory.projections.graph import causal, entities, views
from echo_memory.projections.graph.causal import Link
from echo_memory.projections.graph.entities import Entity
from echo_memory.projections.graph.facts import Fact
from echo_memory.projections.graph.views import View
from echo_memory.recall.freshness import Meaning
from echo_memory.recall.mentions import named_in
from echo_memory.recall.query import each_space
from echo_memory.recall.reply import Hit, present
from echo_memory.recall.requests import TraceCause
from echo_memory.recall.results import Anchor, RecalledFact, Traced
from echo_memory.replies import to_json
from echo_memory.scopes import Caller
from echo_memory.store import Live, Store
from echo_memory.text.names import mentions, name_key

ANCHORS = 3
CHAINS = 20  # in each direction, and so also the links followed from one entity
MAX_CHARS = 20_000
NEARLY = 0.7  # of the best similarity to a question

Follow = Callable[[View, Collection[str], int], list[Link]]
Chain = tuple[int, ...]


def trace_cause(store: Store, caller: Caller, request: TraceCause) -> Traced:
    meaning = Meaning(store, request.subject, remote=caller.remote)
    parts = each_space(store, caller, request.scope, meaning, lambda live, scope: _trace(live, scope, request, meaning))
    traced = Traced(
        anchors=[anchor for part in parts for anchor in part.anchors],
        causes=[chain for part in parts for chain in part.causes],
        effects=[chain for part in parts for chain in part.effects],
        contradictions=[fact for part in parts for fact in part.contradictions],
        truncated=any(part.truncated for part in parts),
        degraded=meaning.degraded,
    )
    return traced if len(to_json(traced)) <= MAX_CHARS else _shortened(replace(traced, truncated=True))


def _shortened(traced: Traced) -> Traced:
    """Drops the last item of the largest part or, if that is its only chain, the chain's far end, until it fits."""
    parts: list[list[Any]] = [traced.causes, traced.effects, traced.contradictions]
    lengths: dict[str, int] = {}

    def length(item: list[Any] | RecalledFact) -> int:
        """With the comma after it."""
        if isinstance(item, list):
            return max(1, sum(map(length, item))) + 2
        return lengths.get(item.fact_id) or lengths.setdefault(item.fact_id, len(to_json(item)) + 1)

    room = MAX_CHARS - len(to_json(traced)) + length(parts)
    while any(parts) and length(parts) > room:
        largest = max(parts, key=length)
        only_chain = len(largest) == 1 and isinstance(largest[0], list) and len(largest[0]) > 1
        (largest[0] if only_chain else largest).pop()
    return traced


def _trace(live: Live, scope: str | None, request: TraceCause, meaning: Meaning) -> Traced:
    view = View(live.graph)
    anchors = _anchors(live, view, request, meaning)
    roots = [anchor.root for anchor in anchors]
    upstream, downstream = request.direction != "downstream", request.direction != "upstream"
    causes = _chains(view, roots if upstream else [], causal.causes_of, request.max_hops)
    effects = _chains(view, roots if downstream else [], causal.effects_of, request.max_hops)
    against = _links(view, roots, causal.contradictions_of)
    contradictions = list(dict.fromkeys(key for links in against.values() for key, _ in links))

    keys = list({*contradictions[:CHAINS], *(key for chain in causes[:CHAINS] + effects[:CHAINS] for key in chain)})
    facts = dict(zip(keys, present(view, [Hit(key, 1, ["cause"]) for key in keys], scope), strict=True))

    def shown(chain: Iterable[int]) -> list[RecalledFact]:
        return [facts[key] for key in chain]

    return Traced(
        anchors=[Anchor(anchor.id, anchor.name) for anchor in anchors],
        causes=list(map(shown, causes[:CHAINS])),
        effects=list(map(shown, effects[:CHAINS])),
        contradictions=shown(contradictions[:CHAINS]),
        truncated=max(len(causes), len(effects), len(contradictions)) > CHAINS,
    )


def _anchors(live: Live, view: View, request: TraceCause, meaning: Meaning) -> list[Entity]:
    """The entity of that name or, for a question, those with causal links that it names or that its answers do."""
    key = name_key(request.subject)
    if named := entities.by_name(live.graph, [key]):
        return entities.best_bearers(named[key])[:ANCHORS]
    from echo_memory.recall.ranking import rank  # loads numpy

    hits = rank(live, view, meaning, 5)
    if not hits:
        return []
    ends = []
    for fact in _answers(view, hits):
        # Start from the end of a causal fact at which the chain will include it.
        source_is_cause = fact.causal_hint == "led_to"
        source_first = source_is_cause == (request.direction == "downstream")
        ends += [fact.source, fact.target] if source_first else [fact.target, fact.source]
    found = entities.by_id(live.graph, ends)
    return _with_links(view, named_in(live.graph, request.subject), [found[end] for end in ends], request.direction)


def _answers(view: View, hits: Sequence[Hit]) -> list[Fact]:
    """The hits that match nearly as well as any, and those on an entity named after one of the first's.

    The others only fill up a list of results, and their chains would explain something else.
    """
    found = views.with_authors(view, [hit.key for hit in hits]).facts
    facts = [found[hit.key][0] for hit in hits]
    least = NEARLY * max(hit.similarity for hit in hits)
    subjects = {name_key(facts[0].source_name), name_key(facts[0].target_name)}
    return [
        fact
        for hit, fact in zip(hits, facts, strict=True)
        if hit.similarity >= least or subjects.intersection(mentions(fact.source_name) + mentions(fact.target_name))
    ]


def _with_links(view: View, named: list[Entity], found: list[Entity], direction: str) -> list[Entity]:
    """Those that have links to follow. One that was only found must not be on the chains of one before it."""
    roots = {entity.root for entity in named + found}
    every = [_links(view, roots, follow) for follow in (causal.causes_of, causal.effects_of, causal.contradictions_of)]
    wanted = {"upstream": every[:1], "downstream": every[1:2]}.get(direction, every)
    chosen, reached = {}, set()
    for entity in named + found:
        if (entity in named or entity.root not in reached) and any(links[entity.root] for links in wanted):
            chosen[entity.root] = entity
            ahead = [entity.root]
            while ahead:
                reached.add(root := ahead.pop())
                ahead += [end for links in every for _, end in links[root] if end not in reached]
    return list(chosen.values())[:ANCHORS]


def _chains(view: View, starts: list[str], follow: Follow, max_hops: int) -> list[Chain]:
    """Chains from the anchors outwards, each as long as it goes. One that comes back on itself ends there."""
    finished: list[Chain] = []
    growing: list[tuple[Chain, tuple[str, ...]]] = [((), (start,)) for start in dict.fromkeys(starts)]
    for _ in range(max_hops):
        links = _links(view, {visited[-1] for _, visited in growing}, follow)
        longer = []
        for chain, visited in growing:
            if not links[visited[-1]] and chain:
                finished.append(chain)
            for key, end in links[visited[-1]]:
                if end in visited:
                    finished.append((*chain, key))
                else:
                    longer.append(((*chain, key), (*visited, end)))
        growing = longer[: CHAINS + 1]
    return sorted(finished + [chain for chain, _ in growing], key=len, reverse=True)


def _links(view: View, roots: Collection[str], follow: Follow) -> dict[str, list[tuple[int, str]]]:
    """For each group of merged entities, by its root: (a fact, the root at its other end), newest first."""
    found = defaultdict(list)
    if roots:
        groups = entities.merged_into(view.graph, roots)
        root_of = {member: root for root, members in groups.items() for member in members}
        links = follow(view, root_of, CHAINS + 1)
        ends = entities.by_id(view.graph, {link.end for link in links}) if links else {}
        for link in links:
            found[root_of[link.start]].append((link.key, ends[link.end].root))
    return found
