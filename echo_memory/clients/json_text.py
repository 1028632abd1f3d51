"""Edits JSON, which may have comments and trailing commas, and leaves every other character as it is."""

import json
import re
from collections.abc import Sequence
from typing import Any

from echo_memory.text.json_spans import Span, next_token, spans

Keys = Sequence[str | int]

# What is never closed matches to the end, or each later opening would search the rest of the text again.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")


class JsonText:
    """Raises ValueError if the text cannot be parsed."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        if not _blanked(_COMMENT, text).strip():
            text += self._newline * bool(text.strip()) + "{}" + self._newline
        self._load(text)
        indented = re.search(r'^([ \t]+)"', self._plain, re.MULTILINE)
        self._step = indented[1] if indented else "  "

    def _load(self, text: str) -> None:
        self.text = text
        # These two have the offsets of the text itself.
        self._uncommented = _blanked(_COMMENT, text)
        self._plain = _blanked(_TRAILING_COMMA, self._uncommented)
        self.data: Any = json.loads(self._plain)

    def set(self, keys: Keys, value: object) -> None:
        """Replace an item, or add it at the end of its object or array, which must exist."""
        container, items = self._open(keys[:-1])
        if old := _find(items, keys[-1]):
            self._edit((old.value_start, old.end, self._written(value, self._margin(old.start))))
            return
        outer = self._margin(container.start)
        margin = max(self._margin(items[-1].start) if items else "", outer + self._step, key=len)
        label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
        item = self._newline + margin + label + self._written(value, margin)
        at = len(self.text[: container.end - 1].rstrip())  # after any comment on the last item
        if not items:
            closing = "" if "\n" in self.text[at : container.end] else self._newline + outer
            self._edit((at, at, item + closing))
        elif self._comma_after(items[-1]):
            self._edit((at, at, item + ","))
        else:
            self._edit((items[-1].end, items[-1].end, ","), (at, at, item))

    def delete(self, keys: Keys) -> None:
        container, items = self._open(keys[:-1])
        if not (old := _find(items, keys[-1])):
            return
        own_comma = self._comma_after(old)
        start, end = old.start, old.end
        previous = len(self.text[:start].rstrip())
        follows_comment = self._uncommented[previous - 1] == " "
        if not follows_comment or self.text[end:].removeprefix(",").startswith(("\r", "\n")):
            start = previous  # otherwise what follows would join the comment
        if (
            len(items) == 1
            and not (self.text[container.value_start + 1 : start] + self.text[end : container.end - 1]).strip()
        ):
            self._edit((container.value_start + 1, container.end - 1, ""))
        elif own_comma:
            self._edit((start, end, ""), (own_comma, own_comma + 1, ""))
        elif len(items) > 1 and (comma := self._comma_after(items[-2])):
            self._edit((comma, comma + 1, ""), (start, end, ""))
        else:
            self._edit((start, end, ""))

    def _open(self, keys: Keys) -> tuple[Span, list[Span]]:
        start = next_token(self._plain, 0)
        container = Span("", self.data, start, start, len(self._plain.rstrip()))
        for key in keys:
            container = {item.key: item for item in spans(self._plain, container.value_start)}[key]
        return container, list(spans(self._plain, container.value_start))

    def _edit(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _comma_after(self, item: Span) -> int | None:
        at = self._uncommented.find(",", item.end, next_token(self._uncommented, item.end))
        return at if at > 0 else None

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip())]

    def _written(self, value: object, margin: str) -> str:
        return json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", self._newline + margin)


def _find(items: list[Span], key: str | int) -> Span | None:
    """Of two items with one key, the last is the one that clients read."""
    return next((item for item in reversed(items) if item.key == key), None)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0], text)
