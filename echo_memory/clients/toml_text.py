"""Edits TOML, keeping its comments and layout. It has the methods of `JsonText`."""

import re
import tomllib
from functools import cache, partial, reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from echo_memory.clients.json_text import Keys

_loads = partial(tomllib.loads, parse_float=cache(float))  # nan is equal only to the very same object
_LAST_COMMENTS = re.compile(r"(?:^[ \t]*(?:#.*)?\r?\n)*\Z", re.MULTILINE)


class TomlText:
    """Raises ValueError if the text cannot be parsed, or an edit would change anything else."""

    def __init__(self, text: str) -> None:
        self._windows = "\r\n" in text and not re.search(r"(?<!\r)\n", text)
        self.text = text
        self.data: Any = _loads(text)

    def set(self, keys: Keys, value: object) -> None:
        expected = _loads(self.text)
        _at(expected, keys[:-1])[keys[-1]] = value
        for inline in (False, True):  # among dotted keys, a table's header would take in the lines after it
            document = tomlkit.parse(self.text)
            table = _at(document, keys[:-1])
            table[keys[-1]] = _inline(value) if inline or isinstance(table, InlineTable) else value
            if self._adopt(document.as_string(), expected):
                return
        raise ValueError(f"{keys[0]} is laid out in a way that cannot be edited safely")

    def delete(self, keys: Keys) -> None:
        expected, document = _loads(self.text), tomlkit.parse(self.text)
        del _at(expected, keys[:-1])[keys[-1]]
        old = _at(document, keys)
        body = old.as_string() if isinstance(old, Table) else ""
        del _at(document, keys[:-1])[keys[-1]]
        text = document.as_string()
        # To tomlkit, the comments that introduce the next table are the end of this one.
        if (tail := _LAST_COMMENTS.search(body)) and "#" in tail[0] and body in self.text:
            following = self.text.partition(body)[2]
            text = text.removesuffix(following) + tail[0].lstrip("\r\n") + following
        emptied = {name: value for name, value in expected.items() if name != keys[0] or value}
        if not (self._adopt(text, expected) or self._adopt(text, emptied)):
            raise ValueError(f"{keys[0]} is laid out in a way that cannot be edited safely")

    def _adopt(self, text: str, expected: object) -> bool:
        text = re.sub(r"\r?\n", "\r\n", text) if self._windows else text
        try:
            if _loads(text) != expected:
                return False
        except tomllib.TOMLDecodeError:
            return False
        self.text, self.data = text, expected
        return True


def _at(holder: Any, keys: Keys) -> Any:
    return reduce(getitem, keys, holder)


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
