"""What keeps a memory working in a forked child, which has its parent's locks and sockets but none of its threads."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from echo_memory.errors import InvalidInput

T = TypeVar("T")

WAIT_SECONDS = 10  # several times what loading a model takes

in_child = False
_torn = False  # the fork did not wait for all, so a lock may be held for ever
_renewals: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()
_changed = threading.Condition()
_busy: list[int] = []  # a thread's id for each `postponed` block that it is in
_forking: set[int] = set()


def in_each_process(owner: T, set_up: Callable[[T], None]) -> None:
    """Call `set_up(owner)` now, and again in each forked child for as long as the owner lives."""
    set_up(owner)
    _renewals[owner] = set_up


@contextmanager
def postponed() -> Iterator[None]:
    """A fork waits for this block, which may hold locks that a child cannot renew: of imports, or in native code."""
    thread = threading.get_ident()
    with _changed:
        _changed.wait_for(lambda: _busy or not _forking)  # a block that is under way may depend on this one
        _busy.append(thread)
    try:
        yield
    finally:
        with _changed:
            _busy.remove(thread)
            _changed.notify_all()


def refuse_if_torn() -> None:
    if _torn:
        raise InvalidInput(
            "this process was forked while memory was busy, as with a model's download, and cannot use it: "
            "call warm_up() before the fork, or start processes with multiprocessing's spawn method"
        )


def _others_rest() -> bool:
    return set(_busy) <= {threading.get_ident()}


def _before() -> None:
    _changed.acquire()
    _forking.add(threading.get_ident())
    _changed.wait_for(_others_rest, WAIT_SECONDS)


def _after_in_parent() -> None:
    _forking.discard(threading.get_ident())
    _changed.notify_all()
    _changed.release()


def _after_in_child() -> None:
    global in_child, _torn, _changed
    in_child, _torn, _changed = True, _torn or not _others_rest(), threading.Condition()
    _forking.clear()
    _busy[:] = [thread for thread in _busy if thread == threading.get_ident()]
    for owner, set_up in list(_renewals.items()):
        set_up(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after_in_parent, after_in_child=_after_in_child)
