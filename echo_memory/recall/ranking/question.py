"""A query, taken apart."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from echo_memory.instants import Instant
from echo_memory.projections import terms
from echo_memory.recall.freshness import Reading
from echo_memory.recall.ranking.arrays import Array
from echo_memory.text.model import Model
from echo_memory.text.stems import STOP_WORDS

# Of a long query, only the rarest parts are matched.
MOST_TERMS = 48
MOST_TOKENS = 64
TERM_SHARE = 0.1  # of the parts' weight; tokens have the rest
STOP_WORD = 0.1  # the least weight of a part, against the rarest

# A capital inside a sentence or a word, or a word with an underscore or slash.
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w+|\b[^\W_]++[_/][\w/.]+|\b[a-z]++[A-Z]\w+")
_WORD = re.compile(r"[^\W_]+|\S")

Period = tuple[Instant, Instant]


@dataclass(frozen=True, slots=True)
class Question:
    """Its parts are its tokens, and then its terms."""

    text: str
    named: list[str]  # the roots of the entities that it names
    periods: Sequence[Period]
    terms: Array  # hashes, in ascending order
    idf: Array  # of each term
    vector: Array | None  # None without a model that can read it
    tokens: Array  # [tokens, dimensions]
    spelling: Array  # [terms, tokens]: the share that each term has in the word that a token is part of
    rarity: Array  # of each part, against the rarest; 0 for a stop word
    unknown_name: float  # the share of its terms that are from names or identifiers, and new to memory

    def shares(self, weights: Array) -> Array:
        """Weights of the parts, scaled to add up to one."""
        tokens, terms = weights[: len(self.tokens)], weights[len(self.tokens) :]
        both = np.concatenate(((1 - TERM_SHARE) * tokens / tokens.sum(), TERM_SHARE * terms / terms.sum()))
        shares: Array = (both / both.sum()).astype(np.float32)
        return shares

    def among(self, counts: Sequence[int], size: int) -> "Question":
        """With its parts as rare as they are among some facts. `counts` says how many of those have each term."""
        return replace(self, rarity=_rarity(_idf(counts, size), self.spelling))

    def direction(self, weights: Array) -> Array | None:
        """A vector for the query, or for what is left of it, without running the model again."""
        return weights[: len(self.tokens)] @ self.tokens if len(self.tokens) else None


def parse(
    text: str,
    counts: Mapping[int, int],
    size: int,
    reading: Reading | None,
    named: list[str],
    periods: Sequence[Period],
) -> Question:
    """`counts` says how many of a space's `size` facts have each of the text's terms."""
    hashes = sorted(sorted(counts, key=lambda term: (counts[term] or math.inf, term))[:MOST_TERMS])
    term_idf = _idf([counts[term] for term in hashes], size)
    vector, tokens, words = None, np.empty((0, 0), np.float32), []
    if reading:
        vector, tokens = reading.embedding.vector, reading.embedding.tokens
        words = [own for word in _WORD.findall(text) for own in _token_terms(reading.model, word)]
        if len(words) != len(tokens):  # a tokenizer that splits words in another way: weigh all tokens alike
            words = [tuple(hashes)] * len(tokens)
    spelling = np.array([[term in own for own in words] for term in hashes], np.float32)
    spelling = spelling.reshape(len(hashes), len(tokens))
    if len(tokens) > MOST_TOKENS:
        kept = np.argsort(-_rarity(term_idf, spelling)[: len(tokens)], kind="stable")[:MOST_TOKENS]
        tokens, spelling = tokens[kept], spelling[:, kept]
    rarity = _rarity(term_idf, spelling)
    spelling /= np.maximum(spelling.sum(0), 1)
    names = set(terms.hashes(" ".join(_NAME.findall(text)))) if not periods else set()
    unknown = sum(not counts.get(term, 1) for term in names) / max(1, len(counts))
    return Question(
        text, named, periods, np.array(hashes, np.int64), term_idf, vector, tokens, spelling, rarity, unknown
    )


def _idf(counts: Sequence[int], size: int) -> Array:
    idf: Array = np.log((size + 1) / (np.array(counts) + 0.5))
    return idf


def _rarity(idf: Array, spelling: Array) -> Array:
    """A token is as rare as the rarest term of its word."""
    of_tokens = ((spelling > 0) * idf[:, None]).max(0, initial=0)
    rarity: Array = np.concatenate((of_tokens, idf)) / idf.max(initial=1e-9)
    return rarity


@lru_cache(maxsize=10_000)
def _token_terms(model: Model, word: str) -> list[tuple[int, ...]]:
    """For each of a word's tokens, the word's terms."""
    own = () if word.casefold() in STOP_WORDS else tuple(terms.hashes(word))
    return [own] * model.count_tokens(word)
