"""Decides on the next step of consolidation, from a snapshot and with no lock held. Every step is bounded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from echo_memory.events import FactsCooled, SummaryFormed
from echo_memory.instants import Instant
from echo_memory.log import ids, read
from echo_memory.log.read import Selection
from echo_memory.projections import heat, vectors
from echo_memory.projections.graph import gists
from echo_memory.projections.graph.gists import Gist
from echo_memory.projections.summaries import SUMMARIES, rows
from echo_memory.projections.summaries.rows import Summary
from echo_memory.store import Live

if TYPE_CHECKING:
    from echo_memory.consolidation.grouping import Group, Item

FACTS_A_STEP = 1_000
SUMMARIES_A_STEP = 300
FACTS_A_SUMMARY = (4, 24)  # the least and the most
SUMMARIES_A_SUMMARY = (3, 12)
MOST_TOPS = 24  # of one level, in no higher summary
WARMEST_TOPS = 8  # stay where they are when the others of their level are gathered
SUBJECTS = 5
SUBJECT_WEIGHT = 0.12  # for each of a summary's facts: the least that a subject has, but for the first
_SAMPLE = 4  # facts by which a summary is compared with others


@dataclass(frozen=True, slots=True)
class Cursor:
    """How far a run has come in the facts never used, by key, and in those used, by heat."""

    key: int = 0
    used: tuple[Instant, str] = (0, "")


@dataclass(frozen=True, slots=True)
class Step:
    events: Sequence[FactsCooled | SummaryFormed]
    cursor: Cursor


def gather_facts(live: Live, now: Instant, cursor: Cursor, least: int) -> Step | None:
    """Summarise the next cold facts, if there are at least so many.

    A fact is cold when it was written a half-life ago or more, and its heat is below that of one recall as old.
    """
    graph, warmth, cold_since = live.graph, live.generations[heat.HEAT.name], now - heat.HALF_LIFE
    examined = max(cursor.key, _examined(live))
    old = gists.written(graph, examined, read.position_before(graph.tx, live.space, cold_since + 1), FACTS_A_STEP)
    used = heat.of(warmth, [fact.id for fact in old])
    cold = [fact for fact in old if fact.lasting and fact.id not in used]

    cooling = heat.coldest(warmth, cursor.used, cold_since, FACTS_A_STEP - len(old) // 2)
    cooled = [fact_id for _, fact_id in cooling]
    held = rows.holding(live.generations[SUMMARIES.name], cooled)
    loose = gists.lasting(graph, [fact_id for fact_id in cooled if fact_id not in held])
    cold = sorted(cold + list(loose.values()))

    if len(cold) < least and len(old) + len(cooling) < FACTS_A_STEP:  # they wait for more, and hold up nothing
        cold, old, cooled = [], [], [fact_id for fact_id in cooled if fact_id not in loose]
    if not (old or cooled):
        return None
    after = Cursor(old[-1].key if old else examined, cooling[-1] if cooling else cursor.used)
    formed = _summarise(_fact_items(live, cold), 1, FACTS_A_SUMMARY) if cold else []
    return Step([FactsCooled(fact_ids=cooled, examined=after.key, cold_at=now), *formed], after)


def gather_summaries(live: Live, cursor: Cursor) -> Step | None:
    """Summarise the colder summaries of the lowest level that has too many."""
    summaries = live.generations[SUMMARIES.name]
    for highest in rows.newest_tops(summaries, 1):
        for level in range(1, highest.level + 1):
            tops = rows.oldest_tops(summaries, level, SUMMARIES_A_STEP)
            if len(tops) > MOST_TOPS:
                items = _summary_items(live, _colder(live, tops))
                return Step(_summarise(items, level + 1, SUMMARIES_A_SUMMARY), cursor)
    return None


def _examined(live: Live) -> int:
    last = read.selected(live.graph.tx, live.space, Selection([FactsCooled.NAME]), 1, newest=True)
    return cast(FactsCooled, last[0].event).examined if last else 0


def _colder(live: Live, tops: Sequence[Summary]) -> list[Summary]:
    """All but the warmest. A summary is as warm as the warmest fact that stands for it; of equals, the newer."""
    warmth = heat.of(live.generations[heat.HEAT.name], [fact for top in tops for fact in top.leading])
    ranked = sorted(tops, key=lambda top: (max((warmth.get(fact, 0) for fact in top.leading), default=0), top.key))
    return ranked[:-WARMEST_TOPS]


def _codes(live: Live, facts: Sequence[Gist]) -> dict[int, bytes]:
    return vectors.codes(live.vectors, [fact.key for fact in facts]) if live.vectors else {}


def _fact_items(live: Live, facts: Sequence[Gist]) -> list[Item]:
    from echo_memory.consolidation.grouping import Item  # loads networkx and numpy

    codes = _codes(live, facts)
    return [
        Item(
            id=fact.id,
            facts=1,
            entities={fact.source: 2} | ({fact.target: 1} if fact.target != fact.source else {}),
            text=fact.sentence,
            codes=[codes[fact.key]] if fact.key in codes else [],
            examples=[],
            first_date=fact.date,
            last_date=fact.date,
            project=fact.project,
        )
        for fact in facts
    ]


def _summary_items(live: Live, summaries: Sequence[Summary]) -> list[Item]:
    from echo_memory.consolidation.grouping import Item

    facts = gists.lasting(live.graph, [fact for each in summaries for fact in each.leading[:_SAMPLE]])
    codes, items = _codes(live, list(facts.values())), []
    for each in summaries:
        sample = [facts[fact] for fact in each.leading[:_SAMPLE] if fact in facts]
        items.append(
            Item(
                id=each.id,
                facts=each.facts,
                entities=dict(zip(each.subjects, each.weights, strict=True)),
                text=" ".join(fact.sentence for fact in sample),
                codes=[codes[fact.key] for fact in sample if fact.key in codes],
                examples=each.leading,
                first_date=each.first_date,
                last_date=each.last_date,
                project=sample[0].project if sample and each.one_project else None,
            )
        )
    return items


def _summarise(items: Sequence[Item], level: int, sizes: tuple[int, int]) -> list[SummaryFormed]:
    from echo_memory.consolidation.grouping import group

    return [_formed(found, level) for found in group(items, *sizes)]


def _formed(group: Group, level: int) -> SummaryFormed:
    items = group.items
    named: Counter[str] = Counter()
    for item in items:
        named.update(item.entities)
    ranked, enough = named.most_common(SUBJECTS), SUBJECT_WEIGHT * sum(item.facts for item in items)
    subjects = dict(ranked[:1] + [(entity, count) for entity, count in ranked[1:] if count > max(2, enough)])
    projects = {item.project for item in items}
    return SummaryFormed(
        summary_id=ids.new_id(ids.SUMMARY),
        level=level,
        member_ids=[item.id for item in items],
        grouped_by=group.reason,
        examples=rows.examples_of(item.examples for item in items),
        subjects=list(subjects),
        weights=list(subjects.values()),
        first_date=min(item.first_date for item in items),
        last_date=max(item.last_date for item in items),
        one_project=len(projects) == 1 and None not in projects,
    )
