"""What a write points out without acting on it: names spelled alike, and facts that may be outdated."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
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
    by_slot: dict[tuple[str, int], list[Fact]] = defaultdict(list)
    by_edge: dict[tuple[str, int, str], list[Fact]] = defaultdict(list)
    for old in sorted(facts.newest_in(graph, edges, _CONSIDERED), reverse=True):
        if old.id not in spared:
            relation = facts.relation_hash(old.relation)
            by_slot[old.source, relation].append(old)
            by_edge[old.source, relation, old.target].append(old)
    found = []
    for fact, slot in unmarked:
        # Not all that was read for the call, which on a hub would have every fact compared with every other's rivals.
        near = {
            old.key: old
            for source in slot.sources
            for old in by_slot[source, slot.relation_hash][:_CONSIDERED]
            + by_edge[source, slot.relation_hash, fact.target]
            if old.dated_at is None or old.dated_at <= fact.stated_at
        }
        found.append(sorted(near.values(), key=partial(_likeness, fact), reverse=True))
    return found


def _likeness(fact: Fact, old: Fact) -> tuple[float, int]:
    words, theirs = _words(fact.sentence), _words(old.sentence)
    return len(words & theirs) / (len(words | theirs) or 1) + (old.target == fact.target), old.key


@lru_cache(maxsize=256)  # a slot's newest facts are rivals of write after write
def _words(sentence: str) -> frozenset[str]:
    return frozenset(terms(sentence))


def possible_conflicts(each_facts_rivals: Sequence[Sequence[Fact]]) -> list[PossibleConflict]:
    """Each fact's likeliest rival comes before any fact's second."""
    ranks = zip_longest(*(found[:CONFLICTS_PER_FACT] for found in each_facts_rivals))
    chosen = {fact.id: fact.sentence for rank in ranks for fact in rank if fact}
    return [PossibleConflict(*each) for each in chosen.items()][:CONFLICTS_PER_CALL]
