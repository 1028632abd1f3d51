"""Stores many episodes, in batches, leaving out whatever an earlier import stored."""

import base64
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields
from functools import partial
from hashlib import blake2b
from typing import Any, Protocol, runtime_checkable

import orjson

from echo_memory.arguments import parse_redacting
from echo_memory.errors import InvalidInput, NotFound, Unavailable
from echo_memory.events import ItemsImported
from echo_memory.log.spaces import SpaceName
from echo_memory.projections import runner
from echo_memory.projections.graph import imported
from echo_memory.scopes import Caller
from echo_memory.store import Store
from echo_memory.text.names import name_key, sentence_key
from echo_memory.writing.draft import Draft, write
from echo_memory.writing.episodes import write_episode
from echo_memory.writing.requests import WriteEpisode
from echo_memory.writing.resolution import Resolver
from echo_memory.writing.results import Written

# Other writers to the space wait for a batch, so it is kept to a fraction of a second.
BATCH_ITEMS = 1_000
BATCH_CHARACTERS = 500_000
KEPT_PROBLEMS = 1_000
SESSION = "import:"  # begins the session id of what had none


@dataclass(frozen=True, slots=True)
class Line:
    """One line of a file, as `write_episode` arguments."""

    number: int
    arguments: Mapping[str, Any]
    author: str | None = None  # the agent that first wrote it, if the file says


@dataclass(frozen=True, slots=True)
class Problem:
    line: int
    error: str
    file: str | None = None  # given for Markdown, of which there may be a folder


@dataclass(slots=True)
class Imported:
    episodes: int = 0
    facts: int = 0
    restated: int = 0
    superseded: int = 0
    already_imported: int = 0  # facts
    redacted: int = 0
    refused: int = 0  # lines
    problems: list[Problem] = field(default_factory=list)  # of the first thousand such lines
    degraded: str | None = None
    records: int = 0
    lapsed: int = 0  # records that had expired or were archived
    queued: int = 0  # files
    retired: int = 0  # notes that are gone from their file
    restored: int = 0  # notes that came back
    remarks: list[str] = field(default_factory=list)

    def add(self, part: "Imported") -> None:
        for name in (each.name for each in fields(self) if each.type is int):
            setattr(self, name, getattr(self, name) + getattr(part, name))
        self.problems += part.problems[: KEPT_PROBLEMS - len(self.problems)]

    def refuse(self, problem: Problem) -> None:
        self.refused += 1
        if len(self.problems) < KEPT_PROBLEMS:
            self.problems.append(problem)


@runtime_checkable  # for those who validate calls by their hints
class Parcel(Protocol):
    """Something other than episodes, which knows how it is stored."""

    def store(self, store: Store, caller: Caller, scope: str | None, report: Imported) -> set[int]:
        """Returns the spaces written to."""


@dataclass(frozen=True, slots=True)
class Remark:
    text: str


Item = Line | Problem | Remark | Parcel


@dataclass(frozen=True, slots=True)
class _Pending:
    line: int
    author: Caller
    space: SpaceName
    episode: WriteEpisode
    digests: list[bytes]  # one for each fact, or one for an episode without facts
    redacted: int


class _Refused(Exception):
    def __init__(self, index: int, problem: Problem) -> None:
        self.index, self.problem = index, problem


def import_lines(
    store: Store,
    caller: Caller,
    lines: Iterable[Item],
    scope: str | None,
    on_batch: Callable[[Imported], None] | None = None,
    on_indexing: runner.Report | None = None,
) -> Imported:
    """Returns once all is searchable. `scope`, if given, overrides that of each line."""
    report, written = Imported(), set[int]()
    if scope:
        caller.space(scope)

    def stored(spaces: set[int]) -> None:
        written.update(spaces)
        if on_batch:
            on_batch(report)

    def episodes() -> Iterator[Line]:
        for item in lines:
            if isinstance(item, Line):
                yield item
            elif isinstance(item, Problem):
                report.refuse(item)
            elif isinstance(item, Remark):
                report.remarks.append(item.text)
            else:
                stored(item.store(store, caller, scope, report))

    for batch in _batches(_checked(caller, episodes(), scope, report)):
        stored(_store(store, batch, report))
    report.problems.sort(key=lambda problem: (problem.file or "", problem.line))
    try:
        for space in written:
            store.catch_up(space, report=on_indexing)
    except Unavailable as error:
        report.degraded = f"searchable by keyword only for now: {error}"
    return report


