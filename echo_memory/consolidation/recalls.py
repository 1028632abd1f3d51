"""Logs which facts were recalled: by id alone, in batches, and never on a query's path."""

import atexit
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from typing import cast

from echo_memory import forks
from echo_memory.events import FactsRecalled
from echo_memory.instants import SECOND
from echo_memory.log import read
from echo_memory.log.read import Selection
from echo_memory.projections.graph import actors
from echo_memory.scopes import Caller
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store
from echo_memory.writing.draft import Draft

FIRST_FLUSH_SECONDS = 2  # after a quiet spell
FLUSH_SECONDS = 60
ONCE_IN = 3_600 * SECOND  # an agent that recalls a fact again so soon is still at the same task
IDS_AN_EVENT = 1_000
MOST_WAITING = 50_000
_RECENT_EVENTS = 100

_log = logging.getLogger(__name__)


class Recalls:
    """What this process has recalled and not yet logged. A recall that cannot be logged is dropped."""

    def __init__(self, store: Store) -> None:
        self._store = store
        forks.in_each_process(self, Recalls._set_up)

    def _set_up(self) -> None:
        self._waiting: dict[tuple[int, str, str], dict[str, None]] = defaultdict(dict)  # by space, user and agent
        self._count = 0
        self._noting = threading.Lock()
        self._flushing = threading.Lock()  # so that closing waits for a flush that is under way
        self._timer: threading.Timer | None = None
        self._flushed_at = float("-inf")

    def note(self, space: int, caller: Caller, fact_ids: Iterable[str]) -> None:
        with self._noting:
            if self._count >= MOST_WAITING or not (recalled := dict.fromkeys(fact_ids)):
                return
            if not self._waiting:
                self._schedule()
            waiting = self._waiting[space, caller.user, caller.agent]
            self._count += len(recalled.keys() - waiting.keys())
            waiting.update(recalled)

    def flush(self) -> list[int]:
        """Returns the spaces that were written to."""
        with forks.postponed(), self._flushing:
            with self._noting:
                if not self._waiting:
                    return []
                waiting, self._waiting, self._count = self._waiting, defaultdict(dict), 0
                self._flushed_at = time.monotonic()
                atexit.unregister(self.flush)
                if self._timer:
                    self._timer.cancel()
            return [key[0] for key, fact_ids in waiting.items() if self._try_to_log(*key, fact_ids)]

    def _schedule(self) -> None:
        atexit.register(self.flush)
        if self._store.background:
            delay = max(FIRST_FLUSH_SECONDS, self._flushed_at + FLUSH_SECONDS - time.monotonic())
            self._timer = threading.Timer(delay, self._flush_and_project)
            self._timer.daemon = True
            self._timer.start()

    def _flush_and_project(self) -> None:
        for space in self.flush():
            self._store.notify(space)

    def _try_to_log(self, space: int, user: str, agent: str, fact_ids: Collection[str]) -> bool:
        database = self._store.database
        try:
            if database.embedded and not database.embedded.running:  # it was stopped, and must stay so
                return False
            return database.write(partial(self._log, space=space, caller=Caller(user, agent, None), fact_ids=fact_ids))
        except Exception as error:  # such as a role that may only read
            _log.info("recalls were not logged: %s", error)
            return False

    def _log(self, tx: Transaction, space: int, caller: Caller, fact_ids: Collection[str]) -> bool:
        tx.execute("SELECT set_config('lock_timeout', '2s', true)")  # a process that is ending must not hang here
        draft = Draft(self._store, tx, space, caller)
        logged = _logged_lately(draft)
        new = [fact_id for fact_id in fact_ids if fact_id not in logged]
        for start in range(0, len(new), IDS_AN_EVENT):
            draft.add(FactsRecalled(fact_ids=new[start : start + IDS_AN_EVENT]))
        draft.flush()
        return bool(new)


def _logged_lately(draft: Draft) -> set[str]:
    """Read from the log, as each hook and command is a process of its own."""
    tx, space = draft.tx, draft.space
    if not (actor := actors.find(draft.graph, draft.caller.user, draft.caller.agent)):
        return set()
    recent = Selection([FactsRecalled.NAME], read.position_before(tx, space, draft.now - ONCE_IN) + 1, actors=[actor])
    entries = read.selected(tx, space, recent, _RECENT_EVENTS, newest=True)
    return {fact_id for entry in entries for fact_id in cast(FactsRecalled, entry.event).fact_ids}
