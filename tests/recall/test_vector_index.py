import numpy as np
import pytest

from echo_memory import Unavailable
from echo_memory.projections import terms, vector_index, vector_outliers
from echo_memory.recall.freshness import Meaning
from echo_memory.recall.query import each_space
from echo_memory.recall.ranking import keywords
from echo_memory.writing.imports import Line
from tests.support import episode, fact, sentences, write

PUPPY = "The puppy is allergic to chicken."


@pytest.fixture
def large(memory, monkeypatch):
    """A space that counts as large, whose first fact shares no word with the query that finds it."""
    monkeypatch.setattr(vector_index, "LARGE", 200)
    monkeypatch.setattr(vector_outliers, "STEP", 50)
    monkeypatch.setattr(vector_outliers, "KEPT", 80)
    write(memory, fact(PUPPY, "Biscuit"))
    tickets = [fact(f"The user closed ticket {number}", "user", "closed") for number in range(300)]
    memory.import_lines([Line(1, episode(*tickets))])
    return memory


def indexes(sql):
    """The names of the vector indexes."""
    return [
        name
        for (name,) in sql.execute(
            """SELECT indexrelname FROM pg_stat_user_indexes JOIN pg_index USING (indexrelid)
               WHERE indisvalid AND pg_get_indexdef(indexrelid) LIKE '%USING hnsw%' AND relname = 'vector_code'"""
        )
    ]


def test_only_a_large_space_gets_an_index_and_its_neighbour_is_unaffected(large, sql):
    small = large.acting_as(user_id="bob")
    own = [fact(f"Bob closed ticket {number}", "Bob", "closed") for number in range(10)]
    small.import_lines([Line(1, episode(*own))])
    assert len(indexes(sql)) == 1
    assert sorted(sentences(small, "closed tickets")) == sorted(each["fact"] for each in own)
    assert sentences(large, "dog food intolerance")[0] == PUPPY


def test_an_index_finds_what_is_written_later_and_respects_as_of(large, sql):
    (before,) = sql.execute("SELECT max(recorded_at) FROM echo.audit_event").fetchone()
    write(large, fact("The kitten cannot digest milk.", "Tom"))
    assert sentences(large, "cat lactose intolerance")[0] == "The kitten cannot digest milk."
    assert sentences(large, "dog food intolerance", as_of=before)[:1] == [PUPPY]


def test_a_large_space_is_searched_through_its_index(large, sql, databases):
    if databases.workers:
        pytest.skip("on Citus, a worker counts the scans")
    (name,) = indexes(sql)
    ((space,),) = sql.execute("SELECT space FROM echo.head")
    scans = f"SELECT pg_stat_get_xact_numscans('echo.{name}'::regclass)"
    with large._store.database.transaction() as tx:
        before = tx.value(scans)
        assert len(vector_index.nearest(large._store.live(tx, space).vectors, "01" * 192, 10, 10**6)) == 10
        assert tx.value(scans) == before + 1


def test_a_rebuild_replaces_the_index(large, sql):
    (old,) = indexes(sql)
    large.operator.rebuild("vectors")
    (new,) = indexes(sql)
    assert new != old
    assert sentences(large, "dog food intolerance")[0] == PUPPY


def test_a_lost_index_is_reported_and_made_again(large, sql):
    sql.execute(f"DROP INDEX echo.{next(iter(indexes(sql)))}")
    assert sentences(large, "dog food intolerance")[0] == PUPPY
    assert any("no vector index" in check.finding for check in large.operator.doctor().checks)
    large.import_lines([Line(1, episode(fact("One more fact")))])
    assert len(indexes(sql)) == 1


@pytest.mark.parametrize(("more", "built_anew"), [(20, False), (400, True)])
def test_an_import_that_doubles_a_space_builds_its_index_anew_rather_than_growing_it(large, sql, more, built_anew):
    def identity():
        (name,) = indexes(sql)
        return sql.execute("SELECT %s::regclass::oid", [f"echo.{name}"]).fetchone()

    before = identity()
    large.import_lines([Line(1, episode(*(fact(f"Order {number} shipped") for number in range(more))))])
    assert (identity() != before) == built_anew
    assert sentences(large, "dog food intolerance")[0] == PUPPY


def tickets(first, count):
    return [Line(1, episode(*(fact(f"Ticket {first + n} was closed", "user", "closed") for n in range(count))))]


