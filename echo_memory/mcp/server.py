"""The MCP server: each tool call becomes a call of `Memory`, and its result one JSON object."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Mapping
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from echo_memory.arguments import object_in
from echo_memory.errors import EchoMemoryError, InvalidInput
from echo_memory.mcp.schemas import input_schema
from echo_memory.mcp.tools import ERROR_KIND, Tool
from echo_memory.mcp.toolsets import Toolset
from echo_memory.memory import Memory
from echo_memory.replies import to_json

Context = ServerRequestContext[Any, Any]
Run = Callable[[Context, str | None, Callable[[], str]], Awaitable[str]]  # given the tool's name, if it is known

_log = logging.getLogger(__name__)


async def _in_thread(_: Context, __: str | None, call: Callable[[], str]) -> str:
    return await asyncio.to_thread(call)


def shorten_turns() -> None:
    """After each statement a call waits this long for the interpreter, if a thread is computing. It is 5 ms unasked."""
    sys.setswitchinterval(0.0003)


def build_server(memory_for: Callable[[Context], Memory], offered: Toolset, run: Run = _in_thread) -> Server[Any]:
    """`memory_for` says who is making a request, and `run` when and where its call is made."""
    tools = {tool.name: tool for tool in offered.tools}

    @cache
    def listing() -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(tool) for tool in tools.values()])

    async def list_tools(_: Context, __: object) -> types.ListToolsResult:
        return listing()

    def call(context: Context, name: str, arguments: Mapping[str, Any]) -> str:
        if name not in tools:
            raise InvalidInput(f"there is no tool {name[:60]!r}: use one of {', '.join(tools)}")
        memory = memory_for(context)
        memory = memory.on_behalf_of(memory.caller.needing(tools[name].right))
        return to_json(getattr(memory, name)(**_complete(tools[name], arguments)))

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        known = params.name if params.name in tools else None
        try:
            text = await run(context, known, partial(call, context, params.name, params.arguments or {}))
        except EchoMemoryError as error:
            return failure(error)
        except Exception as error:
            _log.exception("%s failed", known)
            return failure(EchoMemoryError(f"internal error ({type(error).__name__}): the server's log has more"))
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)])

    server: Server[Any] = Server(
        "echo-memory",
        version=version("echo-memory-log"),
        instructions=offered.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No argument is mirrored in a header. Without this, the SDK lists the tools for each call to find that out.
        get_tool_input_schema=lambda _: None,
    )
    server.middleware.clear()  # OpenTelemetry spans, which nothing here exports
    return server


def failure(error: EchoMemoryError) -> types.CallToolResult:
    text = to_json({"error": str(error), "retryable": error.retryable})
    content = types.TextContent(type="text", text=text)
    return types.CallToolResult(content=[content], is_error=True, _meta={ERROR_KIND: type(error).__name__})


def _describe(tool: Tool) -> types.Tool:
    destructive = None if tool.read_only else tool.removes
    hints = types.ToolAnnotations(read_only_hint=tool.read_only, destructive_hint=destructive, open_world_hint=False)
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=input_schema(tool.arguments), annotations=hints
    )


def _complete(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments that Python will accept for the method, which then names any that is missing."""
    known = tool.arguments.model_fields
    if unknown := [name for name in arguments if name not in known]:
        raise InvalidInput(f"{unknown[0][:60]}: is not an argument of {tool.name}: use {', '.join(known)}")
    objects = {name: object_in(arguments[name]) for name in tool.values if name in arguments}
    return dict.fromkeys(known) | dict(arguments) | objects
