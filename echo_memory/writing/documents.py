"""The queue of memory files whose facts no agent has extracted yet. A path is only ever a name here: none is opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Annotated, TypeVar

from pydantic import Field

from echo_memory.arguments import Arguments, Listed, Name, Text, parse
from echo_memory.events import DocumentIngested, DocumentQueued
from echo_memory.instants import to_datetime
from echo_memory.log import ids, spaces
from echo_memory.log.spaces import SpaceName
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import documents
from echo_memory.scopes import ALL, Caller
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store
from echo_memory.writing.draft import Draft, write

T = TypeVar("T")

LISTED = 50  # some clients cut a reply at 8 KB


class PendingDocuments(Arguments):
    project: Name | None = Field(None, description="Only this project's")


class MarkIngested(Arguments):
    paths: Annotated[list[Text], Field(min_length=1, max_length=500), Listed] = Field(description="As listed")
    session_id: Name = Field("", description="This conversation")


class Place(Arguments):
    path: Text
    project: Name = ""


@dataclass(frozen=True)
class Document:
    """A file, as whoever has access to it read it."""

    path: str
    text: str
    project: str | None = (
        None  # by default the caller's. If empty, its notes have none, and it is queued for the caller's
    )

    @cached_property
    def digest(self) -> str:
        return sha256(self.text.strip().encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class PendingDocument:
    document_id: str
    path: str
    scope: str
    queued_at: datetime
    project: str | None = None


@dataclass(frozen=True, slots=True)
class Pending:
    count: int
    documents: list[PendingDocument]  # those that have waited longest


@dataclass(frozen=True, slots=True)
class Marked:
    marked: list[str]
    already_ingested: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


class Documents:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller

    def queue(self, scope: str, document: Document) -> bool:
        """Queue a file, unless it was queued with this content before. Returns whether it was."""
        return write(self._store, self._caller, self._caller.space(scope), lambda draft: enqueue(draft, document))[1]

    def pending(self, request: PendingDocuments, limit: int = LISTED) -> Pending:
        whose = self._caller.user, request.project
        parts = self._each(
            lambda graph: (documents.count_waiting(graph, *whose), documents.waiting(graph, *whose, limit))
        )
        found = [
            PendingDocument(each.id, each.path, scope, to_datetime(each.queued_at), each.project or None)
            for scope, _, (_, waiting) in parts
            for each in waiting
        ]
        count = sum(count for _, _, (count, _) in parts)
        return Pending(count, sorted(found, key=lambda each: each.queued_at)[:limit])

    def mark_ingested(self, request: MarkIngested) -> Marked:
        paths = list(dict.fromkeys(request.paths))
        known: set[str] = set()
        marked: set[str] = set()
        for _, space, found in self._each(lambda graph: documents.by_path(graph, self._caller.user, paths)):
            known.update(found)
            if any(document.pending for document in found.values()):
                marked |= write(self._store, self._caller, space, lambda draft: _mark(draft, paths, request.session_id))
        return Marked(
            [path for path in paths if path in marked],
            [path for path in paths if path in known and path not in marked],
            [path for path in paths if path not in known],
        )

    def paths_from(self, scope: str, prefix: str) -> list[str]:
        """The known files whose paths begin alike."""
        parts = self._each(lambda graph: documents.paths_from(graph, self._caller.user, prefix), scope)
        return [path for _, _, paths in parts for path in paths]

    def has_notes(self, scope: str, path: str) -> bool:
        """Whether a file was imported, and had notes then."""

        def read(graph: Generation) -> bool:
            known = documents.by_path(graph, self._caller.user, [path]).get(path)
            return bool(known and documents.notes_of(graph, known.id))

        return any(found for _, _, found in self._each(read, scope))

    def _each(self, read: Callable[[Generation], T], scope: str = ALL) -> list[tuple[str, SpaceName, T]]:
        def work(tx: Transaction) -> list[tuple[str, SpaceName, T]]:
            return [
                (own_scope, name, read(self._store.live(tx, space.id).graph))
                for own_scope, name in self._caller.readable(scope).items()
                if (space := spaces.find(tx, name))
            ]

        return self._store.read(work)


def enqueue(draft: Draft, document: Document) -> tuple[str, bool]:
    """Returns the document's id, and whether it is new or has changed."""
    place = parse(Place, {"path": document.path, "project": document.project or draft.caller.project})
    known = documents.by_path(draft.graph, draft.caller.user, [place.path]).get(place.path)
    digest = document.digest
    if known and known.digest == digest:
        return known.id, False
    document_id = known.id if known else ids.new_id(ids.DOCUMENT)
    draft.add(DocumentQueued(document_id=document_id, path=place.path, project=place.project, digest=digest))
    return document_id, True


def _mark(draft: Draft, paths: Sequence[str], session_id: str) -> set[str]:
    waiting = [each for each in documents.by_path(draft.graph, draft.caller.user, paths).values() if each.pending]
    for document in waiting:
        draft.add(DocumentIngested(document_id=document.id, session_id=session_id))
    return {document.path for document in waiting}
