"""What a released version wrote, every later one reads. Each numbered folder here was made once, by make.py."""

import gzip
import json
from pathlib import Path

import pytest

from echo_memory import Memory
from echo_memory.events import EVENT_TYPES
from echo_memory.log import archive
from echo_memory.log.format import GENESIS, decode, encode
from tests.formats.asking import IDENTITY, ask
from tests.support import fact, write

FOLDERS = sorted(Path(__file__).parent.glob("[0-9]*"), key=lambda folder: int(folder.name))


def records(folder):
    with archive.reading(folder / "log.jsonl.gz") as reader:
        return [record for each in reader.listings for record in reader.records(each.space)]


def as_far_as(recorded, reply):
    """A reply without the fields that were added since."""
    if isinstance(recorded, dict) and isinstance(reply, dict):
        return {key: as_far_as(recorded[key], value) for key, value in reply.items() if key in recorded}
    if isinstance(recorded, list) and isinstance(reply, list) and len(recorded) == len(reply):
        return list(map(as_far_as, recorded, reply))
    return reply


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_frozen_archive_restores_verifies_and_answers_the_same(database_url, folder):
    with Memory(**IDENTITY) as memory:
        assert memory.verifier.verify_archive(folder / "log.jsonl.gz", checkpoint=folder / "checkpoint.json").ok
        restored = memory.backups.restore(folder / "log.jsonl.gz")
        assert (restored.events, restored.degraded) == (len(records(folder)), None)
        for recorded in map(json.loads, (folder / "answers.jsonl").read_text().splitlines()):
            reply = ask(memory, recorded["method"], recorded["arguments"])
            assert as_far_as(recorded["reply"], reply) == recorded["reply"], (recorded["method"], recorded["arguments"])
        assert write(memory, fact("Billing uses Adyen", target="Adyen")).restated
        assert memory.verifier.verify(checkpoint=folder / "checkpoint.json").ok


def test_every_version_of_every_event_type_and_of_the_archive_is_frozen():
    frozen = {(record.type, record.version) for folder in FOLDERS for record in records(folder)}
    assert frozen == {(name, version + 1) for name, kind in EVENT_TYPES.items() for version in range(kind.VERSION)}
    headers = [gzip.decompress((folder / "log.jsonl.gz").read_bytes()).partition(b"\n")[0] for folder in FOLDERS]
    assert {json.loads(header)["version"] for header in headers} == set(range(1, archive.VERSION + 1))


def test_an_event_is_stored_as_it_was_frozen_until_its_version_rises():
    for record in records(FOLDERS[-1]):
        again = encode(decode(record), GENESIS)
        assert (again[:8], again.body) == (record[:8], record.body)
