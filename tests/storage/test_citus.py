"""What only a Citus cluster can show. The rest of the suite runs there too, on distributed databases."""

import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from echo_memory import Incompatible, Memory
from echo_memory.audit.verification import verify_database
from echo_memory.log import spaces
from echo_memory.projections import vector_index
from echo_memory.storage import migrate
from echo_memory.storage.transaction import AT_SPACE
from echo_memory.writing.imports import Line
from tests.support import Product, episode, fact, sentences, write


@pytest.fixture(autouse=True)
def _needs_a_cluster(databases):
    if not databases.workers:
        pytest.skip("ECHO_MEMORY_TEST_DATABASE_URL names no Citus coordinator")


def layout(sql):
    """How each table is spread: by which column, and with which others."""
    rows = sql.execute(
        """SELECT tablename, distribution_column, colocation_id FROM pg_tables
           LEFT JOIN citus_tables ON table_name = format('echo.%I', tablename)::regclass WHERE schemaname = 'echo'"""
    )
    return {table: (column, group) for table, column, group in rows}


def on_shards(sql, table, statement):
    return sql.execute("SELECT success, result FROM run_command_on_shards(%s, %s)", [table, statement]).fetchall()


def space_of(memory):
    return memory._store.database.read(lambda tx: spaces.find(tx, memory.caller.space("shared"))).id


def test_a_database_in_use_is_converted_once_and_leaves_no_text_behind(databases, empty, monkeypatch):
    monkeypatch.setattr(vector_index, "LARGE", 20)
    with Memory(database_url=empty, background=False) as memory:
        (secret,) = write(memory, fact("The vault code is zanzibar", "vault")).edges_created
        memory.import_lines([Line(1, episode(*(fact(f"Ticket {number} is closed") for number in range(30))))])
        before = memory.verifier.checkpoint()
    databases.join_cluster(empty)
    product = Product(ECHO_MEMORY_DATABASE_URL=empty)
    with Memory(database_url=empty, background=False) as memory, psycopg.connect(empty, autocommit=True) as sql:
        assert sentences(memory, "vault code")[0] == "The vault code is zanzibar"
        done = product.json("distribute", "--shards", 3)
        tables = layout(sql)
        assert done == {"workers": len(databases.workers), "shards": 3, "converted": sorted(tables)}
        assert {table for table in tables if tables[table] != tables["head"]} == {"space", "migration"}
        assert tables["head"][0] == "space" and tables["space"] == tables["migration"]
        assert memory.operator.distribute().converted == []
        with pytest.raises(Incompatible, match="already distributed over 3 shards"):
            memory.operator.distribute(5)

        write(memory, fact("Written by a process that was running all along"))
        assert sentences(memory, "vault code")[0] == "The vault code is zanzibar"
        assert memory.operator.erase(secret, reason="asked").payloads
        assert memory.verifier.verify(checkpoint=before).ok and memory.operator.doctor().ok
        assert not any(sql.execute("SELECT pg_relation_size(%s)", [f"echo.{t}"]).fetchone()[0] for t in tables)


def test_reads_and_writes_that_meet_the_conversion_wait_for_it(databases, empty):
    databases.join_cluster(empty)
    with Memory(database_url=empty, background=False) as memory, ThreadPoolExecutor(2) as pool:
        written = write(memory, fact("The vault code is zanzibar", "vault")).edges_created
        converting = pool.submit(memory.operator.distribute, 2)

        def keep_writing():
            while not converting.done():
                written.extend(write(memory, fact(f"Ticket {len(written)} is closed")).edges_created)

        writing = pool.submit(keep_writing)
        while not converting.done():
            assert memory.explain_fact("shared", written[0])
        writing.result()
        assert converting.result().converted and memory.verifier.verify().ok
        assert len(list(memory.auditor.replay())) == len(written)


