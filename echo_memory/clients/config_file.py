"""A client's configuration file: read once, changed in memory, and replaced whole or not at all."""

import codecs
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from echo_memory.clients.json_text import JsonText, Keys
from echo_memory.clients.toml_text import TomlText
from echo_memory.errors import InvalidInput, Unavailable
from echo_memory.files import private_file


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._read = self._bytes()
        try:
            self._text = (TomlText if path.suffix == ".toml" else JsonText)((self._read or b"").decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise self.refusal("it is not UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"it cannot be parsed ({error})") from None
        self._original = self._text.text

    @property
    def changed(self) -> bool:
        return self._text.text != self._original

    def get(self, keys: Keys, kind: type) -> Any:
        """The object or list at some keys, which is empty if there is none."""
        holder = self.get(keys[:-1], dict) if keys else {}
        value = holder.get(keys[-1]) if keys else self._text.data
        if value is not None and not isinstance(value, kind):
            place = ".".join(map(str, keys)) or "its content"
            raise self.refusal(f"{place} is not {'a list' if kind is list else 'an object'}")
        return kind() if value is None else value

    def put(self, keys: Keys, value: object) -> None:
        """Give some keys a value, by the smallest edits, so that comments within the old value stay."""
        holder = self._text.data
        for depth, key in enumerate(keys):
            holder = holder.get(key) if isinstance(holder, dict) else next(iter(holder[key:]), None)
            if holder is None:
                for missing in reversed(keys[depth + 1 :]):
                    value = {missing: value} if isinstance(missing, str) else [value]
                self._edit(self._text.set, keys[: depth + 1], value)
                return
        if isinstance(holder, dict) and isinstance(value, dict):
            for key in holder.keys() - value.keys():
                self.delete([*keys, key])
            for key, item in value.items():
                if key not in holder or holder[key] != item:
                    self.put([*keys, key], item)
        elif holder != value:
            self._edit(self._text.set, keys, value)

    def delete(self, keys: Keys) -> None:
        self._edit(self._text.delete, keys)

    def _edit(self, edit: Callable[..., None], *arguments: object) -> None:
        try:
            edit(*arguments)
            self._text.text.encode()
        except UnicodeEncodeError:
            raise self.refusal("a setting or a path that it would hold is not valid Unicode") from None
        except (ValueError, RecursionError) as error:
            raise self.refusal(str(error)) from None

    def check_writable(self) -> None:
        """Replacing a file needs no permission on it, but whoever made it read-only meant it."""
        if self.changed and self._read is not None and not os.access(self.path, os.W_OK):
            raise self.refusal("it is read-only")

    def save(self) -> None:
        bom = codecs.BOM_UTF8 if (self._read or b"").startswith(codecs.BOM_UTF8) else b""
        self.path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with private_file(self.path) as file:
            file.write(bom + self._text.text.encode())
            if self._bytes() != self._read:
                raise Unavailable(f"{self.path} was changed by another program meanwhile: run this again")
            if self._read is not None:
                old = self.path.stat()
                Path(file.name).chmod(stat.S_IMODE(old.st_mode))
                with suppress(PermissionError, AttributeError):  # only root may, and not on Windows
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)

    def refusal(self, cause: str) -> InvalidInput:
        return InvalidInput(f"{self.path} was left as it is, because {cause}: mend it and run this again")

    def _bytes(self) -> bytes | None:
        if self.path.exists() and not self.path.is_file():
            raise self.refusal("it is not a file")
        return self.path.read_bytes() if self.path.exists() else None
