"""What surrounds an agent's work: pre-flight, post-flight, handoff and onboarding.

All of it goes through the record tools, so it works alike on a `Memory` and on a `RemoteMemory`.
"""

import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from echo_memory.arguments import parse
from echo_memory.errors import EchoMemoryError
from echo_memory.events import Source
from echo_memory.records import requests
from echo_memory.records.methods import RecordMethods
from echo_memory.records.results import Context, Link, Record
from echo_memory.records.writer import End, references
from echo_memory.text.dates import format_time
from echo_memory.writing import sources

Entity = tuple[str, str]  # its type and its name

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class EntityContext:
    entity_type: str
    entity_name: str
    records: list[Record]
    links: list[Link]
    truncated: bool = False  # it has more than one page of either


@dataclass(frozen=True, slots=True)
class Handoff:
    from_agent: str
    notes: Any
    handed_at: datetime
    entities: list[EntityContext]


class Run:
    """What one run learns. Each item is checked and copied when it is noted, and stored by the post-flight."""

    def __init__(self, agent_slug: str, source: Source, context: Context) -> None:
        self.context = context
        self.started_at = datetime.now(UTC)
        self.id = _stamp(self.started_at)
        self.metadata: dict[str, Any] = {}  # stored with the run's times and outcome
        self.results: dict[str, requests.Upsert] = {}
        self.links: list[requests.MakeLink] = []
        self._slug, self._source = agent_slug, source

    def decision(self, name: str, value: Any, confidence: float = 1) -> None:
        self._note(f"decision:{name}", value, confidence)

    def finding(self, name: str, value: Any, confidence: float = 1) -> None:
        self._note(f"finding:{name}", value, confidence)

    def summary(self, value: Any) -> None:
        self._note("summary", value, 1)

    def tool_usage(self, tool: str, value: Any) -> None:
        self._note(f"tool_usage:{tool}", value, 1)

    def suggest_link(self, source: Entity, link_type: str, target: Entity, confidence: float = 1) -> None:
        ends = _named("source_", source) | _named("target_", target)
        claim = {"link_type": link_type, "source": self._source, "confidence": confidence}
        link = parse(requests.MakeLink, ends | claim)
        sources.check_writable(link.source, link.source_entity_type)
        self.links.append(link)

    def record(self, entity_type: str, name: str, value: Any, confidence: float) -> requests.Upsert:
        """The key ends in the run's id, so that a later run's finding of the same name does not replace this one."""
        address = {"entity_type": entity_type, "entity_name": self._slug, "key": f"{name}:{self.id}"}
        claim = {"body": value, "frontmatter": {"run_id": self.id}, "source": self._source, "confidence": confidence}
        request = parse(requests.Upsert, address | claim)
        references(End(entity_type, self._slug), request.body)  # refuses too many
        return request

    def _note(self, name: str, value: Any, confidence: float) -> None:
        request = self.record("agent_result", name, value, confidence)
        self.results[request.key] = request


