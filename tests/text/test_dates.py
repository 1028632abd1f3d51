import time
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echo_memory.text.dates import format_time, parse_time
from echo_memory.text.periods import periods

NOW = datetime(2024, 10, 16, 23, 30, tzinfo=UTC)  # a Wednesday

SPELLINGS = {
    "2023-05-08T00:00:00Z": [
        *("2023-05-08", "20230508", "2023/5/8", " 8 MAY 2023\r\n", "May 8th, 2023", "Monday, 8 May 2023"),
        *("08-May-2023", "2023年5月8日", "2023-W19-1", "2023-05-07T24:00", 1683504000, "1683504000"),
    ],
    "2023-05-08T13:56:00Z": [
        *("2023-05-08t13:56z", "2023-05-08 13:56:00 UTC", "2023-05-08T15:56:00+02:00", "20230508T135600Z"),
        *("1:56 pm on 8 May, 2023", "Mon, 08 May 2023 08:56:00 -0500", "2023-05-08 15:56:00 +0200"),
        *("2023-05-08 13:56:00+00", datetime(2023, 5, 8, 13, 56)),
    ],
    "2023-05-08T00:00:00.500000Z": ["2023-05-08T00:00:00.5", "2023-05-08T00:00:00,500000000Z", 1683504000.5],
    "2024-01-01T00:00:00Z": ["2024", "2024-01", "January 2024", "01/01/2024"],
    "2024-02-13T00:00:00Z": ["13/02/2024", "2/13/2024", "13.02.2024"],
}


@pytest.fixture(params=["America/Los_Angeles", "Asia/Tokyo"])
def any_zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("expected", SPELLINGS)
def test_every_spelling_gives_the_same_time(expected, any_zone):
    assert {value: format_time(parse_time(value)) for value in SPELLINGS[expected]} == dict.fromkeys(
        SPELLINGS[expected], expected
    )


@pytest.mark.parametrize(
    "value",
    [
        *("01/02/2024", "1/2/24", "", "soon", "8 May", "2023-02-30", "20241301", "2023-05-08 25:00", "nan"),
        *("2023-05-08 10:00 EST", "2024.05", "0001-01-01T00:00+05:00", "1683504000000", "2023-05-08T10.5"),
        *(True, None, float("nan"), float("inf"), 1683504000000, 2024, 20240102),
    ],
)
def test_a_doubtful_time_is_refused_by_name_with_the_fix(value):
    with pytest.raises(ValueError, match="write it like 2024-01-02") as refusal:
        parse_time(value)
    assert repr(value) in str(refusal.value)


@settings(derandomize=True, deadline=None)
@given(st.datetimes(timezones=st.just(UTC)))
def test_a_formatted_time_parses_to_itself(moment):
    assert parse_time(format_time(moment)) == moment


PERIODS = """
in May 2023: 2023-05-01 2023-06-01 | on 8 May, 2023: 2023-05-08 2023-05-09
May 8th 2023?: 2023-05-08 2023-05-09
2023-05-08: 2023-05-08 2023-05-09 | in 2022.: 2022-01-01 2023-01-01 | last week: 2024-10-07 2024-10-14
yesterday: 2024-10-15 2024-10-16 | on Friday: 2024-10-11 2024-10-12
last Wednesday: 2024-10-09 2024-10-10
3 days ago: 2024-10-13 2024-10-14 | two months ago: 2024-08-01 2024-09-01
last summer: 2024-06-01 2024-09-01
in December: 2023-12-01 2024-01-01 | the past 7 days: 2024-10-09 2024-10-17
since March: 2024-03-01 2024-10-17
between 2019 and 2021: 2019-01-01 2022-01-01 | Q1 2023: 2023-01-01 2023-04-01
last weekend: 2024-10-12 2024-10-14
the last week of May 2023: 2023-05-01 2023-06-01 | May last year: 2023-05-01 2023-06-01
在2023年5月8日的会议: 2023-05-08 2023-05-09 | Monday 8 May 2023: 2023-05-08 2023-05-09
between August 11 and August 15 2023: 2023-08-11 2023-08-16
from March to May 2022: 2022-03-01 2022-06-01
the week before 8 May 2023: 2023-05-01 2023-05-09 | the Friday before 8 May 2023: 2023-05-01 2023-05-09
"""


@pytest.mark.parametrize("case", PERIODS.strip().replace("\n", " | ").split(" | "))
def test_a_query_names_a_period(case, any_zone):
    phrase, days = case.split(": ")
    assert periods(f"What happened {phrase}", NOW) == [tuple(map(parse_time, days.split()))]


@pytest.mark.parametrize(
    "query",
    ["may I march on", "port 2022", "v1.2.2023", "on 31 February 2023", "01/02/2024", "Python 3 may fail"],
)
def test_what_is_not_a_date_names_no_period(query):
    assert periods(query, NOW) == []
