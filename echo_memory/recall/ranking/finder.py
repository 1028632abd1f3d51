"""Finds candidates: by meaning, keywords, dates and links. No step reads in proportion to the space or to a hub."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from echo_memory.instants import DAY, Instant, to_datetime, to_instant
from echo_memory.projections import terms, vector_index, vector_outliers, vectors
from echo_memory.projections.candidates import Candidate, Reader
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import views
from echo_memory.projections.graph.views import View
from echo_memory.recall.freshness import Meaning
from echo_memory.recall.mentions import named_in
from echo_memory.recall.ranking import question
from echo_memory.recall.ranking.arrays import Array, best_first, sum_by_key
from echo_memory.recall.ranking.keywords import Keywords
from echo_memory.recall.ranking.pool import Pool
from echo_memory.store import Live
from echo_memory.text.periods import periods

SHORTLIST = 100  # facts fetched whole, before the walk
NEAREST, KEYWORD, DATED = 100, 150, 300  # keys that each channel offers for it
WIDER = 10  # times as many, when most of those are out of view
FURTHER_KEYS, ABOUT_KEYS = 2_500, 700  # of those, looked up
FOCUS_FACTS, FOCUS_EVENTS = 5, 500  # the middle one of so many nearest facts, and the events on each side of it
NAMED = 4  # entities of the question whose links are followed
LINKS, LINKS_A_RELATION = 10, 4  # fetched for each entity
NAMED_LINKS, HOP_LINKS = 400, 150  # read to choose them: for all the question's entities, and for all of one hop
MENTIONS, MENTION_POSTINGS = 5, 40  # facts fetched for a name, from this many postings of its two rarest terms
COMMON = 200  # a term with more facts is no bridge: its newest postings are an arbitrary few
NARROW_FACTS = 1_000  # of a narrow view, compared exactly when the channels offer too few
FROM_INDEX, FROM_INDEX_WIDER = 60, 150  # of the nearest, in a large space; its outliers offer the rest
DAYS_LATE = 7  # things are told after they happen

# What a fact's score adds to itself, and to those written just after and before it.
_OFFSETS, _SPREAD = np.array((0, 1, 2, -1, -2)), np.array((1, 0.3, 0.3, 0.2, 0.2))

Scores = tuple[Array, Array]  # keys, and a score for each


class Finder:
    def __init__(self, live: Live, view: View, meaning: Meaning) -> None:
        query = meaning.query
        self._live = live
        self._view = view
        self._reader = Reader(view, live.terms, live.vectors)
        self._last = view.last_key
        self._tried: set[int] = set()

        self._keywords = keywords = Keywords(live.terms, set(terms.hashes(query)), self._last)
        now = time.time_ns() // 1000 if view.as_of is None else view.as_of
        named = list(dict.fromkeys(entity.root for entity in named_in(live.graph, query)))
        asked = [(to_instant(start), to_instant(end)) for start, end in periods(query, to_datetime(now))]
        self.question = question.parse(query, keywords.counts, keywords.size, meaning.of(live), named, asked)

    def gather(self, limit: int) -> Pool | None:
        """The first candidates, or None if there are none."""
        near, dates = self._by_meaning(NEAREST), self._dated()
        self._focus(near)
        asked, size = self.question, max(SHORTLIST, limit * 3 // 2)
        keys = self._shortlist(near, dates, KEYWORD)
        if self._view.about:
            linked = views.about(self._view, size)
            enough = limit if len(linked) == size else 0  # with fewer, these are all that there is
        else:
            enough = size // 4
            linked = self._linked(asked.named[:NAMED], asked.vector, NAMED_LINKS)
        facts = self.fetch([*keys[:size], *linked, *self._view.likely], asked.vector)
        # Filters, forgotten facts and long chains of corrections can each use up the shortlist.
        if len(keys) > 2 * size and len({fact.shown for fact in facts if fact.key not in linked}) < enough:
            facts += self.fetch(self._further(near, dates, size), asked.vector)
        return Pool(asked, facts, dates) if facts and len(asked.rarity) else None

    def fetch(self, keys: Iterable[int], vector: Array | None) -> list[Candidate]:
        """Those of the facts that are in view and were not fetched before."""
        new = set(keys) - self._tried
        self._tried |= new
        return self._reader.candidates(new, _code(vector)) if new else []

    def beyond(self, entities: Sequence[str], names: Sequence[Collection[int]], wanted: Array | None) -> list[int]:
        """Facts on entities, and facts that mention names, that lie nearest to what is still wanted."""
        return self._linked(entities, wanted, HOP_LINKS) + self._mentioning(names, wanted)

    def _shortlist(self, near: Scores, dates: Mapping[int, Instant], by_keyword: int) -> list[int]:
        """Keys, best first: of facts that do well in some channel, or were written next to one that does."""
        channels = (near, self._keywords.best(self.question.terms.tolist(), self.question.idf, by_keyword))
        keys = [(found[:, None] + _OFFSETS).ravel() for found, _ in channels]
        scores = [(score[:, None] * _SPREAD).ravel() for _, score in channels]
        keys.append(np.fromiter(dates, np.int64, len(dates)))
        scores.append(np.full(len(dates), 1 if len(dates) <= SHORTLIST else 0.3))  # a busy period says little
        distinct, total = sum_by_key(np.concatenate(keys), np.concatenate(scores))
        return list(distinct[best_first(total, len(total))].tolist())

    def _by_meaning(self, limit: int) -> Scores:
        # Weighing the tokens by rarity keeps the search from being about the question's commonest words.
        direction = self.question.direction(np.maximum(self.question.rarity, question.STOP_WORD))
        code, generation = _code(direction), self._live.vectors
        found = self._nearest(generation, code, limit) if generation and code else []
        keys, distances = (
            np.array(list(dict(sorted(found, key=lambda each: -each[1])).items()), np.int64).reshape(-1, 2).T
        )
        worst = distances.max(initial=0) + 1
        return keys, 0.75 * (worst - distances) / (worst - distances.min(initial=worst - 1))

    def _nearest(self, generation: Generation, code: str, limit: int) -> list[tuple[int, float]]:
        if vector_index.exact(generation, self._last):
            return vector_index.nearest(generation, code, limit, self._last)
        found = vector_index.nearest(generation, code, FROM_INDEX if limit <= NEAREST else FROM_INDEX_WIDER, self._last)
        return found + vector_outliers.nearest(generation, code, limit, self._last)

    def _focus(self, near: Scores) -> None:
        """In a large space, weigh the query's words as among the facts that were written around the nearest ones.

        Otherwise a million facts on other subjects would make a word common, and hide its older postings.
        """
        keys, closeness = near
        if self._keywords.size > vector_index.LARGE and len(keys):
            nearest = np.sort(keys[best_first(closeness, FOCUS_FACTS)])
            middle = int(nearest[len(nearest) // 2])
            counts = self._keywords.between(self.question.terms.tolist(), middle - FOCUS_EVENTS, middle + FOCUS_EVENTS)
            self.question = self.question.among(counts, 2 * FOCUS_EVENTS + 1)

    def _dated(self) -> dict[int, Instant]:
        """Facts from the question's periods or soon after, each with its date that is nearest to one."""
        asked = self.question.periods
        if not asked:
            return {}
        found = views.dated(self._view, [(a - DAY, b + DAYS_LATE * DAY) for a, b in asked], DATED // len(asked))
        return dict(sorted(found, key=lambda each: -min(max(a - each[1], each[1] - b) for a, b in asked)))

    def _further(self, near: Scores, dates: Mapping[int, Instant], limit: int) -> list[int]:
        """From a wider search, the first keys that give a result, each of which counts once."""
        if self._view.about:  # the names are in the query, so the entities' facts are among the first
            keys = self._shortlist(near, dates, WIDER * KEYWORD)[:ABOUT_KEYS]
        else:
            keys = self._shortlist(self._by_meaning(WIDER * NEAREST), dates, WIDER * KEYWORD)[:FURTHER_KEYS]
        first: dict[int, int] = {}
        for key, shown in views.stand_ins(self._view, keys, WIDER * limit):
            first.setdefault(shown, key)
        found = list(first.values())[:limit]
        return found + self._nearest_in_view(limit - len(found))

    def _nearest_in_view(self, limit: int) -> list[int]:
        """Among the newest facts of a project or a time, which may be too few for any channel to have offered one."""
        view = self._view
        if not limit or view.about or (view.project is None and view.valid_at is None):
            return []
        distances = self._reader.distances(views.newest(view, NARROW_FACTS), _code(self.question.vector))
        return sorted(distances, key=lambda key: (distances[key], -key))[:limit]

    def _linked(self, entities: Sequence[str], wanted: Array | None, read: int) -> list[int]:
        """The links of each entity that lie nearest, with few of any one relation."""
        if not entities:
            return []
        costs, seen = defaultdict(list), Counter[tuple[str, int, bool]]()
        for entity, key, relation, incoming, distance in sorted(
            set(self._reader.links(entities, _code(wanted), read)), key=lambda link: (link.distance, -link.key)
        ):
            if (nth := seen[entity, relation, incoming]) < LINKS_A_RELATION:
                seen[entity, relation, incoming] = nth + 1
                costs[entity].append((distance + 6 * incoming + 4 * nth, -key))  # in bits of the code
        return [-key for links in costs.values() for _, key in sorted(links)[:LINKS]]

    def _mentioning(self, names: Sequence[Collection[int]], wanted: Array | None) -> list[int]:
        """Facts that use a name's rarer terms, whichever entities they are on."""
        if not names:
            return []
        postings, _ = terms.postings(self._live.terms, {term for name in names for term in name}, 1, self._last)
        rare = {term: found for term, found in postings.items() if found.facts <= COMMON}
        groups = []
        for name in names:
            rarest = sorted((rare[term] for term in name if term in rare), key=lambda found: found.facts)[:2]
            keys = [np.frombuffer(found.packed, terms.POSTING_FIELDS)["fact"][-MENTION_POSTINGS:] for found in rarest]
            groups.append({key for each in keys for key in each.tolist()} - self._tried)
        distances = self._reader.distances(set().union(*groups), _code(wanted)) if any(groups) else {}
        return [key for group in groups for key in sorted(group, key=lambda key: (distances[key], -key))[:MENTIONS]]


def _code(vector: Array | None) -> str | None:
    return None if vector is None else vectors.code_of(vector)
