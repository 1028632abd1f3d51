"""Writing a file that holds memory: private to its owner, and whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from echo_memory.errors import InvalidInput, Unavailable


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    path = path.resolve()  # a link keeps pointing at the file
    if not path.parent.is_dir():
        raise InvalidInput(f"there is no folder {path.parent}: make it, or name a file elsewhere")
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} is a folder or a device: name a file")
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".echo-memory-") as folder:
            partial = Path(folder, "partial")
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            rename_durably(partial, path)
    except OSError as error:
        raise Unavailable(f"{path} could not be written ({error.strerror}): mend that, or name another file") from error


def rename_durably(old: Path, new: Path) -> None:
    old.replace(new)
    if os.name == "posix":  # the new name survives a power cut only when its folder is on disk too
        folder = os.open(new.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
