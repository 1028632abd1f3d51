"""`Memory.backups`: the whole log, from one snapshot, in an archive that appears whole or not at all."""

from dataclasses import dataclass
from pathlib import Path

from echo_memory.audit.verification import Report, require_intact, unreported, verify_database
from echo_memory.errors import Damaged, InvalidInput
from echo_memory.files import private_file
from echo_memory.log import archive, spaces, survey
from echo_memory.operating.restore import Restored, restore
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store


@dataclass(frozen=True, slots=True)
class BackedUp:
    path: str
    spaces: int
    events: int
    bytes: int


class Backups:
    def __init__(self, store: Store) -> None:
        self._store = store

    def backup(self, path: str | Path, *, report: Report = unreported) -> BackedUp:
        """Write an archive, while reads and writes go on. Replaces only an earlier archive of the same log."""
        target = Path(path).resolve()  # a link keeps pointing at the archive
        return self._store.database.read(lambda tx: _write(tx, target, report))

    def restore(self, path: str | Path, *, report: Report = unreported) -> Restored:
        """Add the events that an archive holds and the database lacks: all of them or, if the two disagree, none."""
        return restore(self._store, Path(path), report)


def _write(tx: Transaction, path: Path, report: Report) -> BackedUp:
    _check_replaceable(tx, path)
    listings = [
        archive.Listing(space, listed.name, head)
        for space in survey.space_ids(tx)
        if (listed := spaces.beside_log(tx, space)) and (head := survey.head(tx, space))
    ]
    with private_file(path) as file, archive.writing(file, listings) as writer:
        log = verify_database(tx, report=report, sink=writer.add, task="Backing up")
        require_intact(log, "the log is damaged, so no archive was written", "run `echo-memory verify`")
    return BackedUp(str(path), log.spaces, log.events, path.stat().st_size)


def _check_replaceable(tx: Transaction, path: Path) -> None:
    """A scheduled backup that meets an emptied or wrong database must not destroy the only copy of the log."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    remedy = "name another file, or remove this one first"
    if not path.is_file():
        raise InvalidInput(f"{path} is a folder or a device: name a file to write the archive to")
    try:
        with archive.reading(path) as earlier:
            listings = earlier.listings
    except (InvalidInput, Damaged):
        raise InvalidInput(f"{path} exists, and is not a readable archive: {remedy}") from None
    for each in listings:
        if survey.hash_at(tx, each.space, each.head.position) != each.head.hash:
            raise InvalidInput(f"{path} holds events of space {each.space} that this database does not: {remedy}")
