"""BM25 on a bounded part of the postings of a query's terms."""

from collections.abc import Collection, Sequence

import numpy as np

from echo_memory.projections import terms
from echo_memory.projections.generations import Generation
from echo_memory.recall.ranking.arrays import Array, best_first, sum_by_key

BLOCKS, BLOCKS_A_TERM = 128, 16  # of the newest postings

# The usual length is fixed, so that other facts do not change a fact's score.
_SATURATION, _LENGTH_WEIGHT, _USUAL_LENGTH = 1.2, 0.4, 16


class Keywords:
    def __init__(self, index: Generation, wanted: Collection[int], last_fact: int) -> None:
        self._index, self._last = index, last_fact
        blocks = min(max(1, BLOCKS // (len(wanted) or 1)), BLOCKS_A_TERM)
        found, self.size = terms.postings(index, wanted, blocks, last_fact)
        self.counts = {term: found[term].facts if term in found else 0 for term in wanted}
        self._packed = {term: found[term].packed if term in found else b"" for term in wanted}

    def between(self, wanted: Sequence[int], first: int, last: int) -> list[int]:
        """How many facts between two keys have each term. From now on, those facts are scored too, however old."""
        if common := [term for term in wanted if self.counts[term] * terms.POSTING.size > len(self._packed[term])]:
            for term, block in terms.blocks_between(self._index, common, first, last):
                if block not in self._packed[term]:
                    self._packed[term] += block
        postings, owners = self._postings(wanted)
        within = (postings["fact"] >= first) & (postings["fact"] <= last)
        return list(np.bincount(owners[within], minlength=len(wanted)).tolist())

    def best(self, wanted: Sequence[int], idf: Array, limit: int) -> tuple[Array, Array]:
        """Keys, and their scores against the highest."""
        postings, owners = self._postings(wanted)
        count, length = postings["count"], postings["length"] / _USUAL_LENGTH
        weight = idf[owners] * count / (count + _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length))
        keys, scores = sum_by_key(postings["fact"].astype(np.int64), weight * (postings["fact"] <= self._last))
        best = best_first(scores, limit)
        return keys[best], scores[best] / scores.max(initial=1e-9)

    def _postings(self, wanted: Sequence[int]) -> tuple[Array, Array]:
        """With the index of each one's term."""
        packed = [self._packed[term] for term in wanted]
        lengths = np.fromiter(map(len, packed), np.intp, len(packed)) // terms.POSTING.size
        return np.frombuffer(b"".join(packed), terms.POSTING_FIELDS), np.arange(len(packed)).repeat(lengths)
