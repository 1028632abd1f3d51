"""Turns psycopg's errors into ours, each with its cause and remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import errors
from psycopg_pool import PoolTimeout

from echo_memory.errors import Damaged, EchoMemoryError, Incompatible, Unavailable

# Lost connections, deadlocks, shutdowns, and the time-outs by which a hosted server ends a transaction.
_PASSING = ("08", "40", "57P", "25P03", "25P04")


class Interrupted(Unavailable):
    """The transaction was cut short by something that a new attempt may not meet."""


@contextmanager
def explained(*, connected: bool = False) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if ours := _ours(error, connected):
            raise ours from error
        raise


def cause_of(error: psycopg.Error) -> str:
    return error.diag.message_primary or " ".join(str(error).split())


def _ours(error: psycopg.Error, connected: bool) -> EchoMemoryError | None:
    cause, state = cause_of(error), error.sqlstate or ""
    match error:
        case errors.UndefinedTable():
            return Incompatible(f"a table is missing ({cause}): run `echo-memory rebuild`")
        case errors.InsufficientPrivilege() | errors.ReadOnlySqlTransaction():
            return Incompatible(f"the database refused this role ({cause}): connect with one that has the right")
        case errors.DataCorrupted() | errors.IndexCorrupted():
            return Damaged(f"the database's files are damaged ({cause}): restore a backup into a new database")
        case errors.CharacterNotInRepertoire():  # all that is sent is valid, so these bytes were stored
            return Damaged(f"stored text is damaged ({cause}): run `echo-memory verify`")
        case errors.DiskFull():
            return Unavailable(f"the database's disk is full ({cause}): free some space, and try again")
        case PoolTimeout():
            return Unavailable("no database connection became free in time: try again")
        case psycopg.OperationalError() if not (connected or state):
            return Unavailable(f"cannot connect to the database ({cause}): check that it is running, and its URL")
    if state.startswith(_PASSING) or (isinstance(error, psycopg.OperationalError) and not state):
        return Interrupted(f"the database broke off ({cause}): it is safe to try again")
    if isinstance(error, psycopg.OperationalError):
        return Unavailable(f"the database could not do this ({cause}): try again when that is mended")
    return None
