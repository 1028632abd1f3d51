"""`memory.explorer`: the reads behind the web view. Each is bounded, and none counts as a recall."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from pydantic import Field

from echo_memory.arguments import Arguments, Id, Name, Scope, Text, parse
from echo_memory.audit import journal
from echo_memory.audit.logs import Log, open_logs
from echo_memory.audit.requests import Filters
from echo_memory.audit.results import AuditEntry
from echo_memory.audit.wording import MUTATION_TYPES, SHOWN
from echo_memory.errors import NotFound
from echo_memory.explorer import pictures
from echo_memory.explorer.pictures import Picture
from echo_memory.instants import to_datetime, to_instant
from echo_memory.log import read
from echo_memory.projections.graph import entities, facts
from echo_memory.projections.graph.moments import Moment
from echo_memory.projections.summaries import SUMMARIES, rows
from echo_memory.recall import summaries
from echo_memory.recall.causes import trace_cause
from echo_memory.recall.mentions import named_in
from echo_memory.recall.query import query_memory
from echo_memory.recall.requests import MAX_TOP_K, QueryMemory, TraceCause
from echo_memory.recall.results import Recalled, RecalledSummary, Traced
from echo_memory.scopes import Caller
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store

MATCHES = 20
PAGE = 50
TOP_SUMMARIES = 100
_LONGEST_CHAIN = 6
_ANY_SIZE = 10**6
_PATIENCE_SECONDS = 0.5


class Look(Arguments):
    scope: Scope
    at: Name | None = None  # a position or a time
    id: Id | None = None
    query: Text | None = None


class Leaf(Arguments):
    scope: Scope
    before: int | None = Field(None, ge=1, lt=2**62)
    type: Name | None = None


@dataclass(frozen=True, slots=True)
class Scene:
    """A picture, and the point of the log that it shows."""

    picture: Picture
    position: int
    head: int
    event: AuditEntry | None = None  # the last one up to that position
    found: Recalled | None = None
    traced: Traced | None = None


@dataclass(frozen=True, slots=True)
class Page:
    entries: list[AuditEntry]  # newest first
    older: int | None = None  # the `before` of the next page
    types: list[str] = field(default_factory=list)  # that can be asked for


class Explorer:
    """`at` is a position or a time. Left out, it is the end of the log."""

    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller

    def only_look(self) -> None:
        """Keep this process's background thread from consolidating, which would append to the log."""
        self._store.upkeep = lambda _: True

    def scopes(self) -> list[str]:
        return list(self._caller.readable("all"))

    def graph(self, scope: str, id: str | None = None, at: int | str | None = None) -> Scene:
        """What surrounds an entity or a fact or, given no id, the newest facts."""
        request = parse(Look, {"scope": scope, "id": id, "at": at})
        wanted = request.id

        def paint(moment: Moment) -> Picture:
            if not wanted:
                return pictures.overview(moment)
            if fact := facts.by_id(moment.graph, [wanted]).get(wanted):
                if fact.erased or fact.key > moment.position:
                    return Picture([], [], [])
                return pictures.neighbourhood(moment, {fact.source, fact.target}, [fact.key])
            if not (entity := entities.by_id(moment.graph, [wanted]).get(wanted)) or not entity.name:
                raise _unknown(wanted)
            return pictures.neighbourhood(moment, [wanted]) if entity.key <= moment.position else Picture([], [], [])

        scene = self._scene(*self._point(request), paint)
        if wanted and not scene.head:
            raise _unknown(wanted)
        return scene

    def search(self, scope: str, query: str, at: int | str | None = None) -> Scene:
        """The facts that a query recalls, and the entities that it names."""
        request = parse(Look, {"scope": scope, "query": query, "at": at})
        log, position = self._point(request)
        asked: dict[str, object] = {"scope": scope, "query": query, "top_k": MATCHES, "max_chars": _ANY_SIZE}
        if position < log.head:
            time = self._store.database.read(lambda tx: _time_of(tx, log, position))
            asked["as_of"] = to_datetime(time)
        found = query_memory(self._store, self._caller, parse(QueryMemory, asked))

        def paint(moment: Moment) -> Picture:
            named = [each.id for each in named_in(moment.graph, request.query or "") if each.key <= position]
            return pictures.draw(moment, _keys(moment, [fact.fact_id for fact in found.facts]), named)

        return replace(self._scene(log, position, paint), found=found)

    def causes(self, scope: str, subject: str) -> Scene:
        """The causal chains through an entity's name or a question, as they are now."""
        request = parse(TraceCause, {"scope": scope, "subject": subject, "max_hops": _LONGEST_CHAIN})
        traced = trace_cause(self._store, self._caller, request)
        chains = [*traced.causes, *traced.effects, traced.contradictions]
        ids = list(dict.fromkeys(fact.fact_id for chain in chains for fact in chain))
        anchors = [anchor.node_id for anchor in traced.anchors]
        log = self._log(request.scope)
        scene = self._scene(log, log.head, lambda moment: pictures.draw(moment, _keys(moment, ids), anchors))
        return replace(scene, traced=traced)

    def summaries(self, scope: str) -> list[RecalledSummary]:
        """The newest of those that are in no higher one."""
        log = self._summarised_log(scope)

        def work(tx: Transaction) -> list[RecalledSummary]:
            live = self._store.live(tx, log.space)
            generation = live.generations.get(SUMMARIES.name)
            return summaries.present(live, rows.newest_tops(generation, TOP_SUMMARIES) if generation else [])

        return self._store.read(work) if log.head else []

    def summary(self, scope: str, id: str) -> Scene:
        """A summary's leading facts. `found.summaries` has the summary itself, then those that it is made of."""
        asked = parse(QueryMemory, {"scope": scope, "summary_id": id, "top_k": MAX_TOP_K, "max_chars": _ANY_SIZE})
        log = self._summarised_log(scope)
        found = query_memory(self._store, self._caller, asked)
        ids = [fact.fact_id for fact in found.facts]
        return replace(
            self._scene(log, log.head, lambda moment: pictures.draw(moment, _keys(moment, ids))), found=found
        )

    def log(self, scope: str, before: int | str | None = None, type: str | None = None) -> Page:
        """The entries that come just before a position."""
        request = parse(Leaf, {"scope": scope, "before": before, "type": type})
        log = self._log(request.scope)
        last = min(log.head, request.before - 1) if request.before else log.head
        found = _entries(log, last, PAGE + 1, parse(Filters, {"types": request.type}))[::-1]
        types = dict.fromkeys(MUTATION_TYPES[name] for name in SHOWN)
        return Page(found[:PAGE], found[PAGE - 1].position if len(found) > PAGE else None, list(types))

    def _log(self, scope: str) -> Log:
        self._caller.space(scope)  # refuses what covers several logs
        return open_logs(self._store.database, self._caller, scope)[0]

    def _summarised_log(self, scope: str) -> Log:
        if (log := self._log(scope)).head:
            self._store.catch_up(log.space, seconds=_PATIENCE_SECONDS, wait=False, only=[SUMMARIES])
        return log

    def _point(self, request: Look) -> tuple[Log, int]:
        log = self._log(request.scope)
        return log, log.until(request.at, "at").head

    def _scene(self, log: Log, position: int, paint: Callable[[Moment], Picture]) -> Scene:
        def work(tx: Transaction) -> Picture:
            live = self._store.live(tx, log.space)
            time = to_instant(datetime.now(UTC)) if position == live.head else 0
            return paint(Moment(live.graph, position, max(time, _time_of(tx, log, position))))

        picture = self._store.read(work) if log.head else Picture([], [], [])
        return Scene(picture, position, log.head, next(iter(_entries(log, position, 1, Filters())), None))


def _entries(log: Log, last: int, count: int, filters: Filters) -> list[AuditEntry]:
    logs = [replace(log, head=last)]
    return list(journal.entries(logs, journal.selections(logs, filters, {}), count))


def _time_of(tx: Transaction, log: Log, position: int) -> int:
    return next((entry.recorded_at for entry in read.at(tx, log.space, [position])), 0)


def _keys(moment: Moment, ids: list[str]) -> list[int]:
    found = facts.by_id(moment.graph, ids)
    return [found[each].key for each in ids if found[each].key <= moment.position]


def _unknown(id: str) -> NotFound:
    return NotFound(f"id: no entity or fact {id!r} in this scope: search for it, or choose another scope")
