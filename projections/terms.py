"""Terms: for each, the facts that use it. Replaced and retracted facts stay, since history is searched too.

A term's postings are packed into blocks in the order written, so that one row gives a query many of them and a
write touches only the last. A posting is the fact's key, how often it uses the term, and how many terms it has.
"""

import struct
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from echo_memory.events import Event, FactRecorded, PayloadsErased
from echo_memory.log.format import Entry
from echo_memory.projections.generations import HERE, Generation, delete_rows
from echo_memory.projections.projection import Projection
from echo_memory.storage.transaction import integers
from echo_memory.text.hashing import hash64
from echo_memory.text.terms import terms
from echo_memory.text.traits import traits

POSTING = struct.Struct("<IBB")
POSTING_FIELDS = [("fact", "<u4"), ("count", "u1"), ("length", "u1")]  # the same, for numpy
BLOCK_POSTINGS = 128
_BLOCK_BYTES = BLOCK_POSTINGS * POSTING.size
_FACTS_AT_ONCE = 5_000
_FACT_COLUMNS = {
    "fact": "int8",
    "traits": "int2",
    **dict.fromkeys(("terms", "source_terms", "target_terms", "label_terms"), "bytea"),
}

term_hash = lru_cache(maxsize=20_000)(hash64)


class Postings(NamedTuple):
    facts: int  # how many use the term
    packed: bytes  # the newest of them


class _Block(NamedTuple):
    term: int
    first_fact: int
    preceding: int
    packed: bytes


def hashes(text: str) -> list[int]:
    return list(map(term_hash, terms(text)))


def pack(term_hashes: Collection[int]) -> bytes:
    return struct.pack(f"<{len(term_hashes)}q", *term_hashes)


def unpack(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 8}q", packed)


def _apply(index: Generation, entries: Sequence[Entry[Event]]) -> None:
    added: dict[int, bytearray] = defaultdict(bytearray)
    rows = []
    for entry in entries:
        if isinstance(event := entry.event, FactRecorded) and not entry.erased:
            counts = Counter(hashes(event.sentence))
            source, target, label = map(_name_terms, (event.source_name, event.target_name, event.relation))
            length = min(counts.total(), 255)
            # A fact is also found by the names of its entities and relation, which its sentence may only allude to.
            for term, count in (source | target | label | counts).items():
                added[term] += POSTING.pack(entry.position, min(count, 255), length)
            rows.append((entry.position, traits(event.sentence), *map(pack, (counts, source, target, label))))
    if rows:
        index.copy("fact_terms", _FACT_COLUMNS, rows)
        _store(index, list(_appended(index, added)), len(rows))
    if erased := {key for entry in entries if isinstance(entry.event, PayloadsErased) for key in entry.event.positions}:
        _erase(index, erased)


@lru_cache(maxsize=5_000)
def _name_terms(name: str) -> dict[int, int]:
    return dict.fromkeys(hashes(name), 1)


def _appended(index: Generation, added: dict[int, bytearray]) -> Iterator[_Block]:
    tails = index.rows(
        f"""SELECT t, p.* FROM unnest(%(terms)s::bigint[]) AS t, LATERAL (
                SELECT preceding, block FROM echo.posting WHERE {HERE} AND term = t
                ORDER BY first_fact DESC LIMIT 1) p""",
        terms=integers(added),
    )
    last = {term: (preceding, block) for term, preceding, block in tails}
    for term, postings in added.items():
        preceding, tail = last.get(term, (0, b""))
        if len(tail) == _BLOCK_BYTES:
            preceding, tail = preceding + BLOCK_POSTINGS, b""
        yield from _blocks(term, preceding, tail + postings)