def test_the_shards_are_append_only_and_keep_no_samples_of_text(memory, sql):
    for table in ("echo.audit_event", "echo.audit_payload"):
        for statement in ("UPDATE %s SET position = 0", "DELETE FROM %s"):
            assert all(not done and "append-only" in cause for done, cause in on_shards(sql, table, statement))
        assert not any(done for done, _ in on_shards(sql, table, "TRUNCATE %s"))
        firing = "SELECT tgenabled FROM pg_trigger WHERE tgrelid = '%s'::regclass AND tgname ~ '^append_only'"
        assert set(on_shards(sql, table, firing)) == {(True, "A")}
    sampled = "SELECT attstattarget FROM pg_attribute WHERE attrelid = '%s'::regclass AND attname = 'sentence'"
    assert set(on_shards(sql, "echo.fact", sampled)) == {(True, "0")}


def test_the_doctor_finds_a_trigger_that_is_off_on_the_shards_alone(memory, sql):
    shards = sql.execute("SELECT shardid FROM pg_dist_shard WHERE logicalrelid = 'echo.audit_event'::regclass")
    on_shards(sql, "echo.audit_event", f"ALTER TABLE %s DISABLE TRIGGER append_only_{shards.fetchone()[0]}")
    (problem,) = [check.finding for check in memory.operator.doctor().checks if not check.ok]
    sql.execute(problem.split("`")[1])
    assert memory.operator.doctor().ok


def test_a_write_is_durable_whatever_a_worker_is_set_to(memory, databases, database_url):
    for url in databases.on_every_node(database_url)[1:]:
        with psycopg.connect(url, autocommit=True) as worker:
            worker.execute("SET citus.enable_ddl_propagation = off")
            worker.execute(f"ALTER DATABASE {worker.info.dbname} SET synchronous_commit = off")
    write(memory, fact("Billing uses Adyen"))
    space = space_of(memory)
    with memory._store.database.transaction(write=True) as tx:
        assert tx.value(f"SELECT current_setting('synchronous_commit') {AT_SPACE}", space=space) == "on"


def test_a_moved_shard_keeps_its_memory_and_its_guard(memory, sql, databases):
    write(memory, fact("Billing uses Adyen"))
    shard, *source = sql.execute(
        """SELECT shardid, nodename, nodeport FROM pg_dist_shard_placement
           WHERE shardid = get_shard_id_for_distribution_column('echo.head', %s::bigint)""",
        [space_of(memory)],
    ).fetchone()
    target = next(worker for worker in databases.workers if worker != tuple(source))
    sql.execute("SELECT citus_move_shard_placement(%s, %s, %s, %s, %s, 'block_writes')", [shard, *source, *target])
    write(memory, fact("Billing runs nightly"))
    assert sentences(memory) == ["Billing runs nightly", "Billing uses Adyen"]
    assert memory.verifier.verify().ok and memory.operator.doctor().ok


def test_tables_that_a_rebuild_or_a_migration_makes_are_distributed(memory, sql, database_url, monkeypatch):
    write(memory, fact("Billing uses Adyen"))
    before = layout(sql)
    sql.execute("DROP TABLE echo.fact, echo.generation")
    memory.operator.rebuild()
    assert layout(sql) == before and sentences(memory) == ["Billing uses Adyen"]

    later = """CREATE TABLE echo.later (space bigint PRIMARY KEY); CREATE TABLE echo.control (name text PRIMARY KEY);
               ALTER TABLE echo.fact ALTER COLUMN lineage SET DEFAULT 0; ALTER TABLE echo.fact ADD COLUMN note text;"""
    names = [*migrate.known(), "9999_later.sql"]
    monkeypatch.setattr(migrate, "known", lambda: names)
    monkeypatch.setattr(migrate, "_text", lambda _: later)
    with Memory(background=False) as upgraded:
        assert sentences(upgraded) == ["Billing uses Adyen"]
    assert layout(sql) == before | {"later": before["head"], "control": before["space"]}