def test_a_lone_fact_is_found_by_meaning_without_the_index_until_it_is_erased(large, sql, monkeypatch):
    monkeypatch.setattr(vector_index, "nearest", lambda *_: [])
    (milk,) = write(large, fact("The kitten cannot digest milk.", "Tom")).edges_created
    assert sentences(large, "cat lactose intolerance")[0] == "The kitten cannot digest milk."
    for first in range(0, 600, 200):
        large.import_lines(tickets(first, 200))
    assert sentences(large, "cat lactose intolerance")[0] == "The kitten cannot digest milk."
    assert sentences(large, "dog food intolerance")[0] == PUPPY

    (code,) = sql.execute(
        """SELECT substr(varbit_send(code), 5) FROM echo.vector_code JOIN echo.fact USING (space)
           WHERE key = fact AND id = %s""",
        [milk],
    ).fetchone()
    assert code in sql.execute("SELECT records FROM echo.vector_outliers").fetchone()[0]
    large.operator.erase(milk, reason="asked")
    assert code not in sql.execute("SELECT records FROM echo.vector_outliers").fetchone()[0]


def test_a_subject_that_was_once_usual_becomes_an_outlier_when_another_swamps_it(large, sql, monkeypatch):
    monkeypatch.setattr(vector_outliers, "SAMPLE", 8)
    monkeypatch.setattr(vector_outliers, "REVISITED", 500)

    def kept():
        (records,) = sql.execute("SELECT records FROM echo.vector_outliers").fetchone()
        return {int.from_bytes(records[start : start + 8]) for start in range(0, len(records), 56)}

    early = kept()
    for batch in range(4):
        large.import_lines([Line(1, episode(*(fact(f"Rain fell on day {batch}{n}") for n in range(450))))])
    assert len(kept()) == vector_outliers.KEPT
    assert {key for key in kept() if key < 310} - early


def test_old_postings_of_a_word_that_later_became_common_are_read_around_a_fact(large, monkeypatch):
    monkeypatch.setattr(keywords, "BLOCKS_A_TERM", 1)
    (ticket,) = terms.hashes("ticket")

    def read(live, _):
        found = keywords.Keywords(live.terms, [ticket], live.head)
        before = set(found.best([ticket], np.ones(1), 1_000)[0].tolist())
        counts = found.between([ticket], 20, 29)
        after = found.best([ticket], np.ones(1), 1_000)
        return counts, before, set(after[0].tolist()), set(after[1].tolist())

    ((counts, before, after, scores),) = each_space(
        large._store, large.caller, "shared", Meaning(large._store, ""), read
    )
    assert counts == [10] and scores == {1}
    assert not before & set(range(20, 30)) and after >= before | set(range(20, 30))


def test_as_of_finds_a_fact_that_later_ones_crowd_out_of_the_index(large, sql, monkeypatch):
    (before,) = sql.execute("SELECT max(recorded_at) FROM echo.audit_event").fetchone()
    large.import_lines([Line(1, episode(*(fact(f"Dog food intolerance, case {n}", "vet") for n in range(250))))])
    monkeypatch.setattr(vector_index, "_MOST_VISITS", 1)
    monkeypatch.setattr(vector_index, "_SCANS_A_SEARCH", 1)
    monkeypatch.setattr(vector_outliers, "nearest", lambda *_: [])
    assert sentences(large, "dog food intolerance", as_of=before)[:1] == [PUPPY]


def test_an_erasure_drops_an_index_whose_build_was_cut_short(large, sql):
    (name,) = indexes(sql)
    sql.execute(f"ALTER INDEX echo.{name} ALTER COLUMN 1 SET STATISTICS 100")
    large.operator.erase(large.query_memory("shared", about="Biscuit").facts[0].fact_id, reason="asked")
    assert not sql.execute("SELECT FROM pg_attribute WHERE attname = 'code' AND attstattarget = 100").rowcount


def test_a_build_that_fails_costs_no_import_and_is_not_tried_again_at_once(large, sql, monkeypatch, caplog):
    sql.execute(f"DROP INDEX echo.{next(iter(indexes(sql)))}")
    attempts = []

    def fail(*arguments):
        attempts.append(arguments)
        raise Unavailable("the disk is full")

    monkeypatch.setattr(vector_index, "_build", fail)
    assert [large.import_lines(tickets(first, 1)).degraded for first in (1, 2)] == [None, None]
    assert len(attempts) == 1 and "the disk is full" in caplog.text
    assert sentences(large, "dog food intolerance")[0] == PUPPY


def test_building_the_index_of_a_very_large_space_keeps_every_code(large, sql, monkeypatch):
    codes = "SELECT fact, part, code FROM echo.vector_code ORDER BY fact, part"
    before = sql.execute(codes).fetchall()
    monkeypatch.setattr(vector_index, "LARGE", 20)
    sql.execute(f"DROP INDEX echo.{next(iter(indexes(sql)))}")
    large.import_lines(tickets(0, 1))
    assert len(indexes(sql)) == 1 and sql.execute(codes).fetchall()[:-1] == before
