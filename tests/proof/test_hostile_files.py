"""Whatever is given as an archive or a checkpoint, the answer is a verdict or a clear refusal."""

import gzip
import hashlib
import json
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from echo_memory import Memory
from echo_memory.audit import checkpoints
from echo_memory.errors import Damaged, Incompatible, InvalidInput
from echo_memory.log import archive

FROZEN = Path(__file__).parents[1] / "formats" / "1"
PACKED, CHECKPOINT = (FROZEN / "log.jsonl.gz").read_bytes(), (FROZEN / "checkpoint.json").read_bytes()
PLAIN = gzip.decompress(PACKED)
LINES = PLAIN.splitlines(keepends=True)
FIRST_EVENT = 1 + json.loads(LINES[0])["spaces"]
ODD = st.sampled_from([None, True, -1, 0, 2**40, 2**63, 1.5, "", "zz", "\0", [], [1], [[1]], ["\0"], {}, {"a": 1}])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.fixture
def intact(path):
    def verdict(content, **more):
        path.write_bytes(content)
        try:
            return memory.verifier.verify_archive(path, **more).ok
        except (InvalidInput, Incompatible):
            return False

    with Memory(background=False) as memory:
        yield verdict


@st.composite
def spoiled(draw, content):
    at = draw(st.integers(0, len(content) - 1))
    flipped = bytes([content[at] ^ 1 << draw(st.integers(0, 7))])
    rest = draw(st.sampled_from([b"", content[at + 1 :], content[at:], content[at + 200 :]]))
    return content[:at] + draw(st.just(flipped) | st.binary(max_size=8)) + rest


def test_an_archive_whose_bytes_were_cut_or_flipped_passes_only_if_it_holds_the_same(intact):
    @settings(max_examples=300)
    @given(spoiled(PACKED) | spoiled(PLAIN))
    def check(content):
        if intact(content):  # gzip's header holds a time, and white space around a line means nothing
            assert (gzip.decompress(content) if content[:2] == PACKED[:2] else content).split() == PLAIN.split()

    check()


def sealed(lines):
    body = b"".join(lines)
    return body + json.dumps({"sha256": hashlib.sha256(body).hexdigest()}).encode()


def test_an_archive_whose_lines_were_moved_or_repeated_fails_even_with_a_new_digest(intact):
    numbers = st.integers(0, len(LINES) - 2)

    @settings(max_examples=100)
    @given(numbers, numbers, st.booleans())
    def check(origin, place, copy):
        lines = LINES[:-1]
        lines.insert(place, lines[origin] if copy else lines.pop(origin))
        assert intact(sealed(lines)) == (lines == LINES[:-1])

    check()


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@st.composite
def forged(draw):
    """One odd value in an event or in its structure or text, and every hash made again, as anyone can."""
    values = list(map(json.loads, LINES[:-1]))
    events, listings = values[FIRST_EVENT:], {listing["space"]: listing for listing in values[1:FIRST_EVENT]}
    event = draw(st.sampled_from(list({event[2]: event for event in events}.values())))
    place = draw(st.sampled_from([2, 3, 4, 6, 7, 7, 7, 7, 11, 11]))
    if place in (7, 11):
        fields = json.loads(event[place] or "{}")
        key = draw(st.sampled_from([*fields, "unknown", None]))
        event[place] = compact(fields | {key: draw(ODD)} if key else draw(ODD))
    else:
        event[place] = draw(ODD)
    if place == 11:
        event[10] = "00" * 16
        event[8] = hashlib.sha256(bytes(16) + event[11].encode()).hexdigest()
    for event in events:
        listing = listings[event[0]]
        previous = listing["hash"] if event[1] > 1 else "0" * 64
        listing["hash"] = event[9] = hashlib.sha256(compact([previous, *event[:9]]).encode()).hexdigest()
    return sealed([compact(value).encode() + b"\n" for value in values])


def test_a_forged_archive_gets_a_verdict_and_a_checkpoint_catches_it(intact):
    @settings(max_examples=200)
    @given(forged())
    def check(content):
        if intact(content, checkpoint=FROZEN / "checkpoint.json"):
            assert list(map(json.loads, content.splitlines()[:-1])) == list(map(json.loads, LINES[:-1]))

    check()


def test_a_forged_archive_is_restored_whole_or_refused(databases, path):
    @settings(max_examples=8, phases=[Phase.generate])
    @given(forged())
    def check(content):
        path.write_bytes(content)
        with Memory(database_url=(url := databases.create()), background=False) as memory:
            try:
                assert memory.backups.restore(path).events == len(LINES) - FIRST_EVENT - 1
            except (Damaged, Incompatible) as error:  # if only a projection objects, it names the event
                assert memory.operator.status().spaces == [] or "halted at position" in str(error)
            assert [each for each in memory.verifier.verify().problems if "not attach" not in each.cause] == []
        databases.drop(url)

    check()


@pytest.mark.parametrize(
    ("before", "filling", "cause"),
    [
        (1, b"x", "too long"),
        (FIRST_EVENT, b"[],", "too long"),
        (FIRST_EVENT, b"\n", "blank"),
        (FIRST_EVENT, LINES[FIRST_EVENT], "repeated"),
        (len(LINES), b"\r\n", "blank"),
    ],
    ids=["a listing", "an event", "blank lines", "one event", "after the end"],
)
def test_a_compression_bomb_is_given_up_on(path, before, filling, cause):
    ten_gigabytes = gzip.compress(filling * (10**6 // len(filling))) * 10**4
    path.write_bytes(gzip.compress(b"".join(LINES[:before])) + ten_gigabytes)
    with pytest.raises(Damaged, match=cause), archive.reading(path) as reader:
        for each in reader.listings:
            list(reader.records(each.space))
        reader.finish()


def test_the_largest_record_fits_an_archive(memory, path):
    escaped = '"' * (2**19 - 20)
    memory.shared_memory_upsert("client", "acme", "quotes", escaped, {"also": escaped})
    assert memory.backups.backup(path).events == memory.verifier.verify_archive(path).events


def test_a_spoiled_checkpoint_is_refused_or_read_as_it_stands(path):
    sound = set(checkpoints.read(FROZEN / "checkpoint.json"))

    @settings(max_examples=300)
    @given(spoiled(CHECKPOINT) | spoiled(CHECKPOINT.decode().encode("utf-16")))
    def check(content):
        path.write_bytes(content)
        try:
            marks = checkpoints.read(path)
        except InvalidInput as error:
            assert "is not a checkpoint" in str(error)
        else:
            assert marks and len(set(marks) - sound) <= 1 and len(checkpoints.seen(marks)) == len(marks)

    check()
