"""Listens on one address, and keeps a number of worker processes running behind it."""

import gc
import logging
import os
import socket
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import uvicorn
from uvicorn.supervisors import Multiprocess

from echo_memory.access.tokens import TokenTable
from echo_memory.errors import InvalidInput, Unavailable
from echo_memory.mcp.http.logs import log_as_json
from echo_memory.mcp.http.options import Options, bracketed
from echo_memory.memory import Memory

if TYPE_CHECKING:
    from starlette.applications import Starlette

_log = logging.getLogger(__name__)


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        # Pinging a worker that is in the middle of dying would put off its replacement for the whole time-out.
        if any(process.exitcode is not None for process in self.processes):
            super().keep_subprocess_alive()


def serve_http(options: Options) -> None:
    with _listen(options) as listener, TemporaryDirectory(prefix="echo-memory-") as folder:
        with _memory() as memory, suppress(Unavailable):  # a database that is down may come back, unlike a bad URL
            memory.access.catch_up(TokenTable())
        options = replace(options, port=listener.getsockname()[1], folder=Path(folder))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # read when the library is imported
        config = uvicorn.Config(
            partial(_worker_app, options),
            factory=True,
            workers=options.workers,
            lifespan="on",
            http="h11",  # httptools is a little quicker, but holds headers of any size from anyone
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than a proxy's, which would otherwise send on a closing connection
            # A connection stays with the worker that took it. Ending it lets one that was replaced get its share back.
            limit_connection_max_age=10 if options.workers > 1 else None,
            timeout_graceful_shutdown=20,
            timeout_worker_healthcheck=30,  # a worker may be slow to start on a busy machine
        )
        log_as_json()
        _log.info("listening", extra={"fields": {"url": f"http://{bracketed(options.host)}:{options.port}/mcp"}})
        with suppress(KeyboardInterrupt):
            if options.workers > 1:
                _Supervisor(config, [listener]).run()
            else:
                uvicorn.Server(config).run([listener])


def _listen(options: Options) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise InvalidInput(f"cannot listen there ({error}): choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _worker_app(options: Options) -> "Starlette":
    from echo_memory.mcp.http.app import Worker
    from echo_memory.mcp.server import shorten_turns

    log_as_json()
    shorten_turns()
    app = Worker(_memory(), options).app()
    gc.freeze()  # keeps all that was imported out of the collections that interrupt calls
    return app


def _memory() -> Memory:
    """Nothing is written as this user: each request brings its own caller."""
    return Memory(user_id="server", project="")
