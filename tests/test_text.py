import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srtop.errors import TreeError
from srtop.text import locate_tokens, segment_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Bath-on-Avon, 7:15am?", "Bath - on - Avon , 7 : 15 am ?"),
        ("東京の天気", "東 京 の 天 気"),
        ("मुंबई में मौसम", "मुंबई में मौसम"),
        ("ที่นี่", "ที่ นี่"),
        ("cre\u0300me\u00a0bru\u0302le\u0301e", "cre\u0300me bru\u0302le\u0301e"),
        ("👩‍👩‍👧☀️hi", "👩‍👩‍👧 ☀️ hi"),
        ("\ufeff wind \u200b\x00 soft\u00adware\u2028", "wind soft\u00adware"),
    ],
)
def test_words(text, words):
    assert [text[start:end] for start, end in segment_words(text)] == words.split(" ")


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_words_are_in_order_and_cover_everything_visible(text):
    spans = segment_words(text)
    assert all(left[1] <= right[0] for left, right in pairwise(spans))
    covered = {offset for span in spans for offset in range(*span)}
    for offset, character in enumerate(text):
        assert offset in covered or unicodedata.category(character)[0] in "ZC"


def test_a_repeated_token_is_located_at_its_own_position():
    assert locate_tokens(["go", "go", "'s"], "go  go's") == [(0, 2), (4, 6), (6, 8)]


def test_tokens_of_another_text_are_refused():
    with pytest.raises(TreeError, match="not those of the utterance"):
        locate_tokens(["rain"], "snow")
