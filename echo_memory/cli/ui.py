"""The command that shows a memory in the browser."""

from contextlib import nullcontext, suppress
from typing import Annotated

import typer

from echo_memory.cli.options import Agent, Scope, clean_up_when_terminated, open_memory, warm_up_meanwhile
from echo_memory.cli.output import say

commands = typer.Typer()


@commands.command()
def ui(
    scope: Scope = "shared",
    agent: Agent = None,
    port: Annotated[int, typer.Option(min=0, max=65535, show_default=False, help="Default: any free port.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the view in the default browser.")] = True,
) -> None:
    """Look through the memory in a browser: its graph at any point in time, stories, the log and its status.

    The view is read-only, and is served to this machine alone.

    Example: echo-memory ui --scope team
    """
    from echo_memory.web.server import WebView, opened_in_browser

    clean_up_when_terminated()
    with open_memory(agent, background=True) as memory, suppress(KeyboardInterrupt):
        view = WebView(memory, scope, port, lambda link: say(f"For another browser: {link}"))
        warm_up_meanwhile(memory)
        say(f"Your memory is at {view.link}", "The link works once. Ctrl-C stops the view.")
        with opened_in_browser(view.link) if browser else nullcontext():
            view.run()
