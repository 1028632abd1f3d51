"""The command line. Commands import what they need when they run, so that each starts quickly."""

import gc
import io
import logging
import sys

import typer

from echo_memory.cli import access, agents, auditors, clients, demo, importing, operators, people, ui, verification
from echo_memory.cli.output import complain
from echo_memory.clients import private_settings
from echo_memory.errors import EchoMemoryError

app = typer.Typer(
    name="echo-memory",
    help="Long-term memory for AI agents that can be explained, replayed and verified.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, clients, agents, people, importing, ui, auditors, operators, verification, access):
    app.add_typer(module.commands)


def main() -> None:
    logging.basicConfig(format="echo-memory: %(message)s", level=logging.WARNING)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal's encoding may lack characters that a fact has
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        private_settings.adopt()
        app(prog_name="echo-memory")
    except (EchoMemoryError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # spares the interpreter a last search for garbage
