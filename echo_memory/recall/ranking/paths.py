"""Looks for chains of facts that together cover the question, and fetches what lies beyond the best of them."""

from typing import NamedTuple

import numpy as np

from echo_memory.projections import terms
from echo_memory.recall.ranking.arrays import Array, best_first, flatten, group_sizes, membership
from echo_memory.recall.ranking.finder import Finder
from echo_memory.recall.ranking.pool import CROWD, Pool

FRONTIER = (8, 3, 3)  # entities opened in each hop
BEAM = 24
LONGEST = 4

# In shares of the question's coverage:
ANCHOR = 0.25  # gained by starting at its most specific entity
STEP, BACKWARD, BY_MENTION, BY_FAN = 0.04, 0.03, 0.06, 0.02  # the costs of a step
SLACK = 0.25  # paths further than this behind the best are not followed
ANSWERED = 0.8  # a path that covers this much ends the walk
_ANY_GAIN = 1e-4


class Paths(NamedTuple):
    best: Array  # for each fact, the score of the best path through it
    alone: Array  # its score as a path of its own
    leading: list[Array]  # the best paths, best first, as indexes in the pool


def walk(finder: Finder, pool: Pool) -> Paths:
    question, opened = pool.question, set(pool.question.named)
    paths = _search(pool)
    for hop, width in enumerate(FRONTIER):
        if not paths.leading or pool.cover[paths.leading[0]].max(0) @ pool.weights > ANSWERED:
            break
        ends = [pool.facts[path[-1]] for path in paths.leading]
        frontier: dict[str, bytes] = {}
        for end in ends:
            for entity, name in ((end.target, end.target_terms), (end.source, end.source_terms)):
                if entity not in opened and len(frontier) < width:
                    frontier[entity] = name
        if not frontier:
            break
        opened.update(frontier)
        wanted = question.direction(pool.rarity * (1.05 - pool.cover[paths.leading[0][0]]))
        # Extracted graphs are full of gaps, so the first hop also crosses by shared episodes and by mentions.
        asked = set(question.terms.tolist())
        names = [rest for name in frontier.values() if hop == 0 and (rest := set(terms.unpack(name)) - asked)]
        keys = [end.key + offset for end in ends[:4] for offset in range(-3, 4) if hop == 0]
        if not (facts := finder.fetch(keys + finder.beyond(list(frontier), names, wanted), wanted)):
            break
        pool.add(facts)
        before, paths = paths, _search(pool)
        # The first hop may only build a bridge. After a later one that gains nothing, the walk is astray.
        if hop and paths.best.max() < before.best.max() + _ANY_GAIN:
            break
    return paths


def _search(pool: Pool) -> Paths:
    """A beam search among the candidates."""
    bonus = ANCHOR * np.maximum(pool.anchored(pool.source), 0.6 * pool.anchored(pool.target))
    coverage = pool.cover @ pool.weights
    alone = coverage + bonus
    best = alone.copy()
    heads = best_first(np.where(pool.current, alone, -1), BEAM)
    if not pool.walkable[heads[0]]:  # the answer lies in a stream, where one fact leads to no other
        return Paths(best, alone, [])
    heads = heads[pool.walkable[heads]]
    costs = _step_costs(pool)
    paths, cover, bonus = heads[:, None], pool.cover[heads], bonus[heads]
    found, found_scores = list(paths), [alone[heads]]
    for length in range(2, LONGEST + 1):
        steps = costs[paths[:, -1]]
        steps[np.arange(len(paths))[:, None], paths] = np.inf
        path, fact = np.nonzero(steps < np.inf)
        if not len(path):
            break
        paths = np.column_stack((paths[path], fact))
        cover, bonus = np.maximum(cover[path], pool.cover[fact]), bonus[path] - steps[path, fact]
        joint, single = cover @ pool.weights, coverage[paths].max(1)
        scores = joint + bonus
        # A fact gains nothing from merely hanging on to one that answers as well by itself.
        adds = joint - single > np.where(single > ANSWERED, STEP, _ANY_GAIN)
        np.maximum.at(best, paths.ravel(), (scores * adds).repeat(length))
        kept = np.argsort(-scores, kind="stable")[:BEAM]
        paths, cover, bonus = paths[kept], cover[kept], bonus[kept]
        found += list(paths)
        found_scores.append(scores[kept])
    scores = np.concatenate(found_scores)
    floor = max(scores.max(), alone[pool.current].max()) - SLACK
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= floor)]
    return Paths(best, alone, [found[index] for index in order.tolist()])


def _step_costs(pool: Pool) -> Array:
    """What it costs to go from one fact to another: infinite if nothing links them.

    Fans are counted among the candidates, so a hub is dear only where it offers many edges of one kind.
    """
    fan_in = group_sizes(pool.relation ^ pool.target, pool.current)
    by_source = (STEP + BY_FAN * np.log(pool.fan)).astype(np.float32)
    by_target = np.where(fan_in > CROWD, np.inf, STEP + BACKWARD + BY_FAN * np.log(fan_in))
    costs: Array = np.where(_mentions(pool), by_source + np.float32(BACKWARD + BY_MENTION), np.float32(np.inf))
    named = len(pool.question.named)
    for leave, extra in ((pool.target, 0), (pool.source, BACKWARD)):
        leave = np.where(leave < named, -1, leave)  # the question's own entities are no bridges
        for enter, cost in ((pool.source, by_source), (pool.target, by_target)):
            here, there = np.divmod(np.flatnonzero(leave[:, None] == enter), len(pool.facts))
            costs[here, there] = np.minimum(costs[here, there], cost[there] + extra)
    costs[~pool.walkable] = costs[:, ~pool.walkable] = np.inf
    return costs


def _mentions(pool: Pool) -> Array:
    """Whether either of two facts has all the terms of a name of the other's entities."""
    named = len(pool.question.named)
    names = [b""] * named + [pool.name_terms[entity] for entity in range(named, len(pool.entities))]
    hashes, owners = flatten(names)
    vocabulary, places = np.unique(hashes, return_inverse=True)
    has = membership([fact.terms for fact in pool.facts], vocabulary).T.astype(bool)
    mentioned = np.zeros((len(names), len(pool.facts)), bool)
    if len(hashes):
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        mentioned[owners[starts]] = np.logical_and.reduceat(has[places], starts)
    counts = mentioned.sum(1)
    mentioned[(counts < 2) | (counts > CROWD)] = False
    either: Array = mentioned[pool.source] | mentioned[pool.target]
    return either | either.T
