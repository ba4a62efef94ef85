"""`srtop.resolve`: each type, the calendar's edge cases, and texts that must give None."""

import subprocess
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st

from srtop import SrtopError, resolve
from srtop.schema.values import MAX_PHRASE_LENGTH, VALUE_TYPES

WEDNESDAY = datetime(2026, 3, 11, 10)


def resolve_all(cases, value_type):
    return {text: resolve(text, value_type, now=WEDNESDAY) for text in cases}


def expand_instant(value):
    """Complete "03-12T07:30" to a value in 2026 and UTC, and a pair to a range."""
    if isinstance(value, tuple):
        return dict(zip(("start", "end"), map(expand_instant, value), strict=True))
    if value is None:
        return None
    return ("2026-" if value[2] == "-" else "") + value + (":00+00:00" if "T" in value else "")


def test_numbers():
    cases = {
        "to 40": 40,
        "a hundred and five": 105,
        "twenty-one thousand, three hundred": 21_300,
        "minus three point oh five": -3.05,
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "12 345": 12_345,
        "1½": 1.5,
        "two and a half million": 2_500_000,
        "a million and a half": 1_500_000,
        "half a dozen": 6,
        "three quarters": 0.75,
        "a couple of": 2,
        "zero": 0,
    } | dict.fromkeys(["", "one two", "twenty fifth", "5 apples", "1/0", "10²", "5-6", "1,2,3"])
    assert resolve_all(cases, "number") == cases


def test_ordinals():
    cases = {"the third one": 3, "22nd": 22, "one hundred and first": 101, "hundredth": 100}
    cases |= dict.fromkeys(["3", "last", "first second", "1.5th"])
    assert resolve_all(cases, "ordinal") == cases


def test_durations():
    cases = {
        "for 10 minutes": 600,
        "2 hours 15 minutes": 8100,
        "1h30": 5400,
        "an hour and a half": 5400,
        "two and a half minutes": 150,
        "a quarter of an hour": 900,
        "three quarters of an hour": 2700,
        "forty five second": 45,
        "a 10-minute": 600,
        "an extra 5 mins": 300,
        "ten more minutes": 600,
        "for the next hour": 3600,
        "1:02:03": 3723,
        "0.5 s": 0.5,
        "0 seconds": 0,
    } | dict.fromkeys(
        ["10", "minutes", "a few minutes", "5-10 minutes", "5 minutes 2 hours", "2 days ago"]
    )
    assert resolve_all(cases, "duration") == cases


def test_dates_and_times():
    cases = {
        "now": "03-11T10:00",
        "at 7 am tomorrow": "03-12T07:00",
        "tomorrow at half past seven": "03-12T07:30",
        "tomorrow at 3": "03-12T15:00",
        "for 7": "03-11T19:00",
        "for 10 am": "03-12T10:00",
        "3 p . m .": "03-11T15:00",
        "9 a.m.": "03-12T09:00",
        "6 : 30 pm": "03-11T18:30",
        "quarter to twelve pm": "03-11T11:45",
        "seven oh five this evening": "03-11T19:05",
        "5 pm tonight": "03-11T17:00",
        "tonight at 1": "03-12T01:00",
        "Friday at midnight": "03-14T00:00",
        "Wednesday at 9 am": "03-18T09:00",
        "on Friday": "03-13",
        "next Friday": "03-20",
        "last Monday": "03-02",
        "the day after tomorrow": "03-13",
        "a week from Friday at noon": "03-20T12:00",
        "in two days at 5 pm": "03-13T17:00",
        "in an hour and a half": "03-11T11:30",
        "3 days ago": "03-08",
        "the 5th": "04-05",
        "March 1": "2027-03-01",
        "Feb 29": "2028-02-29",
        "June fifth twenty thirty": "2030-06-05",
        "4/5/2027": "2027-04-05",
        "4.5.2027": "2027-05-04",
        "2026-07-01T09:00:00+02:00": "07-01T07:00",
        "the last Friday of May": "05-29",
        "end of the month": "03-31",
        "Good Friday": "04-03",
        "New Year's Eve": "12-31",
    }
    assert resolve_all(cases, "datetime") == {k: expand_instant(v) for k, v in cases.items()}


