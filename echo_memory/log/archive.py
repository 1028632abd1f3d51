"""The log as a file: gzipped JSON Lines. docs/log-format.md describes each line."""

import gzip
import io
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import orjson

from echo_memory.errors import Damaged, Incompatible, InvalidInput
from echo_memory.log.format import Record
from echo_memory.log.spaces import SpaceName
from echo_memory.log.survey import Tip

FORMAT = "echo-memory-archive"
VERSION = 1
# A small compressed file can hold gigabytes, and parsing a line can take thirty times its size.
MAX_LINE_BYTES = 32_000_000  # a record with the largest value and metadata, all of it escaped, takes a quarter
_MAX_LISTING_BYTES = 20_000
_MAX_BLANK_LINES = 100  # in a row
_LAST_INSTANT = 253_402_300_799_999_999  # the end of the year 9999
_ENVELOPE = [int, int, str, int, str, int, list, str]  # exactly: `true` would be stored as 1, and lose its hash
_GZIP = b"\x1f\x8b"
_LEVEL = 1  # most of an archive is hashes, on which more effort is lost


@dataclass(frozen=True, slots=True)
class Listing:
    """What an archive says that it holds of a space."""

    space: int
    name: SpaceName
    head: Tip


class Writer:
    """Give it each listed space's records in turn, in the order of their ids."""

    def __init__(self, stream: IO[bytes], listings: Sequence[Listing]) -> None:
        self._stream, self._digest = stream, sha256()
        self._line({"format": FORMAT, "version": VERSION, "spaces": len(listings)})
        for each in listings:
            head = each.head._asdict() | {"hash": each.head.hash.hex()}
            self._line({"space": each.space, **each.name.parts(), **head})

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            body = None if record.body is None else record.body.decode()
            self._line((*record[:8], _hex(record.commitment), record.hash.hex(), _hex(record.salt), body))

    def seal(self) -> None:
        self._line({"sha256": self._digest.hexdigest()})

    def _line(self, value: object) -> None:
        line = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
        if len(line) > MAX_LINE_BYTES:
            raise InvalidInput("an event is larger than an archive's limit of 32 MB: back up with pg_dump")
        self._digest.update(line)
        self._stream.write(line)


@contextmanager
def writing(file: IO[bytes], listings: Sequence[Listing]) -> Iterator[Writer]:
    with gzip.GzipFile("", "wb", _LEVEL, file) as packed, io.BufferedWriter(packed, 1 << 18) as stream:
        writer = Writer(stream, listings)
        yield writer
        writer.seal()


class Reader:
    """Read each listed space's `records` in turn, and then `finish`. Checks the file, but not the chains in it."""

    def __init__(self, stream: io.BufferedIOBase, path: Path) -> None:
        self._stream, self._path, self._digest, self._number = stream, path, sha256(), 0
        self.listings: list[Listing] = []
        for _ in range(self._header()):
            self.listings.append(self._listing(self._value(_MAX_LISTING_BYTES)))
        self._ahead: Any = None

    def records(self, space: int) -> Iterator[Record]:
        last = 0
        while True:
            value = self._ahead = self._ahead or self._value()
            if type(value) is not list or value[:1] != [space]:
                return
            self._ahead, record = None, self._record(value)
            if record.position <= last:
                raise self._damaged("an event is repeated, or out of order")
            last = record.position
            yield record

    def finish(self) -> None:
        if (self._ahead or self._value()) != {"sha256": self._digest.hexdigest()}:
            raise self._damaged("the closing digest should be here, and match all that is before it")
        if self._line(MAX_LINE_BYTES):
            raise self._damaged("something follows the archive's end")

    def _header(self) -> int:
        try:
            header = orjson.loads(line := self._line(_MAX_LISTING_BYTES))
        except orjson.JSONDecodeError:
            header = None
        match header:
            case {"format": str(name), "version": int(version), "spaces": int(spaces)} if name == FORMAT:
                if version != VERSION:
                    raise Incompatible(f"{self._path} is an archive of version {version}: upgrade this installation")
                self._digest.update(line + b"\n")
                return spaces
        raise InvalidInput(f"{self._path} is not an archive: give a file as `echo-memory backup` wrote it")

    def _listing(self, value: Any) -> Listing:
        previous = self.listings[-1].space if self.listings else 0
        match value:
            case {
                "space": int(space),
                "kind": str(kind),
                "owner": str(owner),
                "agent": str(agent),
                "org": str(org),
                "position": int(position),
                "hash": str(digest),
                "recorded_at": int(time),
            } if previous < space < 2**63:
                head = Tip(position, self._bytes(digest) or b"", time)
                return Listing(space, SpaceName(kind, owner, agent, org), head)
        raise self._damaged("the next space should be listed here")

    def _record(self, value: list[Any]) -> Record:
        if list(map(type, value[:8])) == _ENVELOPE and all(type(each) is str for each in value[6]):
            match value[3], value[5], *value[8:]:
                case version, time, commitment, str(digest), salt, (str() | None) as body if (
                    0 <= version < 2**15 and 0 <= time <= _LAST_INSTANT
                ):
                    binary = self._bytes(commitment), self._bytes(digest), self._bytes(salt)
                    return Record._make((*value[:8], *binary, None if body is None else body.encode()))
        raise self._damaged("this is not an event")

    def _bytes(self, digits: Any) -> bytes | None:
        try:
            return None if digits is None else bytes.fromhex(digits)
        except (ValueError, TypeError):
            raise self._damaged("a hash or salt is not hexadecimal") from None

    def _value(self, limit: int = MAX_LINE_BYTES) -> Any:
        if not (line := self._line(limit)):
            raise self._damaged("the file is cut short")
        try:
            value = orjson.loads(line)
        except orjson.JSONDecodeError:
            raise self._damaged("the line is cut short, too long or not JSON") from None
        if not value:
            raise self._damaged("the line does not belong in an archive")
        if type(value) is not dict or "sha256" not in value:
            self._digest.update(line + b"\n")
        return value

    def _line(self, limit: int) -> bytes:
        """The next line that is not blank, without what an editor or a transfer may have put around it."""
        try:
            for _ in range(_MAX_BLANK_LINES + 1):
                if not (line := self._stream.readline(limit)):
                    return b""
                self._number += 1
                if line := line.removeprefix(BOM_UTF8).strip():
                    return line
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self._damaged(f"the compressed file is cut short or corrupt ({error})") from None
        raise self._damaged(f"more than {_MAX_BLANK_LINES} lines in a row are blank")

    def _damaged(self, cause: str) -> Damaged:
        return Damaged(f"{self._path} is damaged at line {max(self._number, 1)}: {cause}")


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """Also reads an archive that was unpacked, as browsers do to downloads."""
    with path.open("rb") as file:
        packed = file.peek(2).startswith(_GZIP)
        yield Reader(io.BufferedReader(gzip.GzipFile(fileobj=file), 1 << 16) if packed else file, path)


def _hex(value: bytes | None) -> str | None:
    return None if value is None else value.hex()
