"""The record tools of a server that runs `serve --http`, for agents that hold a token and not the database."""

from functools import cache
from typing import Any, Self, TypeVar, cast

import httpx2
import orjson
from pydantic import TypeAdapter

from echo_memory import errors, forks
from echo_memory.arguments import parse
from echo_memory.errors import EchoMemoryError, Forbidden, InvalidInput, Unavailable
from echo_memory.mcp.tools import ERROR_KIND
from echo_memory.records.methods import PREFIX, RecordMethods
from echo_memory.records.operations import OPERATIONS

T = TypeVar("T")

_ERRORS = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type)}
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class RemoteMemory(RecordMethods):
    """Safe to use from many threads. The server keeps no session, so each call is one request."""

    def __init__(self, url: str, token: str, *, timeout: float = 30) -> None:
        super().__init__()
        self._url, self._timeout = url, timeout
        self._headers = _HEADERS | {"Authorization": f"Bearer {token.strip()}"}
        forks.in_each_process(self, RemoteMemory._set_up)

    def _set_up(self) -> None:
        self._http = httpx2.Client(headers=self._headers, timeout=self._timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.outbox.close()
        self._http.close()

    def call(self, tool: str, **arguments: Any) -> Any:
        """The JSON reply of any tool that the server offers."""
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        try:
            response = self._http.post(self._url, content=orjson.dumps(message))
        except httpx2.TransportError as error:
            raise Unavailable(f"cannot reach the memory server ({error}): check its URL, and that it runs") from error
        if (status := response.status_code) != 200:
            busy = status == 429 or status >= 500
            failure = Unavailable if busy else Forbidden if status in (401, 403) else InvalidInput
            raise failure(f"the memory server answered {status}: {response.text[:300]}")
        try:
            result = orjson.loads(response.content)["result"]
            reply = orjson.loads(result["content"][0]["text"])
        except (ValueError, LookupError, TypeError):
            raise InvalidInput(f"the server's reply is not a tool's: {response.text[:300]}") from None
        if result.get("isError"):
            kind = result.get("_meta", {}).get(ERROR_KIND)
            raise _ERRORS.get(kind, Unavailable if reply["retryable"] else EchoMemoryError)(reply["error"])
        return reply

    def _perform(self, name: str, result: type[T], arguments: dict[str, Any]) -> T:
        parse(OPERATIONS[name].arguments, arguments)  # on the way, JSON would turn NaN into null and a date into text
        given = {key: value for key, value in arguments.items() if value is not None}
        return cast(T, _reader(cast(Any, result)).validate_python(self.call(PREFIX + name, **given)))


@cache
def _reader(result: Any) -> TypeAdapter[Any]:
    return TypeAdapter(result)
