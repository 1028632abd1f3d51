"""`Memory`: the one entry to the product, for every interface.

Subjects other than writing and recall are imported where they are first used, so that a command starts quickly.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from echo_memory import subjects
from echo_memory.arguments import parse, parse_redacting
from echo_memory.consolidation.recalls import Recalls
from echo_memory.log import spaces
from echo_memory.recall.causes import trace_cause
from echo_memory.recall.directory import Directory, ListEntities, list_entities
from echo_memory.recall.query import query_memory
from echo_memory.recall.requests import QueryMemory, TraceCause
from echo_memory.recall.results import Recalled, Traced
from echo_memory.records.methods import RecordMethods
from echo_memory.scopes import Caller
from echo_memory.settings import read_settings
from echo_memory.store import Store
from echo_memory.writing import merges, remarks
from echo_memory.writing.documents import LISTED, Documents, Marked, MarkIngested, Pending, PendingDocuments
from echo_memory.writing.draft import Draft, write
from echo_memory.writing.episodes import write_episode
from echo_memory.writing.requests import ForgetFacts, MergeEntities, RecordRecallSave, SplitEntity, WriteEpisode
from echo_memory.writing.results import Forgotten, Linked, SaveRecorded, Written

T = TypeVar("T")
When = datetime | str | float | None


class Memory(RecordMethods):
    """One agent's access to long-term memory. Safe to use from many threads.

    Each argument that is left out comes from its ECHO_MEMORY_ variable. The database is reached, and started if it
    is the embedded one, at the first call. With `background`, a thread embeds facts soon after they are written;
    without it, the next query does.
    """

    def __init__(
        self,
        *,
        home: str | Path | None = None,
        database_url: str | None = None,
        owner_url: str | None = None,
        user_id: str | None = None,
        agent_id: str | None = None,
        org_id: str | None = None,
        team_id: str | None = None,
        record_scope: str | None = None,
        project: str | None = None,
        model: str | None = None,
        background: bool = True,
    ) -> None:
        self.settings = settings = read_settings(**_given(locals(), but="background"))
        self.caller = Caller.named(
            settings.user_id,
            settings.agent_id or "cli",
            settings.project,
            settings.org_id,
            settings.team_ids,
            settings.record_scope,
        )
        RecordMethods.__init__(self)  # `super` would put `__class__` among the `locals`
        self._store = Store(settings, background=background)
        self._recalls = Recalls(self._store)
        self._store.upkeep = lambda space: self._consolidator.take_turn(space)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the connections. The embedded server stays up, for the next process."""
        self.outbox.close()
        self._recalls.flush()
        self._store.close()

    def log_recalls(self) -> None:
        """Log now what has been recalled, for a process that will end without closing. It never fails."""
        self._recalls.flush()

    def acting_as(self, *, user_id: str | None = None, agent_id: str | None = None, project: str | None = None) -> Self:
        """The same memory for another caller. It shares this one's connections and model, and closes with it."""
        other = copy.copy(self)
        project = self.caller.project if project is None else project
        user_id = self.caller.user if user_id is None else user_id
        other.caller = self.caller.renamed(user_id, self.caller.agent if agent_id is None else agent_id, project)
        return other

    def on_behalf_of(self, caller: Caller) -> Self:
        """As `acting_as`, with nothing taken from this process's settings."""
        other = copy.copy(self)
        other.caller = caller
        return other

    @property
    def operator(self) -> subjects.Operator:
        """Rebuilding, erasing and diagnosing: what is not offered to agents."""
        return subjects.Operator(self._store, self.caller)

    @property
    def access(self) -> subjects.Administrator:
        """Tokens, and attaching spaces to an organisation. Not offered to agents either."""
        return subjects.Administrator(self._store, self.caller)

    @property
    def verifier(self) -> subjects.Verifier:
        return subjects.Verifier(self._store)

    @property
    def backups(self) -> subjects.Backups:
        return subjects.Backups(self._store)

    @cached_property
    def _consolidator(self) -> subjects.Consolidator:
        return subjects.Consolidator(self._store)

    def warm_up(self) -> str | None:
        """Start the database, and fetch and load the model, ahead of the first query. Returns why there is no model."""
        space = self._store.database.read(lambda tx: spaces.find(tx, self.caller.space("shared")))
        return self._store.warm_up(space.id if space else None)

    def write_episode(
        self,
        scope: str,
        session_id: str,
        entities: Sequence[Mapping[str, Any]],
        facts: Sequence[Mapping[str, Any]],
        entity_resolutions: Mapping[str, Mapping[str, str]] | None = None,
        assume_new: bool = False,
        occurred_at: When = None,
    ) -> Written:
        """Store facts between entities: all of them or, if one item is invalid, none."""
        episode, redacted = parse_redacting(WriteEpisode, _given(locals()))
        written = self._write(episode.scope, lambda draft: write_episode(draft, episode))
        return replace(written, redacted=redacted)

    def query_memory(
        self,
        scope: str,
        query: str | None = None,
        top_k: int = 10,
        digest: bool = False,
        about: str | Sequence[str] | None = None,
        as_of: When = None,
        valid_at: When = None,
        project: str | None = None,
        max_chars: int = 20_000,
        summary_id: str | None = None,
        *,
        explain: bool = False,
    ) -> Recalled:
        """The current facts that bear on a question, best first. With `explain`, each has its score's parts."""
        request = parse(QueryMemory, _given(locals(), but="explain"))
        return query_memory(self._store, self.caller, request, self._recalls.note, explain=explain)

    def trace_cause(self, scope: str, subject: str, direction: str = "both", max_hops: int = 3) -> Traced:
        """The recorded causes and effects of an entity, or of what a question is about."""
        return trace_cause(self._store, self.caller, parse(TraceCause, _given(locals())))

    def forget_facts(self, scope: str, fact_ids: Sequence[str], reason: str, restore: bool = False) -> Forgotten:
        """Retract facts, or bring them back. Their history stays."""
        request, redacted = parse_redacting(ForgetFacts, _given(locals()))
        return replace(remarks.forget(self._store, self.caller, request), redacted=redacted)

    def forget_anywhere(self, fact_ids: Sequence[str], reason: str, restore: bool = False) -> Forgotten:
        """As `forget_facts` in `all`, and in the solo memories of this user's other agents. For people, not agents."""
        request, redacted = parse_redacting(ForgetFacts, _given(locals()) | {"scope": "all"})
        return replace(remarks.forget(self._store, self.caller, request, every_agent=True), redacted=redacted)

    def record_recall_save(self, scope: str, fact_id: str, note: str, recalled_by: str | None = None) -> SaveRecorded:
        """Record that a recalled fact spared the user from explaining again."""
        request, redacted = parse_redacting(RecordRecallSave, _given(locals()))
        return replace(remarks.record_save(self._store, self.caller, request), redacted=redacted)

    def get_audit_log(
        self, scope: str, since: When = None, fact_id: str | None = None, limit: int = 100, cursor: str | None = None
    ) -> subjects.AuditLog:
        """A page of what happened to a scope's memory, oldest first."""
        given = _given(locals())
        from echo_memory.audit.requests import GetAuditLog

        return self.auditor.page(parse(GetAuditLog, given))

    def explain_fact(self, scope: str, fact_id: str) -> subjects.Story:
        """A fact's story, from events alone."""
        from echo_memory.audit.requests import ExplainFact

        request = parse(ExplainFact, {"scope": scope, "fact_id": fact_id})
        self._recalls.flush()
        return self.auditor.explain(request)

    def write_summary(self, scope: str, summary_id: str | None = None, text: str | None = None) -> subjects.Worded:
        """Without `text`: a summary that wants wording, with its facts. With it: store the wording."""
        from echo_memory.consolidation.wording import WriteSummary, write_summary

        request, redacted = parse_redacting(WriteSummary, {"scope": scope, "summary_id": summary_id, "text": text})
        return replace(write_summary(self._store, self.caller, request), redacted=redacted)

    def consolidate(
        self,
        scope: str | None = None,
        now: When = None,
        dry_run: bool = False,
        on_progress: subjects.OnProgress | None = None,
    ) -> subjects.Consolidated:
        """Gather the cold facts of a scope, or of every space in the database, into summaries. Not for agents."""
        from echo_memory.consolidation.consolidator import Consolidate

        request = parse(Consolidate, {"now": now})
        self._recalls.flush()
        chosen = [space.id for space in self.operator.spaces(scope)]
        return self._consolidator.run(chosen, request.now, dry_run, on_progress)

    @property
    def auditor(self) -> subjects.Auditor:
        """What else can be read from the log alone."""
        return subjects.Auditor(self._store.database, self.caller)

    @property
    def explorer(self) -> subjects.Explorer:
        """Small pictures of the graph at any position, as the web view shows them."""
        return subjects.Explorer(self._store, self.caller)

    def items(self, scope: str = "shared") -> subjects.Items:
        """JSON objects under exact namespaces and keys, as the LangGraph store keeps them."""
        from echo_memory.records.tenant import Tenant

        return subjects.Items(Tenant(self._store, self.caller, self.caller.space(scope)))

    def list_entities(self, scope: str, containing: str | None = None, limit: int = 100) -> Directory:
        """Entities, those with the most facts first."""
        return list_entities(self._store, self.caller, parse(ListEntities, _given(locals())))

    def merge_entities(self, scope: str, entity: str, into: str, reason: str | None = None) -> Linked:
        """Link two entities, each given by id or name, as being one thing."""
        request = parse(MergeEntities, _given(locals()))
        return self._write(request.scope, lambda draft: merges.merge_named(draft, request))

    def split_entity(self, scope: str, entity: str, reason: str | None = None) -> Linked:
        """Undo the merge of an entity, given by id or name."""
        request = parse(SplitEntity, _given(locals()))
        return self._write(request.scope, lambda draft: merges.split_named(draft, request))

    def pending_documents(self, project: str | None = None, *, limit: int = LISTED) -> Pending:
        """The memory files whose facts no agent has extracted yet."""
        return self.documents.pending(parse(PendingDocuments, _given(locals(), but="limit")), limit)

    def mark_ingested(self, paths: Sequence[str], session_id: str | None = None) -> Marked:
        """Take files off the queue, until they change."""
        return self.documents.mark_ingested(parse(MarkIngested, _given(locals())))

    @property
    def documents(self) -> Documents:
        """The queue of memory files."""
        return Documents(self._store, self.caller)

    def import_lines(
        self,
        lines: Iterable[subjects.Item],
        scope: str | None = None,
        on_batch: Callable[[subjects.Imported], None] | None = None,
        on_indexing: subjects.Report | None = None,
    ) -> subjects.Imported:
        """Store what an importer reads, except what an earlier import stored."""
        from echo_memory.writing.imports import import_lines

        return import_lines(self._store, self.caller, lines, scope, on_batch, on_indexing)

    def _perform(self, name: str, result: type[T], arguments: dict[str, Any]) -> T:
        from echo_memory.records import operations

        return cast(T, operations.perform(self._store, self.caller, name, arguments))

    def _write(self, scope: str, decide: Callable[[Draft], T]) -> T:
        return write(self._store, self.caller, self.caller.space(scope), decide)


def _given(arguments: Mapping[str, Any], but: str = "") -> dict[str, Any]:
    """A method's arguments, from its `locals()` on entry."""
    return {name: value for name, value in arguments.items() if name not in ("self", but)}
