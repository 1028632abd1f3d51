"""Commands for operators."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from echo_memory.cli import operator_reports
from echo_memory.cli.options import Agent, Json, open_memory
from echo_memory.cli.output import complain, progress, report
from echo_memory.errors import InvalidInput

commands = typer.Typer()

OnlyScope = Annotated[str | None, typer.Option("--scope", help="Only this scope of yours. Default: every space.")]


@commands.command()
def status(scope: OnlyScope = None, agent: Agent = None, json: Json = False) -> None:
    """Show the database, each space's position, and how far its projections lag.

    Example: echo-memory status --json
    """
    with open_memory(agent) as memory:
        report(memory.operator.status(scope), json, operator_reports.status)


@commands.command()
def doctor(json: Json = False) -> None:
    """Check the database, the log, the projections and the model, and say how to mend what is wrong.

    Example: echo-memory doctor
    """
    with open_memory() as memory:
        found = memory.operator.doctor()
    report(found, json, operator_reports.diagnosis)
    if not found.ok:
        raise typer.Exit(1)


@commands.command()
def rebuild(
    name: Annotated[str | None, typer.Argument(help="graph, terms, vectors, heat or summaries. Default: all.")] = None,
    scope: OnlyScope = None,
    agent: Agent = None,
    json: Json = False,
) -> None:
    """Make the projections anew from the log, while reads and writes go on.

    If ECHO_MEMORY_MODEL is set, the vectors switch to that model. Otherwise each space keeps its own.

    Example: echo-memory rebuild vectors
    """
    with open_memory(agent) as memory, progress() as show:
        done = memory.operator.rebuild(name, scope, on_progress=show)
    report(done, json, operator_reports.rebuilt)


@commands.command()
def worker(
    daily_backup: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Back up at 02:00 UTC, keeping 30 daily and 12 weekly files.")
    ] = None,
    daily_prune: Annotated[bool, typer.Option("--daily-prune", help="Prune at 03:00, after a good backup.")] = False,
) -> None:
    """Keep every space's projections up to date, until stopped. Any number may run at once.

    Example: echo-memory worker --daily-backup /var/backups/echo-memory --daily-prune
    """
    if daily_prune and daily_backup is None:
        raise typer.BadParameter("it prunes only after a good backup: add --daily-backup", param_hint="--daily-prune")
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler runs in the main thread, which may be holding the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    with open_memory() as memory:
        daily = None if daily_backup is None else memory.operator.daily(daily_backup, prune=daily_prune)
        complain("Working. Stop with Ctrl-C or SIGTERM.")
        with ThreadPoolExecutor(1) as beside:  # waits for a backup that is under way, which would leave half a file
            if daily:
                beside.submit(daily.run, stopping)
            try:
                memory.operator.work(stopping)
            finally:
                stopping.set()


@commands.command()
def erase(
    reason: Annotated[str, typer.Option(help="Why. It stays in the log, so do not quote what is erased.")],
    id: Annotated[str | None, typer.Argument(help="A fact, a record, or an entity with all its facts.")] = None,
    scope: Annotated[str | None, typer.Option("--scope", help="Only this scope of yours.")] = None,
    everything: Annotated[bool, typer.Option("--everything", help="In place of an id: all of --scope.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    agent: Agent = None,
    json: Json = False,
) -> None:
    """Remove text for good, from the log and from history. To retract a fact, use forget.

    Example: echo-memory erase f_k3v9q2m7x4c8ta --reason "request 4711"
    """
    with open_memory(agent) as memory:
        shown = None if yes else memory.operator.preview_erasure(id, scope=scope, everything=everything)
        if shown and shown.payloads:
            for line in operator_reports.to_be_erased(shown):
                complain(line)
            if not sys.stdin.isatty():
                raise InvalidInput("nothing was erased, as there is no terminal to ask on: add --yes")
            typer.confirm("Erase this? It cannot be undone.", abort=True, err=True)
        done = memory.operator.erase(id, scope=scope, everything=everything, reason=reason, agreed=shown)
    report(done, json, operator_reports.erased)


@commands.command()
def stop(json: Json = False) -> None:
    """Stop the embedded database. The next command that needs it starts it again.

    Example: echo-memory stop
    """
    from echo_memory.settings import read_settings
    from echo_memory.storage.embedded import EmbeddedServer

    stopped = EmbeddedServer(read_settings().home).stop()
    line = "Stopped the embedded database." if stopped else "The embedded database was not running."
    report({"stopped": stopped}, json, lambda _: [line])