def _checked(caller: Caller, lines: Iterable[Line], scope: str | None, report: Imported) -> Iterator[_Pending]:
    # A file may say A, then B, then A again, and the second A must not pass for the first. Counting them takes
    # space in proportion to the file, so it is done in a temporary database, which lives on disk.
    with closing(sqlite3.connect("")) as seen:
        seen.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")
        count = "INSERT INTO seen VALUES (?, 1) ON CONFLICT (digest) DO UPDATE SET times = times + 1 RETURNING times"
        for line in lines:
            try:
                arguments = {**line.arguments, "scope": scope or line.arguments.get("scope") or "shared"}
                episode, redacted = parse_redacting(WriteEpisode, arguments)
                space = caller.space(episode.scope)
                author = caller.renamed(caller.user, line.author, caller.project) if line.author else caller
            except InvalidInput as error:
                report.refuse(Problem(line.number, str(error)))
                continue
            digests = [b"%b%d" % (d, seen.execute(count, [d]).fetchone()[0]) for d in _digests(episode, space)]
            yield _Pending(line.number, author, space, episode, digests, len(redacted))


def _digests(episode: WriteEpisode, space: SpaceName) -> list[bytes]:
    items: list[object] = [
        (name_key(fact.source), name_key(fact.target or fact.source), sentence_key(fact.fact)) for fact in episode.facts
    ] or [episode.model_dump(include={"entities", "entity_resolutions"})]
    occasion = (space.kind, episode.session_id, episode.occurred_at)
    return [blake2b(orjson.dumps((occasion, item)), digest_size=16).digest() for item in items]


def _batches(pending: Iterable[_Pending]) -> Iterator[list[_Pending]]:
    """Spaces do not depend on one another, so each collects a batch of its own, as does each author."""
    batches: dict[tuple[SpaceName, str], tuple[list[_Pending], float]] = {}
    for number, item in enumerate(pending):
        # The first is small, so that embedding can begin while the rest are stored.
        batch, fullness = batches.pop(key := (item.space, item.author.agent), ([], 0.9 if number == 0 else 0))
        batch.append(item)
        fullness += max(
            max(len(item.digests), len(item.episode.entities) / 2) / BATCH_ITEMS,
            sum(len(fact.fact) for fact in item.episode.facts) / BATCH_CHARACTERS,
        )
        if fullness >= 1:
            yield batch
        else:
            batches[key] = batch, fullness
    yield from (batch for batch, _ in batches.values())


def _store(store: Store, batch: list[_Pending], report: Imported) -> set[int]:
    """Store a batch, or its parts around each line that is refused. Returns the spaces written to."""
    spaces, parts = set(), [batch]
    while parts:
        if not (part := parts.pop()):
            continue
        try:
            space, outcomes = write(store, part[0].author, part[0].space, partial(_decide, batch=part))
        except _Refused as refused:
            report.refuse(refused.problem)
            parts += [part[refused.index + 1 :], part[: refused.index]]
            continue
        spaces.add(space)
        for item, (episode, outcome) in zip(part, outcomes, strict=True):
            report.already_imported += len(item.episode.facts) - len(episode.facts)
            if outcome:
                report.episodes += 1
                report.facts += len(outcome.edges_created)
                report.restated += len(episode.facts) - len(outcome.edges_created)
                report.superseded += len(outcome.superseded)
                report.redacted += item.redacted
    return spaces


def _decide(draft: Draft, batch: list[_Pending]) -> tuple[int, list[tuple[WriteEpisode, Written | None]]]:
    fingerprints = [[fingerprint(digest, draft.space) for digest in item.digests] for item in batch]
    new = {mark for each in fingerprints for mark in each}
    new -= imported.among(draft.graph, new)
    resolver, outcomes = Resolver(draft), []
    for index, (item, own) in enumerate(zip(batch, fingerprints, strict=True)):
        wanted = [mark in new for mark in own]
        episode = item.episode if all(wanted) else _only(item.episode, wanted)
        try:
            outcomes.append((episode, write_episode(draft, episode, resolver) if any(wanted) else None))
        except (InvalidInput, NotFound) as error:
            raise _Refused(index, Problem(item.line, str(error))) from error
        draft.now += 1  # episodes keep their order in time
    if new:
        draft.add(ItemsImported(fingerprints=sorted(new)))
    return draft.space, outcomes


def fingerprint(digest: bytes, space: int) -> str:
    """Keyed by the space, so that equal items in two spaces cannot be told to be equal."""
    return base64.urlsafe_b64encode(blake2b(digest, key=b"%d" % space, digest_size=12).digest()).decode()


def _only(episode: WriteEpisode, wanted: list[bool]) -> WriteEpisode:
    """Some of an episode's facts, and only their entities: the others may have been erased."""
    facts = [fact for fact, keep in zip(episode.facts, wanted, strict=False) if keep]
    named = {name_key(name) for fact in facts for name in (fact.source, fact.target) if name}
    entities = [entity for entity in episode.entities if named & set(map(name_key, (entity.name, *entity.aliases)))]
    answers = {mention: answer for mention, answer in episode.entity_resolutions.items() if name_key(mention) in named}
    return episode.model_copy(update={"facts": facts, "entities": entities, "entity_resolutions": answers})
