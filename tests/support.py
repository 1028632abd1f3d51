"""Short ways for tests to say things, and to drive the product from outside."""

import contextlib
import json
import os
import subprocess
import sys

from anyio.from_thread import start_blocking_portal
from mcp import ClientSession
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp_types import Implementation

EVERY_TOOLSET = "core,shared"
COMMAND = [sys.executable, "-m", "echo_memory"]


def fact(sentence, source="billing", relation="uses", target=None, **more):
    item = {"source": source, "relation_type": relation, "fact": sentence, "confidence": "extracted"}
    return item | ({"target": target} if target else {}) | more


def episode(*facts, **more):
    """`write_episode` arguments that declare every entity that the facts name."""
    names = dict.fromkeys(name for item in facts for name in (item["source"], item.get("target")) if name)
    entities = [{"name": name, "type": "thing"} for name in names]
    return {"scope": "shared", "session_id": "s1", "entities": entities, "facts": list(facts)} | more


def write(memory, *facts, **more):
    return memory.write_episode(**episode(*facts, **more))


def sentences(memory, query=None, scope="shared", **options):
    """What a query returns or, without one, every current fact up to a hundred, newest first."""
    if query is None:
        options = {"digest": "about" not in options, "top_k": 100, "max_chars": 10**6} | options
    return [found.fact for found in memory.query_memory(scope, query, **options).facts]


class Product:
    """The command line and the MCP server, as processes. Keyword arguments are further environment variables."""

    def __init__(self, **env):
        self.env = env

    def run(self, *args, status=0, stdin=None, **env):
        command, env = [*COMMAND, *map(str, args)], os.environ | self.env | env
        done = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *args, **more):
        return json.loads(self.run(*args, "--json", **more).stdout)

    @contextlib.contextmanager
    def client(self, name="test-client", args=("serve",), **env):
        env = dict(os.environ | self.env | env)
        server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *args], env=env)

        @contextlib.asynccontextmanager
        async def connect():
            info = Implementation(name=name, version="1")
            async with stdio_client(server, sys.__stderr__) as io, ClientSession(*io, client_info=info) as session:
                yield session, await session.initialize()

        with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect()) as (session, greeting):
            yield Client(portal, session, greeting)


class Client:
    """A real MCP client, for tests that are not async."""

    def __init__(self, portal, session, greeting):
        self._portal, self._session, self.greeting = portal, session, greeting

    def tools(self):
        return self._portal.call(self._session.list_tools).tools

    def call(self, tool, **arguments):
        """The reply's JSON object, which has `error` exactly if the call failed."""
        result = self._portal.call(self._session.call_tool, tool, arguments)
        (content,) = result.content
        reply = json.loads(content.text)
        assert bool(result.is_error) == ("error" in reply)
        return reply