def test_ranges():
    cases = {
        "this weekend": ("03-14", "03-15"),
        "next week": ("03-16", "03-22"),
        "in August": ("08-01", "08-31"),
        "tomorrow morning": ("03-12T06:00", "03-12T12:00"),
        "overnight": ("03-11T22:00", "03-12T06:00"),
        "later today": ("03-11T10:00", "03-12T00:00"),
        "for the next 3 days": ("03-11", "03-14"),
        "from 3 to 5 pm tomorrow": ("03-12T15:00", "03-12T17:00"),
        "5 to 7 pm": ("03-11T17:00", "03-11T19:00"),
        "Friday from 9 to 5": ("03-13T09:00", "03-13T17:00"),
        "10 pm to 2 am": ("03-11T22:00", "03-12T02:00"),
        "Mon-Fri": ("03-16", "03-20"),
        "between June 5 and 7": ("06-05", "06-07"),
        "Dec 30 through Jan 2": ("12-30", "2027-01-02"),
        "after 5 pm": ("03-11T17:00", None),
        "until Friday": ("03-11", "03-13"),
    }
    assert resolve_all(cases, "datetime") == {k: expand_instant(v) for k, v in cases.items()}


def test_a_datetime_accounts_for_its_whole_text():
    cases = dict.fromkeys(
        [
            *("tomorrow at half past banana", "tomorrow at", "7 am and 8 am", "for 10 minutes"),
            *("February 30", "Monday March 12 2026", "13 am", "25:00", "7 pm in the morning"),
            *("every Monday", "Mondays", "Monday to Friday at 6", "5 pm EST", "not tomorrow"),
            *("today tomorrow", "in 99999999999 years", "next week at 5", "in 5"),
        ]
    )
    assert resolve_all(cases, "datetime") == cases


@pytest.mark.parametrize(
    ("now", "text", "expected"),
    [
        # In Oslo, 2026-03-29 has no 02:00 to 03:00, and 2026-10-25 has that hour twice.
        ("2026-03-28T12:00", "tomorrow at noon", "2026-03-29T12:00:00+02:00"),
        ("2026-03-28T12:00", "in 24 hours", "2026-03-29T13:00:00+02:00"),
        ("2026-03-28T12:00", "tomorrow at 2:30 am", "2026-03-29T03:30:00+02:00"),
        ("2026-10-24T12:00", "tomorrow at 2:30 am", "2026-10-25T02:30:00+02:00"),
        ("2026-10-25T02:45+02:00", "2:30 am", "2026-10-25T02:30:00+01:00"),
        ("2026-10-25T02:45+02:00", "in 30 minutes", "2026-10-25T02:15:00+01:00"),
        ("2026-10-25T02:15+01:00", "in 10 minutes", "2026-10-25T02:25:00+01:00"),
        ("2026-12-31T23:50", "in 20 minutes", "2027-01-01T00:10:00+01:00"),
        ("2026-12-31T12:00", "next Monday", "2027-01-04"),
        ("2026-12-31T23:30Z", "today", "2027-01-01"),
        ("2027-01-31T12:00", "in a month", "2027-02-28"),
    ],
)
def test_daylight_saving_changes_and_year_ends(now, text, expected):
    assert resolve(text, "datetime", datetime.fromisoformat(now), "Europe/Oslo") == expected


def test_now_is_converted_to_the_timezone_and_defaults_to_the_current_time():
    now = datetime(2026, 6, 1, 20, tzinfo=ZoneInfo("America/New_York"))
    assert resolve("at 7 am", "datetime", now, "Asia/Kolkata") == "2026-06-02T07:00:00+05:30"
    start = datetime.now(UTC).replace(microsecond=0)
    assert start <= datetime.fromisoformat(resolve("now", "datetime")) <= datetime.now(UTC)


