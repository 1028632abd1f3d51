"""Serves the web view on the loopback address, and shows it in a browser."""

import os
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from urllib.parse import urlencode

import uvicorn

from echo_memory.errors import InvalidInput
from echo_memory.memory import Memory
from echo_memory.web.app import create_app
from echo_memory.web.guard import Keys

HOST = "127.0.0.1"


class WebView:
    """Listens from the moment it is made. `on_link` is given a new link each time one has been used."""

    def __init__(self, memory: Memory, scope: str, port: int, on_link: Callable[[str], None]) -> None:
        memory.caller.space(scope)
        self._scope = memory.caller.spelled(scope)[0]
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            raise InvalidInput(f"port: cannot listen on {port} ({cause}): choose another, or leave it out") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self._keys = Keys(lambda: on_link(self.link))
        config = uvicorn.Config(
            create_app(memory, self._keys),
            log_config=None,
            access_log=False,  # it would hold what was searched for
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            http="h11",  # which limits the size of headers
            ws="none",
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    @property
    def link(self) -> str:
        """The token is in the fragment, which a browser puts in no request and no referrer."""
        return f"{self.address}/#graph?{urlencode({'scope': self._scope, 'token': self._keys.token})}"

    def run(self) -> None:
        """Serve until interrupted, or until `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


@contextmanager
def opened_in_browser(link: str) -> Iterator[None]:
    """By way of a private file, because every user of the machine can read a browser's command line."""
    with tempfile.TemporaryDirectory(prefix="echo-memory-") as folder:
        page = Path(folder, "open.html")
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={escape(link)}">', "utf-8")
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
