"""Recall's reads that span the graph, the terms and the vectors. A statement for each would triple their cost."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from echo_memory.instants import FOREVER, Instant
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph.facts import HERE
from echo_memory.projections.graph.views import View
from echo_memory.projections.vector_index import DISTANCE
from echo_memory.storage.transaction import Row, integers, strings

HUB_DEGREE = 100  # of an entity with more facts, only a sample is read
_SMALL_DEGREE = 10
_HUB_NEWEST = 8
_HUB_RELATIONS = 250

_ENTITY = "FROM echo.entity WHERE space = %(space)s AND generation = %(generation)s"


class Candidate(NamedTuple):
    key: int
    shown: int  # its own key or, if it was replaced, its successor's
    episode: int
    relation: int
    valid_from: Instant
    stated_at: Instant
    traits: int
    windows: int  # none if the model cannot read it, or has yet to
    source: str  # the root, if the entity is merged
    target: str
    terms: bytes
    source_terms: bytes
    target_terms: bytes
    label_terms: bytes  # of its relation
    code: bytes  # of the window nearest to the query
    tokens: bytes


class Link(NamedTuple):
    entity: str
    key: int
    relation: int
    incoming: bool
    distance: int


class Reader(NamedTuple):
    view: View
    terms: Generation
    vectors: Generation | None

    def candidates(self, keys: Collection[int], code: str | None) -> list[Candidate]:
        """Those of the facts that are in view, or were replaced by one that is."""

        def root(end: str) -> str:
            return f"CASE WHEN merges THEN (SELECT root {_ENTITY} AND id = f.{end}) ELSE f.{end} END"

        statement = f"""
            SELECT key, shown, episode, relation_hash, valid_from, stated_at, traits, coalesce(windows, 0),
                   {root("source")}, {root("target")}, terms, source_terms, target_terms, label_terms,
                   coalesce(substr(varbit_send(code), 5), ''), coalesce(tokens, '')
            FROM (SELECT EXISTS (SELECT {_ENTITY} AND root <> id) AS merges) m,
                 (SELECT f.*, {self.view.stand_in} AS shown FROM echo.fact f
                  WHERE {HERE} AND key = ANY(%(keys)s::bigint[]) OFFSET 0) f
            JOIN echo.fact_terms t ON t.space = %(space)s AND t.generation = %(terms)s AND t.fact = f.key
            LEFT JOIN LATERAL (
                SELECT windows, code, tokens FROM echo.vector
                WHERE space = %(space)s AND generation = %(vectors)s AND fact = f.key
                ORDER BY {DISTANCE} LIMIT 1) v ON true
            WHERE shown IS NOT NULL"""
        return list(map(Candidate._make, self._rows(statement, code, keys=integers(keys), terms=self.terms.number)))

    def links(self, roots: Sequence[str], code: str | None, limit: int) -> list[Link]:
        """Facts on each group of merged entities, with their distances from a code.

        Of a hub's, these are the newest few and the newest with each relation that it has as a source. So one fact on
        its capital is still found behind thousands on its visits. Reading stops at the limit, and takes the small
        entities first, then the others in the order given.
        """
        current = "" if self.view.historical else f"AND valid_to = {FOREVER}"
        newest = f"""{current} ORDER BY valid_to DESC, valid_from DESC, key DESC
                     LIMIT CASE WHEN e.degree > {HUB_DEGREE} THEN {_HUB_NEWEST} ELSE {HUB_DEGREE} END"""
        first_of_relation = f"""SELECT key, relation_hash FROM echo.fact f WHERE {HERE} AND source = e.id AND {{}}
                                ORDER BY relation_hash DESC, valid_to DESC, key DESC LIMIT 1"""
        statement = f"""
            SELECT e.root, l.*, {self._distance("l.key")}
            FROM (SELECT * FROM (
                      SELECT id, root, degree {_ENTITY} AND id = ANY(%(roots)s::text[]) UNION ALL
                      SELECT id, root, degree {_ENTITY} AND root = ANY(%(roots)s::text[]) AND root <> id) e
                  ORDER BY degree > {_SMALL_DEGREE}, array_position(%(roots)s::text[], root), id) e, LATERAL (
                (SELECT key, relation_hash, false FROM echo.fact f WHERE {HERE} AND source = e.id {newest})
                UNION ALL
                (SELECT key, relation_hash, true FROM echo.fact f
                 WHERE {HERE} AND target = e.id AND target <> source {newest})
                UNION ALL
                (WITH RECURSIVE each AS (
                    ({first_of_relation.format(f"e.degree > {HUB_DEGREE}")})
                    UNION ALL
                    SELECT f.* FROM each, LATERAL ({first_of_relation.format("relation_hash < each.relation_hash")}) f)
                 SELECT *, false FROM each LIMIT {_HUB_RELATIONS})) l
            LIMIT {limit:d}"""
        return list(map(Link._make, self._rows(statement, code, roots=strings(roots))))

    def distances(self, keys: Collection[int], code: str | None) -> dict[int, int]:
        statement = f"SELECT key, {self._distance('key')} FROM unnest(%(keys)s::bigint[]) AS key"
        return dict(self._rows(statement, code, keys=integers(keys)))

    def _distance(self, key: str) -> str:
        """A fact without a code counts as unrelated, which is half the bits."""
        return f"""coalesce((SELECT {DISTANCE} FROM echo.vector_code
                             WHERE space = %(space)s AND generation = %(vectors)s AND fact = {key} AND part = 0),
                            length(%(code)s::text) / 2, 0)::int"""

    def _rows(self, statement: str, code: str | None, **parameters: object) -> list[Row]:
        vectors = self.vectors.number if self.vectors and code else 0
        return self.view.rows(statement, vectors=vectors, code=code or "", **parameters)