def test_a_worker_has_the_transactions_settings(memory):
    write(memory, fact("Billing uses Adyen"))
    names = ("enable_seqscan", "enable_hashjoin", "jit", "transaction_isolation")
    statement = f"SELECT inet_server_port(), {', '.join(f'current_setting({name!r})' for name in names)} "
    space = space_of(memory)
    with memory._store.database.transaction() as tx:
        port, *settings = tx.row(statement + AT_SPACE, space=space)
        assert port != tx.connection.info.port and settings == ["off", "off", "off", "repeatable read"]


def test_a_space_that_the_statistics_have_not_seen_gets_the_right_index(memory, sql):
    write(memory, *(fact(f"Ticket {number} is closed", f"ticket {number}") for number in range(300)))
    sql.execute("ANALYZE echo.fact")
    look_up = f"SELECT * FROM echo.fact WHERE space = {space_of(memory)} AND generation = 2 AND id = 'f_x'"
    with memory._store.database.transaction() as tx:
        assert "fact_by_id" in str(tx.rows(f"EXPLAIN {look_up}"))


def test_a_large_space_is_searched_through_its_index(memory, sql, monkeypatch):
    monkeypatch.setattr(vector_index, "LARGE", 20)
    memory.import_lines([Line(1, episode(*(fact(f"Ticket {number} is closed") for number in range(30))))])
    space = space_of(memory)
    (shard,) = sql.execute("SELECT get_shard_id_for_distribution_column('echo.vector_code', %s)", [space]).fetchone()
    (name,) = sql.execute("SELECT indexname FROM pg_indexes WHERE indexname LIKE %s", [f"%code_{space}%"]).fetchone()
    scans = f"SELECT pg_stat_get_xact_numscans(to_regclass('echo.{name}_{shard}')) {AT_SPACE}"
    with memory._store.database.transaction() as tx:
        before = tx.value(scans, space=space)
        assert len(vector_index.nearest(memory._store.live(tx, space).vectors, "01" * 192, 10, 10**6)) == 10
        assert tx.value(scans, space=space) == before + 1


def test_no_statement_of_a_write_or_a_query_leaves_its_shard(memory, sql, monkeypatch):
    (old,) = write(memory, fact("Billing uses Stripe", target="Stripe")).edges_created
    notices, begin = [], memory._store.database._begin

    def listening(connection, statement):
        begin(connection, statement)
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        connection.execute("SET LOCAL citus.log_remote_commands = on")

    monkeypatch.setattr(memory._store.database, "_begin", listening)
    write(memory, fact("Billing uses Adyen", target="Adyen", replaces="same_relation", causal_hint="enabled_by"))
    write(memory, fact("Billing uses Adyen", target="Adyen"))
    for options in ({}, {"about": ["billing"]}, {"valid_at": "2100-01-01"}):
        assert sentences(memory, "what does billing use today", **options) == ["Billing uses Adyen"]
    for number in range(8):  # from a statement's sixth run, PostgreSQL considers a plan that is for any space
        write(memory, fact(f"Ticket {number} is closed", "tickets"))
        assert sentences(memory, "closed tickets")
    memory.trace_cause("shared", "billing")
    memory.explain_fact("shared", old)
    memory.get_audit_log("shared")
    named = set(re.findall(r"echo\.\w+_(\d+)", " ".join(notices)))
    statement = """SELECT DISTINCT shardminvalue FROM pg_dist_shard
                   WHERE shardid::text = ANY(%s) AND shardminvalue IS NOT NULL"""
    assert len(sql.execute(statement, [list(named)]).fetchall()) == 1


def test_a_space_that_is_opened_during_a_verification_is_no_damage(memory):
    write(memory, fact("Billing uses Adyen"))
    with memory._store.database.transaction() as tx:
        spaces.every(tx)  # the coordinator's snapshot begins here, and the workers' later
        write(memory.acting_as(user_id="bob"), fact("Bob is new"))
        assert verify_database(tx).ok
