from srtop.schema.lists import ListMatcher
from srtop.schema.marks import (
    MARK_ID_LIMIT,
    MARK_STRIDES,
    TOKEN_ID_LIMIT,
    ListMarker,
    list_mark_keys,
)
from tests.support.tokenizers import build_word_piece_tokenizer


def test_each_word_has_the_marks_of_the_longest_entry_of_each_list():
    lists = {"room": ["living room", "room"], "song": ["room"]}
    tokenizer, text = build_word_piece_tokenizer(), "in living room now"
    tokens = tokenizer.with_marker(ListMarker(ListMatcher(lists))).encode_text(text).tokens
    keys = [None, *list_mark_keys(list(lists))]
    marks_by_position = {
        position: {keys[input_id // stride % MARK_ID_LIMIT] for stride in MARK_STRIDES} - {None}
        for input_id, position in zip(tokens.input_ids, tokens.word_ids, strict=True)
        if input_id >= TOKEN_ID_LIMIT
    }
    assert marks_by_position == {2: {("room", True)}, 3: {("room", False), ("song", True)}}
    token_ids = [input_id % TOKEN_ID_LIMIT for input_id in tokens.input_ids]
    assert token_ids == tokenizer.encode_text(text).tokens.input_ids
