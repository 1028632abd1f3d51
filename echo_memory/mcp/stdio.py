"""Serves one client over standard input and output.

The SDK's own transport reads a line of any length, leaves a broken one unanswered, drops the replies that are due
when the input ends, and hands each reply to two threads.
"""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import BinaryIO

import anyio
import mcp_types as types
from anyio.abc import ObjectStream
from mcp.shared.message import ServerMessageMetadata, SessionMessage

from echo_memory.errors import Unavailable
from echo_memory.mcp.server import Context, build_server, shorten_turns
from echo_memory.mcp.toolsets import Toolset
from echo_memory.mcp.wire import Refusal, read_messages
from echo_memory.memory import Memory

_REMEDY = "have an MCP client start this command, or add --http"


def serve_stdio(memory: Memory, offered: Toolset) -> None:
    if not sys.stdin or not sys.stdout:
        raise Unavailable(f"standard {'output' if sys.stdin else 'input'} is closed: {_REMEDY}")

    @cache
    def acting_as(client: str) -> Memory:
        return memory.acting_as(agent_id=memory.settings.agent_id or (client if client.strip() else None))

    def memory_for(context: Context) -> Memory:
        params = context.session.client_params
        return acting_as(params.client_info.name if params else "")

    async def serve() -> None:
        pipes = _Pipes(sys.stdin.buffer, output)
        await server.run(pipes, pipes, server.create_initialization_options())
        if pipes.failure:
            raise Unavailable(f"{pipes.failure}: {_REMEDY}")

    server = build_server(memory_for, offered)
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the protocol
    shorten_turns()
    anyio.run(serve, backend_options={"use_uvloop": sys.platform != "win32"})


class _Pipes(ObjectStream[SessionMessage]):
    """Ends once the input has ended or the output has failed, and each request is answered or cancelled."""

    def __init__(self, source: BinaryIO, output: BinaryIO) -> None:
        self._output = output
        self._arrived: asyncio.Queue[types.JSONRPCMessage | Refusal | None] = asyncio.Queue()
        self.failure: str | None = None
        self._due = 0
        self._settled = asyncio.Event()
        self._tracked = ServerMessageMetadata(on_request_unanswered=self._settle)
        loop = asyncio.get_running_loop()

        def hand_over(message: types.JSONRPCMessage | Refusal | None) -> None:
            with suppress(RuntimeError):  # the loop is closed, as the output has failed
                loop.call_soon_threadsafe(self._arrived.put_nowait, message)

        def read() -> None:
            try:
                for message in read_messages(source):
                    hand_over(message)
            except OSError as error:
                self.failure = f"cannot read standard input ({error.strerror})"
            finally:
                hand_over(None)

        threading.Thread(target=read, name="echo-memory input", daemon=True).start()

    async def receive(self) -> SessionMessage:
        while (message := await self._arrived.get()) is not None:
            if isinstance(message, Refusal):
                self._write(message.reply)
            else:
                self._due += isinstance(message, types.JSONRPCRequest)
                return SessionMessage(message, self._tracked)
        self._arrived.put_nowait(None)  # for whoever asks again
        while self._due:
            self._settled.clear()
            await self._settled.wait()
        raise anyio.EndOfStream

    async def send(self, item: SessionMessage) -> None:
        self._write(item.message)
        if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
            await self._settle()

    async def _settle(self) -> None:
        self._due -= 1
        self._settled.set()

    def _write(self, message: types.JSONRPCMessage) -> None:
        try:
            self._output.write(message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            self._output.flush()
        except BrokenPipeError:
            pass  # the client has gone, and its end of the input with it
        except OSError as error:
            self.failure = f"cannot write to standard output ({error.strerror})"
            self._arrived.put_nowait(None)

    async def send_eof(self) -> None:
        """The output ends with the process."""

    async def aclose(self) -> None:
        """So does the input."""
