"""Options that several commands share, and the memory that they name."""

import gc
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from echo_memory.errors import EchoMemoryError

if TYPE_CHECKING:
    from echo_memory.memory import Memory

Scope = Annotated[str, typer.Option("--scope", help="shared, solo (one agent's own), team, team:NAME or org.")]
AnyScope = Annotated[str, typer.Option("--scope", help="shared, solo, team, team:NAME, org, or all of them.")]
Agent = Annotated[str | None, typer.Option("--agent", help="Act as this agent. Default: ECHO_MEMORY_AGENT_ID, or cli.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def clean_up_when_terminated() -> None:
    """Treat SIGTERM as Ctrl-C, for a command whose temporary files hold a copy of the log."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextmanager
def importing() -> Iterator[None]:
    """Modules are never garbage. Searching them for it slows the start, then some call midway, and then the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def open_memory(agent: str | None = None, *, background: bool = False) -> "Memory":
    with importing():
        from echo_memory.memory import Memory

    return Memory(agent_id=agent, background=background)


def warm_up_meanwhile(memory: "Memory") -> None:
    def warm_up() -> None:
        try:
            memory.warm_up()
        except EchoMemoryError as error:  # each call will meet it again, and report it
            logging.getLogger(__name__).warning("%s", error)

    threading.Thread(target=warm_up, name="echo-memory warm-up", daemon=True).start()
