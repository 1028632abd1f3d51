"""The summaries that go beside a reply's facts, and opening one.

A summary's sentences and names are taken from the graph as it is read, so they are always those of current facts.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from echo_memory.errors import NotFound
from echo_memory.instants import to_datetime
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import entities, gists
from echo_memory.projections.graph.gists import Gist
from echo_memory.projections.graph.views import View
from echo_memory.projections.summaries import SUMMARIES, rows
from echo_memory.projections.summaries.rows import Summary
from echo_memory.recall.reply import Hit
from echo_memory.recall.requests import QueryMemory
from echo_memory.recall.results import Recalled, RecalledFact, RecalledSummary
from echo_memory.replies import to_json
from echo_memory.store import Live
from echo_memory.text.names import name_key
from echo_memory.text.terms import terms

MOST = 3  # beside a reply's facts
SENTENCES = 3
SENTENCE_CHARACTERS = 300
FEW_TERMS = 2  # a question with no more than these names a subject, rather than asks something about it
_CANDIDATES = 12
_CANDIDATES_IN_PROJECT = 100
_READ_FIRST = 8  # of a summary's leading facts

_STOPS = tuple(".!?…\u3002\uff01\uff1f\u061f\u0964")
_SURVEYING = frozenset(terms("summary summarise summarize overview recap everything history background gist"))
_IDLE = frozenset(terms("tell know remember give show memory happen far general overall please anything"))


def beside(live: Live, view: View, request: QueryMemory, facts: Sequence[RecalledFact]) -> list[RecalledSummary]:
    """Those for a digest, for a hub or for a broad question. Any other question costs no statement here."""
    summaries = live.generations.get(SUMMARIES.name)
    if summaries is None or view.historical:
        return []
    asked = set(terms(request.query)) if request.query and not request.digest else set()
    surveying, subject = bool(asked & _SURVEYING), asked - _SURVEYING - _IDLE
    limit = _CANDIDATES if view.project is None else _CANDIDATES_IN_PROJECT
    about = view.about
    if about:
        precise = subject - {term for name in request.about for term in terms(name)} and not surveying
        found = [] if precise or (len(facts) < request.top_k and not surveying) else _on(summaries, about, limit)
    elif not subject:
        found = sorted(rows.newest_tops(summaries, 2 * limit), key=lambda each: -each.facts)
    elif not surveying and len(facts) < min(request.top_k, 5):
        found = []
    elif about := _entities_named(live.graph, subject, facts):
        found = _on(summaries, about, limit)
    else:
        found = _holding_many(summaries, facts, surveying) if surveying or len(subject) <= FEW_TERMS else []
    if view.project is not None:
        found = _in_project(live.graph, found, view.project)
    ids = {each.id for each in found}
    outermost = [each for each in found if each.parent not in ids]
    return present(live, outermost[:MOST], {entity for each in about for entity in each})


def opened(live: Live, view: View, request: QueryMemory) -> tuple[list[Hit], list[RecalledSummary]]:
    """A summary's leading facts; and itself, followed by the summaries that it is made of."""
    summaries = live.generations.get(SUMMARIES.name)
    wanted = request.summary_id or ""
    if summaries is None or not (summary := rows.by_id(summaries, [wanted]).get(wanted)):
        return [], []
    found = [summary, *rows.parts_of(summaries, summary)]
    if view.project is not None:
        found = _in_project(live.graph, found, view.project)
    facts = gists.lasting(live.graph, summary.leading)
    shown = [facts[each] for each in summary.leading if each in facts and view.project in (None, facts[each].project)]
    return [Hit(fact.key, 1, ["summary"]) for fact in shown[: request.top_k]], present(live, found)


def no_summary(summary_id: str) -> NotFound:
    return NotFound(
        f"summary_id: no summary {summary_id!r} with current facts here: use an id that query_memory gives, "
        "and its scope"
    )


def _entities_named(graph: Generation, subject: set[str], facts: Sequence[RecalledFact]) -> list[list[str]]:
    """If the subject is nothing but the names of one or two of the facts' entities, the ids for each name."""
    names = {name: set(terms(name)) for name in {name for fact in facts for name in (fact.source, fact.target) if name}}
    named = [name for name, own in names.items() if own == subject]
    named = named[:1] or [name for name, own in names.items() if own and own <= subject]
    if not 0 < len(named) <= 2 or subject != {term for name in named for term in names[name]}:
        return []
    bearers = entities.by_name(graph, {name_key(name) for name in named})
    return [[entity.id for entity in entities.best_bearers(each)] for each in bearers.values()]


