"""Runs the HTTP server on loopback, in a thread or as processes, and calls it."""

import contextlib
import json
import socket
import subprocess
import threading
import time

import httpx2
import uvicorn
from anyio.from_thread import start_blocking_portal
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from echo_memory import Memory
from echo_memory.access.tokens import TokenTable
from echo_memory.mcp.http.app import Worker
from echo_memory.mcp.http.options import Options
from tests.support import COMMAND, Client

HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def message(tool, arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def acting(memory, secret, right="read"):
    """The memory as a token's holder has it in one call, or None if the token is refused."""
    memory.access.catch_up(table := TokenTable())
    token = table.verify(secret)
    return token and memory.on_behalf_of(token.caller().needing(right))


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Site:
    """A running server. No connection is kept, so that requests spread over its workers."""

    def __init__(self, url):
        self.url = url
        limits = httpx2.Limits(max_keepalive_connections=0)
        self.http = httpx2.Client(base_url=url, timeout=60, trust_env=False, verify=False, limits=limits)

    def post(self, token, tool="query_memory", arguments=None, *, path="/mcp", headers=None, body=None):
        arguments = {"scope": "shared", "digest": True} if arguments is None else arguments
        headers = HEADERS | ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        return self.http.post(path, content=body or json.dumps(message(tool, arguments)), headers=headers)

    def call(self, token, tool, /, **arguments):
        response = self.post(token, tool, arguments)
        assert response.status_code == 200, response.text
        return json.loads(response.json()["result"]["content"][0]["text"])

    @contextlib.contextmanager
    def client(self, token, path="/mcp"):
        """The SDK's own client."""

        @contextlib.asynccontextmanager
        async def connect():
            async with (
                httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http,
                streamable_http_client(self.url + path, http_client=http) as streams,
                ClientSession(*streams) as session,
            ):
                yield session, await session.initialize()

        with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect()) as (session, greeting):
            yield Client(portal, session, greeting)


@contextlib.contextmanager
def serving(memory=None, **options):
    """A worker in a thread of this process."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        app = Worker(memory or Memory(background=False), Options(port=port, **options)).app()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, http="h11", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        site = Site(f"http://127.0.0.1:{port}")
        try:
            yield site
        finally:
            site.http.close()
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def serving_processes(log, *args, env=None):
    """`serve --http` itself, with its log in a file. Gives the site and the first process."""
    with log.open("w") as errors:
        process = subprocess.Popen([*COMMAND, "serve", "--http", "--port", "0", *args], stderr=errors, env=env)
    try:
        until(lambda: log.read_text().endswith("\n") or process.poll() is not None)
        site = Site(json.loads(log.read_text().splitlines()[0])["url"].removesuffix("/mcp"))
        with site.http:
            until(lambda: site.http.get("/readyz").is_success)
            yield site, process
    finally:
        process.terminate()
        process.wait(60)
