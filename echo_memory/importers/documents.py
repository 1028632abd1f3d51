"""Reads a memory file's text, and tells which project it belongs to."""

import os
import re
from contextlib import suppress
from pathlib import Path

from echo_memory.arguments import MAX_REQUEST_BYTES
from echo_memory.errors import InvalidInput
from echo_memory.settings import enclosing_project
from echo_memory.writing.documents import Document


def shown(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def read_document(path: Path) -> Document:
    path = path.resolve()  # a file has one place in the queue, by whichever link it is reached
    if shown(path) != str(path):
        raise InvalidInput("its path is not UTF-8: rename it")
    if not path.is_file():
        raise InvalidInput("it is not a regular file")
    if path.stat().st_size > MAX_REQUEST_BYTES:
        raise InvalidInput("the file is larger than the limit of 8 MB: split it")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InvalidInput("the file is not UTF-8, or has a NUL character: save it as plain text in UTF-8")
    return Document(str(path), text, None if os.environ.get("ECHO_MEMORY_PROJECT") else _project(path))


def _project(path: Path) -> str:
    """Empty for a file that belongs to none, wherever it is imported from."""
    if path.match("projects/-*/memory/*") and (folder := _spelled(path.parents[1].name, Path(path.anchor))):
        return enclosing_project(folder) or ""
    return enclosing_project(path.parent) or ""


def _spelled(name: str, parent: Path) -> Path | None:
    """Claude Code names a project's memory after its folder's path, with a dash for all but letters and digits."""
    if not name:
        return parent
    with suppress(OSError):
        for child in sorted(parent.iterdir()):
            part = "-" + re.sub("[^A-Za-z0-9]", "-", child.name)
            if f"{name}-".startswith(f"{part}-") and (found := _spelled(name.removeprefix(part), child)):
                return found
    return None
