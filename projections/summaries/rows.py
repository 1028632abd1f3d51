"""A summary's row, and the look-ups that recall and consolidation need. None reads more than it returns."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from echo_memory.events import Event, FactRetracted, FactSuperseded, PayloadsErased
from echo_memory.instants import Instant
from echo_memory.log import read
from echo_memory.log.read import Selection
from echo_memory.projections.generations import Generation
from echo_memory.storage.transaction import strings

ENDINGS = (FactSuperseded.NAME, FactRetracted.NAME, PayloadsErased.NAME)
EXAMPLES = 24
MOST_UNAPPLIED = 100  # endings that a reader follows up itself, rather than distrust every wording


class Summary(NamedTuple):
    """A row of `echo.summary`, where each column is explained."""

    id: str
    key: int
    level: int
    parent: str | None
    facts: int
    members: list[str]
    examples: list[str]
    subjects: list[str]
    weights: list[int]
    first_date: Instant
    last_date: Instant
    one_project: bool
    changed: int
    worded: int | None
    wording: str | None

    @property
    def leading(self) -> list[str]:
        """The ids of the facts that stand for it, best first. None has left it."""
        return self.members if self.level == 1 else self.examples


HERE = "s.space = %(space)s AND s.generation = %(generation)s"
_SELECT = f"SELECT {', '.join(f's.{name}' for name in Summary._fields)} FROM echo.summary s WHERE {HERE}"
_TOP = "parent IS NULL AND facts > 0"


def ended_by(event: Event) -> Sequence[str]:
    if isinstance(event, FactSuperseded | FactRetracted):
        return [event.fact_id]
    return event.fact_ids if isinstance(event, PayloadsErased) else []


def examples_of(leading: Iterable[Sequence[str]]) -> list[str]:
    """The facts that stand for a higher summary: those of its parts, taken in turns."""
    return list(islice(filter(None, chain.from_iterable(zip_longest(*leading))), EXAMPLES))


def _select(summaries: Generation, statement: str, **parameters: object) -> list[Summary]:
    return list(map(Summary._make, summaries.rows(statement, **parameters)))


def by_id(summaries: Generation, ids: Collection[str]) -> dict[str, Summary]:
    found = _select(summaries, f"{_SELECT} AND id = ANY(%(ids)s::text[])", ids=strings(ids)) if ids else []
    return {summary.id: summary for summary in found}


def holding(summaries: Generation, fact_ids: Collection[str]) -> dict[str, str]:
    """The summary of each of these facts that is in one."""
    statement = f"SELECT fact, summary FROM echo.summary_member s WHERE {HERE} AND fact = ANY(%(facts)s::text[])"
    return dict(summaries.rows(statement, facts=strings(fact_ids))) if fact_ids else {}


def above(summaries: Generation, fact_ids: Collection[str]) -> list[tuple[str, str]]:
    """Each fact with each summary that it lies beneath, at any level."""
    return summaries.rows(
        f"""WITH RECURSIVE up (fact, summary) AS (
                SELECT fact, summary FROM echo.summary_member s WHERE {HERE} AND fact = ANY(%(facts)s::text[])
                UNION ALL
                SELECT fact, parent FROM up,
                    LATERAL (SELECT parent FROM echo.summary s WHERE {HERE} AND id = up.summary OFFSET 0) s
                WHERE parent IS NOT NULL)
            SELECT * FROM up""",
        facts=strings(fact_ids),
    )


def parts_of(summaries: Generation, summary: Summary) -> list[Summary]:
    """The summaries that a higher one is made of, in its order."""
    if summary.level == 1:
        return []
    found = by_id(summaries, summary.members)
    return [found[member] for member in summary.members]


def oldest_tops(summaries: Generation, level: int, limit: int) -> list[Summary]:
    """Of a level's summaries, those that are in no higher one."""
    return _select(summaries, f"{_SELECT} AND {_TOP} AND level = %(level)s ORDER BY key LIMIT {limit:d}", level=level)


def newest_tops(summaries: Generation, limit: int) -> list[Summary]:
    """The summaries that are in no higher one, from the highest level down."""
    return _select(summaries, f"{_SELECT} AND {_TOP} ORDER BY level DESC, key DESC LIMIT {limit:d}")


def on(summaries: Generation, entities: Collection[str], limit: int) -> list[Summary]:
    """The summaries that have one of these entities as a subject, those with the most facts on it first."""
    return _select(
        summaries,
        f"""SELECT s.* FROM (
                SELECT s.* FROM unnest(%(entities)s::text[]) AS wanted, LATERAL (
                    SELECT summary, weight FROM echo.summary_subject s WHERE {HERE} AND entity = wanted COLLATE "C"
                    ORDER BY weight DESC, summary DESC LIMIT {limit:d}) s
                ORDER BY weight DESC, summary DESC LIMIT {limit:d}) best,
            LATERAL ({_SELECT} AND id = best.summary OFFSET 0) s ORDER BY weight DESC, summary DESC""",
        entities=strings(entities),
    )


def unworded(summaries: Generation) -> Summary | None:
    """The summary that most wants a wording: the higher it is, the more replies show it."""
    statement = f"{_SELECT} AND worded IS NULL AND facts > 0 ORDER BY level DESC, key DESC LIMIT 1"
    return next(iter(_select(summaries, statement)), None)


def as_of_head(summaries: Generation, head: int, found: Sequence[Summary]) -> list[Summary]:
    """These summaries, corrected for the endings that the projection has yet to reach."""
    if not found or summaries.position >= head:
        return list(found)
    tx, space = summaries.tx, summaries.space
    positions = read.select(tx, space, Selection(ENDINGS, summaries.position + 1, head), MOST_UNAPPLIED + 1)
    ended = set()
    if len(positions) <= MOST_UNAPPLIED:
        ended = {fact for entry in read.at(tx, space, positions) for fact in ended_by(entry.event)}
    if max(len(positions), len(ended)) > MOST_UNAPPLIED:
        return [each._replace(wording=None, changed=head) for each in found]
    lost = Counter(summary for _, summary in above(summaries, ended)) if ended else Counter()
    return [
        each._replace(facts=each.facts - lost[each.id], wording=None, changed=positions[-1]) if lost[each.id] else each
        for each in found
    ]
