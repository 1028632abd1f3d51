"""The one space in which a caller's records are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from echo_memory.log import spaces
from echo_memory.log.spaces import SpaceName
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import GRAPH
from echo_memory.projections.graph.records import Span
from echo_memory.recall.freshness import Meaning
from echo_memory.scopes import Caller
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Live, Store
from echo_memory.writing import draft
from echo_memory.writing.sources import ENTITY_TYPES

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Tenant:
    store: Store
    caller: Caller
    space: SpaceName

    @property
    def id(self) -> str:
        return self.caller.record_scope

    def write(self, decide: Callable[[draft.Draft], T]) -> T:
        return draft.write(self.store, self.caller, self.space, decide)

    def read(self, answer: Callable[[Generation], T]) -> T:
        def work(tx: Transaction) -> T:
            if space := spaces.find(tx, self.space):
                return answer(self.store.live(tx, space.id).graph)
            # No space has the id 0, so a tenant that has stored nothing gets its empty answers from the same code.
            return answer(Generation(tx, 0, GRAPH.name, 0, GRAPH.version, "live", 0, None, None))

        return self.store.read(work)

    def search(self, query: str, answer: Callable[[Live, Meaning], T]) -> T | None:
        """As `read`, once every write before it can be found by meaning. None if nothing was ever stored."""
        meaning = Meaning(self.store, query, remote=self.caller.remote)

        def work(tx: Transaction) -> T | None:
            space = spaces.find(tx, self.space)
            return answer(self.store.live(tx, space.id), meaning) if space else None

        return meaning.when_fresh(lambda: self.store.read(work))


def spans(entity_type: str | None, name: str | None = None, among: Sequence[str] = ENTITY_TYPES) -> list[Span]:
    """The ranges of nodes that a filter covers, in order."""
    return [Span.of(kind, name) for kind in ([entity_type] if entity_type else sorted(among))]
