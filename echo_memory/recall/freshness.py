"""Makes a query see every write before it, or say why it could not."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple, TypeVar

from echo_memory.errors import Incompatible, Unavailable
from echo_memory.projections.graph import views
from echo_memory.store import Live, Store
from echo_memory.text.model import Embedding, Model
from echo_memory.threads import meanwhile

T = TypeVar("T")

SMALL_BACKLOG = 3_000  # events
PATIENCE_SECONDS = 3


class Reading(NamedTuple):
    model: Model
    embedding: Embedding


class _Behind(Exception):
    def __init__(self, space: int, patience: float) -> None:
        self.space, self.patience = space, patience


class Meaning:
    """A query's embedding, by whichever model each space's vectors were made with."""

    def __init__(self, store: Store, query: str, *, remote: bool = False) -> None:
        self._store = store
        self.query = query
        # The model that this process already uses reads the query while the first look-ups are made.
        self._readings = {model.name: self._read(model) for model in store.models.only() if query}
        self._remote = remote
        self._due: dict[int, int] = {}  # by space: the last fact written before the query began
        self.degraded: str | None = None

    def when_fresh(self, answer: Callable[[], T]) -> T:
        """Call `answer`, and again after each small backlog that it meets has been worked off."""
        while True:
            try:
                return answer()
            except _Behind as behind:
                # `of` then finds the backlog still there, and gives the cause.
                with suppress(Unavailable, Incompatible):
                    self._store.embed_for_query(behind.space, behind.patience)

    def of(self, live: Live) -> Reading | None:
        """None if the space cannot be searched by meaning, or the model cannot read the query."""
        self._await_backlog(live)
        name = (live.vectors and live.vectors.model) or self._store.settings.model
        if name not in self._readings:
            try:
                self._readings[name] = self._read(self._store.model(name))
            except Unavailable as error:
                self._store.notify(live.space)
                self._degrade("searched by keyword only", str(error), "the server cannot load its model")
                return None
        reading = self._readings[name].result()
        return reading if reading.embedding.readable and live.vectors and live.vectors.model else None

    def _read(self, model: Model) -> Future[Reading]:
        return meanwhile(lambda: Reading(model, model.embed([self.query])[0]))

    def _degrade(self, effect: str, cause: str, public_cause: str) -> None:
        """The whole cause may name the server's folders, which are no business of a token's holder."""
        told = f"{public_cause}. Its operator can run `echo-memory doctor`" if self._remote else cause
        self.degraded = f"{effect}: {told}"

    def _await_backlog(self, live: Live) -> None:
        position = live.vectors.position if live.vectors else 0
        if position >= live.head:
            return
        self._store.notify(live.space)
        first_look = live.space not in self._due
        if first_look:
            self._due[live.space] = views.last_written(live.graph)
        if position >= self._due[live.space]:
            return
        if live.vectors and live.vectors.halted:
            cause = f"the vectors halted at {live.vectors.halted}. Run `echo-memory rebuild vectors`"
            self._degrade("the newest facts were searched by keyword only", cause, "the vectors have halted")
        elif first_look and live.head - position <= SMALL_BACKLOG:
            raise _Behind(live.space, PATIENCE_SECONDS)
        elif first_look and not self._store.background:  # nothing else may be moving a large backlog on
            raise _Behind(live.space, 0)
        else:
            behind = live.head - position
            self.degraded = f"the newest facts were searched by keyword only: vectors are {behind:,} events behind"
