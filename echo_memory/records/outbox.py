"""Writes that their caller does not wait for."""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from echo_memory import forks
from echo_memory.errors import EchoMemoryError

PAUSES = (0.2, 1, 3)  # seconds between the first attempts
RETRY_SECONDS = 30

_log = logging.getLogger(__name__)


class Outbox:
    """One thread makes them in order. While memory cannot be reached they are kept, for as long as the process runs."""

    def __init__(self) -> None:
        forks.in_each_process(self, Outbox._set_up)

    def _set_up(self) -> None:
        self._waiting: deque[tuple[str, Callable[[], object]]] = deque()
        self._thread = ThreadPoolExecutor(1, "echo-memory outbox")  # the interpreter waits for it at exit
        self._sending = threading.Lock()  # from then on, each caller sends for itself
        self._retry: threading.Timer | None = None  # while memory cannot be reached

    def add(self, what: str, write: Callable[[], object]) -> None:
        self._waiting.append((what, write))
        if not self._retry and (sending := self._start()) and forks.in_child:
            sending.result()  # a child is often ended without notice, as a pool's workers are

    def wait(self) -> None:
        """Until all is stored, or memory has once more failed to answer."""
        if self._waiting and (sending := self._start()):
            sending.result()

    def close(self) -> None:
        self.wait()
        self._call_off_retry()
        while self._waiting:
            _log.error("%s was not stored: memory could not be reached", self._waiting.popleft()[0])

    def _start(self) -> Future[None] | None:
        with suppress(RuntimeError):  # the interpreter is already on its way out
            return self._thread.submit(self._send)
        self._send()
        return None

    def _send(self) -> None:
        with self._sending:
            pauses = iter(() if self._call_off_retry() else PAUSES)
            while self._waiting:
                what, write = self._waiting[0]
                if not (away := _attempt(what, write)):
                    self._waiting.popleft()
                elif (pause := next(pauses, None)) is not None:
                    time.sleep(pause)
                else:
                    _log.warning("%s waits to be stored: %s", what, away)
                    self._retry_later()
                    return

    def _retry_later(self) -> None:
        atexit.register(self.close)
        self._retry = threading.Timer(RETRY_SECONDS, self._start)
        self._retry.daemon = True
        with suppress(RuntimeError):  # at exit
            self._retry.start()

    def _call_off_retry(self) -> bool:
        """Returns whether one was due."""
        retry, self._retry = self._retry, None
        if retry:
            retry.cancel()
            atexit.unregister(self.close)
        return retry is not None


def _attempt(what: str, write: Callable[[], object]) -> EchoMemoryError | None:
    """Returns the failure if it is worth another attempt."""
    try:
        with forks.postponed():
            write()
    except Exception as error:
        if isinstance(error, EchoMemoryError) and error.retryable:
            return error
        _log.error("%s was not stored: %s", what, error, exc_info=not isinstance(error, EchoMemoryError))
    return None