class Agent:
    """One agent, by the name under which its runs are stored."""

    def __init__(self, memory: RecordMethods, slug: str, source: Source = "specialist") -> None:
        self.slug = parse(requests.PreFlight, {"agent_slug": slug}).agent_slug
        self._memory, self._source = memory, parse(requests.Claim, {"source": source}).source
        sources.check_writable(self._source, "agent_result")

    @contextmanager
    def run(self, max_executions: int = 5) -> Iterator[Run]:
        """A pre-flight, the block, and a post-flight, which also keeps what a run that failed had learned."""
        run = self.pre_flight(max_executions)
        try:
            yield run
        except BaseException as error:
            self.post_flight(run, error)
            raise
        self.post_flight(run)

    def pre_flight(self, max_executions: int = 5) -> Run:
        """A new run, with what the latest ones left as its `context`. That is empty if memory cannot be reached."""
        parse(requests.PreFlight, {"agent_slug": self.slug, "max_executions": max_executions})
        try:
            context = self._memory.shared_memory_pre_flight(self.slug, max_executions)
        except EchoMemoryError as error:
            _log.warning("%s runs without its context: %s", self.slug, error)
            context = Context([], [], 0, self.slug)
        return Run(self.slug, self._source, context)

    def post_flight(self, run: Run, error: BaseException | None = None) -> None:
        """Queue what a run learned, and return at once. The queue is finished when the memory closes, or at exit.

        In a forked child, which may end without either, this waits until it is stored.
        """
        outbox, seconds = self._memory.outbox, (datetime.now(UTC) - run.started_at).total_seconds()
        for result in run.results.values():
            outbox.add(result.key, partial(self._memory.shared_memory_upsert, **dict(result)))
        for link in run.links:
            outbox.add(f"a link of run {run.id}", partial(self._memory.shared_memory_link, **dict(link)))
        outcome = {"status": "completed"} if error is None else {"status": "failed", "error": repr(error)[:500]}
        times = {"run_id": run.id, "started_at": format_time(run.started_at), "seconds": round(seconds, 3)}
        about = run.record("agent_metadata", "run", run.metadata | times | outcome, 1)
        outbox.add(about.key, partial(self._memory.shared_memory_upsert, **dict(about)))

    def hand_over(self, to: str, notes: Any, entities: Sequence[Entity] = ()) -> Record:
        """Leave notes for another agent, about these entities and those that the notes refer to."""
        self._memory.outbox.wait()  # the next agent will look for this one's findings
        inbox, key = _inbox(to), f"{self.slug}:{_stamp(datetime.now(UTC))}"
        named = [parse(requests.Named, _named("", entity)) for entity in entities]
        ends = [End(each.entity_type, each.entity_name) for each in named]
        ends += references(End("agent_result", inbox), parse(requests.Notes, {"value": notes}).value)
        value = {"from": self.slug, "notes": notes, "entities": [list(end) for end in dict.fromkeys(ends)]}
        return self._memory.shared_memory_upsert(
            "agent_result", inbox, key, value, source=self._source, auto_link=False
        )

    def pick_up(self, most: int = 5) -> list[Handoff]:
        """The latest handoffs to this agent, newest first, each with what memory now holds on its entities."""
        found = self._memory.shared_memory_pre_flight(_inbox(self.slug), most).agent_results
        ends = dict.fromkeys(End(*end) for record in found for end in record.value["entities"])
        contexts = {end: self._context(end) for end in ends}
        return [
            Handoff(value["from"], value["notes"], written, [contexts[End(*end)] for end in value["entities"]])
            for value, written in ((record.value, record.updated_at) for record in found)
        ]

    def _context(self, end: End) -> EntityContext:
        page, links = self._memory.shared_memory_export(*end), self._memory.shared_memory_get_links(*end)
        more = bool(page.next_cursor or links.next_cursor)
        return EntityContext(*end, page.records, links.outgoing + links.incoming, more)


def onboard(
    memory: RecordMethods, company: str, profile: Any, brand_voice: Any, goals: Any, source: Source = "system"
) -> Record:
    """Store a new tenant's first snapshot, which never expires. Raises `Conflict` if the company has one."""
    body = {"profile": profile, "brand_voice": brand_voice, "goals": goals}
    about = {"kind": "onboarding", "category": "context"}
    return memory.shared_memory_upsert(
        "snapshot", company, "onboarding", body, about, source, ttl_tier="curated", expected_version=0
    )


def _inbox(slug: str) -> str:
    return "handoff:" + parse(requests.PreFlight, {"agent_slug": slug}).agent_slug


def _stamp(time: datetime) -> str:
    return f"{time:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"


def _named(prefix: str, entity: Entity) -> dict[str, Any]:
    entity_type, name = entity
    return {f"{prefix}entity_type": entity_type, f"{prefix}entity_name": name}
