"""Reads a client's messages, and refuses by name those that the SDK would drop, alter or read without limit."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import mcp_types as types
from pydantic import ValidationError
from pydantic_core import from_json

from echo_memory.arguments import MAX_REQUEST_BYTES, NOT_UNICODE, TOO_LARGE
from echo_memory.errors import InvalidInput
from echo_memory.mcp.server import failure

TOO_DEEP = "the request is nested too deeply: a stored value may have 32 levels"

_EDGE = 300
_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[\w .:/-]*")\s*'
_ENVELOPE = rb'"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*'
_ID_FIRST = re.compile(rb"\s*\{\s*(?:%b,\s*)*%b," % (_ENVELOPE, _ID))
_ID_LAST = re.compile(rb"%b(?:,\s*%b)*\}\s*\Z" % (_ID, _ENVELOPE))
_SURROGATE = re.compile("[\ud800-\udfff]")


class Refusal(Exception):
    """A message that cannot reach the server, and the reply to it. Clients of either protocol era read that."""

    def __init__(self, request_id: types.RequestId | None, cause: str, code: int | None = None) -> None:
        """Without a JSON-RPC `code` it is a tool's failure, which the agent gets to read."""
        self.reply: types.JSONRPCResponse | types.JSONRPCError
        if code or request_id is None:
            error = types.ErrorData(code=code or types.INVALID_REQUEST, message=cause)
            self.reply = types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)
        else:
            result = failure(InvalidInput(cause)).model_dump(by_alias=True, mode="json", exclude_none=True)
            self.reply = types.JSONRPCResponse(jsonrpc="2.0", id=request_id, result=result)


def read_messages(stream: BinaryIO) -> Iterator[types.JSONRPCMessage | Refusal]:
    while line := stream.readline(MAX_REQUEST_BYTES + len(b"\r\n")):
        if len(line.removesuffix(b"\n").removesuffix(b"\r")) > MAX_REQUEST_BYTES:
            yield Refusal(_id_at_an_end(line, _end_of(line, stream)), TOO_LARGE)
        elif (line := line.removeprefix(codecs.BOM_UTF8)).strip():
            try:
                yield read_message(line)
            except Refusal as refusal:
                yield refusal


def read_message(text: bytes) -> types.JSONRPCMessage:
    try:
        given = from_json(text)
    except ValueError as error:
        raise _unreadable(text, str(error)) from None
    if not isinstance(given, dict):
        raise Refusal(None, "a message is one JSON object: send each request of a batch by itself")
    try:
        # Some clients give their notifications the id null. Otherwise an id asks for a reply, even a wrong one.
        if "id" in given and "method" in given and not str(given["method"]).startswith("notifications/"):
            return types.JSONRPCRequest.model_validate(given)
        return types.jsonrpc_message_adapter.validate_python(given)
    except ValidationError:
        request_id = given["id"] if "method" in given and type(given.get("id")) in (int, str) else None
        cause = 'a request needs "jsonrpc": "2.0", a string or an integer as id, a method, and an object as params'
        raise Refusal(request_id, cause, types.INVALID_REQUEST) from None


def _unreadable(text: bytes, cause: str) -> Refusal:
    if cause.startswith("recursion limit"):
        return Refusal(_id_at_an_end(text, text), TOO_DEEP)
    with suppress(ValueError, RecursionError):  # the standard parser lets broken text through, so it can be named
        match json.loads(text.decode(errors="surrogateescape")):
            case {"id": int(number) | str(number), "method": "tools/call", "params": {"arguments": dict(given)}}:
                if (place := _broken(given)) is not None and type(number) is not bool and _broken(number) is None:
                    return Refusal(number, f"{place.removeprefix('.') or 'arguments'}: {NOT_UNICODE}")
    return Refusal(_id_at_an_end(text, text), f"the message is not JSON: {cause}", types.PARSE_ERROR)


def _end_of(start: bytes, stream: BinaryIO) -> bytes:
    """Pass over the rest of a long line."""
    end = start[-_EDGE:]
    while not end.endswith(b"\n") and (more := stream.readline(2**20)):
        end = (end + more)[-_EDGE:]
    return end


def _id_at_an_end(start: bytes, end: bytes) -> types.RequestId | None:
    """Clients put the id before the parameters or after them."""
    found = _ID_FIRST.match(start[:_EDGE]) or _ID_LAST.search(end[-_EDGE:])
    return json.loads(found[1]) if found else None


def _broken(value: object) -> str | None:
    """The first place in a value whose text is not Unicode. That is "" if it is the value itself, or a key of it."""
    if isinstance(value, str):
        return "" if _SURROGATE.search(value) else None
    if isinstance(value, dict) and _SURROGATE.search("".join(value)):
        return ""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if (place := _broken(item)) is not None:
            return (f"[{key}]" if isinstance(key, int) else f".{key:.60}") + place
    return None
