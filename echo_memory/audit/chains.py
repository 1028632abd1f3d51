"""Checks one space's records as they pass, whether they come from a database or an archive."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from echo_memory.events import PayloadsErased, SpaceAttached, SpaceOpened
from echo_memory.log.format import GENESIS, Record, chain, payload_matches
from echo_memory.log.spaces import SpaceName
from echo_memory.log.survey import Tip

_BLOCK = 4096  # positions


@dataclass(frozen=True, slots=True)
class Problem:
    cause: str
    space: int | None = None
    position: int | None = None

    def __str__(self) -> str:
        where = (f"{name} {at}" for name, at in (("space", self.space), ("position", self.position)) if at is not None)
        return ": ".join(filter(None, (", ".join(where), self.cause)))


class _Positions:
    """A set that takes a bit for each position near its members, and nothing for the rest of a log."""

    def __init__(self) -> None:
        self._blocks: Counter[int] = Counter()

    def add(self, position: int) -> None:
        self._blocks[position // _BLOCK] |= 1 << position % _BLOCK

    def __contains__(self, position: int) -> bool:
        return bool(self._blocks[position // _BLOCK] >> position % _BLOCK & 1)

    def __len__(self) -> int:
        return sum(bits.bit_count() for bits in self._blocks.values())

    def first_outside(self, other: "_Positions") -> int | None:
        for block, bits in sorted(self._blocks.items()):
            if rest := bits & ~other._blocks[block]:
                return block * _BLOCK + (rest & -rest).bit_length() - 1
        return None


class Chain:
    """Goes on past damage, because a payload that is missing may be accounted for by a later event."""

    def __init__(self, space: int, checkpoints: Mapping[int, Collection[bytes]] | None = None) -> None:
        self.space = space
        self.events = 0
        self.tip = Tip(0, GENESIS, 0)
        self._checkpoints = checkpoints or {}
        self._first: Record | None = None
        self._attachment: Record | None = None
        self._gapless = 0  # the position up to which every event has passed
        self._missing, self._erased = _Positions(), _Positions()  # payloads, and those of them that erasures list
        self._found: dict[str, int] = {}  # the first position of each kind of damage

    @property
    def erased(self) -> int:
        return len(self._erased)

    @property
    def sound_so_far(self) -> bool:
        return not self._found

    def note(self, position: int, cause: str) -> None:
        self._found[cause] = min(position, self._found.get(cause, position))

    def follow(self, records: Iterable[Record]) -> Iterator[Record]:
        """Check each record, and pass it on."""
        for record in records:
            self._check(record)
            yield record

    def problems(self, name: SpaceName | None, head: Tip | None) -> list[Problem]:
        """What is wrong, earliest first, once every record has passed. The arguments are what is claimed of the log."""
        last = self.tip.position
        if missing := self._missing.first_outside(self._erased):
            self.note(missing, "the payload is missing, and no erasure accounts for it")
        if (expected := max(self._checkpoints, default=0)) > last:
            fate = "the log has been cut short" if self.events else "the space has vanished"
            self.note(last + 1, f"{fate}: a checkpoint saw it reach position {expected}")
        if self.events or name or head:
            self._check_head(head)
            self._check_name(name)
        found = sorted(self._found.items(), key=lambda item: item[1])
        return [Problem(cause, self.space, position) for cause, position in found]

    def misattached(self, listed: str | None) -> list[Problem]:
        """Whether the list of spaces gives this one to another organisation than its log does."""
        record = self._attachment
        if not self.sound_so_far or (_text(record).get("org") if record else None) == listed:
            return []
        cause = "the list of spaces does not attach this space to the organisation that its log does"
        return [Problem(cause, self.space, record.position if record else 1)]

    def _check(self, record: Record) -> None:
        position, previous = record.position, self.tip
        self.events += 1
        if position <= previous.position:
            self.note(position, "an event has been inserted")
            return
        if position > previous.position + 1:
            self.note(previous.position + 1, "the event is missing")
        elif chain(previous.hash, record) != record.hash:
            self.note(position, "the event does not match its hash: it has been edited, moved or inserted")
        elif (record.recorded_at or 0) < (previous.recorded_at or 0):
            self.note(position, "the event is dated before the one that it follows")
        if position in self._checkpoints and any(seen != record.hash for seen in self._checkpoints[position]):
            self.note(position, "the hash is not the checkpoint's: the log has been rewritten here or earlier")
        self._check_payload(record)
        if record.type == PayloadsErased.NAME:
            self._account_for(record)
        if record.type == SpaceAttached.NAME:
            self._attachment = record
        if position == 1:
            self._first = record
        self.tip = Tip(position, record.hash or b"", record.recorded_at)

    def _check_payload(self, record: Record) -> None:
        if record.position == self._gapless + 1:
            self._gapless += 1
            if record.body is None and record.commitment is not None:
                self._missing.add(record.position)
        if record.body is not None and record.commitment is None:
            self.note(record.position, "a payload has been added to an event that had none")
        elif record.body is not None and not payload_matches(record):
            self.note(record.position, "the payload does not match its commitment")

    def _account_for(self, erasure: Record) -> None:
        try:
            for position in orjson.loads(erasure.structure)["positions"]:
                if type(position) is not int or not 0 < position < erasure.position:
                    raise ValueError
                if position in self._missing:
                    self._erased.add(position)
                elif position <= self._gapless:
                    self.note(position, "the payload was erased, and has been brought back, or there never was one")
        except (ValueError, TypeError, KeyError):
            self.note(erasure.position, "the erasure does not list earlier positions")

    def _check_head(self, head: Tip | None) -> None:
        last = self.tip.position
        if head is None:
            self.note(last + 1, "the space has no head row")
        elif head.position > last:
            self.note(last + 1, f"the event is missing: the head says that the log reaches position {head.position}")
        elif head.position < last:
            self.note(max(head.position, 0) + 1, "the event lies beyond the head")
        elif head != self.tip:
            self.note(last, "the head does not match the last event")

    def _check_name(self, name: SpaceName | None) -> None:
        if name is None:
            self.note(1, "the space is missing from the list of spaces")
        elif not self.events:
            self.note(1, "the space is listed, but has no events")
        elif self._first and 1 not in self._found.values() and not _opens(self._first, name):
            self.note(1, "the list of spaces does not name this space as its first event does")


def _text(record: Record) -> dict[str, Any]:
    """Whoever can write to the database can hash anything into the log."""
    with suppress(ValueError):
        if isinstance(text := orjson.loads(record.body or b"{}"), dict):
            return text
    return {}


def _opens(first: Record, name: SpaceName) -> bool:
    """No erasure takes these names, so a forged one cannot hide that a space was given to someone else."""
    try:
        opened = SpaceOpened(**orjson.loads(first.structure), **_text(first))
    except (ValueError, TypeError):
        return False
    return SpaceName(opened.kind, opened.owner, opened.agent, opened.org) == name
