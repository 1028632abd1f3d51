"""`memory.items(scope)`: JSON objects under exact namespaces and keys, as agent frameworks store them.

An item is a record of a type that the record tools do not cover. Unlike theirs, its names are taken as they are.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import orjson

from echo_memory.arguments import MAX_NAME, MAX_TEXT
from echo_memory.errors import InvalidInput
from echo_memory.events import FactRetracted
from echo_memory.instants import SECOND, to_datetime, to_instant
from echo_memory.log import ids
from echo_memory.projections.generations import Generation
from echo_memory.projections.graph import facts, items, records
from echo_memory.projections.graph.records import Version
from echo_memory.records import searching, values
from echo_memory.records.requests import MAX_TTL, secret_digest
from echo_memory.records.searching import Test
from echo_memory.records.tenant import Tenant
from echo_memory.records.writer import End, Put, Writer
from echo_memory.text.secrets import mask
from echo_memory.writing.draft import Draft

Namespace = tuple[str, ...]

# Renewing an item appends a version. So it is given this much longer than asked, and is renewed once that is used up.
_SLACK = 1.1


@dataclass(frozen=True, slots=True)
class Item:
    namespace: Namespace
    key: str
    value: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Change:
    namespace: Namespace
    key: str
    value: Mapping[str, Any] | None  # None deletes
    searched: Callable[[dict[str, Any]], object] | None = lambda value: value  # the part that queries find it by
    ttl: float | None = None  # seconds, from when it was last written or read


class Items:
    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant

    def apply(self, changes: Iterable[Change]) -> None:
        """Store all the changes, or none. Of several to one key, the last counts."""
        puts = {(_name(each.namespace), _key(each.key)): each for each in changes}
        checked = {address: _put(*address, change) for address, change in puts.items()}

        def decide(draft: Draft) -> None:
            writer = Writer(draft)
            for address, put in checked.items():
                if put:
                    writer.put(put, ids.new_id(ids.FACT))
                elif version := _live(draft.graph, *address):
                    draft.add(FactRetracted(fact_id=version.fact_id, reason="the item was deleted"))

        if checked:
            self._tenant.write(decide)

    def get(self, namespace: Namespace, key: str, *, renew: bool = True) -> Item | None:
        address = _name(namespace), _key(key)
        version = self._tenant.read(lambda graph: _live(graph, *address))
        return self._present([(version, None)], renew)[0] if version else None

    def search(
        self,
        prefix: Namespace,
        query: str | None = None,
        test: Test | None = None,
        limit: int = 10,
        offset: int = 0,
        *,
        renew: bool = True,
    ) -> list[Item]:
        """The items in a namespace and below it whose values pass a test: the best for the query, or the newest."""
        if min(limit, offset) < 0:
            raise InvalidInput("limit and offset: cannot be negative")
        found = searching.search_items(self._tenant, _name(prefix), query, test, offset, min(offset + limit, 2**62))
        return self._present(found, renew)

    def namespaces(self, prefix: Namespace = ()) -> list[Namespace]:
        """Those that hold an item, in order."""
        name = _name(prefix)
        return sorted(map(_labels, self._tenant.read(lambda graph: items.namespaces(graph, name))))

    def _present(self, found: Sequence[tuple[Version, float | None]], renew: bool) -> list[Item]:
        now = to_instant(datetime.now(UTC))
        if renew and (due := [version for version, _ in found if _is_due(version, now)]):
            self._tenant.write(lambda draft: _renew(draft, due))
        return [replace(_item(version), score=score) for version, score in found]


def _live(graph: Generation, name: str, key: str) -> Version | None:
    found = records.latest(graph, items.TYPE, name, key)
    return found[0] if found and found[0].live else None


def _item(version: Version) -> Item:
    value, metadata = orjson.loads(version.content or "")
    created, updated = to_datetime(version.created_at), to_datetime(metadata.get("updated_at", version.written_at))
    return Item(_labels(version.entity_name), version.key.removeprefix("\\"), value, created, updated)


def _put(name: str, key: str, change: Change) -> Put | None:
    if change.value is None:
        return None
    if not name or not isinstance(change.value, Mapping):
        raise InvalidInput("an item needs a namespace of at least one label, and a mapping as its value")
    if change.ttl is not None and not 0 < change.ttl <= MAX_TTL:
        raise InvalidInput("ttl: should be more than zero and at most 100 years, or None for no expiry")
    try:
        value, _ = values.storable(dict(change.value))
    except ValueError as error:
        raise InvalidInput(f"value: {error}") from None
    searched = change.searched(value) if change.searched else None
    words = values.in_words(searched, MAX_TEXT) if searched else ""
    lifetime = math.ceil(change.ttl * _SLACK) if change.ttl else None
    return _version(End(items.TYPE, name), key, value, words, lifetime, {})


def _version(owner: End, key: str, value: object, words: str, ttl: int | None, metadata: dict[str, Any]) -> Put:
    return Put(
        owner=owner, key=key, value=value, source="system", tier="curated", ttl=ttl, metadata=metadata, words=words
    )


def _is_due(version: Version, now: int) -> bool:
    return bool(version.ttl and version.expires_at and version.expires_at - now < version.ttl * SECOND / _SLACK)


def _renew(draft: Draft, due: Sequence[Version]) -> None:
    writer, said = Writer(draft), facts.by_id(draft.graph, [version.fact_id for version in due])
    # Read again under the lock: another caller may have changed, deleted or renewed an item since.
    for version in records.of_facts(draft.graph, said).values():
        if version.live:
            item, fact = _item(version), said[version.fact_id]
            owner, words = End(items.TYPE, version.entity_name), fact.sentence if fact.shown_until else ""
            put = _version(
                owner, version.key, item.value, words, version.ttl, {"updated_at": to_instant(item.updated_at)}
            )
            writer.put(put, ids.new_id(ids.FACT))


def _name(namespace: Namespace) -> str:
    if any(not label or "." in label for label in namespace):
        raise InvalidInput("namespace: a label cannot be empty or have a dot in it")
    return _within_limit("namespace", ".".join(_exact("namespace", label) for label in namespace))


def _labels(name: str) -> Namespace:
    return tuple(name.split("."))


def _key(key: str) -> str:
    """A record's key is never empty, so a backslash is put before an empty one, and before one that begins so."""
    return "\\" * (key[:1] in ("", "\\")) + _exact("key", key)


def _exact(field: str, text: str) -> str:
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in _within_limit(field, text)):
        raise InvalidInput(f"{field}: has a NUL character or a lone surrogate, which cannot be stored: remove it")
    masked, kinds = mask(text)
    return _within_limit(field, masked + secret_digest(text)) if kinds else text


def _within_limit(field: str, text: str) -> str:
    if len(text) > MAX_NAME:
        raise InvalidInput(f"{field}: is longer than the limit of {MAX_NAME} characters")
    return text
