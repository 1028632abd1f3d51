"""A thread that does, soon after a write, the work that the write did not wait for."""

import atexit
import logging
import threading
import time
from collections.abc import Callable

from echo_memory import forks
from echo_memory.errors import EchoMemoryError

GATHER_SECONDS = 0.25  # writes that come in a burst are embedded together, which is several times cheaper
LONGEST_PAUSE_SECONDS = 30

_log = logging.getLogger(__name__)


class Background:
    """Calls `work` for each space that it is told of, until that returns true. Sleeps when there is none."""

    def __init__(self, work: Callable[[int], bool]) -> None:
        self._work = work
        self._stopped = False
        forks.in_each_process(self, Background._set_up)

    def _set_up(self) -> None:
        self._due: dict[int, float] = {}  # by space: when its next turn is
        self._pauses: dict[int, float] = {}  # of the spaces whose last turn failed: they must not hold up the others
        self._causes: dict[int, str] = {}  # why they failed, which is logged once however often it recurs
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def notify(self, space: int) -> None:
        with self._changed:
            if space not in self._due:
                self._due[space] = time.monotonic() + GATHER_SECONDS
                self._changed.notify()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="echo-memory worker", daemon=True)
                self._thread.start()
                # If the interpreter ends while a daemon thread is inside the model's native code, the process aborts.
                atexit.register(self.stop)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        with self._changed:
            self._stopped = True
            self._changed.notify()
        if self._thread:
            self._thread.join(timeout=3)  # it may be in a download, which is safe to abandon

    def _run(self) -> None:
        while (space := self._next()) is not None:
            if (due := self._take_turn(space)) is not None:
                with self._changed:
                    self._due[space] = due

    def _next(self) -> int | None:
        """Wait for the space that is due first. None once stopped."""
        with self._changed:
            while not self._stopped:
                space = min(self._due, key=self._due.__getitem__, default=None)
                if space is None:
                    self._changed.wait()
                elif (left := self._due[space] - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    del self._due[space]
                    return space
        return None

    def _take_turn(self, space: int) -> float | None:
        """Returns when the space needs another, if it does."""
        began = time.monotonic()
        try:
            with forks.postponed():
                finished = self._work(space)
        except Exception as error:
            if not self._stopped and self._causes.get(space) != str(error):
                self._causes[space] = str(error)
                _log.warning("background work waits: %s", error, exc_info=not isinstance(error, EchoMemoryError))
            self._pauses[space] = min(4 * self._pauses.get(space, GATHER_SECONDS), LONGEST_PAUSE_SECONDS)
            return time.monotonic() + self._pauses[space]
        self._pauses.pop(space, None)
        self._causes.pop(space, None)
        # A turn that ends at once has found another process at work.
        return None if finished else max(time.monotonic(), began + GATHER_SECONDS)
