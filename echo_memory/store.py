"""One process's hold on the database, the projections and the models. All callers in the process share it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from echo_memory.errors import Unavailable
from echo_memory.log import append, read
from echo_memory.projections import generations, rebuild, runner, vectors
from echo_memory.projections.background import Background
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import GRAPH
from echo_memory.projections.heat import HEAT
from echo_memory.projections.projection import Projection
from echo_memory.projections.summaries import SUMMARIES
from echo_memory.projections.terms import TERMS
from echo_memory.settings import Settings
from echo_memory.storage.database import Database
from echo_memory.storage.transaction import Transaction
from echo_memory.text.model import Model
from echo_memory.text.models import Models

T = TypeVar("T")

_TURN_SECONDS = 0.5
_FAR_BEHIND = 10_000  # events
_SHORT_BATCH = 100  # events


@dataclass(frozen=True, slots=True)
class Live:
    """The generations that answer for a space. The inline ones have every event up to `head`."""

    space: int
    head: int
    generations: dict[str, Generation]

    @property
    def graph(self) -> Generation:
        return self.generations[GRAPH.name]

    @property
    def terms(self) -> Generation:
        return self.generations[TERMS.name]

    @property
    def vectors(self) -> Generation | None:
        return self.generations.get(vectors.NAME)


class _Outdated(Exception):
    """An inline projection is missing, behind the log or of an older version."""

    def __init__(self, projection: Projection, space: int) -> None:
        self.projection, self.space = projection, space


class Store:
    def __init__(self, settings: Settings, *, background: bool) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.models = Models()
        self.vectors = vectors.projection(self.models, settings.model)
        self.projections = (GRAPH, TERMS, HEAT, SUMMARIES, self.vectors)
        self.background = Background(self.take_turn) if background else None
        self.upkeep: Callable[[int], bool] = lambda _: True  # a further turn's work, once a space has caught up

    def close(self) -> None:
        if self.background:
            self.background.stop()
        self.database.close()

    def read(self, work: Callable[[Transaction], T]) -> T:
        """As `Database.read`, for work that calls `live`."""
        return self._rebuilding(self.database.read, work)

    def write(self, work: Callable[[Transaction], T]) -> T:
        """As `Database.write`, for work that calls `live`."""
        return self._rebuilding(self.database.write, work)

    def live(self, tx: Transaction, space: int, head: int | None = None) -> Live:
        head = read.last_position(tx, space) if head is None else head
        found = generations.live(tx, space)
        for projection in self.projections:
            generation = found.get(projection.name)
            if not runner.usable(projection, generation, head):
                found.pop(projection.name, None)
                generation = None
            if projection.inline and not (generation and generation.position == head):
                if generation and generation.halted:
                    raise rebuild.halted(projection, generation.halted)
                raise _Outdated(projection, space)
        return Live(space, head, found)

    def open_space(self, tx: Transaction, space: int) -> None:
        """Give a new space its empty log and projections."""
        append.start(tx, space)
        for projection in self.projections:
            generations.add(tx, space, projection.name, projection.version, "live")

    def notify(self, space: int) -> None:
        """Have the background thread, if there is one, catch up with a space."""
        if self.background:
            self.background.notify(space)

    def model(self, name: str) -> Model:
        """Waits for a download only if there is no background thread to do it."""
        return self.models.get(name) if self.background else self.models.fetch(name)

    def catch_up(
        self,
        space: int,
        *,
        seconds: float = float("inf"),
        download: bool = True,
        wait: bool = True,
        report: runner.Report | None = None,
        only: Sequence[Projection] = (),
    ) -> bool:
        """Bring a space's projections up to its log. Returns whether no more can be done."""
        turn = runner.Turn(time.monotonic() + seconds, wait, report)
        head, found = self.database.read(lambda tx: (read.last_position(tx, space), generations.live(tx, space)))
        finished = True
        for projection in only or self.projections:
            generation = found.get(projection.name)
            if projection is self.vectors and download:  # queries need the model even when no event does
                self.models.fetch((generation and generation.model) or self.model_of(space))
            if generation and head - generation.position > _FAR_BEHIND:  # an index may be better dropped than grown
                rebuild.tend(self.database, projection, space, turn)
            if not (generation and runner.usable(projection, generation, head) and generation.position == head):
                finished &= rebuild.update(self.database, projection, space, turn)
            finished = finished and rebuild.tend(self.database, projection, space, turn)
        return finished

    def embed_for_query(self, space: int, seconds: float) -> None:
        """Work on a space's vectors while a query waits. Given no time, it still does one short batch."""
        self.model(self.model_of(space))
        projection = self.vectors if seconds else replace(self.vectors, batch_events=_SHORT_BATCH)
        rebuild.update(self.database, projection, space, runner.Turn(time.monotonic() + seconds, for_query=True))

    def model_of(self, space: int) -> str:
        """The model that a space's vectors are made with, or will be."""
        found = self.database.read(lambda tx: generations.of(tx, space, vectors.NAME))
        return generations.recorded_model(found) or self.settings.model

    def warm_up(self, space: int | None) -> str | None:
        """Load the model that a space's first query will need, or return why that failed."""
        name = self.model_of(space) if space else self.settings.model
        try:
            self.models.fetch(name)
        except Unavailable as error:
            return str(error)
        finally:
            if space:
                self.notify(space)
        return None

    def take_turn(self, space: int) -> bool:
        """Work on a space for a moment, unless another process is doing so. Returns whether no more can be done."""
        try:
            return self.catch_up(space, seconds=_TURN_SECONDS, wait=False) and self.upkeep(space)
        except Unavailable:
            self.upkeep(space)  # it needs no model
            raise

    def _rebuilding(self, run: Callable[[Callable[[Transaction], T]], T], work: Callable[[Transaction], T]) -> T:
        while True:
            try:
                return run(work)
            except _Outdated as outdated:
                rebuild.update(self.database, outdated.projection, outdated.space, runner.Turn())