def test_recurrences():
    cases = {
        "every weekday at 7": "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYHOUR=7;BYMINUTE=0",
        "at 6:30 pm on Mondays and Fridays": "FREQ=WEEKLY;BYDAY=MO,FR;BYHOUR=18;BYMINUTE=30",
        "every other Tuesday": "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU",
        "every night at 10": "FREQ=DAILY;BYHOUR=22;BYMINUTE=0",
        "every half hour": "FREQ=MINUTELY;INTERVAL=30",
        "monthly": "FREQ=MONTHLY",
    }
    assert all(rrulestr(rule, dtstart=WEDNESDAY).after(WEDNESDAY) for rule in cases.values())
    cases |= dict.fromkeys(["Monday", "5 minutes", "every day except Friday", "every 0 days"])
    assert resolve_all(cases, "recurrence") == cases


def test_money():
    cases = {
        "$12.50": (12.5, "USD"),
        "twelve dollars and fifty cents": (12.5, "USD"),
        "a dollar fifty": (1.5, "USD"),
        "$5 CAD": (5, "CAD"),
        "€2.5m": (2_500_000, "EUR"),
        "for 300 Norwegian kroner": (300, "NOK"),
        "3 euros": (3, "EUR"),
        "500 yen": (500, "JPY"),
        "ten pesos": (10, None),
        "50p": (0.5, "GBP"),
        "-$20": (-20, "USD"),
        "40": (40, None),
    }
    expected = {
        text: {"amount": amount, "currency": code} for text, (amount, code) in cases.items()
    } | dict.fromkeys(["dollars", "5 dollars 6 euros", "$5 $6", "2 cups", "$5 or $6", "$5-10"])
    assert resolve_all(expected, "money") == expected


def test_temperatures():
    cases = {
        "to 21 degrees": {"degrees": 21, "unit": None},
        "-3.5°C": {"degrees": -3.5, "unit": "celsius"},
        "seventy two fahrenheit": {"degrees": 72, "unit": "fahrenheit"},
        "ten degrees below zero": {"degrees": -10, "unit": None},
    } | dict.fromkeys(["degrees", "20 degrees warmer"])
    assert resolve_all(cases, "temperature") == cases


def test_addresses():
    cases = {"Ada+x@example.org": "Ada+x@example.org", "ada at example dot org": "ada@example.org"}
    cases |= dict.fromkeys(["ada@example", "mail ada@example.org", "a..b@example.org"])
    assert resolve_all(cases, "email") == cases
    cases = {"https://example.org:80/a?b=c": "https://example.org:80/a?b=c"}
    cases |= {"example dot org slash docs": "example.org/docs"}
    cases |= dict.fromkeys(["example", "3.14", "javascript:alert(1)", "see example.org"])
    assert resolve_all(cases, "url") == cases


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("7", "date"), "Unknown value type 'date'.*datetime"),
        (("7", "number", None, "Oslo"), "Unknown timezone 'Oslo'.*Europe/Oslo"),
        (("7", "number", None, "Europe"), "Unknown timezone"),
        (("7", "number", None, "../UTC"), "Unknown timezone"),
        (("7", "number", "2026-01-01"), "now must be a datetime"),
        (("7", "number", datetime.max), "now must be in a year"),
        ((7, "number"), "text must be a string"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(SrtopError, match=message):
        resolve(*arguments)


def test_a_text_over_the_length_limit_is_unresolved():
    assert resolve("7".rjust(MAX_PHRASE_LENGTH), "number") == 7
    assert resolve("7".rjust(MAX_PHRASE_LENGTH + 1), "number") is None


WORDS = """0 1 5 12 31 2026 1.5 .5 ½ ² ٣ : / - , . $ a and half to from in of after ago next last
    the every second hour day week month may friday noon pm night end now point million cents th"""


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join) | st.text())
def test_no_text_raises(text):
    for value_type in VALUE_TYPES:
        assert isinstance(resolve(text, value_type, WEDNESDAY), str | int | float | dict | None)


def test_resolve_imports_no_large_library():
    code = "import srtop, sys; srtop.resolve('noon', 'datetime'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"babel", "numpy", "pyarrow", "pydantic", "ray", "torch"}.intersection(modules)
