"""A failure at any one statement leaves all or nothing."""

import itertools
from contextlib import contextmanager

import psycopg
import pytest

from echo_memory.projections import rebuild, runner
from tests.operating.interruptions import Interrupted
from tests.rows import live_rows
from tests.support import fact, sentences, write


@contextmanager
def failing_at(number):
    """Give up before the statement with this number, counting COPY and COMMIT, as a killed process would."""
    count = itertools.count()

    def guarded(original):
        def run(*arguments, **more):
            if next(count) == number:
                raise Interrupted
            return original(*arguments, **more)

        return run

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in ((psycopg.Cursor, "execute"), (psycopg.Cursor, "copy"), (psycopg.Connection, "commit")):
            patch.setattr(owner, name, guarded(getattr(owner, name)))
        yield


def each_failure(operation):
    """Yields after each failure, one statement later each time, until the operation gets through."""
    for number in itertools.count():
        try:
            with failing_at(number):
                operation()
        except Interrupted:
            yield
        else:
            assert number > 5
            return


def everything(sql):
    tables = sql.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'echo' ORDER BY 1").fetchall()
    parts = (f"(SELECT array_agg(t::text ORDER BY t::text) FROM echo.{table} t)" for (table,) in tables)
    return sql.execute("SELECT " + ", ".join(parts)).fetchone()


@pytest.fixture
def stripe(memory):
    return write(memory, fact("Billing uses Stripe", target="Stripe")).edges_created[0]


@pytest.mark.parametrize("scope", ["shared", "solo"], ids=["known space", "new space"])
def test_append(memory, stripe, sql, scope):
    before = everything(sql)
    correction = fact("Billing uses Adyen", target="Adyen", replaces="same_relation")
    for _ in each_failure(lambda: write(memory, correction, scope=scope)):
        assert everything(sql) == before
    assert sentences(memory, scope=scope) == ["Billing uses Adyen"]
    assert memory.verifier.verify().ok


def test_project(memory, stripe, sql):
    space = memory.operator.status().spaces[0].space
    before = everything(sql)
    store = memory._store
    for _ in each_failure(lambda: rebuild.update(store.database, store.vectors, space, runner.Turn())):
        assert everything(sql) == before
    assert len(live_rows(memory, names=["vectors"])["vector"]) == 1


def test_swap(memory, stripe, sql):
    rows = live_rows(memory)
    for _ in each_failure(lambda: memory.operator.rebuild("terms")):
        assert live_rows(memory) == rows
        memory.operator.rebuild("terms")  # clears up, or each failure would add statements to the next attempt
    assert live_rows(memory) == rows
    assert sql.execute("SELECT count(*) FROM echo.generation WHERE projection = 'terms'").fetchone() == (1,)
    assert sql.execute("SELECT count(DISTINCT generation) FROM echo.posting").fetchone() == (1,)


def test_erase(memory, stripe, sql):
    assert sentences(memory, "stripe")
    before = everything(sql)
    left = [everything(sql) for _ in each_failure(lambda: memory.operator.erase(stripe, reason="asked"))]
    after = everything(sql)
    assert all(state in (before, after) for state in left)  # it looks for half-made indexes after its commit
    assert "Stripe" not in str(after)
    assert memory.verifier.verify().ok


@contextmanager
def losing_the_reply_to_a_commit():
    commit, lost = psycopg.Connection.commit, []

    def losing(connection):
        wrote = any(xid for (xid,) in connection.execute("SELECT pg_current_xact_id_if_assigned() FROM echo.head"))
        commit(connection)
        if wrote and not lost:
            lost.append(connection.close())
            raise psycopg.OperationalError("server closed the connection unexpectedly")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psycopg.Connection, "commit", losing)
        yield
    assert lost


def test_a_lost_commit_reply_and_a_retry_give_one_fact(memory, stripe):
    correction = fact("Billing uses Adyen", target="Adyen", supersedes=[stripe])
    with losing_the_reply_to_a_commit():
        first = write(memory, correction)
    (fact_id,) = [*first.edges_created, *first.restated]
    assert write(memory, correction).restated == [fact_id]
    assert sentences(memory) == ["Billing uses Adyen"]


def test_a_lost_commit_reply_neither_projects_nor_erases_twice(memory, stripe, sql):
    with losing_the_reply_to_a_commit():
        assert sentences(memory, "stripe")
    assert sql.execute("SELECT count(*) FROM echo.vector").fetchone() == (1,)
    with losing_the_reply_to_a_commit():
        memory.operator.erase(stripe, reason="asked")
    assert sql.execute("SELECT count(*) FROM echo.audit_event WHERE type = 'payloads_erased'").fetchone() == (1,)
