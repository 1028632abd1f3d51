"""Cursors: where a page ended, with a seal that ties it to the listing that gave it out."""

import base64
import hmac
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from echo_memory.errors import InvalidInput

_SEAL_BYTES = 9


def write(place: object, listing: object) -> str:
    body = orjson.dumps(place)
    seal = hmac.digest(orjson.dumps(listing), body, "sha256")[:_SEAL_BYTES]
    return base64.urlsafe_b64encode(seal + body).decode().rstrip("=")


def read(cursor: str, listing: Callable[[Any], object]) -> Any:
    """The place in a cursor. `listing` is given that place, which is not yet known to be one."""
    with suppress(ValueError, TypeError):
        place = orjson.loads(base64.urlsafe_b64decode(cursor + "==")[_SEAL_BYTES:])
        if write(place, listing(place)) == cursor.strip():
            return place
    raise InvalidInput(
        "cursor: is not one that this scope gave out for this listing: "
        "pass next_cursor unchanged with the same arguments, or leave it out"
    )
