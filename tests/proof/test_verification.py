import json
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_memory import Memory
from echo_memory.audit import chains, checkpoints
from echo_memory.audit.verification import verify_database
from echo_memory.errors import Damaged, InvalidInput
from echo_memory.log import survey
from echo_memory.log.format import GENESIS, chain
from echo_memory.replies import to_json
from tests.support import fact, write

EVENT = "UPDATE echo.audit_event SET {} WHERE position = 6"
PAYLOAD = "UPDATE echo.audit_payload SET {} WHERE position = 6"
# In a form that Citus allows in an UPDATE: one that does not depend on the session's time zone.
SHIFTED = "(recorded_at AT TIME ZONE 'UTC' {}) AT TIME ZONE 'UTC'"
COLUMN_EDITS = {
    "audit_event": {
        "space": ["space + 1"],
        "position": ["1000"],
        "recorded_at": [SHIFTED.format("+ '1 us'"), "'infinity'", "'294276-01-01'"],
        "version": ["2"],
        "type": ["'fact_retracted'", "'payloads_erased'"],
        "actor": ["'a_someone'"],
        "ids": ["'{}'", "ids || '{NULL}'"],
        "structure": ["(structure::text || ' ')::json"],
        "commitment": ["NULL", "sha256('x')"],
        "hash": ["sha256('x')", "''"],
    },
    "audit_payload": {
        "space": ["space + 1"],
        "position": ["1000"],
        "salt": ["substr(sha256('x'), 1, 16)", "salt || substr(body, 1, 1), body = substr(body, 2)"],
        "body": ["'{}'", "'\\xff'"],
    },
}


@contextmanager
def tampered(memory, *statements):
    """A transaction that sees the damage, and is then undone."""
    with memory._store.database.transaction(write=True) as tx, tx.connection.transaction(force_rollback=True):
        for statement in statements:
            tx.connection.execute(statement, prepare=False)
        yield tx


def edit(sql, table, column, value, where):
    """A statement that changes a column. Citus updates no row's space, so such a row is deleted and inserted."""
    if column != "space":
        return f"UPDATE echo.{table} SET {column} = {value} WHERE {where}"
    others = ", ".join(each.name for each in sql.execute(f"TABLE echo.{table}").description[1:])
    return f"""WITH gone AS (DELETE FROM echo.{table} WHERE {where} RETURNING *)
               INSERT INTO echo.{table} SELECT {value}, {others} FROM gone"""


def first_problem(memory, space, *statements):
    with tampered(memory, *statements) as tx:
        result = verify_database(tx)
    assert not result.ok, statements
    return next(problem for problem in result.problems if problem.space == space)


def end(memory):
    (mark,) = memory.verifier.checkpoint().spaces
    return mark.space, mark.position


def hash_again(tx, space):
    """Cover the tracks, as an owner who has read the format would."""
    previous = GENESIS
    for record in list(survey.records(tx, space)):
        previous = chain(previous, record)
        tx.execute("UPDATE echo.audit_event SET hash = %(h)s WHERE position = %(p)s", h=previous, p=record.position)
    tx.execute(
        """UPDATE echo.head SET (position, hash, recorded_at) =
           (SELECT position, hash, recorded_at FROM echo.audit_event ORDER BY position DESC LIMIT 1)"""
    )


def test_an_empty_memory_verifies(memory):
    result = memory.verifier.verify(checkpoint=memory.verifier.checkpoint())
    assert (result.ok, result.spaces, result.events) == (True, 0, 0)


def test_tampering_with_each_column_is_caught_at_its_position(filled, owner):
    space, _ = end(filled)
    for table, edits in COLUMN_EDITS.items():
        assert {column.name for column in owner.execute(f"TABLE echo.{table}").description} == set(edits)
        for column, values in edits.items():
            for value in values:
                statement = edit(owner, table, column, value, "position = 6")
                assert first_problem(filled, space, statement).position == 6, statement
    assert filled.verifier.verify().ok


