"""Puts a recorded question to a memory."""

import json
from collections.abc import Iterator
from operator import attrgetter

from echo_memory import EchoMemoryError
from echo_memory.replies import to_json

IDENTITY = {"user_id": "ada", "agent_id": "writer", "org_id": "acme", "project": "shop", "background": False}
# The ranker's figures, cursors and the sentences that tell of events may get better. What the log holds may not change.
FREE = {"score", "matched", "summary", "text", "instruction", "next_cursor"}


def ask(memory, method, arguments):
    try:
        reply = attrgetter(method)(memory)(**arguments)
    except EchoMemoryError as error:
        return {"raises": type(error).__name__}
    text = to_json(list(reply) if isinstance(reply, Iterator) else reply)
    return json.loads(text, object_hook=_without_what_is_free)


def _without_what_is_free(found):
    return {key: value for key, value in found.items() if key not in FREE or (key == "text" and found.get("worded"))}