def _blocks(term: int, preceding: int, packed: bytes) -> Iterator[_Block]:
    for start in range(0, len(packed), _BLOCK_BYTES):
        block = packed[start : start + _BLOCK_BYTES]
        yield _Block(term, POSTING.unpack_from(block)[0], preceding + start // POSTING.size, block)


def _store(index: Generation, blocks: Sequence[_Block], more_facts: int) -> None:
    index.execute(
        """WITH total AS (
               INSERT INTO echo.posting_total AS t (space, generation, facts)
               VALUES (%(space)s, %(generation)s, %(facts)s)
               ON CONFLICT (space, generation) DO UPDATE SET facts = t.facts + excluded.facts)
           INSERT INTO echo.posting (space, generation, term, first_fact, preceding, block)
           SELECT %(space)s, %(generation)s, *
           FROM unnest(%(terms)s::bigint[], %(firsts)s::bigint[], %(preceding)s::int[], %(blocks)b::bytea[])
           ON CONFLICT (space, generation, term, first_fact) DO UPDATE SET block = excluded.block""",
        facts=more_facts,
        terms=integers(block.term for block in blocks),
        firsts=integers(block.first_fact for block in blocks),
        preceding=integers(block.preceding for block in blocks),
        blocks=[block.packed for block in blocks],
    )


def _erase(index: Generation, keys: set[int]) -> None:
    """Take facts out, and pack their terms' blocks again as if they had never been there."""
    gone, first_use = _delete_facts(index, sorted(keys))
    if not gone:
        return
    if not index.value(f"UPDATE echo.posting_total SET facts = facts - %(n)s WHERE {HERE} RETURNING facts", n=gone):
        delete_rows(index.tx, index.space, TERMS.tables, index.number)
        return
    # A few terms at a time, since the commonest have megabytes of postings.
    pairs = sorted(first_use.items())
    for part in (pairs[start : start + 200] for start in range(0, len(pairs), 200)):
        tails = index.rows(
            f"""DELETE FROM echo.posting USING unnest(%(terms)s::bigint[], %(facts)s::bigint[]) AS u (t, fact)
                WHERE {HERE} AND term = t AND first_fact >= (
                    SELECT max(first_fact) FROM echo.posting WHERE {HERE} AND term = t AND first_fact <= fact)
                RETURNING term, first_fact, preceding, block""",
            terms=integers(term for term, _ in part),
            facts=integers(fact for _, fact in part),
        )
        terms_blocks = (list(tail) for _, tail in groupby(sorted(map(_Block._make, tails)), lambda block: block.term))
        _store(index, [block for tail in terms_blocks for block in _without(tail, keys)], 0)


def _delete_facts(index: Generation, keys: Sequence[int]) -> tuple[int, dict[int, int]]:
    """How many facts there were at these rising keys, and the first of them to use each term."""
    gone, first_use = 0, dict[int, int]()
    for start in reversed(range(0, len(keys), _FACTS_AT_ONCE)):
        rows = index.rows(
            f"""DELETE FROM echo.fact_terms WHERE {HERE} AND fact = ANY(%(keys)s::bigint[])
                RETURNING fact, terms || source_terms || target_terms || label_terms""",
            keys=integers(keys[start : start + _FACTS_AT_ONCE]),
        )
        gone += len(rows)
        first_use |= {term: fact for fact, packed in sorted(rows, reverse=True) for term in unpack(packed)}
    return gone, first_use


def _without(tail: list[_Block], keys: set[int]) -> Iterator[_Block]:
    kept = (POSTING.pack(*each) for block in tail for each in POSTING.iter_unpack(block.packed) if each[0] not in keys)
    return _blocks(tail[0].term, tail[0].preceding, b"".join(kept))


def postings(index: Generation, wanted: Iterable[int], blocks: int, last_fact: int) -> tuple[dict[int, Postings], int]:
    """The newest blocks of each known term that begin at or before a fact, and how many facts there are."""
    rows = index.rows(
        f"""SELECT t, p.*, total.facts
            FROM echo.posting_total total, unnest(%(terms)s::bigint[]) AS t, LATERAL (
                SELECT max(preceding + length(block) / {POSTING.size}), string_agg(block, '') FROM (
                    SELECT preceding, block FROM echo.posting
                    WHERE {HERE} AND term = t AND first_fact <= %(last)s
                    ORDER BY first_fact DESC LIMIT {blocks:d}) newest) p
            WHERE {HERE}""",
        terms=integers(wanted),
        last=last_fact,
    )
    return {term: Postings(count, packed) for term, count, packed, _ in rows if count}, rows[0][3] if rows else 0


def blocks_between(index: Generation, wanted: Iterable[int], first: int, last: int) -> list[tuple[int, bytes]]:
    """Each term's blocks that may have postings of the facts between two keys."""
    return index.rows(
        f"""SELECT t, block FROM unnest(%(terms)s::bigint[]) AS t, LATERAL (
                (SELECT block FROM echo.posting WHERE {HERE} AND term = t AND first_fact <= %(first)s
                 ORDER BY first_fact DESC LIMIT 1)
                UNION ALL
                SELECT block FROM echo.posting
                WHERE {HERE} AND term = t AND first_fact > %(first)s AND first_fact <= %(last)s) p""",
        terms=integers(wanted),
        first=first,
        last=last,
    )


TERMS = Projection(
    name="terms", version=1, tables=("posting", "posting_total", "fact_terms"), apply=_apply, inline=True
)
