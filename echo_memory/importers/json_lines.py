"""Reads the objects in a JSON file, plain or gzipped: JSON Lines a line at a time, and a document whole."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from typing import IO, Any

import orjson

from echo_memory.arguments import MAX_REQUEST_BYTES
from echo_memory.importers.shapes import LISTS, is_export
from echo_memory.text.json_spans import next_token, spans
from echo_memory.writing.imports import Line, Problem

MAX_DOCUMENT = 256 * 2**20
MAX_NESTING = 100

_GZIP = b"\x1f\x8b"
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)
# A list, an object that opens on a line of its own, or one that begins with an export's list.
_DOCUMENT = re.compile(r'\s*(\[|\{\s*$|\{\s*"(results|memories|records|total_records|count|client_id)"|\{.*[\[{]\s*$)')


def read_lines(file: io.BufferedReader) -> Iterator[Line | Problem]:
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
    # Bytes that are not UTF-8 are carried as far as their line, which is then refused by its number.
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    number, line = 1, ""
    try:
        while (line := text.readline(MAX_REQUEST_BYTES + 1)).isspace():
            number += 1
        if "\0" in line:  # every line would be refused, most for a misleading reason
            yield Problem(number, "the file is UTF-16 or not text at all: save it as JSON in UTF-8")
            return
        if _DOCUMENT.match(line) and not _is_json(line):
            whole = line + text.read(MAX_DOCUMENT)
            if not _is_torn_line(whole):
                yield from _document(whole, number)
                return
            lines: Iterable[str] = chain(io.StringIO(whole + text.readline()), _lines(text, text.readline()))
        else:
            lines = _lines(text, line)
        for line in lines:
            if (line := line.removeprefix("\ufeff")).strip():  # files that were joined keep their BOMs
                yield from _parse(number, line)
            number += 1
    except _DAMAGE as error:
        yield Problem(number, f"the compressed file is damaged or cut short here ({error})")


def _lines(text: IO[str], line: str) -> Iterator[str]:
    """From a line that has been read on. Of one that is too long, only the start."""
    while rest := line:
        while len(rest) > MAX_REQUEST_BYTES and not rest.endswith("\n"):
            rest = text.readline(MAX_REQUEST_BYTES + 1)
        yield line
        line = text.readline(MAX_REQUEST_BYTES + 1)


def _is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _is_torn_line(text: str) -> bool:
    """Whether what began like a document is JSON Lines after all, with first lines that broke off."""
    lines = filter(str.strip, (found[0] for found in re.finditer(r"(?<=\n).+", text)))
    following = takewhile(lambda line: line[0] in "{[" and not line.rstrip().endswith("},"), lines)
    return any(line[0] == "{" and _is_json(line) for line in following) and not _opens_with_json(text)


def _opens_with_json(text: str) -> bool:
    try:
        json.JSONDecoder().raw_decode(text, next_token(text, 0))
    except (ValueError, RecursionError):
        return False
    return True


def _parse(number: int, line: str) -> Iterator[Line | Problem]:
    if len(line) > MAX_REQUEST_BYTES:
        yield Problem(number, "the line is longer than the limit of 8 MB: split its episode")
        return
    try:
        value = orjson.loads(line.encode())
    except UnicodeEncodeError:
        yield Problem(number, "the line is not UTF-8: save the file as UTF-8")
    except orjson.JSONDecodeError as error:
        yield Problem(number, f"the line is not a whole JSON value ({error.msg}, column {error.colno})")
    else:
        yield from (_item(number, item) for item in _within(value))


def _within(value: Any) -> list[Any]:
    """The items of a list or an export, or else the value itself."""
    if isinstance(value, dict) and is_export(value):
        return [item for name, part in value.items() if name in LISTS and isinstance(part, list) for item in part]
    return value if isinstance(value, list) else [value]


def _document(text: str, number: int) -> Iterator[Line | Problem]:
    """One JSON value that spans lines, or several."""
    if len(text) > MAX_DOCUMENT:
        yield Problem(number, "the document is larger than the limit of 256 MB: save it as JSON Lines, an item a line")
        return
    first, counted, start = number, 0, next_token(text, 0)
    while start < len(text):
        try:
            value, end = json.JSONDecoder().raw_decode(text, start)
            items = list(_items(text, start, value))
        except (ValueError, RecursionError) as error:
            begun = first + text.count("\n", 0, start)
            line = first + getattr(error, "lineno", 1) - 1
            cause = (
                "it is nested deeper than can be read"
                if isinstance(error, RecursionError)
                else getattr(error, "msg", error)
            )
            yield Problem(line, f"the JSON document is broken, so nothing from line {begun} on was stored ({cause})")
            return
        for at, item in items:
            number, counted = number + text.count("\n", counted, at), at
            yield _item(number, item)
        start = next_token(text, end)


def _items(text: str, start: int, value: Any) -> Iterator[tuple[int, Any]]:
    """As `_within`, with the offset of each."""
    if isinstance(value, list):
        yield from ((item.start, item.value) for item in spans(text, start))
    elif isinstance(value, dict) and is_export(value):
        for part in spans(text, start):
            if part.key in LISTS and isinstance(part.value, list):
                yield from _items(text, part.value_start, part.value)
    else:
        yield start, value


def _item(number: int, value: Any) -> Line | Problem:
    if not isinstance(value, dict):
        return Problem(number, "this is not a JSON object")
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        inner = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [each for each in inner if isinstance(each, dict | list)]):
            return Line(number, value)
    return Problem(number, f"the object is nested deeper than the limit of {MAX_NESTING} levels: flatten it")
