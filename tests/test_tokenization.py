import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srtop.compounds import COMPOUND_PATTERNS, select_compound_kinds
from srtop.data.example import Example
from srtop.text import segment_words
from srtop.tokenization import TokenizationRules
from srtop.training.dataset import (
    build_training_example,
    compute_unknown_fraction,
    find_word_splits,
)
from tests.support.tokenizers import (
    RULES,
    SPECIAL_TOKEN_IDS,
    build_sentence_piece_tokenizer,
    build_word_piece_tokenizer,
)


def get_words(tokenizer, text):
    return [text[start:end] for start, end in tokenizer.encode_text(text).spans]


def to_labelled_text(text, top):
    return text, Example(text, top).tree


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("to -7.25, or 19.", "to|-7.25|,|or|19|."),
        ("from 5-7 at 6:30pm", "from|5|-|7|at|6:30|pm"),
        ("the U.S.A.?", "the|U.S.A.|?"),
        ("(jo.b+1@mail.example.org).", "(|jo.b+1@mail.example.org|)|."),
        ("see https://example.org/a?b=1, ok", "see|https://example.org/a?b=1|,|ok"),
        ("Oslo.Bern", "Oslo|.|Bern"),
    ],
)
def test_a_compound_is_one_word(text, expected):
    assert get_words(build_word_piece_tokenizer(), text) == expected.split("|")


def test_a_kind_of_compound_that_training_splits_is_not_joined():
    split = to_labelled_text("verse 3:16", "[IN:A verse [SL:CHAPTER 3 ] : [SL:VERSE 16 ] ]")
    whole = to_labelled_text("to 2.5", "[IN:A to [SL:LEVEL 2.5 ] ]")
    assert set(COMPOUND_PATTERNS) - set(select_compound_kinds([split, whole])) == {"time"}


def test_a_word_with_a_slot_edge_inside_is_split_there():
    labelled = to_labelled_text("two Plums", "[IN:A two [SL:ITEM Plum ] s ]")
    word_splits = find_word_splits([labelled], build_word_piece_tokenizer())
    tokenizer = build_word_piece_tokenizer(RULES.model_copy(update={"word_splits": word_splits}))
    assert get_words(tokenizer, "plums and pears") == ["plum", "s", "and", "pears"]
    assert build_training_example(*labelled, tokenizer).tree.children[0][1:3] == (1, 2)


@pytest.mark.parametrize("text", ["it's rain?", "ฝนตกวันนี้", "rain 6pm, ok"])
def test_sentence_piece_tokens_are_the_tokenizers_own(text):
    tokenizer = build_sentence_piece_tokenizer()
    assert tokenizer.encode_text(text).tokens.input_ids[1:-1] == tokenizer.backend.encode(text).ids


def test_unspaced_text_gets_a_word_for_each_token_unless_training_split_it():
    assert get_words(build_sentence_piece_tokenizer(), "ฝนตกวันนี้") == ["ฝน", "ตก", "วันนี้"]
    tokenizer = build_sentence_piece_tokenizer(word_splits={"วันนี้": [3]})
    assert get_words(tokenizer, "ฝนตกวันนี้") == ["ฝน", "ตก", "วัน", "นี้"]


def test_unknown_emoji_stay_distinct_and_are_content_only_on_their_own():
    tokenizer = build_word_piece_tokenizer()
    up, down, toned = (tokenizer.encode_text(emoji).tokens for emoji in ("👍", "👎", "👍🏽"))
    assert toned.input_ids == up.input_ids != down.input_ids
    assert up.content_positions == [0, 1, 2]
    assert tokenizer.encode_text("rain 👍!").tokens.content_positions == [0, 1, 4]


@settings(derandomize=True, deadline=None)
@given(st.text("ab1 .-@\t\u200bß👍ฝนี้"))
def test_words_cover_the_segments_and_each_has_a_token(text):
    def get_offsets(spans):
        return [offset for span in spans for offset in range(*span)]

    plain = build_word_piece_tokenizer(TokenizationRules())
    assert plain.encode_text(text).spans == segment_words(text)
    for tokenizer in (build_word_piece_tokenizer(), build_sentence_piece_tokenizer()):
        _, spans, tokens = tokenizer.encode_text(text)
        assert set(get_offsets(spans)) >= set(get_offsets(segment_words(text)))
        assert get_offsets(spans) == sorted(set(get_offsets(spans)))
        assert sorted(set(tokens.word_ids)) == list(range(len(spans) + 2))


def test_the_unknown_fraction_counts_unknown_and_fragmented_words():
    tokenizer = build_word_piece_tokenizer()
    labelled = to_labelled_text("rain up дождь regen 42!", "[IN:A rain up дождь regen 42 ! ]")
    example = build_training_example(*labelled, tokenizer)
    assert compute_unknown_fraction([example], SPECIAL_TOKEN_IDS.unknown) == 0.5
