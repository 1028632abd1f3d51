"""Who is behind each actor id."""

from collections.abc import Sequence

from echo_memory.events import ActorIntroduced, Event
from echo_memory.log.format import Entry
from echo_memory.projections.generations import HERE, Generation

TABLES = ("actor",)


def apply(graph: Generation, entries: Sequence[Entry[Event]]) -> None:
    rows = [
        (event.actor_id, event.user, event.agent)
        for entry in entries
        if isinstance(event := entry.event, ActorIntroduced) and not entry.erased
    ]
    graph.copy("actor", {"id": "text", "user_id": "text", "agent_id": "text"}, rows)


def find(graph: Generation, user: str, agent: str) -> str | None:
    statement = f"SELECT id FROM echo.actor WHERE {HERE} AND user_id = %(user)s AND agent_id = %(agent)s"
    actor: str | None = graph.value(statement, user=user, agent=agent)
    return actor