def test_removed_inserted_and_reordered_events_and_payloads_are_placed(filled, owner):
    space, last = end(filled)
    (bare,) = owner.execute("SELECT min(position) FROM echo.audit_event WHERE commitment IS NULL").fetchone()
    move = "UPDATE echo.audit_event SET position = {} WHERE position {}".format
    clone = """INSERT INTO echo.audit_event SELECT space, {}, recorded_at, version, type, actor, ids, structure,
               commitment, hash FROM echo.audit_event WHERE position = 5""".format
    add_payload = "INSERT INTO echo.audit_payload SELECT space, {}, salt, body FROM echo.audit_payload LIMIT 1".format
    cases = [
        (1, "event is missing", ["DELETE FROM echo.audit_event WHERE position = 1"]),
        (6, "event is missing", ["DELETE FROM echo.audit_event WHERE position = 6"]),
        (last, "event is missing", [f"DELETE FROM echo.audit_event WHERE position = {last}"]),
        (5, "moved", [move(-1, "= 5"), move(5, "= 6"), move(6, "= -1")]),
        (6, "inserted", [move("-position", "> 5"), move("1 - position", "< 0"), clone(6)]),
        (0, "inserted", [clone(0)]),
        (5, "inserted", ["ALTER TABLE echo.audit_event DROP CONSTRAINT audit_event_pkey", clone(5)]),
        (last + 1, "inserted", [clone(last + 1)]),
        (last + 1, "event is missing", [clone(2**62)]),
        (6, "no erasure", ["DELETE FROM echo.audit_payload WHERE position IN (6, 8)"]),
        (bare, "has been added", [add_payload(bare)]),
        (last + 5, "belongs to no event", [add_payload(last + 5)]),
        (0, "belongs to no event", [add_payload(0)]),
    ]
    for position, words, statements in cases:
        problem = first_problem(filled, space, *statements)
        assert problem.position == position and words in problem.cause, (statements, problem)


def test_the_head_and_the_list_of_spaces_must_agree_with_the_events(filled, sql):
    space, last = end(filled)
    cases = {
        "UPDATE echo.head SET position = position + 1": last + 1,
        "UPDATE echo.head SET position = position - 1": last,
        "UPDATE echo.head SET hash = sha256('x')": last,
        "UPDATE echo.head SET recorded_at = 'infinity'": last,
        edit(sql, "head", "space", 7, "true"): last + 1,
        "DELETE FROM echo.space": 1,
        "DELETE FROM echo.space; DELETE FROM echo.head": 1,
        "UPDATE echo.space SET id = 7": 1,
        **{f"UPDATE echo.space SET {column} = 'other'": 1 for column in ("kind", "org", "owner", "agent")},
    }
    for statement, position in cases.items():
        assert first_problem(filled, space, statement).position == position, statement
    assert first_problem(filled, 7, "INSERT INTO echo.space VALUES (7, 'shared', '', 'eve', '')").position == 1


def test_a_time_that_goes_back_is_caught_in_a_chain_that_was_hashed_again(filled, owner):
    space, _ = end(filled)
    with tampered(filled, EVENT.format("recorded_at = " + SHIFTED.format("- interval '1 day'"))) as tx:
        hash_again(tx, space)
        (problem,) = verify_database(tx).problems
    assert problem.position == 6 and "dated before" in problem.cause


def test_an_erasure_verifies_until_its_payload_is_brought_back(filled, owner):
    before = filled.verifier.checkpoint()
    owner.execute("CREATE TABLE public.kept AS TABLE echo.audit_payload")
    erased = filled.operator.erase(filled.query_memory("shared", "zanzibar").facts[0].fact_id, reason="asked")
    result = filled.verifier.verify(checkpoint=before)
    assert result.ok and result.erased_payloads == erased.payloads == 2
    gone = "SELECT * FROM public.kept EXCEPT TABLE echo.audit_payload ORDER BY position LIMIT 1"
    problem = first_problem(filled, erased.space, f"INSERT INTO echo.audit_payload {gone}")
    assert problem.position == owner.execute(gone).fetchone()[1] and "brought back" in problem.cause


