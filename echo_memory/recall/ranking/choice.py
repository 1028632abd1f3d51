"""Scores the candidates, and chooses the results."""

from itertools import combinations

import numpy as np

from echo_memory.recall.ranking.arrays import Array, membership
from echo_memory.recall.ranking.pool import CROWD, Pool
from echo_memory.recall.ranking.signals import Signals, term_share
from echo_memory.recall.ranking.weights import WEIGHTS
from echo_memory.recall.reply import Hit

STRAY = 0.15  # a fact with a lower cosine needs another tie to the question
BEHIND = 7  # and one whose total is further than this behind the best needs one of its words
AS_GOOD = 0.75  # of another fact's coverage
FEW, VERY_FEW = 8, 3  # candidates with one source and relation
ALIKE = 0.35  # the cosine of two sentences' codes
_CODE_COSINE = 0.8  # of a vector with its own signs
_FALL = 8  # a fact this far behind the best has 1/e of its score


def choose(pool: Pool, signals: Signals, evidence: dict[str, float], limit: int, *, strays: bool) -> list[Hit]:
    parts = np.stack([signals[name] * weight for name, weight in WEIGHTS.items()])
    totals = parts.sum(0)
    ties = ties_to_question(pool, signals)
    chosen = order(pool, signals, totals, limit, None if strays else ties)
    if not chosen:
        return []
    # The best hit's score says how well it matches in itself, so that the hits of several spaces can be merged.
    quality = np.clip((evidence["cosine"] / _CODE_COSINE + evidence["coverage"]) / 2, 0.01, 1)
    ranked = np.sort(totals[chosen])[::-1]
    scores = (quality * np.exp((ranked - ranked[0]) / _FALL)).tolist()
    similarity = np.where(pool.windows, pool.cosine / _CODE_COSINE, term_share(pool)).clip(0, 1)
    return [
        Hit(
            key=pool.facts[index].shown,
            score=score,
            matched=[name for name, tied in ties.items() if tied[index]] or ["entity"],
            similarity=float(similarity[index]),
            earlier=_earlier(pool, signals["coverage"], index),
            signals=dict(zip(WEIGHTS, parts[:, index].tolist(), strict=True)),
        )
        for index, score in zip(chosen, scores, strict=True)
    ]


def order(pool: Pool, signals: Signals, totals: Array, limit: int, ties: Signals | None) -> list[int]:
    """The best candidates: each successor once, and the newer first among equals. Given `ties`, no strays."""
    ranking = np.lexsort((-pool.key, -pool.stated_at, -totals.round(2)))
    if ties:
        ranking = ranking[np.any(list(ties.values()), axis=0)[ranking]]
        ranking = ranking[ties["keyword"][ranking] | (totals[ranking] >= totals[ranking[:1]] - BEHIND)]
    first: dict[int, int] = {}
    for index in ranking.tolist():
        first.setdefault(pool.facts[index].shown, index)
        if len(first) == limit + FEW:  # a newer rival may move up from just below the limit
            break
    chosen = list(first.values())
    kinds, current = pool.kind[chosen].tolist(), np.flatnonzero(pool.current[chosen]).tolist()
    dates = {index: (pool.facts[index].stated_at, pool.facts[index].episode) for index in chosen}
    coverage = signals["coverage"].tolist()
    for upper, lower in combinations(current, 2):
        old, new = chosen[upper], chosen[lower]
        rivals = kinds[upper] == kinds[lower] and dates[new] > dates[old] and upper < limit
        if rivals and coverage[new] >= AS_GOOD * coverage[old] and _may_correct(pool, new, old):
            chosen[upper], chosen[lower] = new, old
    return chosen[:limit]


def _may_correct(pool: Pool, new: int, old: int) -> bool:
    """Whether a newer fact with the same source and relation answers as well: it may be an unmarked correction."""
    if pool.fan[old] > CROWD or pool.lateness[new] > pool.lateness[old]:
        return False
    missed = pool.term_hits[new] < pool.term_hits[old]
    if not missed.any():
        alike = pool.question.vector is not None and pool.vectors[new] @ pool.vectors[old] >= ALIKE
        return bool(alike or pool.fan[old] <= FEW)
    # In other words, it still does if the question asks for this very relation, and not for the old target.
    label, target = membership([pool.facts[old].label_terms, pool.facts[old].target_terms], pool.question.terms)
    return bool(pool.fan[old] <= VERY_FEW and label.any() and not target[missed].any())


def ties_to_question(pool: Pool, signals: Signals) -> Signals:
    return {
        "keyword": pool.term_hits.any(1),
        "vector": pool.cosine > STRAY,
        "entity": pool.anchored(np.minimum(pool.source, pool.target)) > 0,
        "date": pool.lateness == 0,
        "context": signals["answers"] > 0.1,
        "graph": signals["best_path"] + signals["pagerank"] > 0.1,
    }


def _earlier(pool: Pool, coverage: Array, index: int) -> int | None:
    """The replaced fact that matches better than the result that stands for it, if there is one."""
    kin = np.flatnonzero(pool.shown == pool.shown[index])
    old, own = kin[~pool.current[kin]], kin[pool.current[kin]]
    if not len(old):
        return None
    best = old[np.lexsort((pool.key[old], coverage[old]))[-1]]
    if (
        len(own)
        and coverage[own[0]] >= AS_GOOD * coverage[best]
        and (pool.term_hits[own] >= pool.term_hits[best]).all()
    ):
        return None
    return int(pool.key[best])
