"""A pool of connections that opens on first use, and again after the server was restarted."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg import errors, pq, sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8BinaryDumper
from psycopg_pool import ConnectionPool, PoolTimeout

from echo_memory import forks
from echo_memory.errors import Incompatible, InvalidInput
from echo_memory.settings import Settings
from echo_memory.storage import citus, migrate
from echo_memory.storage.embedded import EmbeddedServer
from echo_memory.storage.failures import Interrupted, cause_of, explained
from echo_memory.storage.transaction import Connection, Transaction

T = TypeVar("T")

POOL_SIZE = 8
ATTEMPTS = 3
CONNECT_SECONDS = 10

# Every statement here is an index look-up of a few rows. These settings keep a plan that was made for a small
# table from becoming a scan of a large one. They are local, as a pooler may give the session to someone else.
_SETTINGS = """
    SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL random_page_cost = 1.1; SET LOCAL plan_cache_mode = {plans}; SET LOCAL jit = off;
    SET LOCAL search_path = echo, {vector}"""
# On a server that we did not configure: an acknowledged write must survive a crash, and a writer whose machine has
# vanished must not hold its space's lock for the two hours that TCP waits by default.
_WRITE_SETTINGS = """;
    SET LOCAL synchronous_commit = {commit}; SET LOCAL tcp_user_timeout = 30000;
    SET LOCAL tcp_keepalives_idle = 10; SET LOCAL tcp_keepalives_interval = 5; SET LOCAL tcp_keepalives_count = 4"""
# Unless the URL has its own. Likewise, a call to a machine that has vanished is given up after half a minute.
_TIME_OUTS = {
    "connect_timeout": CONNECT_SECONDS,
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED;"

# After an unescaped @ or /, the rest of a password is read as host, port or database, which errors then quote.
_STRAY_AT = re.compile(r"\w+://(?:[^/@]*@[^/?]*|[^/]*/[^?]*)@")
_PORTS = re.compile(r"[\d,]*")

# psycopg and its pool log what `Database` then reports as an error, or recovers from.
logging.getLogger("psycopg").setLevel(logging.ERROR)


class Database:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.embedded = None if settings.database_url else EmbeddedServer(settings.home)
        self._citus_prelude = self._local_settings = self._write_settings = ""
        self._closed = False
        forks.in_each_process(self, Database._set_up)  # a child that used its parent's sockets would get its replies

    def _set_up(self) -> None:
        self._opening = threading.Lock()
        self._pool: ConnectionPool[Connection] | None = None

    def url(self) -> str:
        """Where the database is, password included. Starts the embedded server if need be."""
        return self.embedded.start() if self.embedded else str(self._settings.database_url)

    def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` on one snapshot, again from the start if the connection is lost."""
        return self._run(work, write=False)

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` and commit it, again from the start if the connection is lost.

        The reply to a COMMIT can be lost too, so `work` must be safe to repeat after it has succeeded.
        """
        return self._run(work, write=True)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Transaction]:
        """One attempt at a transaction, for work that cannot be repeated, such as streaming."""
        pool = self._open()
        with explained(connected=True):
            try:
                connection = pool.getconn()
            except PoolTimeout:  # it may have given up on a server that was away
                self._discard(pool)
                raise
            try:
                self._begin(connection, write)
                yield Transaction(connection)
                if connection.info.transaction_status == pq.TransactionStatus.INERROR:
                    raise RuntimeError("a statement's failure was ignored")  # COMMIT would roll back, and not say so
                connection.commit()
            except BaseException:
                if connection.pgconn.pipeline_status:  # Ctrl-C came as it entered or left that mode, and it is stuck
                    connection.close()
                with suppress(psycopg.Error):
                    connection.rollback()
                raise
            finally:
                if connection.broken:  # the server went away, so the pool's other connections are dead too
                    self._discard(pool)
                pool.putconn(connection)

    def recreate_projection_tables(self) -> None:
        """Make again whatever tables and indexes of the projections were dropped."""
        with explained(), self._connect() as connection:
            self._migrate(connection, again=migrate.PROJECTION_TABLES)

    def distribute(self, shards: int | None) -> citus.Distribution:
        self._open()  # migrates
        with self.as_owner() as owner, migrate.changing_schema(owner):
            return citus.distribute(owner, shards)

    @contextmanager
    def as_owner(self) -> Iterator[Connection]:
        """A connection that may change the schema, outside any transaction."""
        with explained(), self._connect(self._settings.owner_url) as owner:
            yield owner

    def check_processor(self) -> None:
        if self.embedded:
            self.embedded.check_processor()

    def close(self) -> None:
        self._closed = True
        if pool := self._pool:
            self._discard(pool)

    def _begin(self, connection: Connection, write: bool) -> None:
        begin = _BEGIN_WRITE if write else _BEGIN_READ
        if self._citus_prelude:  # Citus passes on the whole message that holds a SET, so BEGIN must come in another
            connection.execute(begin + self._citus_prelude, prepare=False)
            begin = ""
        connection.execute(begin + self._local_settings + (self._write_settings if write else ""), prepare=False)

    def _run(self, work: Callable[[Transaction], T], *, write: bool) -> T:
        for _ in range(ATTEMPTS - 1):
            with suppress(Interrupted), self.transaction(write=write) as transaction:
                return work(transaction)
        with self.transaction(write=write) as transaction:
            return work(transaction)

    def _open(self) -> ConnectionPool[Connection]:
        if pool := self._pool:
            return pool
        forks.refuse_if_torn()
        with self._opening:
            if self._closed:
                raise InvalidInput("this memory has been closed: open a new one")
            if not self._pool:
                self._pool = self._new_pool()
            return self._pool

    def _new_pool(self) -> ConnectionPool[Connection]:
        # A pool connects in the background and can only report a time-out, so the first connection is made here.
        with explained(), self._connect() as connection:
            if migrate.pending(connection):
                self._migrate(connection)
            schema = sql.Identifier(migrate.vector_schema(connection))
            self._citus_prelude = citus.prelude(connection)
            plans = "auto" if self._citus_prelude else "force_generic_plan"  # Citus routes a statement by its values
            self._local_settings = sql.SQL(_SETTINGS).format(plans=plans, vector=schema).as_string(connection)
            if not self.embedded:
                ((commit,),) = connection.execute("SHOW synchronous_commit")
                self._write_settings = _WRITE_SETTINGS.format(commit="on" if commit == "off" else commit)
            # A pooler invents the process id that it reports, and cannot be relied on to keep prepared statements.
            direct = connection.execute("SELECT WHERE pg_backend_pid() = %s", [connection.info.backend_pid]).rowcount
        return ConnectionPool(
            self.url,
            kwargs=self._options(self.url()) | {"prepare_threshold": 0 if direct else None},
            configure=_configure,
            min_size=1,
            max_size=POOL_SIZE,
            num_workers=1,
            reconnect_timeout=CONNECT_SECONDS,
            open=True,
        )

    def _migrate(self, connection: Connection, again: tuple[str, ...] = ()) -> None:
        ((role,),) = connection.execute("SELECT current_user")
        try:
            with self._connect(self._settings.owner_url) as owner:
                migrate.migrate(owner, role, again=again)
        except (errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction) as error:
            raise Incompatible(
                f"the schema echo must be set up, which this role may not do ({cause_of(error)}): "
                "set ECHO_MEMORY_OWNER_URL to a role that may"
            ) from error
        except psycopg.OperationalError:
            self._connect().close()  # by then, a crash in pgvector's set-up has been logged
            self.check_processor()
            raise

    def _connect(self, other_url: str | None = None) -> Connection:
        """Waits for a server that is starting or recovering, but not for one that is not there."""
        deadline = time.monotonic() + CONNECT_SECONDS
        while True:
            url = other_url or self.url()
            try:
                return psycopg.connect(url, **self._options(url), prepare_threshold=None)
            except psycopg.OperationalError:
                ours = self.embedded and not other_url
                if time.monotonic() > deadline or not (ours or pq.PGconn.ping(url.encode()) == pq.Ping.REJECT):
                    raise
            time.sleep(0.05)

    def _options(self, url: str) -> dict[str, Any]:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.ProgrammingError, UnicodeError):  # its message would quote the password
            given = None
        if given is None or _STRAY_AT.match(url) or not _PORTS.fullmatch(str(given.get("port", ""))):
            raise InvalidInput(
                "ECHO_MEMORY_DATABASE_URL or ECHO_MEMORY_OWNER_URL is not a PostgreSQL URL: write it as "
                "postgresql://user:password@host:5432/database, with @, / and % in a password as %40, %2F and %25"
            )
        return {
            "autocommit": True,
            "client_encoding": "UTF8",
            "fallback_application_name": "echo-memory",
            **{name: given.get(name, value) for name, value in _TIME_OUTS.items()},
        }

    def _discard(self, pool: ConnectionPool[Connection]) -> None:
        with self._opening:
            if self._pool is pool:
                self._pool = None
        pool.close(timeout=1)


def _configure(connection: Connection) -> None:
    # By default an int's type depends on its size, and each mix of types would be prepared anew.
    connection.adapters.register_dumper(int, Int8BinaryDumper)
