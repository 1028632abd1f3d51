"""`memory.operator`: looking after the whole installation. None of this is offered to agents."""

import threading
from pathlib import Path

from echo_memory.arguments import parse
from echo_memory.errors import InvalidInput
from echo_memory.log import spaces
from echo_memory.log.spaces import Space
from echo_memory.operating import erasing, pruning, worker
from echo_memory.operating.backup import Backups
from echo_memory.operating.daily import Daily
from echo_memory.operating.doctor import Diagnosis, diagnose
from echo_memory.operating.rebuilding import OnProgress, Rebuilt, rebuild_spaces
from echo_memory.operating.status import Status, read_status
from echo_memory.projections.generations import Lag
from echo_memory.scopes import Caller
from echo_memory.storage.citus import Distribution
from echo_memory.store import Store


class Operator:
    """Where a method takes a `scope`, leaving it out covers every space in the database, other users' too."""

    def __init__(self, store: Store, caller: Caller) -> None:
        self._store = store
        self._caller = caller

    def status(self, scope: str | None = None) -> Status:
        """Each space's position, and the state of its projections."""
        return read_status(self._store, self.spaces(scope))

    def doctor(self) -> Diagnosis:
        """Check the installation. A problem is a result, not an error: see `ok`."""
        return diagnose(self._store)

    def rebuild(
        self, name: str | None = None, scope: str | None = None, on_progress: OnProgress | None = None
    ) -> Rebuilt:
        """Make one projection, or all, anew from the log. The vectors switch to the model, if one was named."""
        return rebuild_spaces(self._store, name, self.spaces(scope), on_progress)

    def distribute(self, shards: int | None = None) -> Distribution:
        """Shard the database by space, over the workers of its Citus cluster."""
        return self._store.database.distribute(shards)

    def sweep(self) -> dict[str, Lag]:
        """Each projection's lag, which the background thread then works off."""
        return worker.sweep(self._store)

    def work(self, stop: threading.Event) -> None:
        """Keep every space's projections up to date, until `stop` is set."""
        worker.work(self._store, stop)

    def prune(self, scope: str | None = None, *, dry_run: bool = False) -> pruning.Pruned:
        """Erase the records that expired or were flushed more than 90 days ago."""
        return pruning.prune(self._store, self._caller, self.spaces(scope), dry_run=dry_run)

    def daily(self, folder: str | Path, *, prune: bool = False) -> Daily:
        """A backup into a folder each day and, if asked, a prune after it."""
        return Daily(Path(folder), Backups(self._store).backup, self.prune if prune else None)

    def preview_erasure(
        self, id: str | None = None, *, scope: str | None = None, everything: bool = False
    ) -> erasing.Erasure:
        """What `erase` would take."""
        return erasing.preview(self._store, *self._erasable(id, scope, everything))

    def erase(
        self,
        id: str | None = None,
        *,
        scope: str | None = None,
        everything: bool = False,
        reason: str,
        agreed: erasing.Erasure | None = None,
    ) -> erasing.Erasure:
        """Remove for good the text of a fact, of an entity with its facts, or of `everything` in a scope.

        With `agreed`, a preview, it refuses to take a fact or an entity that the preview did not list.
        """
        reason = parse(erasing.Reason, {"reason": reason}).reason
        return erasing.erase(self._store, self._caller, *self._erasable(id, scope, everything), reason, agreed)

    def _erasable(self, id: str | None, scope: str | None, everything: bool) -> tuple[Space, str | None]:
        target = parse(erasing.Target, {"id": id, "scope": scope})
        if everything and id is None and target.scope:
            self._caller.space(target.scope)  # refuses `all`
        elif everything or target.id is None:  # an id that a script has lost must not come to mean the whole scope
            raise InvalidInput(
                "id: give a fact's or an entity's id. To erase a whole scope, give only --scope NAME and --everything"
            )
        return erasing.find_space(self._store, target.id, self.spaces(target.scope)), target.id

    def spaces(self, scope: str | None) -> list[Space]:
        if scope is None:
            return self._store.database.read(spaces.every)
        names = self._caller.readable(scope).values()
        return self._store.database.read(lambda tx: [space for name in names if (space := spaces.find(tx, name))])
