"""The candidates fetched so far, as columns, and how well each covers each part of the question."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from echo_memory.instants import DAY, Instant
from echo_memory.projections.candidates import Candidate
from echo_memory.recall.ranking.arrays import Array, group_sizes, membership, signs
from echo_memory.recall.ranking.question import STOP_WORD, Question

UNRELATED, SAME = 0.15, 0.75  # the range of a token's similarity to a token's code
SPELLED_OUT = 0.7  # the coverage of a token whose word a fact has, where its codes cannot show that
CROWD = 25  # more candidates than this with one source and relation are a stream of events, not a graph
_CHUNK_TOKENS = 512  # unpacked at a time, which keeps them in the processor's cache
_ONE_THREAD = 2**18  # multiplications: OpenBLAS gives a larger product to threads, which then spin on every core


class Pool:
    def __init__(self, question: Question, facts: Sequence[Candidate], dates: Mapping[int, Instant]) -> None:
        """`dates` are those for which facts were found, which may be neither their first nor their last."""
        self.question = question
        self.facts: list[Candidate] = []
        self.entities = {entity: number for number, entity in enumerate(question.named)}  # numbered as met
        self.name_terms: dict[int, bytes] = {}  # by entity number
        self._dates = dates
        self._numbers = np.empty((0, 8), np.int64)
        self._ends = np.empty((0, 2), np.int64)
        self.rarity = question.shares(np.maximum(question.rarity, STOP_WORD))
        self.cover = np.empty((0, len(self.rarity)), np.float32)
        self.add(facts)

        # A part also weighs by how few candidates have it, which no amount of unrelated history can change.
        local = 0.1 - np.log(0.02 + 0.98 * (self.cover**2).mean(0))
        self.weights = question.shares(np.sqrt(self.rarity * local * np.where(question.rarity, 1, STOP_WORD)))
        names = [self.name_terms.get(number, b"") for number in range(len(question.named))]
        specific = membership(names, question.terms) @ question.idf + [1e-3 * bool(name) for name in names]
        self._anchors = np.append(specific / specific.max(initial=1e-9), 0)

    def add(self, facts: Sequence[Candidate]) -> None:
        self.facts += facts
        entities, ends = self.entities, []
        for fact in facts:
            source = entities.setdefault(fact.source, len(entities))
            target = entities.setdefault(fact.target, len(entities))
            self.name_terms[source], self.name_terms[target] = fact.source_terms, fact.target_terms
            ends.append((source, target))
        self._ends = np.concatenate((self._ends, ends))
        self._numbers = np.concatenate((self._numbers, [fact[:8] for fact in facts]))
        self.source, self.target = self._ends.T
        self.key, self.shown, self.episode, self.relation = self._numbers.T[:4]
        self.valid_from, self.stated_at, self.traits, self.windows = self._numbers.T[4:]
        self.cover = np.concatenate((self.cover, self._coverage(facts, self.windows[-len(facts) :])))
        self.current = self.key == self.shown
        self.kind = self.relation ^ self.source  # relations are hashes, so this stands for the pair
        self.fan = group_sizes(self.kind, self.current)
        self.walkable = self.current & (self.fan <= CROWD)
        for name in ("vectors", "cosine", "lateness"):
            self.__dict__.pop(name, None)

    @property
    def term_hits(self) -> Array:
        return self.cover[:, len(self.question.tokens) :]

    def anchored(self, entities: Array) -> Array:
        """How specific a name of the question each entity is: 1 for the rarest, 0 if it is not named."""
        anchored: Array = self._anchors[np.minimum(entities, len(self._anchors) - 1)]
        return anchored

    @cached_property
    def vectors(self) -> Array:
        """Of unit length, or zero for a fact without a code."""
        dimensions = self.question.tokens.shape[1]
        blank = bytes(-(-dimensions // 8))
        vectors = signs(b"".join([fact.code or blank for fact in self.facts]), dimensions) - 0.5
        scaled: Array = vectors * ((self.windows > 0) * 2 / dimensions**0.5).astype(np.float32)[:, None]
        return scaled

    @cached_property
    def cosine(self) -> Array:
        vector = self.question.vector
        return np.zeros(len(self.facts)) if vector is None else self.vectors @ vector

    @cached_property
    def lateness(self) -> Array:
        """Days from each fact's nearest date to the nearest period that the question names."""
        if not self.question.periods:
            return np.full(len(self.facts), np.inf)
        found_for = [self._dates.get(fact.key, fact.valid_from) for fact in self.facts]
        dates = np.stack((self.valid_from, self.stated_at, found_for))
        gaps = [np.maximum(start - dates, dates - end + 1).min(0) for start, end in self.question.periods]
        lateness: Array = np.min(gaps, 0).clip(0) / DAY
        return lateness

    def _coverage(self, facts: Sequence[Candidate], windows: Array) -> Array:
        question = self.question
        said = membership([fact.terms for fact in facts], question.terms)
        hits = np.maximum(said, membership([fact.source_terms + fact.label_terms for fact in facts], question.terms))
        if not len(question.tokens):
            return hits
        # Codes say nothing of a source or relation that the sentence leaves out, nor of windows not fetched.
        tokens = SPELLED_OUT * ((hits - said * (windows == 1)[:, None]) @ question.spelling)
        if len(read := np.flatnonzero(windows)):
            similarity = _nearest_tokens(question.tokens, [facts[index].tokens for index in read.tolist()])
            tokens[read] = np.maximum(tokens[read], np.minimum((similarity - UNRELATED) / (SAME - UNRELATED), 1))
        return np.concatenate((tokens, hits), axis=1)


def _nearest_tokens(tokens: Array, facts: list[bytes]) -> Array:
    """Late interaction: for each fact and each of the question's tokens, the cosine with the fact's nearest token."""
    dimensions = tokens.shape[1]
    size = -(-dimensions // 8)
    codes, step, columns = b"".join(facts), _CHUNK_TOKENS * size, np.ascontiguousarray(tokens.T)
    count, rows = len(codes) // size, min(_CHUNK_TOKENS, 1 << max(0, (_ONE_THREAD // tokens.size).bit_length() - 1))
    codes += bytes(-count % rows * size)
    chunks = (signs(codes[start : start + step], dimensions) for start in range(0, len(codes), step))
    products = np.concatenate([chunk.reshape(-1, rows, dimensions) @ columns for chunk in chunks])
    starts = [offset // size for offset in accumulate(map(len, facts[:-1]), initial=0)]
    best = np.maximum.reduceat(products.reshape(-1, len(tokens))[:count], starts)
    nearest: Array = (2 * best - tokens.sum(1)) / dimensions**0.5
    return nearest
