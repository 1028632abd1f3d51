"""`write_summary`: hands an agent a summary's facts, and stores the wording that it makes of them."""

from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import Field, model_validator

from echo_memory.arguments import EDITION, Arguments, Id, Redaction, Scope, Text, without_edition
from echo_memory.errors import InvalidInput
from echo_memory.events import SummaryWorded
from echo_memory.log import spaces
from echo_memory.projections.graph import gists
from echo_memory.projections.summaries import SUMMARIES, rows
from echo_memory.projections.summaries.rows import Summary
from echo_memory.recall.results import RecalledSummary
from echo_memory.recall.summaries import no_summary, present
from echo_memory.scopes import Caller
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Live, Store
from echo_memory.writing.draft import Draft

MAX_WORDING = 1_000


class WriteSummary(Arguments):
    scope: Scope
    summary_id: Id | None = Field(None, description="Default: one that wants wording")
    text: Annotated[Text, Field(max_length=MAX_WORDING)] | None = Field(None, description="Only what its facts say")

    @model_validator(mode="after")
    def _names_what_it_words(self) -> Self:
        if self.text and not self.summary_id:
            raise ValueError("summary_id: is required with text: call write_summary without text to get one")
        return self


@dataclass(frozen=True, slots=True)
class Member:
    fact_id: str
    fact: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Worded:
    stored: bool
    summary_id: str | None = None  # none if no summary wants a wording
    position: int | None = None
    summary: RecalledSummary | None = None
    facts: list[Member] = field(default_factory=list)  # all those of a summary of facts, else the most typical
    parts: list[RecalledSummary] = field(default_factory=list)  # of a summary of summaries
    redacted: list[Redaction] = field(default_factory=list)


def write_summary(store: Store, caller: Caller, request: WriteSummary) -> Worded:
    name = caller.space(request.scope)
    if space := store.database.read(lambda tx: spaces.find(tx, name)):
        store.catch_up(space.id, only=[SUMMARIES])
        if not request.text:
            return store.read(lambda tx: _hand_out(store.live(tx, space.id), request))
        stored = store.write(lambda tx: _keep(store, tx, space.id, caller, request))
        store.catch_up(space.id, only=[SUMMARIES])
        store.notify(space.id)
        return stored
    if request.summary_id:
        raise no_summary(request.summary_id)
    return Worded(stored=False)


def _hand_out(live: Live, request: WriteSummary) -> Worded:
    summaries = live.generations[SUMMARIES.name]
    if not (summary := _named(live, request.summary_id) if request.summary_id else rows.unworded(summaries)):
        return Worded(stored=False)
    facts = gists.lasting(live.graph, summary.leading)
    return Worded(
        stored=False,
        summary_id=_edition(summary),
        summary=next(iter(present(live, [summary])), None),
        facts=[Member(fact, facts[fact].sentence) for fact in summary.leading if fact in facts],
        parts=present(live, rows.parts_of(summaries, summary)),
    )


def _keep(store: Store, tx: Transaction, space: int, caller: Caller, request: WriteSummary) -> Worded:
    draft = Draft(store, tx, space, caller)
    found = _named(draft.live, request.summary_id or "")
    (summary,) = rows.as_of_head(draft.live.generations[SUMMARIES.name], draft.position, [found])
    if not summary.facts:
        raise no_summary(summary.id)
    if request.summary_id != _edition(summary):
        raise InvalidInput(
            "text: a fact in this summary has ended since you read it: "
            "call write_summary without text, word what is left, and send that with the summary_id of its reply"
        )
    if summary.wording != request.text:
        draft.add(SummaryWorded(summary_id=summary.id, wording=request.text or ""))
        draft.flush()
    return Worded(stored=True, summary_id=summary.id, position=draft.position)


def _edition(summary: Summary) -> str:
    """The id under which a summary may be worded. It changes whenever a fact in it ends.

    A fact can end while an agent is at work. The id then shows any server that the wording is of an earlier state.
    """
    return f"{summary.id}{EDITION}{summary.changed}" if summary.changed else summary.id


def _named(live: Live, given: str) -> Summary:
    summary_id = without_edition(given)
    summary = rows.by_id(live.generations[SUMMARIES.name], [summary_id]).get(summary_id)
    if not (summary and summary.facts):
        raise no_summary(summary_id)
    return summary
