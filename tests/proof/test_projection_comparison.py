import tempfile

import numpy as np
import pytest

from echo_memory import Memory
from echo_memory.audit import comparison
from tests.support import fact, write


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_sound_projections_pass_for_a_read_only_role_even_if_they_lag_behind_an_erasure(filled, sql, role, scratch):
    secret = filled.query_memory("shared", "zanzibar").facts[0].fact_id
    write(filled, fact("Not embedded yet"))
    write(filled, fact("A note of my own"), scope="solo")
    filled.operator.erase(secret, reason="asked")
    name, url = role
    sql.execute(f"GRANT USAGE ON SCHEMA echo TO {name}; GRANT SELECT ON ALL TABLES IN SCHEMA echo TO {name}")
    assert (
        sql.execute(
            "SELECT FROM echo.generation g JOIN echo.head h USING (space) WHERE g.position < h.position"
        ).rowcount
        == 6  # heat, summaries and vectors, in both spaces
    )
    with Memory(database_url=url, background=False) as auditor:
        result = auditor.verifier.verify(projections=True)
    assert result.problems == [] and result.notes == []
    tables = [table for projection in filled._store.projections for table in projection.tables]
    assert result.compared_rows == sum(sql.execute(f"TABLE echo.{table}").rowcount for table in tables)
    assert list(scratch.iterdir()) == []


def test_rows_that_the_log_does_not_give_are_named(filled, sql, scratch):
    (edited,) = sql.execute("UPDATE echo.fact SET sentence = 'x' WHERE sentence LIKE '%Adyen' RETURNING key").fetchone()
    (removed,) = sql.execute("DELETE FROM echo.entity WHERE name = 'vault' RETURNING id").fetchone()
    sql.execute("INSERT INTO echo.actor SELECT space, generation, 'a_eve', 'eve', 'x' FROM echo.actor")
    sql.execute("UPDATE echo.vector_code SET code = ~code WHERE fact = %s", [edited])
    postings = sql.execute("DELETE FROM echo.posting").rowcount
    sql.execute("DROP TABLE echo.imported")
    assert filled.verifier.verify().ok
    result = filled.verifier.verify(projections=True)
    causes = "\n".join(problem.cause for problem in result.problems)
    assert not result.ok and len(result.problems) == 16, causes
    assert f"echo.fact: the row with key {edited} differs from the log in sentence" in causes
    assert f"echo.entity: the row with id {removed} is missing" in causes
    assert "echo.actor: the row with id a_eve does not come from the log" in causes
    assert f"echo.vector_code: the row with fact {edited}" in causes
    assert f"echo.posting: {postings - 10} more rows differ" in causes
    assert "echo.imported: the table is missing" in causes
    assert list(scratch.iterdir()) == []


def test_only_vectors_may_differ_and_only_a_little():
    signs = np.random.default_rng(1).random(384) < 0.5
    near, far = (np.packbits(signs ^ (np.arange(384) < flipped)).tobytes() for flipped in (20, 100))
    packed = np.packbits(signs).tobytes()
    assert comparison.close("vectors", near, packed)
    assert not comparison.close("vectors", far, packed)
    assert not comparison.close("vectors", packed[:-1], packed)
    assert not comparison.close("terms", near, packed)


def test_without_the_model_the_other_projections_are_still_compared(filled, sql, tmp_path):
    sql.execute("UPDATE echo.generation SET model = %s WHERE projection = 'vectors'", [str(tmp_path)])
    result = filled.verifier.verify(projections=True)
    (note,) = result.notes
    assert result.ok and result.compared_rows and "vectors projection was not compared" in note and "no model" in note