def test_only_a_checkpoint_catches_a_cut_tail_a_rewritten_chain_or_a_vanished_space(filled, owner):
    space, last = end(filled)
    seen = checkpoints.seen(filled.verifier.checkpoint().spaces)
    cut = [f"DELETE FROM echo.{table} WHERE position > 7" for table in ("audit_event", "audit_payload")]
    vanish = [f"DELETE FROM echo.{table}" for table in ("audit_event", "audit_payload", "head", "space")]
    cases = [(8, "cut short", cut), (last, "rewritten", [EVENT.format("actor = 'a_x'")]), (1, "vanished", vanish)]
    for position, words, statements in cases:
        with tampered(filled, *statements) as tx:
            hash_again(tx, space)
            assert verify_database(tx).ok
            (problem,) = verify_database(tx, seen).problems
        assert (problem.space, problem.position) == (space, position) and words in problem.cause


def test_no_checkpoint_is_taken_of_a_head_that_lies(filled, sql):
    sql.execute("UPDATE echo.head SET position = 3")
    with pytest.raises(Damaged, match="head"):
        filled.verifier.checkpoint()


def test_a_checkpoint_file_is_read_however_it_was_saved(filled, tmp_path):
    first = filled.verifier.checkpoint()
    write(filled, fact("Later"))
    second, path = filled.verifier.checkpoint(), tmp_path / "checkpoints"
    pretty = json.dumps(json.loads(to_json(second)), indent=2)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text(f"\n{to_json(first)}\n\n\ufeff{pretty}\n", encoding, newline="\r\n")
        assert checkpoints.read(path) == first.spaces + second.spaces
        assert filled.verifier.verify(checkpoint=path).ok


@pytest.mark.parametrize(
    "content",
    [b"", b"\n", b"{}", b"[1]", b'{"spaces":[{"space":1', b'{"spaces":[{"space":1}]}', b"\xff", b"[" * 10**5],
    ids=lambda content: repr(content[:30]),
)
def test_a_file_that_is_no_checkpoint_never_passes_for_one(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InvalidInput, match="is not a checkpoint"):
        checkpoints.read(tmp_path / "file")


def test_a_read_only_role_verifies_and_backs_up_with_every_projection_dropped(filled, sql, role, tmp_path):
    name, url = role
    tables = ["generation", *(table for projection in filled._store.projections for table in projection.tables)]
    sql.execute(f"DROP TABLE {', '.join('echo.' + table for table in tables)}")
    sql.execute(f"GRANT USAGE ON SCHEMA echo TO {name}; GRANT SELECT ON ALL TABLES IN SCHEMA echo TO {name}")
    with Memory(database_url=url, background=False) as auditor:
        result = auditor.verifier.verify(checkpoint=auditor.verifier.checkpoint(), projections=True)
        assert result.ok and result.events == end(filled)[1] and "dropped" in result.notes[0]
        assert auditor.backups.backup(tmp_path / "log.gz").events == result.events


def test_the_commands_exit_with_1_on_damage(filled, owner, product, tmp_path):
    (tmp_path / "seen").write_text(product.run("checkpoint").stdout)
    assert "intact" in product.run("verify", "--checkpoint", tmp_path / "seen").stdout
    owner.execute(PAYLOAD.format("body = '{}'"))
    assert "position 6: the payload does not match" in product.run("verify", status=1).stdout


@given(st.sets(st.integers(1, 20_000)), st.sets(st.integers(1, 20_000)))
def test_the_bitmap_of_payloads_is_a_set(erased, lost):
    missing, listed = chains._Positions(), chains._Positions()
    for position in erased | lost:
        missing.add(position)
    for position in erased:
        listed.add(position)
    assert {position for position in erased | lost | {4096} if position in listed} == erased
    assert (len(listed), missing.first_outside(listed)) == (len(erased), min(lost - erased, default=None))
