"""Keeps the facts made of a memory file's notes in step with the file, each time that it is imported."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import PurePath

from echo_memory.arguments import MAX_NAME, parse, parse_redacting
from echo_memory.errors import InvalidInput
from echo_memory.events import DocumentRemoved, FactRestored, FactRetracted, NotesChanged
from echo_memory.instants import FOREVER
from echo_memory.log import read
from echo_memory.projections.graph import documents, facts
from echo_memory.scopes import Caller
from echo_memory.store import Store
from echo_memory.text.names import name_key, sentence_key
from echo_memory.writing.claims import Claim, Occasion, state
from echo_memory.writing.documents import Document, enqueue
from echo_memory.writing.draft import Draft, write
from echo_memory.writing.imports import SESSION, Imported, Problem, fingerprint
from echo_memory.writing.requests import MAX_FACTS, FactInput, WriteEpisode
from echo_memory.writing.resolution import Resolver
from echo_memory.writing.twins import twins_of

GONE = "the note is no longer in its file"


@dataclass(frozen=True, slots=True)
class Note:
    line: int
    topic: str
    text: str


@dataclass(frozen=True, slots=True)
class NoteFile:
    document: Document
    notes: Sequence[Note]

    def store(self, store: Store, caller: Caller, scope: str | None, report: Imported) -> set[int]:
        """A transaction for each part, and the last also retires what is gone. Any of them may be run again."""
        space = caller.space(scope or "shared")
        if self.document.project is not None:
            caller = caller.renamed(caller.user, caller.agent, self.document.project)
        checked = dict(self._checked(report))
        keys = list(checked)
        for start in range(0, len(keys) or 1, MAX_FACTS):
            part = {key: checked[key] for key in keys[start : start + MAX_FACTS]}
            whole = keys if start + MAX_FACTS >= len(keys) else None
            written, done = write(store, caller, space, partial(self._decide, part=part, whole=whole))
            report.add(done)
        return {written}

    def _checked(self, report: Imported) -> Iterator[tuple[bytes, tuple[FactInput, int]]]:
        for note in self.notes:
            given = {"source": note.topic, "relation_type": "note", "fact": note.text, "confidence": "extracted"}
            try:
                fact, redacted = parse_redacting(FactInput, given)
            except InvalidInput as error:
                report.refuse(Problem(note.line, str(error), self.document.path))
            else:
                yield f"{name_key(fact.source)}\0{sentence_key(fact.fact)}".encode(), (fact, len(redacted))

    def _decide(
        self, draft: Draft, part: Mapping[bytes, tuple[FactInput, int]], whole: Sequence[bytes] | None
    ) -> tuple[int, Imported]:
        document_id, queued = enqueue(draft, self.document)
        marked = {fingerprint(key, draft.space): note for key, note in part.items()}
        known = documents.notes_among(draft.graph, document_id, marked)
        new = {mark: note for mark, note in marked.items() if mark not in known}
        done = Imported(queued=int(queued), already_imported=len(part) - len(new))
        session = f"{SESSION}{PurePath(self.document.path).name}"[:MAX_NAME]
        _add(draft, document_id, session, new, done)
        if whole is not None:
            held = documents.notes_of(draft.graph, document_id)
            kept = {fingerprint(key, draft.space) for key in whole}
            done.retired = _drop(draft, document_id, {mark: fact for mark, fact in held.items() if mark not in kept})
        return draft.space, done


@dataclass(frozen=True, slots=True)
class DeletedFile:
    path: str

    def store(self, store: Store, caller: Caller, scope: str | None, report: Imported) -> set[int]:
        def decide(draft: Draft) -> tuple[int, int]:
            if not (known := documents.by_path(draft.graph, caller.user, [self.path]).get(self.path)):
                return draft.space, 0
            draft.add(DocumentRemoved(document_id=known.id))
            return draft.space, _drop(draft, known.id, documents.notes_of(draft.graph, known.id))

        space, retired = write(store, caller, caller.space(scope or "shared"), decide)
        report.retired += retired
        return {space}


def _add(draft: Draft, document: str, session: str, new: Mapping[str, tuple[FactInput, int]], done: Imported) -> None:
    """A note that was seen before gets its fact back, unless someone has forgotten, replaced or erased that."""
    if not new:
        return
    linked = documents.facts_of(draft.graph, new)
    earlier = facts.by_id(draft.graph, linked.values())
    standing = {fact.id for fact in earlier.values() if fact.current and not fact.erased}
    retracted = [fact.id for fact in earlier.values() if fact.retracted and not fact.erased]
    reasons = {e.event.fact_id: e.event.reason for e in read.naming(draft.tx, draft.space, retracted, FactRetracted)}
    returning = [fact_id for fact_id in retracted if reasons.get(fact_id) == GONE]
    twins = twins_of(draft.graph, [earlier[fact_id] for fact_id in returning])
    standing.update(twins)  # their notes restate the facts that have been written since
    returning = [fact_id for fact_id in returning if fact_id not in twins]
    for fact_id in returning:
        draft.add(FactRestored(fact_id=fact_id, reason="the note is in a file again"))
    draft.flush()
    standing.update(fact_id for fact_id in returning if earlier[fact_id].valid_to == FOREVER)

    stated = [mark for mark in new if mark not in linked or linked[mark] in standing]
    resolver = Resolver(draft)
    for topic, group in groupby(stated, key=lambda mark: new[mark][0].source):
        marks = list(group)
        entity = {"name": topic, "type": "topic"}
        given = [new[mark][0] for mark in marks]
        episode = parse(WriteEpisode, {"scope": "shared", "session_id": session, "entities": [entity], "facts": given})
        occasion = Occasion(episode.session_id, draft.caller.project or "", draft.now, dated=False)
        cast = resolver.resolve(episode)
        statements = state(draft, [Claim.of(fact, cast) for fact in given], occasion, {})
        linked.update(zip(marks, (statement.fact.id for statement in statements), strict=True))
        done.episodes += 1
        done.facts += sum(statement.new for statement in statements)
    done.restored = len(returning)
    done.restated = max(0, len(stated) - done.facts - done.restored)
    done.already_imported += len(new) - len(stated)
    done.redacted = sum(new[mark][1] for mark in stated)
    draft.add(NotesChanged(document_id=document, present=True, fingerprints=list(new), facts=[linked[m] for m in new]))


def _drop(draft: Draft, document: str, gone: Mapping[str, str]) -> int:
    """Retract the facts of notes that no file has any more, if an import made them. Returns how many."""
    if not gone:
        return 0
    elsewhere = documents.held_elsewhere(draft.graph, document, gone)
    found = facts.by_id(draft.graph, [fact_id for mark, fact_id in gone.items() if mark not in elsewhere])
    retired = [fact.id for fact in found.values() if fact.current and fact.session_id.startswith(SESSION)]
    for fact_id in retired:
        draft.add(FactRetracted(fact_id=fact_id, reason=GONE))
    marks = list(gone)
    for part in (marks[start : start + MAX_FACTS] for start in range(0, len(marks), MAX_FACTS)):  # a bounded event
        draft.add(NotesChanged(document_id=document, present=False, fingerprints=part, facts=[gone[m] for m in part]))
    return len(retired)
