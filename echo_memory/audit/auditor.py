"""`Auditor`: all that can be read from the log alone, with no projection and no right to write."""

from collections.abc import Iterator
from itertools import chain, starmap
from time import sleep

from echo_memory.arguments import parse
from echo_memory.audit import export, journal, replay, story, tiers
from echo_memory.audit.logs import Log, Point, open_logs
from echo_memory.audit.requests import ExplainFact, Filters, GetAuditLog, Why
from echo_memory.audit.results import AuditEntry, AuditLog, Difference, Story
from echo_memory.errors import InvalidInput, NotFound
from echo_memory.log import ids, read, spaces
from echo_memory.recall.results import HeldFact
from echo_memory.scopes import Caller
from echo_memory.storage.database import Database
from echo_memory.storage.transaction import Transaction

POLL_SECONDS = 0.25


class Auditor:
    def __init__(self, database: Database, caller: Caller) -> None:
        self._database, self._caller = database, caller

    def page(self, request: GetAuditLog) -> AuditLog:
        return journal.page(self._logs(request.scope), request)

    def explain(self, request: ExplainFact) -> Story:
        tell = tiers.of_summary if request.fact_id.startswith(ids.SUMMARY) else story.of_fact

        def find(tx: Transaction) -> Story:
            for name in self._caller.readable(request.scope).values():
                if (space := spaces.find(tx, name)) and (found := tell(tx, space, request.fact_id)):
                    return found
            raise journal.no_fact(request.fact_id)

        return self._database.read(find)

    def why(self, id: str) -> Story:
        """The story of a fact, a record, an entity or a summary, in whichever space it is. Not for remote callers."""
        wanted = parse(Why, {"id": id}).id
        tell = {ids.ENTITY: story.of_entity, ids.SUMMARY: tiers.of_summary}.get(wanted[:2], story.of_fact)

        def find(tx: Transaction) -> Story:
            holders = read.spaces_naming(tx, wanted, fact=wanted.startswith(ids.FACT))
            for space in spaces.every(tx):
                if space.id in holders and (found := tell(tx, space, wanted)):
                    return found
            raise NotFound(
                f"no fact, record, entity or summary has the id {wanted!r}: "
                "`recall`, `recall --digest`, `entities` and `log` show ids"
            )

        return self._database.read(find)

    def log(
        self, scope: str = "shared", *, last: int | None = None, follow: bool = False, **filters: object
    ) -> Iterator[AuditEntry]:
        """The entries that pass the `Filters`, oldest first: all or the `last` few, then with `follow` new ones."""
        if last is not None and not 0 <= last < 2**62:
            raise InvalidInput("last: should be a number of entries, from 0 up")
        given, logs = parse(Filters, filters), self._logs(scope)
        entries = journal.entries(logs, journal.selections(logs, given, {}), last)
        return self._following(entries, scope, given, logs) if follow else entries

    def replay(self, scope: str = "shared", until: Point = None) -> Iterator[HeldFact]:
        """The facts that were current at a position or a time, oldest first."""
        return chain.from_iterable(map(replay.held, self._until(scope, until)))

    def steps(self, scope: str = "shared", until: Point = None) -> Iterator[AuditEntry]:
        """The events that led to what `replay` gives."""
        logs = self._until(scope, until)
        return journal.entries(logs, journal.selections(logs, Filters(), {}), None)

    def diff(self, start: Point, end: Point = None, scope: str = "shared") -> Difference:
        spans = [(log.until(start, "FROM"), log.until(end, "TO")) for log in self._logs(scope)]
        if any((first.head, first.clock) > (last.head, last.clock) for first, last in spans):
            raise InvalidInput("FROM is later than TO: give the earlier point first")
        return Difference(
            chain.from_iterable(starmap(replay.added, spans)),
            chain.from_iterable(starmap(replay.removed, spans)),
            chain.from_iterable(starmap(replay.erased, spans)),
        )

    def export(self, scope: str = "shared", format: str = "jsonl", until: Point = None) -> Iterator[str]:
        """The lines of a file that holds the entities and the current facts."""
        if (lines := export.FORMATS.get(format.lower())) is None:
            raise InvalidInput(f"format: {format[:60]!r} is not known: use {', '.join(export.FORMATS)}")
        return lines(self._until(scope, until))

    def _until(self, scope: str, point: Point) -> list[Log]:
        return [log.until(point, "until") for log in self._logs(scope)]

    def _following(
        self, entries: Iterator[AuditEntry], scope: str, filters: Filters, logs: list[Log]
    ) -> Iterator[AuditEntry]:
        yield from entries
        while True:
            sleep(POLL_SECONDS)
            seen, logs = {log.scope: log.head for log in logs}, self._logs(scope)
            if any(log.head > seen.get(log.scope, 0) for log in logs):
                yield from journal.entries(logs, journal.selections(logs, filters, seen), None)

    def _logs(self, scope: str) -> list[Log]:
        return open_logs(self._database, self._caller, scope)
