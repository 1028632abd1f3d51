"""`status` and `doctor`."""

from unittest import mock

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from echo_memory import Memory
from echo_memory.operating.status import without_secrets
from echo_memory.storage.embedded import EmbeddedServer
from tests.support import Product, fact, write


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:hunter2@db.example:6432/memory?sslmode=require",
        "postgres://a%40b:hunter%32@[::1]:5/my%20memory",
        "postgresql://one:1,two:2/memory?user=ada&password=hunter2&options=-c%20a%3Db",
        "postgresql:///memory?pass%77ord=hunter2&host=/run/my%20sockets&sslpassword=hunter2",
        "host=db.example user=ada password = 'hunter2 \\' x' dbname=memory",
        "password=hunter2",
    ],
)
def test_the_url_names_the_same_database_without_its_password(url):
    shown = without_secrets(url)
    assert "hunter" not in shown
    assert conninfo_to_dict(shown) == {k: v for k, v in conninfo_to_dict(url).items() if "password" not in k}


def test_status_shows_the_lag_of_every_space_and_no_password(memory, product, database_url):
    write(memory, fact("Billing uses Stripe"))
    write(memory.acting_as(user_id="grace"), fact("Mine alone"), scope="solo")
    password = conninfo_to_dict(database_url).get("password", "hunter2")
    status = product.json("status", ECHO_MEMORY_DATABASE_URL=make_conninfo(database_url, password=password))
    assert "password" not in conninfo_to_dict(status["database_url"])
    assert [space["owner"] for space in status["spaces"]] == ["ada", "grace"]
    lags = {each["name"]: each["lag"] for each in status["spaces"][0]["projections"]}
    assert (lags["graph"], lags["vectors"]) == (0, 4)
    assert len(memory.operator.status("all").spaces) == 1


def test_status_takes_no_more_statements_for_more_spaces(memory):
    execute, counts = psycopg.Cursor.execute, []
    for user in "abc":
        write(memory.acting_as(user_id=user), fact("Billing uses Stripe"))
        with mock.patch.object(psycopg.Cursor, "execute", autospec=True, side_effect=execute) as spy:
            assert memory.operator.status().spaces[-1].position == 4
        counts.append(spy.call_count)
    assert len(set(counts)) == 1


def problems(memory):
    return [check.finding for check in memory.operator.doctor().checks if not check.ok]


@pytest.mark.parametrize(
    "damage",
    [
        "ALTER TABLE echo.audit_event DISABLE TRIGGER append_only",
        "DROP TRIGGER append_only ON echo.audit_payload",
        "DROP TRIGGER never_truncated ON echo.audit_event",
        "TRUNCATE echo.fact",
        "DROP TABLE echo.posting",
        "UPDATE echo.generation SET halted = 'position 1: ValueError' WHERE projection = 'vectors'",
    ],
)
def test_the_doctors_remedy_mends_the_problem(memory, sql, damage):
    write(memory, fact("Billing uses Stripe"))
    assert problems(memory) == []
    sql.execute(damage)
    (problem,) = problems(memory)
    remedy = problem.split("`")[1]
    for step in remedy.split("; "):  # one at a time, as psql sends them
        memory.operator.rebuild() if step == "echo-memory rebuild" else sql.execute(step)
    assert problems(memory) == []


def test_the_doctor_names_unsafe_commits_a_moved_head_and_a_missing_model(tmp_path):
    with Memory(model=str(tmp_path), background=False) as memory:
        write(memory, fact("Billing uses Stripe"))
        with psycopg.connect(memory.operator.status().database_url, autocommit=True) as sql:
            sql.execute("UPDATE echo.head SET position = 9")
            sql.execute("ALTER SYSTEM SET fsync = off")
        EmbeddedServer(memory.settings.home).stop()
        failed = [check.name for check in memory.operator.doctor().checks if not check.ok]
    assert failed == ["durability", "log", "model"]


def test_the_doctor_reports_a_database_that_is_not_there(product, tmp_path):
    found = product.json("doctor", status=1, ECHO_MEMORY_DATABASE_URL=f"postgresql:///memory?host={tmp_path}")
    assert [(check["name"], check["ok"]) for check in found["checks"]] == [("database", False)]
    assert "check that it is running" in found["checks"][0]["finding"]


def test_stop_reports_in_json(tmp_path):
    assert Product(ECHO_MEMORY_HOME=str(tmp_path / "unused")).json("stop") == {"stopped": False}
