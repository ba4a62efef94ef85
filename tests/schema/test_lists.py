"""Matching list entries, exactly and with a typo."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from srtop import SrtopError
from srtop.schema.lists import MAX_REQUEST_ENTRIES, ListMatcher
from srtop.text import segment_words

MATCHER = ListMatcher(
    {
        "room": ["kitchen", "Room 12", {"value": "living_room", "texts": ["living room"]}],
        "device": ["lamp", "desk lamp", "Wi-Fi", "lower", "Café"],
        "contact": ["Maria", "Marta"],
    }
)


def find_texts(matcher, text):
    words = segment_words(text)
    return {
        (name, text[words[start][0] : words[end - 1][1]], is_exact)
        for name, start, end, is_exact in matcher.find_matches(text, words)
    }


def test_entries_are_found_as_whole_words():
    assert find_texts(MATCHER, "a kitchen, clamps, DESK lamp and wi-fi in the livng room") == {
        ("room", "kitchen", True),
        ("device", "DESK lamp", True),
        ("device", "lamp", True),
        ("device", "wi-fi", True),
        ("room", "livng room", False),
    }
    assert find_texts(MATCHER, "") == set()


@pytest.mark.parametrize(
    ("list_name", "text", "expected"),
    [
        ("room", "Living  Room", "living_room"),
        ("room", "living_room", "living_room"),
        ("room", "rom 12", "Room 12"),
        ("room", "room 13", None),
        ("room", "kichn", None),
        ("room", "lamp", None),
        ("device", "wifi", "Wi-Fi"),
        ("device", "cafe\u0301", "Café"),
        ("device", "lump", None),
        ("device", "power", None),
        ("contact", "Marta", "Marta"),
        ("contact", "Marja", None),
    ],
)
def test_a_text_resolves_to_one_value(list_name, text, expected):
    assert MATCHER.resolve_entry(list_name, text) == expected


@given(st.text("abc", min_size=7, max_size=12), st.booleans())
def test_every_single_typo_is_matched(entry, is_stored):
    lists = {"name": [entry]}
    matcher = (
        ListMatcher(lists) if is_stored else ListMatcher({"name": []}).with_request_lists(lists)
    )
    for index in range(len(entry) + 1):
        head, tail = entry[:index], entry[index:]
        for typo in (tail[1:], "x" + tail, "x" + tail[1:], tail[1:2] + tail[:1] + tail[2:]):
            assert matcher.resolve_entry("name", head + typo) == entry
            assert find_texts(matcher, head + typo) == {("name", head + typo, typo == tail)}


def test_request_lists_add_to_stored_lists_for_one_request():
    lists = {"room": ["attic", "bunk 21", {"value": "k1", "texts": ["kitchen"]}]}
    matcher = MATCHER.with_request_lists(lists)
    resolved = [matcher.resolve_entry("room", text) for text in ("atic", "kitchn", "room 12")]
    assert resolved == ["attic", "k1", "Room 12"]
    assert matcher.resolve_entry("room", "bunk 22") is None
    assert find_texts(matcher, "the attic") == {("room", "attic", True)}
    for other in (MATCHER, MATCHER.with_request_lists({"room": ["cellar"]})):
        assert find_texts(other, "the attic") == set()
        assert other.resolve_entry("room", "kitchen") == "kitchen"


def test_a_null_character_does_not_misalign_entries():
    assert ListMatcher({"name": ["a\0b", "c"]}).resolve_entry("name", "c") == "c"


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        (["a"], "must map names"),
        ({"rooms": []}, "no list 'rooms'.*room, device"),
        ({"room": "attic"}, "must be an array"),
        ({"room": [1]}, "invalid entry 1"),
        ({"room": [{"value": 1, "texts": ["a"]}]}, "invalid entry 1"),
        ({"room": [{"value": "a", "texts": "b"}]}, "invalid entry"),
        ({"room": ["a" * 201]}, "at most 200 characters"),
        ({"room": ["a"] * MAX_REQUEST_ENTRIES, "device": ["b"]}, "limit of 10,000"),
        ({"room": [{"value": "a", "texts": ["b"] * 10_001}]}, "limit of 10,000"),
    ],
)
def test_invalid_request_lists_are_refused(lists, message):
    with pytest.raises(SrtopError, match=message):
        MATCHER.with_request_lists(lists)
