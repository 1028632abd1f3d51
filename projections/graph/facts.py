"""A fact's row, and the look-ups that a write's decisions need."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from echo_memory.instants import FOREVER, Instant
from echo_memory.log.read import NOW
from echo_memory.projections.generations import Generation
from echo_memory.storage.transaction import Row, integers, strings
from echo_memory.text.hashing import hash64
from echo_memory.text.names import name_key, sentence_key


class Fact(NamedTuple):
    """A row of `echo.fact`, where each column is explained."""

    key: int
    id: str
    episode: int
    source: str
    target: str
    source_name: str
    target_name: str
    relation: str
    sentence: str
    confidence: str
    causal_hint: str | None
    actor: str
    session_id: str
    recorded_at: Instant
    valid_from: Instant
    valid_to: Instant
    stated_at: Instant
    dated_at: Instant | None
    retracted: bool
    projects: list[str]
    lineage: int | None
    shown_until: Instant | None

    @property
    def current(self) -> bool:
        return self.valid_to == FOREVER and not self.retracted

    @property
    def erased(self) -> bool:
        return not self.sentence


class Slot(NamedTuple):
    """The facts that one `replaces` concerns: any of these sources, this relation, and perhaps these targets."""

    sources: Sequence[str]
    relation_hash: int
    targets: Sequence[str] | None


COLUMNS = ", ".join(f"f.{name}" for name in Fact._fields)
HERE = "f.space = %(space)s AND f.generation = %(generation)s"
UNEXPIRED = f"(f.shown_until IS NULL OR f.shown_until > {NOW})"
CURRENT = f"f.valid_to = {FOREVER} AND NOT f.retracted AND {UNEXPIRED}"


def sentence_hash(sentence: str) -> int:
    return hash64(sentence_key(sentence))


def relation_hash(relation: str) -> int:
    return hash64(name_key(relation))


def by_id(graph: Generation, ids: Collection[str]) -> dict[str, Fact]:
    rows = graph.rows(f"SELECT {COLUMNS} FROM echo.fact f WHERE {HERE} AND id = ANY(%(ids)s::text[])", ids=strings(ids))
    return {fact.id: fact for fact in _facts(rows)}


def saying(graph: Generation, sentences: Collection[tuple[int, str]], time: Instant | None) -> list[Fact]:
    """The facts with these sentence hashes and sources that are current, or were valid at `time`.

    None that expires is among them: what is said again must not vanish with a record.
    """
    rows = graph.rows(
        f"""SELECT f.* FROM unnest(%(hashes)s::bigint[], %(sources)s::text[]) AS s (hash, source), LATERAL (
                SELECT {COLUMNS} FROM echo.fact f
                WHERE {HERE} AND sentence_hash = s.hash AND f.source = s.source COLLATE "C" AND NOT retracted
                  AND shown_until IS NULL
                  AND valid_to > %(time)s AND (valid_to = {FOREVER} OR valid_from <= %(time)s) OFFSET 0) f
            ORDER BY key""",
        hashes=integers(hashed for hashed, _ in sentences),
        sources=strings(source for _, source in sentences),
        time=FOREVER - 1 if time is None else time,
    )
    return _facts(rows)


def _in_slot(graph: Generation, slot: Slot, collation: str, rest: str, order: str, **parameters: object) -> list[Fact]:
    """One look-up for each source, or each source and target. The collation decides which indexes can serve it."""
    # With targets, `+ 0` leaves the planner only an index of pairs: a hub has thousands of facts in one relation.
    relation = "relation_hash" if slot.targets is None else f'target = t COLLATE "{collation}" AND relation_hash + 0'
    rows = graph.rows(
        f"""SELECT f.* FROM unnest(%(sources)s::text[]) AS s, unnest(%(targets)s::text[]) AS t, LATERAL (
                SELECT {COLUMNS} FROM echo.fact f WHERE {HERE} AND source = s COLLATE "{collation}"
                AND {relation} = %(relation)s AND NOT retracted AND {UNEXPIRED} AND {rest} OFFSET 0) f
            ORDER BY {order}""",
        sources=strings(slot.sources),
        relation=slot.relation_hash,
        targets=strings([""] if slot.targets is None else slot.targets),
        **parameters,
    )
    return _facts(rows)


def holding(graph: Generation, slot: Slot, time: Instant) -> list[Fact]:
    """A slot's facts that are current, or were valid at `time`."""
    valid = f"valid_to > %(time)s AND (valid_to = {FOREVER} OR valid_from <= %(time)s)"
    return _in_slot(graph, slot, "C", valid, "key", time=time)


def dated_after(graph: Generation, slot: Slot, time: Instant, project: str) -> Fact | None:
    """The first of a slot's ended facts, among a project's own, that a caller dated after `time`."""
    first = f"""valid_to < {FOREVER} AND valid_from > %(time)s AND dated_at > %(time)s AND valid_from < valid_to
                AND projects <@ ARRAY['', %(project)s] ORDER BY valid_from, key LIMIT 1"""
    return next(iter(_in_slot(graph, slot, "POSIX", first, "valid_from, key", time=time, project=project)), None)


def newest_in(graph: Generation, edges: Collection[tuple[str, int, str]], limit: int) -> list[Fact]:
    """For each (source, relation hash, target), the newest current facts with that relation, and on that edge."""
    rows = graph.rows(
        f"""WITH edge (source, relation, target) AS (
                SELECT * FROM unnest(%(sources)s::text[], %(relations)s::bigint[], %(targets)s::text[]))
            SELECT f.* FROM (SELECT DISTINCT source, relation FROM edge) s, LATERAL (
                SELECT {COLUMNS} FROM echo.fact f
                WHERE {HERE} AND f.source = s.source COLLATE "C" AND relation_hash = s.relation AND {CURRENT}
                ORDER BY key DESC LIMIT {limit:d}) f
            UNION ALL
            SELECT f.* FROM edge s, LATERAL (
                SELECT {COLUMNS} FROM echo.fact f
                WHERE {HERE} AND f.source = s.source COLLATE "C" AND f.target = s.target COLLATE "C" AND {CURRENT}
                ORDER BY valid_from DESC, key DESC LIMIT {limit:d}) f""",
        sources=strings(source for source, _, _ in edges),
        relations=integers(relation for _, relation, _ in edges),
        targets=strings(target for _, _, target in edges),
    )
    return _facts(list({row[0]: row for row in rows}.values()))


def hidden_by_entity(graph: Generation) -> dict[str, int]:
    """How many facts of each entity are expired or never shown. No event says so, so its degree still counts them."""
    rows = graph.rows(
        f"""SELECT entity, count(*) FROM echo.fact f, unnest(ARRAY[source, nullif(target, source)]) AS entity
            WHERE {HERE} AND valid_to = {FOREVER} AND NOT retracted AND shown_until <= (SELECT {NOW})
              AND entity IS NOT NULL GROUP BY 1"""
    )
    return dict(rows)


def _facts(rows: list[Row]) -> list[Fact]:
    return list(map(Fact._make, rows))
