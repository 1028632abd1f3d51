"""Whatever a client sends, it gets a reply that it can read, and the server goes on."""

import io
import json

import mcp_types as types
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_memory.arguments import MAX_REQUEST_BYTES
from echo_memory.mcp.wire import Refusal, read_messages
from tests.fuzzing import JSON, damaged

PING = b'{"jsonrpc":"2.0","id":9,"method":"ping"}'
CALL = b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"x","arguments":{"a":%b}}}'
ENVELOPES = st.fixed_dictionaries(
    {},
    optional={"jsonrpc": st.just("2.0"), "id": JSON, "method": st.just("ping") | JSON, "params": JSON, "error": JSON},
)


def read(text):
    return [
        json.loads(each.reply.model_dump_json(exclude_unset=True)) if isinstance(each, Refusal) else each
        for each in read_messages(io.BytesIO(text))
    ]


@given(damaged(CALL % b'"text"') | ENVELOPES.map(lambda message: json.dumps(message).encode()))
def test_no_line_harms_the_next(line):
    assert read(line + b"\n" + PING)[-1].id == 9


@pytest.mark.parametrize(
    ("line", "request_id", "cause"),
    [
        (b"hello", None, "not JSON"),
        (PING[:-3], 9, "not JSON"),
        (b"[%b]" % PING, None, "batch"),
        (PING.replace(b"9", b"null"), None, "an integer as id"),
        (PING.replace(b"9", b"true"), None, "an integer as id"),
        (PING.replace(b"2.0", b"1.0"), 9, "jsonrpc"),
        (CALL % (b"[" * 300 + b"]" * 300), 7, "nested too deeply"),
        (CALL % (b"[" * 10**6), 7, "nested too deeply"),
        (CALL % (b"1" * 10**5), 7, "number out of range"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_line_is_answered_with_its_cause(line, request_id, cause):
    (reply,) = read(line)
    assert (reply["id"], cause in str(reply)) == (request_id, True)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b""])
def test_a_line_may_have_8_mb_and_no_more(end):
    assert isinstance(read(PING.ljust(MAX_REQUEST_BYTES) + end)[0], types.JSONRPCRequest)
    (reply,) = read(PING.ljust(MAX_REQUEST_BYTES + 1) + end)
    assert (reply["id"], "8 MB" in str(reply)) == (9, True)


def test_a_byte_order_mark_and_blank_lines_are_passed_over():
    assert [message.id for message in read(b"\xef\xbb\xbf" + PING + b"\r\n\r\n \n" + PING)] == [9, 9]
