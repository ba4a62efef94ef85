import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srtop.errors import TreeError
from srtop.text import locate_tokens, segment_words
from srtop.tree import (
    Node,
    annotate_text,
    check_well_formed,
    read_top,
    to_character_spans,
    to_word_spans,
    write_top,
)

NESTED = "[IN:GO to [SL:PLACE [IN:EVENT the [SL:NAME Eagles ] game ] ] ! ]"


def test_the_notation_reads_and_writes_back():
    words, tree = read_top(NESTED)
    assert [node[:3] for node in tree.walk()] == [
        ("IN:GO", 0, 5),
        ("SL:PLACE", 1, 4),
        ("IN:EVENT", 1, 4),
        ("SL:NAME", 2, 3),
    ]
    assert write_top(words, tree) == NESTED


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("[]\\IN:a", min_size=1), min_size=2))
def test_literal_brackets_and_backslashes_survive(words):
    tree = Node("IN:A", 0, len(words), (Node("SL:X", 1, 2),))
    assert read_top(write_top(words, tree)) == (words, tree)


def test_labels_move_between_tokens_characters_and_words():
    text = " at 6:30pm, Sam's"
    tokens, tree = read_top("[IN:A at [SL:TIME 6:30 pm ] , [SL:WHO Sam ] 's ]")
    spans = to_character_spans(tree, locate_tokens(tokens, text))
    assert [text[slot.start : slot.end] for slot in spans.children] == ["6:30pm", "Sam"]
    assert [slot[1:3] for slot in to_word_spans(spans, segment_words(text)).children] == [
        (1, 5),
        (6, 7),
    ]
    assert annotate_text(text, spans) == "[IN:A at [SL:TIME 6 : 30 pm ] , [SL:WHO Sam ] ' s ]"


def test_a_boundary_inside_a_word_is_refused():
    with pytest.raises(TreeError, match="inside a word"):
        to_word_spans(Node("IN:A", 0, 4, (Node("SL:X", 0, 3),)), segment_words("dogs"))


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ("", "empty"),
        ("rain", "begins with"),
        ("[IN:A rain", "never closed"),
        ("[IN:A rain ] ]", "after the root"),
        ("[SL:X rain ]", "root must be an intent"),
        ("[IN:A [IN:B rain ] ]", "alternate"),
        ("[IN:A [SL:X [SL:Y rain ] ] ]", "alternate"),
        ("[IN:A [draft] ]", "literal bracket"),
        ("[IN:A [SL:X " * 5000, "deep"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_notation_names_its_cause(top, cause):
    with pytest.raises(TreeError, match=cause):
        read_top(top)


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ("[IN:A a [SL:X ] ]", "SL:X is empty"),
        ("[IN:A [SL:X a [IN:B b ] ] ]", "single intent"),
        ("[IN:A [SL:X [IN:B a ] [IN:B b ] ] ]", "single intent"),
    ],
)
def test_a_tree_can_be_readable_yet_not_well_formed(top, cause):
    _, tree = read_top(top)
    with pytest.raises(TreeError, match=cause):
        check_well_formed(tree)
