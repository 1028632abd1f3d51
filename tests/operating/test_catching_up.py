"""What a projection does when it cannot catch up at once, or must not."""

import pytest

from echo_memory import Damaged
from echo_memory.recall import freshness
from tests.support import fact, sentences, write


def lose_payload(sql, position):
    sql.execute("ALTER TABLE echo.audit_payload DISABLE TRIGGER append_only")
    sql.execute("DELETE FROM echo.audit_payload WHERE position = %s", [position])


def embedded(sql):
    return sql.execute("SELECT count(*) FROM echo.vector").fetchone()[0]


def test_an_automatic_rebuild_halts_at_a_lost_payload_and_not_at_an_erased_one(memory, sql):
    erased, _ = write(memory, fact("Erased"), fact("Lost")).edges_created
    memory.operator.erase(erased, reason="asked for")
    lose_payload(sql, 5)
    sql.execute("UPDATE echo.generation SET version = 0 WHERE projection = 'graph'")
    with pytest.raises(Damaged, match=r"halted at position 5.*no erasure"):
        sentences(memory)
    assert sql.execute("SELECT count(*) FROM echo.fact WHERE sentence = 'Lost'").fetchone() == (1,)


def test_vectors_halt_at_a_lost_payload(memory, sql):
    write(memory, fact("Lost"))
    lose_payload(sql, 4)
    assert "halted at position 4" in memory.query_memory("shared", "lost").degraded


def test_a_query_outwaits_no_other_process(memory, sql, monkeypatch):
    monkeypatch.setattr(freshness, "PATIENCE_SECONDS", 0.05)
    write(memory, fact("Billing uses Stripe"))
    space = sql.execute("SELECT id FROM echo.space").fetchone()
    with sql.transaction():
        sql.execute("SELECT FROM echo.generation WHERE space = %s AND projection = 'vectors' FOR UPDATE", space)
        reply = memory.query_memory("shared", "Stripe")
    assert (len(reply.facts), "behind" in reply.degraded) == (1, True)
    assert not memory.query_memory("shared", "Stripe").degraded


def test_a_query_takes_only_a_short_batch_off_a_large_backlog(memory, sql, monkeypatch):
    monkeypatch.setattr(freshness, "SMALL_BACKLOG", 150)
    write(memory, *(fact(f"Ticket {number}") for number in range(200)))
    assert memory.query_memory("shared", "ticket").degraded
    assert 0 < embedded(sql) <= 100
    assert not memory.query_memory("shared", "ticket").degraded
