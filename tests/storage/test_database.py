"""Setting a database up, roles, and recovering from a lost server."""

import multiprocessing
import os
import signal
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from echo_memory import Damaged, EchoMemoryError, Incompatible, Memory, Unavailable
from echo_memory.projections import vector_index
from echo_memory.storage.database import POOL_SIZE
from echo_memory.storage.embedded import EmbeddedServer
from echo_memory.writing.imports import Line
from tests.support import episode, fact, sentences, write


def use(url, text="Billing uses Adyen", **more):
    with Memory(database_url=url, background=False, **more) as memory:
        write(memory, fact(text))
        return sentences(memory, "billing")


def test_many_callers_can_meet_an_empty_database_at_once(empty):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, [empty] * 4)) == [["Billing uses Adyen"]] * 4


def test_a_newer_database_is_refused(database_url, sql):
    sql.execute("INSERT INTO echo.migration (name) VALUES ('9999_future.sql')")
    with pytest.raises(Incompatible, match="newer version"):
        use(database_url)


def test_the_log_is_append_only_even_for_its_owner(sql):
    for table in ("echo.audit_event", "echo.audit_payload"):
        for statement in (f"UPDATE {table} SET position = 0", f"DELETE FROM {table}", f"TRUNCATE {table}"):
            with pytest.raises(psycopg.Error, match="append-only"):
                sql.execute(statement)


def test_plain_roles_work_with_pgvector_in_another_schema(empty, monkeypatch):
    monkeypatch.setattr(vector_index, "LARGE", 1)
    owner, app = (f"echo_{uuid.uuid4().hex}" for _ in range(2))
    owner_url, app_url = (make_conninfo(empty, user=role, password="p") for role in (owner, app))
    with psycopg.connect(empty, autocommit=True) as admin:
        admin.execute(f"""
            CREATE ROLE {owner} LOGIN PASSWORD 'p'; CREATE ROLE {app} LOGIN PASSWORD 'p';
            GRANT CREATE ON DATABASE {conninfo_to_dict(empty)["dbname"]} TO {owner};
            CREATE SCHEMA extras; CREATE EXTENSION vector SCHEMA extras; GRANT USAGE ON SCHEMA extras TO {owner}""")
        try:
            with pytest.raises(Incompatible, match="GRANT USAGE ON SCHEMA extras"):
                use(app_url)
            admin.execute(f"GRANT USAGE ON SCHEMA extras TO {app}")
            with pytest.raises(Incompatible, match="ECHO_MEMORY_OWNER_URL"):
                use(app_url)
            assert use(app_url, owner_url=owner_url) == use(app_url) == use(owner_url) == ["Billing uses Adyen"]
            with Memory(database_url=app_url, owner_url=owner_url, background=False) as memory:
                memory.import_lines([Line(1, episode(fact("The puppy is allergic to chicken.", "Biscuit")))])
                assert admin.execute("SELECT FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'").rowcount == 1
                assert sentences(memory, "dog food intolerance")[0] == "The puppy is allergic to chicken."
            with psycopg.connect(app_url) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute("ALTER TABLE echo.audit_event DISABLE TRIGGER append_only")
        finally:
            admin.execute(f"DROP OWNED BY {owner}, {app} CASCADE; DROP ROLE {owner}, {app}")


def test_the_pool_recovers_from_a_restart_and_a_crash():
    with Memory(background=False) as memory:
        write(memory, fact("Before"))
        EmbeddedServer(memory.settings.home).stop()
        write(memory, fact("After"))
        # When a backend is killed, PostgreSQL drops every connection and recovers from its WAL.
        os.kill(memory._store.database.read(lambda tx: tx.value("SELECT pg_backend_pid()")), signal.SIGKILL)
        write(memory, fact("Last"))
        assert sentences(memory) == ["Last", "After", "Before"]


@pytest.mark.parametrize("password", ["hunter2", "a@hunter2", "hunter2/b", "1/hunter2", "hunter2%zz", "hunter2\udce9"])
def test_no_error_quotes_the_password(password, tmp_path):
    url = f"postgresql://ada:{password}@/memory?host={tmp_path}"
    with pytest.raises(EchoMemoryError) as raised:
        use(url)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(("given", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_a_write_is_durable_whatever_the_server_is_set_to(memory, sql, databases, database_url, given, used):
    sql.execute(f"ALTER DATABASE {sql.info.dbname} SET synchronous_commit = {given}")
    databases.disconnect(database_url)  # a pooler's sessions would keep the old setting
    assert memory._store.database.write(lambda tx: tx.value("SHOW synchronous_commit")) == used


def test_a_machine_that_vanishes_is_not_waited_for_unless_the_url_says_so(database_url):
    with Memory(database_url=make_conninfo(database_url, keepalives_idle=99), background=False) as memory:
        used = memory._store.database.read(lambda tx: tx.connection.info.get_parameters())
    assert (used["keepalives_idle"], used["tcp_user_timeout"]) == ("99", "30000")


def test_a_transaction_that_has_failed_is_never_acknowledged(memory):
    def careless(tx):
        with suppress(psycopg.Error):
            tx.execute("SELECT 1 / 0")

    with pytest.raises(RuntimeError, match="ignored"):
        memory._store.database.write(careless)


@pytest.mark.parametrize(
    ("condition", "error", "remedy"),
    [("data_corrupted", Damaged, "restore a backup"), ("idle_in_transaction_session_timeout", Unavailable, "again")],
)
def test_the_servers_own_troubles_have_a_remedy(memory, condition, error, remedy):
    with pytest.raises(error, match=remedy):
        memory._store.database.read(lambda tx: tx.execute(f"DO 'BEGIN RAISE {condition}; END'"))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_leaves_its_parents_connections_alone(memory):
    def socket():
        return memory._store.database.read(lambda tx: os.fstat(tx.connection.fileno()).st_ino)

    def child():
        write(memory, fact("From the child"))
        assert socket() not in parents
        memory.close()

    write(memory, fact("From the parent"))
    parents = {socket() for _ in range(POOL_SIZE)}
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0 and parents & {socket() for _ in range(POOL_SIZE)}
    assert sentences(memory) == ["From the child", "From the parent"]


def test_ctrl_c_on_leaving_a_pipeline_harms_no_later_call(memory, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write(memory, fact("Before"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(psycopg.Pipeline, "__exit__", interrupt)
        write(memory, fact("Interrupted"))
    write(memory, fact("After"))
    assert [sentences(memory) for _ in range(POOL_SIZE)] == [["After", "Before"]] * POOL_SIZE
