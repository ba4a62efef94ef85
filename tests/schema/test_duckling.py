from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from srtop.schema.duckling import find_values
from srtop.schema.rasa_settings import DIMENSIONS

NOW = datetime(2026, 3, 11, 10, tzinfo=ZoneInfo("Europe/Oslo"))


def find_phrases(text, dimensions=DIMENSIONS):
    return [
        (match.dimension, text[match.start : match.end])
        for match in find_values(text, dimensions, NOW)
    ]


def find_value(text, dimension):
    (match,) = find_values(text, [dimension], NOW)
    return match.value


def build_point(day_and_hour, grain):
    return {"value": f"2026-03-{day_and_hour}:00:00.000+01:00", "grain": grain}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "pay $50, on Friday at 7pm for 2.",
            [("amount-of-money", "$50"), ("time", "on Friday at 7pm"), ("number", "2")],
        ),
        ("twenty-one nights, -3 or 1-2", [("number", n) for n in ("twenty-one", "-3", "1", "2")]),
        ("it's ada7@example.com.", [("email", "ada7@example.com")]),
        ("(see www.example.com/a?b=1)", [("url", "www.example.com/a?b=1")]),
        ("the third one", [("ordinal", "third"), ("number", "one")]),
        ("stay for 3 days", [("duration", "3 days")]),
        ("in 3 days", [("time", "in 3 days")]),
        ("on Saturdays at noon", [("time", "on Saturdays at noon")]),
        ("try 5 in GBP a lot", [("number", "5")]),
        ("2027", [("number", "2027")]),
        ("good morning, may I sit in the sun? I am having a nice day at the end", []),
    ],
)
def test_values_are_found_without_labels(text, expected):
    assert find_phrases(text) == expected


def test_only_a_requested_dimension_hides_a_number():
    assert find_phrases("$50 at 7pm", ["number", "time"]) == [("number", "50"), ("time", "at 7pm")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tomorrow", build_point("12T00", "day")),
        ("at 7", build_point("11T19", "hour")),
        ("in 2 hours", build_point("11T12", "minute")),
        ("next week", build_point("16T00", "week")),
        ("in March", build_point("01T00", "month")),
        (
            "from 3 to 5 pm",
            {"from": build_point("11T15", "hour"), "to": build_point("11T18", "hour")},
        ),
        ("tonight", {"from": build_point("11T18", "hour"), "to": build_point("12T00", "hour")}),
        ("after 5pm", {"from": build_point("11T17", "hour")}),
        ("before friday", {"to": build_point("13T00", "day")}),
    ],
)
def test_a_time_has_the_shape_of_ducklings(text, expected):
    expected = expected | {"type": "value" if "grain" in expected else "interval"}
    assert find_value(text, "time") == expected | {"values": [expected]}


@pytest.mark.parametrize(
    ("text", "dimension", "expected"),
    [
        ("50 dollars", "amount-of-money", {"value": 50, "unit": "$"}),
        ("20 euros", "amount-of-money", {"value": 20, "unit": "EUR"}),
        ("50 cents", "amount-of-money", {"value": 50, "unit": "cent"}),
        ("under £5", "amount-of-money", {"to": {"value": 5, "unit": "£"}, "type": "interval"}),
        ("21 degrees", "temperature", {"value": 21, "unit": "degree"}),
        ("70°F", "temperature", {"value": 70, "unit": "fahrenheit"}),
        ("5km", "distance", {"value": 5, "unit": "kilometre"}),
        ("two liters", "volume", {"value": 2, "unit": "litre"}),
        ("2 kg of sugar", "quantity", {"value": 2000, "unit": "gram", "product": "sugar"}),
        ("+1 (650) 123-4567", "phone-number", {"value": "(+1) 6501234567"}),
        (
            "an hour and a half",
            "duration",
            {
                "value": 90,
                "minute": 90,
                "unit": "minute",
                "normalized": {"value": 5400, "unit": "second"},
            },
        ),
    ],
)
def test_other_values_have_the_shape_of_ducklings(text, dimension, expected):
    assert find_value(text, dimension) == {"type": "value"} | expected


def test_a_card_number_needs_its_checksum():
    value = find_value("4111-1111-1111-1111 or 4111-1111-1111-1112", "credit-card-number")
    assert value == {"value": "4111111111111111", "issuer": "visa"}
