"""Heat: the sum of a fact's uses, each of which loses half its weight every thirty days.

A heat is kept as the time at which it is exactly 1. That number changes only when the fact is used, and orders
facts as their heats do at any time, so nothing has to be updated as they cool. A fact never used has no row.
"""

from collections.abc import Collection, Iterator, Sequence
from math import log2

from echo_memory.events import Event, FactRestated, FactRestored, FactsCooled, FactsRecalled, RecallSaved
from echo_memory.instants import DAY, SECOND, Instant
from echo_memory.log.format import Entry
from echo_memory.projections.generations import HERE, Generation
from echo_memory.projections.projection import Projection
from echo_memory.storage.transaction import integers, strings

HALF_LIFE = 30 * DAY
WEIGHTS = {FactsRecalled.NAME: 1, FactRestated.NAME: 2, FactRestored.NAME: 2, RecallSaved.NAME: 4}


def warmed(warm_until: Instant | None, time: Instant, weight: float) -> Instant:
    """Add a use. The result is in whole seconds, so that a machine's last bit of rounding does not show in it."""
    alone = time + HALF_LIFE * log2(weight)
    if warm_until is not None:
        alone = max(alone, warm_until) + HALF_LIFE * log2(1 + 2 ** (-abs(alone - warm_until) / HALF_LIFE))
    return round(alone / SECOND) * SECOND


def used_by(event: Event) -> Iterator[str]:
    """The facts that an event is a use of."""
    if isinstance(event, FactsRecalled):
        yield from event.fact_ids
    elif isinstance(event, FactRestated | FactRestored | RecallSaved):
        yield event.fact_id


def _apply(heat: Generation, entries: Sequence[Entry[Event]]) -> None:
    warmth = of(heat, {fact for entry in entries for fact in used_by(entry.event)})
    hot: dict[str, bool] = {}
    for entry in entries:
        for fact in used_by(entry.event):
            warmth[fact] = warmed(warmth.get(fact), entry.recorded_at, WEIGHTS[entry.event.NAME])
            hot[fact] = True
        if isinstance(entry.event, FactsCooled):
            hot |= dict.fromkeys(entry.event.fact_ids, False)
    if warmth:
        heat.execute(
            """INSERT INTO echo.heat (space, generation, hot, fact, warm_until)
               SELECT %(space)s, %(generation)s, true, * FROM unnest(%(facts)s::text[], %(times)s::bigint[])
               ON CONFLICT (space, generation, fact) DO UPDATE SET hot = true, warm_until = excluded.warm_until""",
            facts=strings(warmth),
            times=integers(warmth.values()),
        )
    if cooled := [fact for fact, is_hot in hot.items() if not is_hot]:
        statement = f"UPDATE echo.heat SET hot = false WHERE {HERE} AND fact = ANY(%(facts)s::text[])"
        heat.execute(statement, facts=strings(cooled))


HEAT = Projection(
    name="heat", version=1, tables=("heat",), apply=_apply, inline=False, types=(*WEIGHTS, FactsCooled.NAME)
)


def of(heat: Generation, fact_ids: Collection[str]) -> dict[str, Instant]:
    """For those of the facts that were ever used, when their heat is 1."""
    if not fact_ids:
        return {}
    statement = f"SELECT fact, warm_until FROM echo.heat WHERE {HERE} AND fact = ANY(%(facts)s::text[])"
    return dict(heat.rows(statement, facts=strings(fact_ids)))


def coldest(heat: Generation, after: tuple[Instant, str], until: Instant, limit: int) -> list[tuple[Instant, str]]:
    """The facts that were used since they last cooled, and whose heat was 1 or less at a time."""
    return heat.rows(
        f"""SELECT warm_until, fact FROM echo.heat
            WHERE {HERE} AND hot AND (warm_until, fact) > (%(time)s, %(fact)s::text) AND warm_until <= %(until)s
            ORDER BY warm_until, fact LIMIT {limit:d}""",
        time=after[0],
        fact=after[1],
        until=until,
    )
