"""Commands for operators."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from echo_memory.cli import operator_reports
from echo_memory.cli.options import Agent, Json, clean_up_when_terminated, open_memory
from echo_memory.cli.output import complain, progress, report
from echo_memory.errors import InvalidInput

commands = typer.Typer()

OnlyScope = Annotated[str | None, typer.Option("--scope", help="Only this scope of yours. Default: every space.")]
Shards = Annotated[int | None, typer.Option(min=1, max=64_000, help="How many. Default: citus.shard_count.")]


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


@commands.command()
def consolidate(
    now: Annotated[str | None, typer.Option(metavar="TIME", help="Judge what is cold as if it were this time.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what would be done, and store nothing.")] = False,
    scope: OnlyScope = None,
    agent: Agent = None,
    json: Json = False,
) -> None:
    """Gather old, unused facts into summaries. No fact is removed, and each is found as before.

    Example: echo-memory consolidate --dry-run
    """
    with open_memory(agent) as memory, progress() as show:
        done = memory.consolidate(scope, now=now, dry_run=dry_run, on_progress=show)
    report(done, json, operator_reports.consolidated)


@commands.command()
def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what is due.")] = False,
    scope: OnlyScope = None,
    agent: Agent = None,
    json: Json = False,
) -> None:
    """Erase for good the records that expired or were flushed more than 90 days ago.

    Example: echo-memory prune --dry-run
    """
    with open_memory(agent) as memory:
        report(memory.operator.prune(scope, dry_run=dry_run), json, operator_reports.pruned)


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The archive to write.")], json: Json = False) -> None:
    """Write the log of every space to a compressed archive, while reads and writes go on.

    Example: echo-memory backup memory.jsonl.gz
    """
    clean_up_when_terminated()
    with open_memory() as memory, progress() as show:
        done = memory.backups.backup(file, report=show)
    report(done, json, operator_reports.backed_up)


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="An archive that backup wrote.")], json: Json = False) -> None:
    """Verify an archive, and add the events that the database lacks. Nothing is overwritten.

    Example: echo-memory restore memory.jsonl.gz
    """
    with open_memory() as memory, progress() as show:
        done = memory.backups.restore(file, report=show)
    report(done, json, operator_reports.restored)


@commands.command()
def distribute(shards: Shards = None, json: Json = False) -> None:
    """Shard the database by space, over the workers of its Citus cluster. Reads and writes wait meanwhile.

    It converts every table or none, and is safe to run again.

    Example: echo-memory distribute --shards 64
    """
    with open_memory() as memory:
        report(memory.operator.distribute(shards), json, operator_reports.distributed)
