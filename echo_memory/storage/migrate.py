"""Brings a database's schema up to this version, by applying `migrations/*.sql` in order."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources

import psycopg
from psycopg import sql

from echo_memory.errors import Incompatible
from echo_memory.storage import citus
from echo_memory.storage.transaction import Connection

OLDEST_POSTGRESQL = 15
OLDEST_PGVECTOR = (0, 8)
PROJECTION_TABLES = (
    "0002_projections.sql",
    "0004_live_records.sql",
    "0005_causal_links.sql",
    "0006_vector_outliers.sql",
    "0007_history_and_expiry.sql",
)
_LOCK = 0x6563686F  # "echo"
_APPEND_ONLY = {"audit_event": "SELECT, INSERT", "audit_payload": "SELECT, INSERT, DELETE", "migration": "SELECT"}


def known() -> list[str]:
    folder = resources.files("echo_memory.migrations")
    return sorted(file.name for file in folder.iterdir() if file.name.endswith(".sql"))


def pending(connection: Connection) -> list[str]:
    """The migrations that the database lacks. One that has others comes from a newer version, and is refused."""
    readable = connection.execute(
        """SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
           WHERE nspname = 'echo' AND relname = 'migration'
             AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"""
    ).rowcount
    applied = {name for (name,) in connection.execute("SELECT name FROM echo.migration")} if readable else set()
    if unknown := applied.difference(known()):
        raise Incompatible(
            f"the database was set up by a newer version of Echo Memory (migration {max(unknown)}): "
            "upgrade this installation"
        )
    return [name for name in known() if name not in applied]


def migrate(owner: Connection, application_role: str, *, again: tuple[str, ...] = ()) -> None:
    """Apply what is pending in one transaction, and then the migrations named by `again`."""
    _check_server(owner)
    with changing_schema(owner):
        _create_extension(owner)
        # CREATE SCHEMA IF NOT EXISTS needs the right to create schemas even when this one exists.
        if not owner.execute("SELECT FROM pg_namespace WHERE nspname = 'echo'").rowcount:
            owner.execute("CREATE SCHEMA echo")
        owner.execute(
            """CREATE TABLE IF NOT EXISTS echo.migration (
                   name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"""
        )
        for name in pending(owner):
            _apply(owner, name)
            owner.execute("INSERT INTO echo.migration (name) VALUES (%s)", [name])
        for name in again:
            _apply(owner, name)
        if citus.distributed(owner):
            citus.distribute(owner)
        _grant(owner, application_role)


@contextmanager
def changing_schema(owner: Connection) -> Iterator[None]:
    with owner.transaction():
        # Several processes may meet an empty database at once: the rest wait here, and then find nothing to do.
        owner.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        owner.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        citus.allow_schema_changes(owner)
        yield
    citus.prepare_shards(owner)


def vector_schema(connection: Connection) -> str:
    """The schema that pgvector is installed in, which hosted services choose for themselves."""
    found = connection.execute(
        """SELECT nspname, extversion, has_schema_privilege(n.oid, 'USAGE')
           FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'vector'"""
    ).fetchone()
    schema, version, usable = found or ("", "0", False)
    if tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
        raise Incompatible(
            f"the database needs pgvector 0.8 or newer, and has {version if found else 'none'}: "
            f"have its administrator run {'ALTER EXTENSION vector UPDATE' if found else 'CREATE EXTENSION vector'}"
        )
    if not usable:
        raise Incompatible(
            f"this role may not use the schema {schema}, which holds pgvector: "
            f"have the administrator run GRANT USAGE ON SCHEMA {schema} for it"
        )
    return str(schema)


def _check_server(connection: Connection) -> None:
    if (version := connection.info.server_version // 10_000) < OLDEST_POSTGRESQL:
        raise Incompatible(f"the server is PostgreSQL {version}: Echo Memory needs {OLDEST_POSTGRESQL} or newer")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise Incompatible(f"the database's encoding is {encoding}: create one with ENCODING 'UTF8'")


def _create_extension(connection: Connection) -> None:
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except (psycopg.ProgrammingError, psycopg.NotSupportedError, psycopg.errors.UndefinedFile) as error:
        raise Incompatible(
            f"pgvector is not set up in this database ({error.diag.message_primary}): "
            "have its administrator install pgvector 0.8 or newer and run CREATE EXTENSION vector"
        ) from error
    vector_schema(connection)


def _apply(connection: Connection, name: str) -> None:
    # A block runs its statements one by one. Citus passes some on with the whole of the message that they came in.
    connection.execute(sql.SQL("DO {}").format(f"BEGIN\n{_text(name)}\nEND"))


def _text(name: str) -> str:
    return resources.files("echo_memory.migrations").joinpath(name).read_text(encoding="utf-8")


def _grant(owner: Connection, role: str) -> None:
    """Let an application role that owns nothing use the schema, without the right to rewrite the log."""
    if owner.execute("SELECT WHERE current_user = %s", [role]).rowcount:
        return
    owner.execute(sql.SQL("GRANT USAGE ON SCHEMA echo TO {}").format(sql.Identifier(role)))
    for (table,) in owner.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'echo'").fetchall():
        rights = sql.SQL(_APPEND_ONLY.get(table, "SELECT, INSERT, UPDATE, DELETE"))
        owner.execute(
            sql.SQL("GRANT {} ON {} TO {}").format(rights, sql.Identifier("echo", table), sql.Identifier(role))
        )
