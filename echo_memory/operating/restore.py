"""Restoring: adding to a database the events that only an archive holds.

All spaces are restored in one transaction. Half a log would lack the erasures that account for its missing
payloads, and one write to it would part it from the archive for good. The projections follow afterwards.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import psycopg

from echo_memory.audit.verification import Report, Verified, require_intact, verify_archive, verify_database
from echo_memory.errors import Damaged, InvalidInput, Unavailable
from echo_memory.events import PayloadsErased, SpaceAttached
from echo_memory.log import append, archive, spaces, survey
from echo_memory.log.archive import Listing
from echo_memory.log.erasure import delete_payloads
from echo_memory.log.format import Entry, Record, decode
from echo_memory.log.spaces import Space
from echo_memory.projections import runner
from echo_memory.projections.erasure import erase_everywhere
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store


@dataclass(slots=True)
class Restored:
    spaces: int = 0  # that gained events
    events: int = 0
    unchanged_spaces: int = 0
    erased_payloads: int = 0  # that the database still held
    degraded: str | None = None


def restore(store: Store, path: Path, report: Report) -> Restored:
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} is a folder, pipe or device: give an archive that is saved as a file")
    with archive.reading(path) as reader:
        _require_whole(verify_archive(reader, report=report, task="Verifying the archive"))
    store.database.read(lambda tx: _check_target(tx, reader.listings, report))
    restored = store.database.write(lambda tx: _add(store, tx, path, report))
    restored.degraded = _make_searchable(store, [each.space for each in reader.listings], report)
    return restored


def _require_whole(result: Verified) -> None:
    require_intact(result, "the archive is damaged, so nothing was restored", "use another copy")


def _check_target(tx: Transaction, listings: Sequence[Listing], report: Report) -> None:
    """Equal hashes show that two logs are equal only if both are intact."""
    shared = {each.space for each in listings}.intersection(survey.space_ids(tx))
    result = verify_database(tx, report=report, only=shared, task="Verifying the database")
    require_intact(result, "the database's log is damaged, so nothing was restored", "restore into an empty database")


def _add(store: Store, tx: Transaction, path: Path, report: Report) -> Restored:
    with archive.reading(path) as reader:
        addition = _Addition(store, tx, reader.listings)
        # Checked again on the way in, because the file may have changed since.
        _require_whole(verify_archive(reader, report=report, sink=addition.take, task="Restoring"))
    return addition.restored


class _Addition:
    def __init__(self, store: Store, tx: Transaction, listings: Sequence[Listing]) -> None:
        self._store, self._tx = store, tx
        # Listings are in the order of their ids, so two restores cannot each hold a lock that the other needs.
        self._heads = {each.space: head for each in listings if (head := self._lock_if_behind(each))}
        self.restored = Restored(spaces=len(self._heads), unchanged_spaces=len(listings) - len(self._heads))

    def take(self, records: Iterator[Record]) -> None:
        for batch in append.batches(self._lacking(records)):
            try:
                self._store_batch(batch)
            except (ValueError, TypeError, psycopg.DataError) as error:
                where = f"space {batch[0].space}, at or after position {batch[0].position}"
                raise Damaged(f"{where}: an event is not as its type requires") from error

    def _store_batch(self, batch: Sequence[Record]) -> None:
        entries = [decode(record) for record in batch]
        append.store(self._tx, self._heads[batch[0].space], batch)
        self.restored.events += len(batch)
        for entry in entries:
            if isinstance(entry.event, PayloadsErased):
                self._erase(cast(Entry[PayloadsErased], entry))
            elif isinstance(entry.event, SpaceAttached) and not spaces.attach(self._tx, entry.space, entry.event.org):
                raise _diverging(f"{entry.event.org} has another memory under the name of space {entry.space}")

    def _erase(self, entry: Entry[PayloadsErased]) -> None:
        self.restored.erased_payloads += delete_payloads(self._tx, entry.space, entry.event.positions)
        erase_everywhere(self._tx, self._store.projections, entry.space, [entry])

    def _lock_if_behind(self, listing: Listing) -> append.Head | None:
        tx, space, wanted = self._tx, listing.space, listing.head
        if spaces.add(tx, Space(space, listing.name)):
            self._store.open_space(tx, space)
        elif survey.head(tx, space) is None:
            name = listing.name
            whose = ", ".join(filter(None, (name.org, name.owner, name.agent)))
            raise _diverging(f"the database has another {name.kind} memory of {whose}, begun separately")
        if survey.hash_at(tx, space, wanted.position) == wanted.hash:
            return None
        head = append.lock(tx, space)
        if head.position < wanted.position:
            return head
        if survey.hash_at(tx, space, wanted.position) == wanted.hash:  # another restore was ahead of this one
            return None
        raise _parted(space, wanted.position)

    def _lacking(self, records: Iterator[Record]) -> Iterator[Record]:
        for record in records:
            if (head := self._heads.get(record.space)) is None:
                return
            if record.position > head.position:
                yield record
            elif record.position == head.position and record.hash != head.hash:
                raise _parted(record.space, record.position)


def _parted(space: int, position: int) -> InvalidInput:
    return _diverging(f"in space {space}, the database and the archive diverge at or before position {position}")


def _diverging(cause: str) -> InvalidInput:
    return InvalidInput(
        f"{cause}, so nothing was restored: restore into an empty database, "
        "by setting ECHO_MEMORY_HOME or ECHO_MEMORY_DATABASE_URL"
    )


def _make_searchable(store: Store, space_ids: Sequence[int], report: Report) -> str | None:
    """Also for spaces that gained nothing: an earlier restore may have been interrupted here."""

    def show(step: runner.Progress) -> None:
        report(f"Indexing {step.projection}", step.position, step.head)

    degraded = None
    for space in space_ids:
        try:
            store.catch_up(space, download=degraded is None, report=show)
        except Unavailable as error:
            degraded = degraded or f"searchable by keyword only for now: {error}"
        # This raises if it was the database that failed, or if the graph or terms have halted.
        live = store.read(partial(store.live, space=space))
        for generation in live.generations.values():
            if generation.halted:
                degraded = f"the {generation.projection} projection has halted: run `echo-memory status`"
    return degraded
