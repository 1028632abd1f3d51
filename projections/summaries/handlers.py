"""What each event does to the summaries' rows."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from echo_memory.events import Event, PayloadsErased, SummaryFormed, SummaryWorded
from echo_memory.log.format import Entry
from echo_memory.projections.generations import Generation
from echo_memory.projections.summaries import rows
from echo_memory.projections.summaries.rows import HERE, Summary
from echo_memory.storage.transaction import integers, strings

_COLUMNS = {
    **dict.fromkeys(Summary._fields, "text"),
    **dict.fromkeys(("key", "facts", "first_date", "last_date", "changed", "worded"), "int8"),
    **dict.fromkeys(("members", "examples", "subjects"), "text[]"),
    "level": "int2",
    "weights": "int8[]",
    "one_project": "bool",
}


def apply(summaries: Generation, entries: Sequence[Entry[Event]]) -> None:
    for step, run in groupby(entries, _step):
        part: list[Any] = list(run)
        if step == "word":
            _word(summaries, part)
        elif step == "end":
            erase_wordings(summaries, part)
            _end(summaries, part)
        else:
            _form(summaries, part)


def _step(entry: Entry[Event]) -> str | int:
    """Neighbouring events of one step do not depend on each other, and are applied together."""
    if isinstance(entry.event, SummaryFormed):
        return entry.event.level
    return "word" if isinstance(entry.event, SummaryWorded) else "end"


def _form(summaries: Generation, entries: Sequence[Entry[SummaryFormed]]) -> None:
    parents = {member: entry.event.summary_id for entry in entries for member in entry.event.member_ids}
    children = {}
    if entries[0].event.level == 1:
        summaries.copy("summary_member", {"fact": "text", "summary": "text"}, list(parents.items()))
    else:
        children = rows.by_id(summaries, parents)
        summaries.execute(
            f"""UPDATE echo.summary s SET parent = new FROM unnest(%(ids)s::text[], %(parents)s::text[]) AS p (id, new)
                WHERE {HERE} AND s.id = p.id""",
            ids=strings(parents),
            parents=strings(parents.values()),
        )
    made = [_formed(entry, children) for entry in entries]
    summaries.copy("summary", _COLUMNS, made)
    subjects = [(*subject, each.id) for each in made for subject in zip(each.subjects, each.weights, strict=True)]
    summaries.copy("summary_subject", {"entity": "text", "weight": "int8", "summary": "text"}, subjects)


def _formed(entry: Entry[SummaryFormed], summaries: dict[str, Summary]) -> Summary:
    event = entry.event
    children = [summaries[member] for member in event.member_ids] if event.level > 1 else []
    return Summary(
        id=event.summary_id,
        key=entry.position,
        level=event.level,
        parent=None,
        facts=sum(child.facts for child in children) if children else len(event.member_ids),
        members=list(event.member_ids),
        examples=rows.examples_of(child.leading for child in children),
        subjects=list(event.subjects),
        weights=list(event.weights),
        first_date=event.first_date,
        last_date=event.last_date,
        one_project=event.one_project,
        changed=max((child.changed for child in children), default=0),
        worded=None,
        wording=None,
    )


def _word(summaries: Generation, entries: Sequence[Entry[SummaryWorded]]) -> None:
    for entry in entries:
        summaries.execute(
            f"UPDATE echo.summary s SET worded = %(worded)s, wording = %(wording)s WHERE {HERE} AND id = %(id)s",
            id=entry.event.summary_id,
            worded=None if entry.erased else entry.position,
            wording=entry.event.wording or None,
        )


def erase_wordings(summaries: Generation, entries: Sequence[Entry[Event]]) -> None:
    """All that an erasure does ahead of its turn. Its facts leave their summaries in its turn, as in a rebuild."""
    for entry in entries:
        if isinstance(entry.event, PayloadsErased):
            summaries.execute(
                f"""UPDATE echo.summary s SET worded = NULL, wording = NULL
                    WHERE {HERE} AND worded = ANY(%(positions)s::bigint[])""",
                positions=integers(entry.event.positions),
            )


def _end(summaries: Generation, entries: Sequence[Entry[Event]]) -> None:
    """A fact that ends leaves its summary for good, and voids the wording of every summary above it."""
    ended = {fact: entry.position for entry in reversed(entries) for fact in rows.ended_by(entry.event)}
    losses = defaultdict(set)
    for fact, summary_id in rows.above(summaries, ended):
        losses[summary_id].add(fact)
    for summary in sorted(rows.by_id(summaries, losses).values(), key=lambda summary: summary.level):
        lost, examples = losses[summary.id], summary.examples
        # Were a lost fact kept as an example, it could be brought back and worded, and end again unnoticed.
        if not lost.isdisjoint(examples):
            examples = rows.examples_of(part.leading for part in rows.parts_of(summaries, summary))
        summaries.execute(
            f"""UPDATE echo.summary s SET facts = %(facts)s, changed = %(changed)s, worded = NULL, wording = NULL,
                    members = %(members)s::text[], examples = %(examples)s::text[] WHERE {HERE} AND id = %(id)s""",
            id=summary.id,
            facts=summary.facts - len(lost),
            changed=max(ended[fact] for fact in lost),
            members=strings(member for member in summary.members if member not in lost),
            examples=strings(examples),
        )
    if losses:
        statement = f"DELETE FROM echo.summary_member s WHERE {HERE} AND fact = ANY(%(facts)s::text[])"
        summaries.execute(statement, facts=strings(ended))
