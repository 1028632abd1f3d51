"""A worker's daily jobs: a backup with rotation, and then a prune."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from echo_memory.errors import EchoMemoryError, InvalidInput

BACKUP_AT, PRUNE_AT = timedelta(hours=2), timedelta(hours=3)  # in UTC
DAILY_FILES, WEEKLY_FILES = 30, 12
RETRY = timedelta(minutes=15)
POLL_SECONDS = 20  # the clock is asked again and again, as a machine may sleep through a long wait

_DAILY = "daily-[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].jsonl.gz"
_WEEKLY = "weekly-[0-9][0-9][0-9][0-9]-W[0-9][0-9].jsonl.gz"

_log = logging.getLogger(__name__)


class Daily:
    """A worker that starts late does at once what was last due, so a machine that is off at night has backups too."""

    def __init__(self, folder: Path, back_up: Callable[[Path], object], prune: Callable[[], object] | None) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInput(f"{folder} cannot be the folder for backups ({error.strerror}): name another") from None
        self._folder, self._back_up, self._prune = folder, back_up, prune
        self._backed_up: date | None = None
        self._pruned: date | None = None
        self._failed_at = datetime.min.replace(tzinfo=UTC)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.do_what_is_due(datetime.now(UTC))
            stop.wait(POLL_SECONDS)

    def do_what_is_due(self, now: datetime) -> None:
        if self._failed_at <= now < self._failed_at + RETRY:
            return
        day, job = (now - BACKUP_AT).date(), "backup"
        try:
            if self._backed_up != day:
                self._archive(day)
                self._backed_up = day
            if self._prune and self._pruned != day and now >= datetime.combine(day, time(), UTC) + PRUNE_AT:
                job = "prune"
                self._prune()
                self._pruned = day
        except Exception as error:  # whatever it was, tomorrow's backup must still be made
            self._failed_at = now
            expected = isinstance(error, EchoMemoryError | OSError)
            _log.error("the daily %s failed, and will be tried again: %s", job, error, exc_info=not expected)

    def _archive(self, day: date) -> None:
        daily, weekly = self._folder / f"daily-{day}.jsonl.gz", self._folder / f"weekly-{day:%G-W%V}.jsonl.gz"
        self._back_up(daily)
        if not weekly.exists():
            self._back_up(weekly)
        for newest, pattern, kept in ((daily, _DAILY, DAILY_FILES), (weekly, _WEEKLY, WEEKLY_FILES)):
            # After the clock has stepped back, the newest file does not have the latest date.
            for old in sorted(file for file in self._folder.glob(pattern) if file <= newest)[:-kept]:
                old.unlink(missing_ok=True)
