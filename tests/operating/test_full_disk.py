"""A disk that fills up: each call says so, and once there is room, nothing that was acknowledged is missing."""

import os
import subprocess
from contextlib import contextmanager, suppress

import psycopg
import pytest

from echo_memory import Memory, Unavailable
from echo_memory.storage.embedded import EmbeddedServer
from echo_memory.writing.imports import Line
from tests.rows import live_rows
from tests.support import Product, episode, fact, sentences, write


@pytest.fixture
def disk(tmp_path):
    """A small file system of its own, which holds the home."""
    home = tmp_path / "home"
    home.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", home], capture_output=True).returncode:
        pytest.skip("this user may not mount a small file system")
    try:
        yield home
        EmbeddedServer(home).stop()
    finally:
        subprocess.run(["umount", "--lazy", home], check=True)


@contextmanager
def full(disk, but=0):
    with (disk / "ballast").open("wb", buffering=0) as ballast:
        with suppress(OSError):
            while True:
                ballast.write(bytes(2**20))
        ballast.truncate(ballast.tell() - but)
    try:
        yield
    finally:
        (disk / "ballast").unlink()


def bulky(count=30):
    return [fact(os.urandom(400).hex(" ", 4)) for _ in range(count)]


def refused():
    return pytest.raises(Unavailable, match="disk is full")


def test_every_kind_of_work_says_that_the_disk_is_full_and_loses_nothing(disk):
    product, lines = Product(), [Line(1, episode(*bulky()))]
    with Memory(background=False) as memory:
        for room in (0, 2**20):
            with full(disk, but=room), refused():
                write(memory, fact("Too early"))
        write(memory, *bulky())
        memory.backups.backup(disk / "log.gz")
        before, rows, archive = sentences(memory), live_rows(memory), (disk / "log.gz").read_bytes()

        with product.client() as agent, full(disk):
            with refused():
                write(memory, *bulky())
            with refused():
                memory.import_lines(lines)
            with refused():
                memory.operator.rebuild()
            with pytest.raises(Unavailable, match=r"log\.gz could not be written \(No space left"):
                memory.backups.backup(disk / "log.gz")
            reply = agent.call("write_episode", **episode(*bulky()))
            assert "disk is full" in reply["error"] and reply["retryable"]
            assert "disk is full" in product.run("rebuild", status=1).stderr
            assert (sentences(memory), live_rows(memory)) == (before, rows)
        assert (disk / "log.gz").read_bytes() == archive and not any(disk.glob(".echo-memory-*"))

        # Without room for its next WAL file, the server itself goes down, and cannot come up again.
        url = memory.operator.status().database_url
        with full(disk):
            with pytest.raises(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as sql:
                for _ in range(10):
                    sql.execute("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()")
            with refused():
                write(memory, fact("Too late"))

        assert sentences(memory) == before
        assert memory.import_lines(lines).facts == 30
        memory.operator.rebuild("graph")
        assert len(sentences(memory)) == 60 and memory.verifier.verify().ok
        assert not any(each.halted for each in memory.operator.status().spaces[0].projections)


def test_a_home_that_has_become_read_only_is_named_and_unharmed(disk):
    with Memory(background=False) as memory:
        write(memory, fact("Billing uses Adyen"))
        EmbeddedServer(disk).stop()
        subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        with pytest.raises(Unavailable, match=r"Read-only file system.*ECHO_MEMORY_HOME"):
            sentences(memory)
        subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
        assert sentences(memory) == ["Billing uses Adyen"]


@pytest.mark.parametrize("table", ["audit_payload", "fact", "vector"])
def test_a_table_that_cannot_grow_halts_nothing(memory, sql, databases, table):
    """On any machine: the server gives the error of a full disk."""
    if databases.workers:
        pytest.skip("Citus wants more of a trigger")
    sql.execute(
        f"""CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
            CREATE TRIGGER no_room BEFORE INSERT ON echo.{table} EXECUTE FUNCTION no_room()"""
    )
    with refused():
        write(memory, fact("Billing uses Adyen"))
        memory.operator.rebuild()
    sql.execute("DROP FUNCTION no_room CASCADE")
    write(memory, fact("Billing uses Adyen"))
    found = memory.query_memory("shared", "who takes our payments? Adyen?")
    assert [each.fact for each in found.facts] == ["Billing uses Adyen"] and not found.degraded
