"""What a write points out without acting on it: names spelled alike, and facts that may be outdated."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import chain, zip_longest

from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import entities, facts
from echo_memory.projections.graph.entities import Entity
from echo_memory.projections.graph.facts import Fact, Slot
from echo_memory.text.names import likeness, name_key
from echo_memory.text.terms import terms
from echo_memory.writing.results import AmbiguousEntity, Candidate, PossibleConflict

CANDIDATES = 5
CONFLICTS_PER_FACT = 5
CONFLICTS_PER_CALL = 25
_CONSIDERED = 12  # of the newest facts in a slot


def near_matches(graph: Generation, new: Sequence[Entity]) -> list[AmbiguousEntity]:
    """The older entities that each of these may be a spelling of."""
    if not new:
        return []
    keys = {entity.id: name_key(entity.name) for entity in new}
    blocks = entities.spelled_like(graph, keys.values())
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for entity, key in keys.items():
        for other, other_key in blocks[key]:
            if other != entity and (score := likeness(key, other_key)):
                scores[entity][other] = max(score, scores[entity].get(other, 0))
    others = entities.by_id(graph, set(chain(*scores.values()))) if scores else {}
    found = []
    for mine in new:
        alike = [others[other] for other in scores[mine.id]]
        older = [other for other in alike if other.key < mine.key and other.root != mine.root]
        older.sort(key=lambda other: (-scores[mine.id][other.id], other.key))
        if candidates := [Candidate(e.id, e.name, e.type, scores[mine.id][e.id]) for e in older[:CANDIDATES]]:
            found.append(AmbiguousEntity(mine.name, candidates))
    return found


def rivals(graph: Generation, unmarked: Sequence[tuple[Fact, Slot]], spared: Collection[str]) -> list[list[Fact]]:
    """For each fact, the current ones that `replaces` would have retired, those most like it first."""
    if not unmarked:
        return []
    edges = {(source, slot.relation_hash, fact.target) for fact, slot in unmarked for source in slot.sources}
    by_slot = defaultdict(list)
    for old in facts.newest_in(graph, edges, _CONSIDERED):
        if old.id not in spared:
            by_slot[old.source, facts.relation_hash(old.relation)].append((old, _words(old.sentence)))
    found = []
    for fact, slot in unmarked:
        words = _words(fact.sentence)
        ranked = sorted(
            (len(words & theirs) / (len(words | theirs) or 1) + (old.target == fact.target), old.key, old)
            for source in slot.sources
            for old, theirs in by_slot[source, slot.relation_hash]
            if old.dated_at is None or old.dated_at <= fact.stated_at
        )
        found.append([old for _, _, old in reversed(ranked)])
    return found


@lru_cache(maxsize=256)  # a slot's newest facts are rivals of write after write
def _words(sentence: str) -> frozenset[str]:
    return frozenset(terms(sentence))


def possible_conflicts(each_facts_rivals: Sequence[Sequence[Fact]]) -> list[PossibleConflict]:
    """Each fact's likeliest rival comes before any fact's second."""
    ranks = zip_longest(*(found[:CONFLICTS_PER_FACT] for found in each_facts_rivals))
    chosen = {fact.id: fact.sentence for rank in ranks for fact in rank if fact}
    return [PossibleConflict(*each) for each in chosen.items()][:CONFLICTS_PER_CALL]
