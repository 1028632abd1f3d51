"""Memory files: which of them wait for an agent, and which facts were made of their notes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from echo_memory.events import DocumentIngested, DocumentQueued, DocumentRemoved, Event, NotesChanged, PayloadsErased
from echo_memory.instants import Instant
from echo_memory.log.format import Entry
from echo_memory.projections.generations import HERE, Generation
from echo_memory.storage.transaction import integers, strings
from echo_memory.text.hashing import hash64

TABLES = ("document", "document_note")

# A path means something only on its owner's machine, so nobody is shown another member's.
_OWN = f"{HERE} AND actor IN (SELECT id FROM echo.actor WHERE {HERE} AND user_id = %(user)s)"
_WAITING = f"{_OWN} AND pending AND (%(project)s = '' OR project IN ('', %(project)s))"


class Known(NamedTuple):
    id: str
    path: str
    project: str
    digest: str  # empty once the file is gone
    pending: bool
    queued_at: Instant


_SELECT = f"SELECT {', '.join(Known._fields)} FROM echo.document"


def apply(graph: Generation, entries: Sequence[Entry[Event]]) -> None:
    for entry in entries:
        match event := entry.event:
            case DocumentQueued() if not entry.erased:
                _queue(graph, entry, event)
            case DocumentIngested() | DocumentRemoved():
                digest = "''" if isinstance(event, DocumentRemoved) else "digest"
                statement = f"UPDATE echo.document SET pending = false, digest = {digest} WHERE {HERE} AND id = %(id)s"
                graph.execute(statement, id=event.document_id)
            case NotesChanged():
                _change_notes(graph, entry.position, event)
            case PayloadsErased():
                statement = f"DELETE FROM echo.document WHERE {HERE} AND position = ANY(%(erased)s::bigint[])"
                graph.execute(statement, erased=integers(event.positions))


def _queue(graph: Generation, entry: Entry[Event], event: DocumentQueued) -> None:
    graph.execute(
        """INSERT INTO echo.document (space, generation, id, position, queued_at, actor, pending, path_hash, path,
                                      project, digest)
           VALUES (%(space)s, %(generation)s, %(id)s, %(position)s, %(time)s, %(actor)s, true, %(hash)s, %(path)s,
                   %(project)s, %(digest)s)
           ON CONFLICT (space, generation, id) DO UPDATE SET position = %(position)s, queued_at = %(time)s,
               pending = true, project = %(project)s, digest = %(digest)s""",
        id=event.document_id,
        position=entry.position,
        time=entry.recorded_at,
        actor=entry.actor,
        hash=hash64(event.path),
        path=event.path,
        project=event.project,
        digest=event.digest,
    )


def _change_notes(graph: Generation, position: int, event: NotesChanged) -> None:
    graph.execute(
        """INSERT INTO echo.document_note (space, generation, document, position, present, fingerprint, fact)
           SELECT %(space)s, %(generation)s, %(id)s, %(position)s, %(present)s, *
           FROM unnest(%(fingerprints)s::text[], %(facts)s::text[])
           ON CONFLICT (space, generation, document, fingerprint)
           DO UPDATE SET position = excluded.position, present = excluded.present, fact = excluded.fact""",
        id=event.document_id,
        position=position,
        present=event.present,
        fingerprints=strings(event.fingerprints),
        facts=strings(event.facts),
    )


def count_waiting(graph: Generation, user: str, project: str | None) -> int:
    return int(graph.value(f"SELECT count(*) FROM echo.document WHERE {_WAITING}", user=user, project=project or ""))


def waiting(graph: Generation, user: str, project: str | None, limit: int) -> list[Known]:
    statement = f"{_SELECT} WHERE {_WAITING} ORDER BY position LIMIT {limit:d}"
    return list(map(Known._make, graph.rows(statement, user=user, project=project or "")))


def by_path(graph: Generation, user: str, paths: Collection[str]) -> dict[str, Known]:
    statement = f"{_SELECT} WHERE {_OWN} AND path_hash = ANY(%(hashes)s::bigint[])"
    found = map(Known._make, graph.rows(statement, user=user, hashes=integers(map(hash64, paths))))
    return {document.path: document for document in found if document.path in paths}


def paths_from(graph: Generation, user: str, prefix: str) -> list[str]:
    statement = f"SELECT path FROM echo.document WHERE {_OWN} AND digest <> '' AND starts_with(path, %(prefix)s)"
    return sorted(path for (path,) in graph.rows(statement, user=user, prefix=prefix))


def notes_of(graph: Generation, document: str) -> dict[str, str]:
    """The fact of each note that a file had when it was last imported, by the note's fingerprint."""
    statement = f"SELECT fingerprint, fact FROM echo.document_note WHERE {HERE} AND document = %(id)s AND present"
    return dict(graph.rows(statement, id=document))


def notes_among(graph: Generation, document: str, fingerprints: Collection[str]) -> set[str]:
    """Those of these notes that a file had when it was last imported."""
    statement = f"""SELECT fingerprint FROM unnest(%(wanted)s::text[]) AS w (fingerprint)
                    WHERE (SELECT present FROM echo.document_note
                           WHERE {HERE} AND fingerprint = w.fingerprint COLLATE "C" AND document = %(id)s)"""
    return {fingerprint for (fingerprint,) in graph.rows(statement, id=document, wanted=strings(fingerprints))}


def facts_of(graph: Generation, fingerprints: Collection[str]) -> dict[str, str]:
    """The latest fact of each of these notes that any file ever had."""
    statement = f"""SELECT fingerprint, fact FROM echo.document_note
                    WHERE {HERE} AND fingerprint = ANY(%(wanted)s::text[]) ORDER BY position"""
    return dict(graph.rows(statement, wanted=strings(fingerprints)))


def held_elsewhere(graph: Generation, document: str, fingerprints: Collection[str]) -> set[str]:
    """Those of these notes that another file has too."""
    rows = graph.rows(
        f"""SELECT fingerprint FROM echo.document_note n
            WHERE {HERE} AND fingerprint = ANY(%(wanted)s::text[]) AND present AND document <> %(id)s
              AND (SELECT true FROM echo.document WHERE {HERE} AND id = n.document)""",
        id=document,
        wanted=strings(fingerprints),
    )
    return {fingerprint for (fingerprint,) in rows}
