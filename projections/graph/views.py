"""The facts that a query may see, and the look-ups that recall needs. None reads more than it returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from echo_memory.instants import DAY, FOREVER, Instant
from echo_memory.log import read
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph.facts import COLUMNS, HERE, UNEXPIRED, Fact
from echo_memory.storage.transaction import Row, integers, strings

RECENT_EVENTS = 10_000
SMALL_PROJECT = 1_000  # facts

# A project's facts are those written in it, and those of the few that were restated in a second one.
_PROJECT_RANGES = ("projects[1] = %(project)s AND projects[1] <> ''", "cardinality(projects) > 1")


@dataclass(frozen=True)
class View:
    """Current facts, unless the times say otherwise."""

    graph: Generation
    as_of: Instant | None = None  # what memory held then
    valid_at: Instant | None = None  # what was true then
    project: str | None = None
    about: Sequence[Collection[str]] = ()  # entity ids: one set that facts must name, or two that they must join
    likely: Sequence[int] = ()  # keys that a ranking considers in any case: a narrow view lists its facts here

    @property
    def historical(self) -> bool:
        return self.as_of is not None or self.valid_at is not None

    @cached_property
    def last_key(self) -> int:
        """No fact in view was written after this position."""
        graph = self.graph
        return graph.position if self.as_of is None else read.position_before(graph.tx, graph.space, self.as_of + 1)

    @cached_property
    def shown(self) -> str:
        """SQL that holds for a fact `f` that is in view."""
        if self.valid_at is None:
            return self._held(f"{{f}}.valid_to = {FOREVER}")
        return self._held("{f}.valid_from <= %(valid_at)s AND {f}.valid_to > %(valid_at)s")

    @cached_property
    def replaced(self) -> str:
        """SQL that holds for a fact `f` that would be in view, had it not been replaced."""
        return self._held(f"{{f}}.valid_to < {FOREVER}" if self.valid_at is None else "{f}.valid_to <= %(valid_at)s")

    @cached_property
    def stand_in(self) -> str:
        """SQL for the key of the fact in view that stands for a fact `f`: itself, its successor, or NULL."""
        return f"""CASE WHEN {self.shown} THEN f.key WHEN {self.replaced} THEN (
            SELECT successor.key FROM (SELECT f.lineage) AS old, LATERAL (
                SELECT key FROM echo.fact f WHERE {HERE} AND lineage = old.lineage AND {self.shown}
                ORDER BY valid_to DESC, key DESC LIMIT 1) successor) END"""

    def _held(self, validity: str) -> str:
        condition = validity + " AND NOT {f}.retracted"
        if self.project is not None:
            condition += " AND %(project)s = ANY({f}.projects)"
        for side in range(len(self.about)):
            condition += f" AND ARRAY[f.source, f.target] && %(about{side})s::text[]"
        if self.as_of is None:
            return f"({condition.format(f='f')} AND {UNEXPIRED})"
        # The first version that outlasted the time is the one that memory held then; without one, the row itself.
        return f"""(f.valid_from <= %(as_of)s AND f.recorded_at <= %(as_of)s
            AND (f.shown_until IS NULL OR f.shown_until > %(as_of)s) AND coalesce(
            (SELECT {condition.format(f="v")} FROM echo.fact_version v
             WHERE v.space = %(space)s AND v.generation = %(generation)s AND v.fact = f.key
               AND v.held_until > %(as_of)s ORDER BY v.held_until, v.position LIMIT 1),
            {condition.format(f="f")}))"""

    def rows(self, statement: str, /, **parameters: object) -> list[Row]:
        times = {"as_of": self.as_of, "valid_at": self.valid_at}
        about = {f"about{side}": strings(entities) for side, entities in enumerate(self.about)}
        return self.graph.rows(statement, **times, **about, project=self.project, **parameters)


def newest(view: View, limit: int) -> list[int]:
    """The keys of the most recently written facts."""
    by_key = "key <= %(last)s ORDER BY key DESC"
    ranges = [by_key]
    if view.project:
        ranges = [f"{part} AND {by_key}" for part in _PROJECT_RANGES]
    elif view.valid_at is not None:  # behind the recent writes, the last to become true stand in for the last written
        ranges = [
            f"key > %(last)s - {RECENT_EVENTS} AND {by_key}",
            "valid_from <= %(valid_at)s ORDER BY valid_from DESC, key DESC",
        ]
    statement = " UNION ".join(
        f"(SELECT key FROM echo.fact f WHERE {HERE} AND {view.shown} AND {part} LIMIT {limit:d})" for part in ranges
    )
    rows = view.rows(f"SELECT key FROM ({statement}) f ORDER BY key DESC LIMIT {limit:d}", last=view.last_key)
    return [key for (key,) in rows]


def last_written(graph: Generation) -> int:
    """The key of the latest fact, current or not."""
    return int(graph.value(f"SELECT max(key) FROM echo.fact f WHERE {HERE}") or 0)


def about(view: View, limit: int) -> list[int]:
    """The keys of the newest facts in a view that is about entities."""
    if view.project and len(view.about) == 1 and (found := _in_small_project(view, limit)) is not None:
        return found
    entities, others = view.about[0], view.about[-1]
    if len(view.about) == 1:
        ends = [(entity, entity) for entity in entities]
        sides = ['source = e.one COLLATE "C"', 'target = e.one COLLATE "C" AND target <> source']
    else:
        ends = [(one, other) for one in entities for other in others]
        ends += [(other, one) for one, other in ends]
        sides = ['source = e.one COLLATE "C" AND target = e.other COLLATE "C"']
    # Each branch is one range of an index, read in its order. What was written too late is passed over there.
    # The inner limit is never reached: one that the planner cannot see makes it favour a quick start over a sort.
    ranges = [f"valid_to = {FOREVER} ORDER BY valid_from DESC, key DESC"]
    if view.historical:
        ranges.append(f"valid_to < {FOREVER} ORDER BY valid_to {'DESC' if view.valid_at is None else 'ASC'}")
    branches = " UNION ALL ".join(
        f"""(SELECT k.* FROM (SELECT key, valid_from FROM echo.fact f
                             WHERE {HERE} AND {side} AND key + 0 <= %(last)s AND {part}
                             LIMIT (SELECT %(last)s::bigint)) k,
                 LATERAL (SELECT FROM echo.fact f WHERE {HERE} AND key = k.key AND {view.shown} OFFSET 0) f
             LIMIT {limit:d})"""
        for side in sides
        for part in ranges
    )
    rows = view.rows(
        f"""SELECT DISTINCT f.* FROM unnest(%(ones)s::text[], %(others)s::text[]) AS e (one, other),
            LATERAL ({branches}) f ORDER BY valid_from DESC, key DESC LIMIT {limit:d}""",
        ones=strings(one for one, _ in ends),
        others=strings(other for _, other in ends),
        last=view.last_key,
    )
    return [key for key, _ in rows]


def _in_small_project(view: View, limit: int) -> list[int] | None:
    """None if the project is not small. Its facts are then fewer to read than those of a hub that it hardly names."""
    ranges = " UNION ".join(
        f"(SELECT key FROM echo.fact f WHERE {HERE} AND {part} ORDER BY key DESC LIMIT {SMALL_PROJECT})"
        for part in _PROJECT_RANGES
    )
    if view.rows(f"SELECT count(*) FROM ({ranges}) k")[0][0] >= SMALL_PROJECT:
        return None
    rows = view.rows(
        f"""SELECT k.key FROM ({ranges}) k,
                LATERAL (SELECT valid_from FROM echo.fact f WHERE {HERE} AND key = k.key AND {view.shown} OFFSET 0) f
            ORDER BY valid_from DESC, k.key DESC LIMIT {limit:d}"""
    )
    return [key for (key,) in rows]


def dated(view: View, periods: Sequence[tuple[Instant, Instant]], limit: int) -> list[tuple[int, Instant]]:
    """The latest facts that were stated, first or again, for each period, with that date. Some are out of view."""
    return view.rows(
        f"""SELECT f.* FROM unnest(%(starts)s::bigint[], %(ends)s::bigint[]) AS p (start, stop), LATERAL (
                (SELECT key, valid_from FROM echo.fact f WHERE {HERE} AND valid_from >= start AND valid_from < stop
                 ORDER BY valid_from DESC, key DESC LIMIT {limit:d})
                UNION ALL
                (SELECT fact, day * {DAY} + {DAY // 2} FROM echo.fact_restatement f
                 WHERE {HERE} AND day >= start / {DAY} AND day <= (stop - 1) / {DAY}
                 ORDER BY day DESC, fact DESC LIMIT {limit:d})) f""",
        starts=integers(start for start, _ in periods),
        ends=integers(end for _, end in periods),
    )


def stand_ins(view: View, keys: Sequence[int], limit: int) -> list[tuple[int, int]]:
    """The first of these facts that are in view, or were replaced by one that is, each with that one's key."""
    return view.rows(
        f"""SELECT k, shown FROM unnest(%(keys)s::bigint[]) AS k,
                LATERAL (SELECT {view.stand_in} AS shown FROM echo.fact f WHERE {HERE} AND key = k OFFSET 0) f
            WHERE shown IS NOT NULL LIMIT {limit:d}""",
        keys=integers(keys),
    )


class Authored(NamedTuple):
    facts: dict[int, tuple[Fact, str]]  # by key, each with the agent that wrote it
    disputable: bool  # the space has a `contradicts` edge, which is rare enough to save looking for them


def with_authors(view: View, keys: Collection[int]) -> Authored:
    rows = view.rows(
        f"""SELECT {COLUMNS},
                   coalesce((SELECT agent_id FROM echo.actor
                             WHERE space = %(space)s AND generation = %(generation)s AND id = f.actor), ''),
                   EXISTS (SELECT FROM echo.fact f WHERE {HERE} AND causal_hint = 'contradicts')
            FROM echo.fact f WHERE {HERE} AND key = ANY(%(keys)s::bigint[])""",
        keys=integers(keys),
    )
    return Authored({row[0]: (Fact._make(row[:-2]), row[-2]) for row in rows}, any(row[-1] for row in rows))
