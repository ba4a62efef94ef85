"""Words with offsets: the segmenter that both training and serving use."""

from collections.abc import Sequence

import regex

from srtop.errors import TreeError

type Span = tuple[int, int]
"""A start and an exclusive end."""

_BLANK = r"[\s\p{Z}\p{Cc}\p{Cf}]"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_LETTER = rf"[\p{{L}}--{_UNSPACED}]"
_JOINER = r"[\u00ad\u200c\u200d\u2060]"
_WORD = regex.compile(
    rf"""
      {_LETTER}+ (?: (?: \p{{M}}+ | {_JOINER}+ (?={_LETTER}) ) {_LETTER}* )*  # letters and marks
    | \p{{N}}+ \p{{M}}*                                                       # a number
    | (?!{_BLANK}) \X                                  # any other grapheme cluster
    """,
    regex.VERBOSE | regex.VERSION1,
)
_BLANKS = regex.compile(_BLANK + "+")
_VISIBLE = regex.compile(rf"[^{_BLANK}]+", regex.VERSION1)


def segment_words(text: str) -> list[Span]:
    """Return the word spans of `text`. Spaces and invisible characters only separate words.

    >>> text = "Oslo's 6:45pm 大阪"
    >>> [text[start:end] for start, end in segment_words(text)]
    ['Oslo', "'", 's', '6', ':', '45', 'pm', '大', '阪']
    """
    return [match.span() for match in _WORD.finditer(text)]


def locate_tokens(tokens: Sequence[str], text: str) -> list[Span]:
    """Return the spans of `tokens` in `text`, which they must equal except for whitespace.

    >>> locate_tokens(["6", ":", "30", "pm"], " 6:30 pm")
    [(1, 2), (2, 3), (3, 5), (6, 8)]
    """
    if not (concatenated := "".join(tokens)).isprintable():
        tokens = [_BLANKS.sub("", token) for token in tokens]
        concatenated = "".join(tokens)
    if concatenated != _BLANKS.sub("", text):
        raise TreeError("the tree's words are not those of the utterance")
    offsets = [offset for run in _VISIBLE.finditer(text) for offset in range(*run.span())]
    spans, consumed_length, end = [], 0, 0
    for token in tokens:
        start = offsets[consumed_length] if token else end
        consumed_length += len(token)
        end = offsets[consumed_length - 1] + 1 if token else end
        spans.append((start, end))
    return spans
