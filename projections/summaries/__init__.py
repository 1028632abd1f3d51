"""Summaries: trees whose leaves are cold facts. They hold ids, and no text but the wordings that agents gave."""

from echo_memory.events import SummaryFormed, SummaryWorded
from echo_memory.projections.projection import Projection
from echo_memory.projections.summaries import handlers, rows

SUMMARIES = Projection(
    name="summaries",
    version=2,
    tables=("summary", "summary_member", "summary_subject"),
    apply=handlers.apply,
    inline=False,
    types=(SummaryFormed.NAME, SummaryWorded.NAME, *rows.ENDINGS),
    batch_events=1_000,
    erase=handlers.erase_wordings,
)
