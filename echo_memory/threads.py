"""Work done beside the caller's."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from echo_memory import forks

T = TypeVar("T")


def meanwhile(work: Callable[[], T]) -> Future[T]:
    """An executor would refuse work once the main thread has ended, and a program's other threads may go on."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            with forks.postponed():
                result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    try:
        threading.Thread(target=run, name="echo-memory embedding", daemon=False).start()
    except RuntimeError:  # the interpreter is shutting down
        run()
    return result
