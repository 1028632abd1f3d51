"""The embedded PostgreSQL server of one home: started on demand, and shared by all processes that use it.

Two file locks order everything, and the kernel frees both when their holders die, so neither can go stale.
`control.lock` is held while a process starts or stops the server. `alive.lock` is handed to PostgreSQL, whose
processes all inherit it: it is free exactly when the last of them is gone.
"""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from echo_memory.errors import Incompatible, InvalidInput, Unavailable
from echo_memory.storage import embedded_programs as programs
from echo_memory.storage import embedded_socket as sockets

if sys.platform != "win32":
    import fcntl

MAX_HOME_BYTES = 900  # PostgreSQL cuts paths at 1,024, and adds its own file names
MAX_LOG_BYTES = 1_000_000
PATIENCE_SECONDS = 120  # enough to replay a full WAL after a crash
TIDY_STOP_SECONDS = 20  # a server that is asked to stop just as it restarts after a crash never does

# Lines of postmaster.pid. The status is missing at first, then starting, ready and stopping.
SOCKET_FOLDER_LINE = 5
STATUS_LINE = 8


class EmbeddedServer:
    def __init__(self, home: Path) -> None:
        if sys.platform == "win32":
            raise InvalidInput(
                "the embedded database does not run on Windows: "
                "set ECHO_MEMORY_DATABASE_URL to a PostgreSQL server with pgvector"
            )
        self._home = _usable_path(home)
        self._folder = self._home / "postgres"
        self._data = self._folder / "data"
        self._log = self._folder / "server.log"
        self._alive = self._folder / "alive.lock"
        self._pid_file = self._data / "postmaster.pid"

    @property
    def running(self) -> bool:
        with self._explaining_failures():
            try:
                with self._alive.open("rb") as file:
                    return not _try_lock(file, fcntl.LOCK_SH)
            except FileNotFoundError:
                return False

    def start(self) -> str:
        """Make sure that the server is up, and return the URL of its database."""
        with self._explaining_failures():
            self._bound_log()
            if url := self._url():
                return url
            self._make_folders()
            with self._control():
                if url := self._await_start():
                    return url
                self._shut_down()
                return self._launch()

    def stop(self) -> bool:
        """Stop the server, wait until it is gone, and return whether it was running."""
        with self._explaining_failures():
            if not self._folder.exists():
                return False
            with self._control():
                was_running = self.running
                self._shut_down()
                return was_running

    def check_processor(self) -> None:
        """Name the cause, if the server has crashed since its start on an instruction that this processor lacks."""
        with contextlib.suppress(OSError):
            if b"was terminated by signal 4:" in self._log.read_bytes().rpartition(b"starting PostgreSQL")[2]:
                raise Incompatible(
                    "the embedded database's pgvector was built for a newer processor than this: set "
                    "ECHO_MEMORY_DATABASE_URL to a PostgreSQL of your own, and move any memory with backup and restore"
                )

    def _url(self) -> str | None:
        if self.running and self._pid_line(STATUS_LINE) == "ready":
            folder = Path(self._pid_line(SOCKET_FOLDER_LINE))
            if sockets.answers(folder):
                return sockets.url(folder)
        return None

    def _pid_line(self, number: int) -> str:
        try:
            return os.fsdecode(self._pid_file.read_bytes().split(b"\n")[number - 1]).rstrip()
        except (FileNotFoundError, IndexError):
            return ""

    def _await_start(self) -> str | None:
        """Let a start finish, also one that was begun by a process that has since been killed."""
        self._wait("start", lambda: not self.running or self._pid_line(STATUS_LINE) != "starting")
        return self._url()

    def _launch(self) -> str:
        with self._log.open("ab") as log, self._alive.open("ab") as alive:
            log_start = log.tell()
            self._wait("start", lambda: _try_lock(alive, fcntl.LOCK_EX))
            if self._data.exists() or programs.initialise(self._data, log, alive):
                programs.launch(self._data, sockets.make_folder(self._folder), log, alive)
        self._wait("start", lambda: not self.running or self._pid_line(STATUS_LINE) == "ready")
        if url := self._url():
            return url
        self._shut_down()
        raise Unavailable(f"the embedded database in {self._home} did not start: {self._why_not(log_start)}")

    def _why_not(self, log_start: int) -> str:
        logged = self._log.read_bytes()[log_start:].decode(errors="replace")
        if "No space left on device" in logged or not shutil.disk_usage(self._folder).free:
            return "its disk is full. Free some space, but delete nothing in that folder"
        return " | ".join(logged.splitlines()[-5:]) or "it could not even write its log"

    def _shut_down(self) -> None:
        deadline = time.monotonic() + TIDY_STOP_SECONDS
        self._wait("stop", lambda: not programs.interrupt(self._data, time.monotonic() > deadline) and not self.running)
        # PostgreSQL would take a recycled pid in its lock files for a living server.
        self._pid_file.unlink(missing_ok=True)
        sockets.clear_folders(self._folder)

    def _make_folders(self) -> None:
        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    @contextlib.contextmanager
    def _control(self) -> Iterator[None]:
        if self._folder.stat().st_uid != os.geteuid():
            raise InvalidInput(f"{self._folder} belongs to another user: run as that user, or set ECHO_MEMORY_HOME")
        self._folder.chmod(0o700)
        with (self._folder / "control.lock").open("ab") as file:
            self._wait("start or stop", lambda: _try_lock(file, fcntl.LOCK_EX))
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if another thread forked meanwhile

    def _bound_log(self) -> None:
        """The server logs only its own starts and failed connections, and each of those follows a start()."""
        with contextlib.suppress(FileNotFoundError):
            if self._log.stat().st_size > MAX_LOG_BYTES:
                os.truncate(self._log, 0)

    def _wait(self, action: str, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not done():
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"the embedded database did not {action} within {PATIENCE_SECONDS} s: see {self._log}"
                )
            time.sleep(0.005)

    @contextlib.contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"the embedded database in {self._home} cannot be used ({error}): "
                "fix that, or set ECHO_MEMORY_HOME to a writable folder with free space"
            ) from error


def _usable_path(home: Path) -> Path:
    if {"\0", "\n", "\r"} & set(str(home)):
        raise InvalidInput(f"the home {str(home)!r} has a line break or NUL: change ECHO_MEMORY_HOME")
    home = Path(os.path.realpath(home))
    if len(os.fsencode(home)) > MAX_HOME_BYTES:
        raise InvalidInput(f"the home's path is over {MAX_HOME_BYTES} bytes long: change ECHO_MEMORY_HOME")
    return home


def _try_lock(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
