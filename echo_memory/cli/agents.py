"""Commands that agents' clients run."""

import os
import signal
import threading
from typing import Annotated, Any

import typer

from echo_memory.cli.options import clean_up_when_terminated, importing, open_memory, warm_up_meanwhile
from echo_memory.cli.output import complain
from echo_memory.errors import InvalidInput, Unavailable

commands = typer.Typer()

_LAST_SECONDS = 1  # that a server which is ending gives to logging its recalls


@commands.command()
def serve(
    agent: Annotated[
        str | None, typer.Option(help="Act as this agent. Default: ECHO_MEMORY_AGENT_ID, or the MCP client's name.")
    ] = None,
    tools: Annotated[str, typer.Option(help="core, shared (keyed records), or core,shared.")] = "core",
    http: Annotated[bool, typer.Option("--http", help="Serve everyone who has a token, at /mcp.")] = False,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8765. 0 takes a free one.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="Processes. Default: 1.")] = None,
    rate: Annotated[int | None, typer.Option(min=1, help="Requests a second for each token. Default: 100.")] = None,
    allow_host: Annotated[list[str] | None, typer.Option(help="A further name that clients reach it by.")] = None,
    allow_origin: Annotated[list[str] | None, typer.Option(help="The origin of a web page that may call.")] = None,
) -> None:
    """Serve the memory over MCP: to one client on standard input and output, or to many over HTTP.

    Example: claude mcp add echo-memory -- echo-memory serve

    Example: echo-memory serve --http --workers 4 --allow-host memory.example.com
    """
    web: dict[str, Any] = {"host": host, "port": port, "workers": workers, "rate": rate}
    web |= {"allow_hosts": allow_host, "allow_origins": allow_origin}
    web = {name: value for name, value in web.items() if value is not None}
    if http and agent is not None:
        raise typer.BadParameter("over HTTP, each caller's token names its agent", param_hint="--agent")
    if web and not http:
        raise typer.BadParameter("addresses, workers and rates are for HTTP: add --http")
    with importing():
        from echo_memory.mcp.toolsets import toolset

    try:
        offered = toolset(tools)
    except InvalidInput as error:
        raise typer.BadParameter(str(error), param_hint="--tools") from None
    if http:
        from echo_memory.mcp.http.options import Options
        from echo_memory.mcp.http.serve import serve_http

        clean_up_when_terminated()
        serve_http(Options(tools=tools, **web))
        return
    # The server ends at once, on Ctrl-C as at the end of input, rather than wait for a thread that is reading or
    # downloading. Every acknowledged write is committed, and whoever next needs the vectors carries on with them.
    memory = open_memory(agent, background=True)

    def log_recalls() -> None:
        # In a thread, as a signal can arrive while this one holds a lock, and the database may not answer.
        logging = threading.Thread(target=memory.log_recalls, daemon=True)
        logging.start()
        logging.join(_LAST_SECONDS)

    def end_by(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        log_recalls()
        signal.raise_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end_by)
    warm_up_meanwhile(memory)  # begun before the SDK is imported, which takes as long
    with importing():
        from echo_memory.mcp.stdio import serve_stdio

    status = 0
    try:
        serve_stdio(memory, offered)
    except Unavailable as error:
        complain(f"Error: {error}")
        status = 1
    log_recalls()
    os._exit(status)