def _on(summaries: Generation, about: Sequence[Collection[str]], limit: int) -> list[Summary]:
    found = rows.on(summaries, [entity for each in about for entity in each], limit * len(about))
    distinct = {summary.id: summary for summary in found if summary.facts}.values()
    return [summary for summary in distinct if all(set(summary.subjects).intersection(each) for each in about)]


def _holding_many(summaries: Generation, facts: Sequence[RecalledFact], surveying: bool) -> list[Summary]:
    """The summaries in which the facts found lie thickest."""
    held = rows.holding(summaries, [fact.fact_id for fact in facts])
    votes = Counter(held[fact.fact_id] for fact in facts if fact.fact_id in held)
    enough = min(len(facts) / 4, max(votes.values(), default=0)) if surveying else len(facts) / 4
    ids = [summary for summary, count in votes.most_common() if count >= enough]
    found = rows.by_id(summaries, ids)
    return [found[summary] for summary in ids]


def _in_project(graph: Generation, found: Sequence[Summary], project: str) -> list[Summary]:
    """Those whose facts were all written in a project. Its name is text, so only the facts have it."""
    whole = [each for each in found if each.one_project]
    leading = _leading(graph, whole, 1, 1)
    return [each for each in whole if any(fact.project == project for fact in leading[each.id])]


def _leading(graph: Generation, found: Sequence[Summary], first: int, enough: int) -> dict[str, list[Gist]]:
    """The current ones of each summary's first leading facts or, where those are not enough, of all."""
    facts = gists.lasting(graph, [fact for each in found for fact in each.leading[:first]])
    short = [each for each in found if sum(fact in facts for fact in each.leading) < enough]
    facts |= gists.lasting(graph, [fact for each in short for fact in each.leading[first:]])
    return {each.id: [facts[fact] for fact in each.leading if fact in facts] for each in found}


def present(live: Live, found: Sequence[Summary], about: Collection[str] = ()) -> list[RecalledSummary]:
    """Sentences on the entities in `about` come first. A summary without a current fact is left out."""
    if not found:
        return []
    current = [each for each in rows.as_of_head(live.generations[SUMMARIES.name], live.head, found) if each.facts]
    leading = _leading(live.graph, current, _READ_FIRST, SENTENCES)
    # Once a fact has ended, a subject may be one that only that fact named. It then takes a current one to name it.
    whole = {subject for each in current if not each.changed for subject in each.subjects}
    names = {entity: name for facts in leading.values() for entity, name in _names(facts).items()}
    if unnamed := whole - names.keys():
        names |= {entity.id: entity.name for entity in entities.by_id(live.graph, unnamed).values()}
    return [
        _presented(each, leading[each.id], _names(leading[each.id]) if each.changed else names, about)
        for each in current
        if leading[each.id]
    ]


def _names(facts: Sequence[Gist]) -> dict[str, str]:
    return {fact.source: fact.source_name for fact in facts} | {fact.target: fact.target_name for fact in facts}


def _presented(
    summary: Summary, facts: Sequence[Gist], names: dict[str, str], about: Collection[str]
) -> RecalledSummary:
    quoted = sorted(facts, key=lambda fact: (fact.source not in about, fact.target not in about))[:SENTENCES]
    extract = " ".join(_shortened(fact.sentence) for fact in sorted(quoted, key=lambda fact: (fact.date, fact.key)))
    return RecalledSummary(
        summary_id=summary.id,
        text=summary.wording or extract,
        worded=summary.wording is not None,
        entities=[name for entity in summary.subjects if (name := names.get(entity))],
        fact_count=summary.facts,
        first_date=to_datetime(summary.first_date),
        last_date=to_datetime(summary.last_date),
        level=summary.level,
        parent_id=summary.parent,
    )


def _shortened(sentence: str) -> str:
    """Closed with a full stop if it has none, lest it read as one statement with the next."""
    if len(sentence) > SENTENCE_CHARACTERS:
        return sentence[:SENTENCE_CHARACTERS] + "…"
    return sentence if sentence.rstrip("\"')”»").endswith(_STOPS) else sentence + "."


def added(reply: Recalled, found: Sequence[RecalledSummary], request: QueryMemory) -> Recalled:
    """Summaries get the room that the facts leave, so they never cost a fact its place."""
    if not found:
        if request.summary_id and not reply.facts:
            raise no_summary(request.summary_id)
        return reply
    if not request.summary_id and len(found) > MOST:  # of several spaces
        found = sorted(found, key=lambda each: -each.fact_count)[:MOST]
    whole = replace(reply, summaries=list(found))
    if len(to_json(whole)) <= request.max_chars:
        return whole
    shorter = (replace(reply, summaries=list(found[:kept]), truncated=True) for kept in reversed(range(len(found))))
    return next((each for each in shorter if len(to_json(each)) <= request.max_chars), reply)
