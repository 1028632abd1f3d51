"""The `rebuild` operation: every projection asked for, in every space asked for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from echo_memory.errors import Damaged, EchoMemoryError, InvalidInput, Unavailable
from echo_memory.log import read
from echo_memory.log.spaces import Space
from echo_memory.projections import generations, runner
from echo_memory.projections.projection import Projection
from echo_memory.projections.rebuild import rebuild
from echo_memory.store import Store

OnProgress = Callable[[str, int, int], None]  # a projection's name, the events done, and those of all the spaces


@dataclass(frozen=True, slots=True)
class Rebuilt:
    projections: list[str]
    spaces: int
    events: int
    models: list[str] = field(default_factory=list)


def rebuild_spaces(store: Store, name: str | None, spaces: Sequence[Space], on_progress: OnProgress | None) -> Rebuilt:
    """One space's damaged log or missing model does not keep the others waiting: the failure is raised at the end."""
    projections = _named(store, name)
    _restore_tables(store)
    heads = store.database.read(lambda tx: {space.id: read.last_position(tx, space.id) for space in spaces})
    failures: list[EchoMemoryError] = []
    total = sum(heads.values())
    models: dict[int, str] = {}
    for projection in projections:
        ready, done = list(heads), 0
        if projection is store.vectors:
            ready = list(models := _load_models(store, heads, failures))
        for space in ready:
            report = partial(_report, on_progress, done, total) if on_progress else None
            model = models[space] if projection is store.vectors else None
            try:
                rebuild(store.database, projection, space, model=model, report=report)
            except Damaged as error:
                failures.append(Damaged(f"space {space}: {error}"))
            done += heads[space]
    if failures:
        more = f" (and {len(failures) - 1:,} more: see `echo-memory status`)" if failures[1:] else ""
        raise type(failures[0])(f"{failures[0]}{more}")
    return Rebuilt([projection.name for projection in projections], len(heads), total, sorted(set(models.values())))


def missing_tables(store: Store) -> set[str]:
    wanted = {"generation", *(table for projection in store.projections for table in projection.tables)}
    rows = store.database.read(lambda tx: tx.rows("SELECT tablename::text FROM pg_tables WHERE schemaname = 'echo'"))
    return wanted - {table for (table,) in rows}


def _restore_tables(store: Store) -> None:
    missing = missing_tables(store)
    for projection in store.projections:
        # First, or else its checkpoints would vouch for the empty tables, and writes would decide on those.
        if "generation" not in missing and missing.intersection(projection.tables):
            store.database.write(partial(generations.retire_everywhere, projection=projection.name))
    if missing:
        store.database.recreate_projection_tables()


def _named(store: Store, name: str | None) -> list[Projection]:
    if found := [each for each in store.projections if name is None or each.name == name.strip().lower()]:
        return found
    known = ", ".join(each.name for each in store.projections)
    raise InvalidInput(f"{name!r} is not a projection: give one of {known}, or none for all")


def _load_models(store: Store, spaces: Iterable[int], failures: list[EchoMemoryError]) -> dict[int, str]:
    """The model of each space whose model can be loaded."""
    settings = store.settings
    models = {space: settings.model if settings.model_chosen else store.model_of(space) for space in spaces}
    for model in sorted(set(models.values())):
        try:
            store.models.fetch(model)
        except Unavailable as error:
            failures.append(Unavailable(f"the vectors stay as they were: {error}"))
            models = {space: other for space, other in models.items() if other != model}
    return models


def _report(on_progress: OnProgress, done: int, total: int, step: runner.Progress) -> None:
    on_progress(step.projection, min(done + step.position, total), total)
