"""Times as arguments and in replies, all in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from echo_memory.text.periods import MONTH, WEEKDAY, month_and_day, month_number

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_SECONDS = 1e11  # as seconds the year 5138, as milliseconds 1973
_MAX_LENGTH = 80
_ADVICE = "write it like 2024-01-02 or 2024-01-02T15:04:05Z, or as Unix seconds"

_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:e\+?\d+)?")
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:(?:0[1-9]|1[0-2])[0-3]\d)?")
_CLOCK = re.compile(
    r"(?:(?<=\d)t|\bat |(?<![\d:+-]))(?P<hour>\d\d?)(?=:| ?[ap]\.?m\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?)?(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?(?:z|utc|gmt))?(?: ?(?P<offset>[-+]\d\d?(?::?\d\d)?)\b)?(?: on\b)?"
)
_WEEKDAY = re.compile(rf"^(?:{WEEKDAY}|mon|tues?|wed|thur?s?|fri|sat|sun)\b")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = (
    r"(?P<year>\d{4})(?:[-/. 年] ?(?P<month>\d\d?)(?:[-/. 月] ?(?P<day>\d\d?)日?)?)?",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?:{_DAY}(?: of |[-/. ]*))?(?P<month>{MONTH})[-/. ]*(?P<year>\d{{4}})",
    rf"(?P<month>{MONTH})[-/. ]*{_DAY}[-/. ]+(?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})[-/. ](?P<month>{MONTH})[-/. ]{_DAY}",
)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")


def parse_time(value: str | int | float | datetime) -> datetime:
    """The moment that a value names, in UTC. Without a zone it is UTC; "2024" is the start of that year.

    Raises ValueError if the value is not a time, or could be more than one.
    """
    try:
        if isinstance(value, str):
            moment = _from_text(value)
        elif isinstance(value, datetime):
            moment = value
        else:
            moment = _from_number(value)
        return _in_utc(moment)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{value!r:.{_MAX_LENGTH}} is not a usable time: {error}; {_ADVICE}") from None


def format_time(moment: datetime) -> str:
    """ISO 8601 in UTC, with a fraction only if there is one."""
    return _in_utc(moment).isoformat().removesuffix("+00:00") + "Z"


def _in_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC) if moment.utcoffset() is None else moment.astimezone(UTC)


def _from_number(seconds: float) -> datetime:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or seconds != seconds:
        raise ValueError("it is neither text nor a number")
    if abs(seconds) >= _MAX_SECONDS:
        raise ValueError("it is out of range for Unix seconds (divide milliseconds by 1000)")
    if isinstance(seconds, int) and _COMPACT_DATE.fullmatch(str(seconds)):
        raise ValueError("as a number it could be a date or Unix seconds")
    return _EPOCH + timedelta(seconds=seconds)


def _from_text(value: str) -> datetime:
    text = " ".join(value.replace("\ufeff", "").lower().split())
    if len(text) > _MAX_LENGTH:
        raise ValueError("it is too long")
    if _NUMBER.fullmatch(text):
        if not (text.isdigit() and len(text) in (4, 8)):
            if re.fullmatch(r"\d{4}\.\d\d?", text):
                raise ValueError("it could be a month or Unix seconds")
            return _from_number(float(text))
        if len(text) == 8 and not text.startswith(("1", "20")):
            return _from_number(float(text))
    # `fromisoformat` takes any character between date and time, and would read an offset as a time.
    elif re.fullmatch(r"[-\dw]{7,10}(?:[t ]\d[-+\d:.,z]*)?", text) and not re.search(r"[t ]\d\d(:\d\d)?[.,]", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    clock = _CLOCK.search(text)
    if clock is None:
        return _date(text)
    return _date(f"{text[: clock.start()]} {text[clock.end() :]}") + _since_midnight(clock)


def _date(text: str) -> datetime:
    text = " ".join(_WEEKDAY.sub("", text).replace(",", " ").split())
    for pattern in _DATES:
        if date := re.fullmatch(pattern, text):
            return datetime(int(date["year"]), month_number(date["month"] or "1"), int(date["day"] or 1))
    if date := _YEAR_LAST.fullmatch(text):
        month, day = month_and_day(int(date[1]), int(date[2]))
        return datetime(int(date[3]), month, day)
    raise ValueError("its spelling or time zone is not known")


def _since_midnight(clock: re.Match[str]) -> timedelta:
    """The time from midnight UTC of the date beside it."""
    hour, minute, second = (int(clock[field] or 0) for field in ("hour", "minute", "second"))
    if minute > 59 or second > 60 or (hour, minute, second) > (24, 0, 0) or (clock["half"] and hour > 12):
        raise ValueError("there is no such time of day")
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    fraction = int((clock["fraction"] or ".")[1:7].ljust(6, "0"))
    return timedelta(hours=hour, minutes=minute, seconds=second, microseconds=fraction) - _offset(clock["offset"])


def _offset(text: str | None) -> timedelta:
    if text is None:
        return timedelta()
    digits = text[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    if hours > 23 or minutes > 59:
        raise ValueError("there is no such offset from UTC")
    return timedelta(hours=hours, minutes=minutes) * (-1 if text[0] == "-" else 1)
