"""Where a fact or a summary stands among the summaries, from events alone."""

from collections.abc import Sequence
from typing import NamedTuple

from echo_memory.audit.mentions import Mentions
from echo_memory.audit.results import Part, Story
from echo_memory.audit.telling import tell
from echo_memory.audit.wording import members, when
from echo_memory.events import (
    Event,
    FactRecorded,
    FactRetracted,
    FactsCooled,
    FactSuperseded,
    PayloadsErased,
    SummaryFormed,
    SummaryWorded,
)
from echo_memory.log import read
from echo_memory.log.format import Entry
from echo_memory.log.read import Selection
from echo_memory.log.spaces import Space
from echo_memory.projections import heat
from echo_memory.projections.summaries.rows import ENDINGS, ended_by
from echo_memory.storage.transaction import Transaction

WORDINGS_TOLD = 5

_LEFT = {FactSuperseded.NAME: "replaced", FactRetracted.NAME: "forgotten", PayloadsErased.NAME: "erased"}


class Standing(NamedTuple):
    tier: str | None
    above: list[Entry[SummaryFormed]]  # nearest first
    sentence: str


def of_fact(tx: Transaction, space: int, fact_id: str, entries: Sequence[Entry[Event]], current: bool) -> Standing:
    """`entries` has the last events of each type that name the fact."""
    if not current:
        return Standing(None, [], "")
    holder, hot = None, True
    for event in (entry.event for entry in entries):
        if isinstance(event, SummaryFormed) and fact_id in event.member_ids:
            holder, hot = event.summary_id, False
        elif isinstance(event, FactsCooled) and fact_id in event.fact_ids:
            hot = False
        elif fact_id in heat.used_by(event):
            hot = True
        elif fact_id in ended_by(event):
            holder = None
    if holder is None:
        return Standing("hot", [], "")
    above = _upwards(tx, space, holder)
    tier = "hot" if hot else "archived" if above[1:] else "consolidated"
    state = "Use has made it hot again. It is" if hot else f"It is {tier}"
    return Standing(tier, above, f" {state} in the summary {_chain(above)}.")


def of_summary(tx: Transaction, space: Space, summary_id: str) -> Story | None:
    if not (chain := _upwards(tx, space.id, summary_id)):
        return None
    origin, formed = chain[0], chain[0].event
    worded = read.select(tx, space.id, Selection([SummaryWorded.NAME], ids=[summary_id]), None)
    positions, left_out = [*(entry.position for entry in chain), *worded[-WORDINGS_TOLD:]], []
    if worded[:-WORDINGS_TOLD]:
        left_out = [f"the oldest {len(worded) - WORDINGS_TOLD:,} of its {len(worded):,} wordings"]
    parts = _facts(tx, space.id, origin) if formed.level == 1 else [Part(summary_id=each) for each in formed.member_ids]
    entries = read.at(tx, space.id, positions)
    span = f"dated {when(formed.first_date)} to {when(formed.last_date)}"
    return Story(
        summary_id=summary_id,
        status="current" if _holds_a_fact(tx, space.id, origin) else "empty",
        scope=space.name.kind,
        summary=f"This summary was formed on {when(origin.recorded_at)} of {members(formed)}, {span}."
        + (f" It is in the summary {_chain(chain[1:])}." if chain[1:] else ""),
        within=[entry.event.summary_id for entry in chain[1:]],
        parts=parts,
        events=tell(entries, Mentions(tx, space.id, entries), brief=True),
        left_out=left_out,
    )


def _facts(tx: Transaction, space: int, origin: Entry[SummaryFormed]) -> list[Part]:
    """Only those still in it are quoted. The others' stories have their sentences."""
    facts = origin.event.member_ids
    left = _left(tx, space, origin)
    sentences = {entry.event.fact_id: entry.event.sentence for entry in read.naming(tx, space, facts, FactRecorded)}
    return [
        Part(fact_id=fact, fact=None if fact in left else sentences[fact], status=left.get(fact, "current"))
        for fact in facts
    ]


def _left(tx: Transaction, space: int, origin: Entry[SummaryFormed]) -> dict[str, str]:
    """The facts that have ended since a summary was formed of them, and how."""
    endings = read.selected(tx, space, Selection(ENDINGS, origin.position, ids=origin.event.member_ids))
    return {fact: _LEFT[entry.event.NAME] for entry in endings for fact in ended_by(entry.event)}


def _holds_a_fact(tx: Transaction, space: int, origin: Entry[SummaryFormed]) -> bool:
    """Goes down only as far as the first that it finds."""
    parts = origin.event.member_ids
    if origin.event.level == 1:
        return not _left(tx, space, origin).keys() >= set(parts)
    return any(_holds_a_fact(tx, space, read.naming(tx, space, [part], SummaryFormed)[0]) for part in parts)


def _upwards(tx: Transaction, space: int, summary_id: str) -> list[Entry[SummaryFormed]]:
    """The event that formed a summary, then those of the summaries above it."""
    chain = read.naming(tx, space, [summary_id], SummaryFormed)
    while chain[1:] and (higher := read.naming(tx, space, [chain[-1].event.summary_id], SummaryFormed)[1:]):
        chain += higher
    return chain


def _chain(above: Sequence[Entry[SummaryFormed]]) -> str:
    return ", which is in ".join(entry.event.summary_id for entry in above)
