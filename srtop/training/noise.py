"""Edits that people make when they type or speak, and that do not change an utterance's meaning.

Each takes words as `extract_words` returns them, with a tree over those words, and returns both.
"""

import string
import unicodedata
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate
from random import Random

from srtop.text import Span
from srtop.tree import Node

type Phrase = tuple[Sequence[str], Node]
"""An utterance's words, and a node over some of them."""

FILLERS = (
    "um", "uh", "er", "erm", "umm", "uhh", "uhm", "hmm", "hm", "mm", "ah", "eh", "oh", "like",
    "you know", "I mean", "well", "so", "uh huh", "let me see", "let's see", "actually",
    "basically", "kind of", "please", "um um", "uh um",
)  # fmt: skip
OPENINGS = (
    "hi", "hey", "hello", "hey there", "hi there", "hello again", "yo", "hiya", "ok", "okay",
    "ok so", "alright", "right", "so", "well", "oh", "please", "excuse me", "sorry",
    "good morning", "good evening", "hey assistant", "ok computer", "hey buddy", "listen",
    "quick question", "one more thing", "by the way", "sorry to bother you", "if you don't mind",
    "kindly", "and",
)  # fmt: skip
CLOSINGS = (
    "please", "thanks", "thank you", "thanks a lot", "thank you so much", "many thanks", "thx",
    "ty", "pls", "plz", "cheers", "ok", "okay", "if you can", "if you don't mind", "if possible",
    "would you", "will you", "much appreciated", "lol", "haha", "please and thank you",
    "thanks in advance", "mate", "buddy", "I guess", "bye",
)  # fmt: skip
INNER_PUNCTUATION = (*",,,,,,,.;:!?", "...", "..", " -", " \u2014", " ,", "\u2026")
FINAL_PUNCTUATION = (*".?!", "!!", "!!!", "!!!!", "??", "???", "?!", "!?", "...", "..", "\u2026")
EMOTICONS = (":)", ":-)", ";)", ":(", ":D", "<3", "^^")
EMOJI = [
    chr(code)
    for start, end in [(0x1F600, 0x1F650)] * 6 + [(0x1F300, 0x1F500), (0x2600, 0x2700)]
    for code in range(start, end)
    if unicodedata.category(chr(code)) == "So"
]
"""Faces, which are the most common emoji, are listed several times."""

_KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_ADJACENT_KEYS = {
    key: "".join(
        other_row[max(column - 1, 0) : column + 2]
        for other_row in _KEYBOARD_ROWS[max(row - 1, 0) : row + 2]
    ).replace(key, "")
    for row, keys in enumerate(_KEYBOARD_ROWS)
    for column, key in enumerate(keys)
}
_MIN_MISSPELLED_LETTERS = 3
_SLOT_EDGE_PROBABILITY = 0.6
_MIN_WORDS_FOR_ANY_PHRASE = 4


class NoiseGenerator:
    """Adds typing errors, fillers, repeated words, punctuation, politeness and emoji.

    Args:
        utterances: The words of the training utterances. A typing error never makes one of their
            words, and a short utterance never gets a phrase that is one of them, such as a
            greeting or an emoji with its own intent.
    """

    def __init__(self, utterances: Collection[Sequence[str]]) -> None:
        self._known_words = {word.strip().casefold() for words in utterances for word in words}
        self._known_texts = {"".join(words).strip().casefold() for words in utterances}
        self._edit_weights = {
            self._insert_filler: 3,
            self._insert_punctuation: 3,
            self._repeat_word: 1,
            self._add_opening: 1.5,
            self._add_closing: 1.5,
            self._add_final_punctuation: 1.5,
            self._add_emoji: 1.5,
        }

    def add_typo(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        """Misspell one word, inside or outside a slot."""
        indices = [
            index
            for index, word in enumerate(words)
            if len(word) > _MIN_MISSPELLED_LETTERS and word[0] == " " and word[1:].isalpha()
        ]
        if not indices:
            return words, tree
        index = random.choice(indices)
        misspelled = misspell_word(words[index][1:], random)
        if misspelled.casefold() in self._known_words:
            return words, tree
        return [*words[:index], " " + misspelled, *words[index + 1 :]], tree

    def add_noise(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        """Apply one or two random insertions."""
        edits, weights = zip(*self._edit_weights.items(), strict=True)
        for edit in random.choices(edits, weights, k=random.choice([1, 1, 2])):
            words, tree = edit(words, tree, random)
        return words, tree

    def _insert_filler(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        filler = random.choice(FILLERS)
        form = random.choice([" {}", " {}", " {}", " {}", " {},", ", {},", " {}..."])
        position = _choose_position(words, tree, random, first=0)
        return self._insert_phrase(words, tree, position, filler, form)

    def _insert_punctuation(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        position = _choose_position(words, tree, random, first=1)
        return insert_text(words, tree, position, random.choice(INNER_PUNCTUATION))

    def _repeat_word(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        """Repeat a word outside the slots, since either copy of a slot's word could be in it."""
        in_slot = {index for slot in tree.children for index in range(slot.start, slot.end)}
        indices = [index for index, word in enumerate(words) if word[0] == " "]
        if not (indices := [index for index in indices if index not in in_slot]):
            return words, tree
        index = random.choice(indices)
        return insert_text(words, tree, index, words[index])

    def _add_opening(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        form = random.choice([" {}", " {},", " {},", " {}!", " {}."])
        return self._insert_phrase(words, tree, 0, random.choice(OPENINGS), form)

    def _add_closing(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        if random.random() < 0.7:
            words, tree = remove_final_punctuation(words, tree)
        form = random.choice([" {}", ", {}", ", {}", ". {}"]) + random.choice(["", "", ".", "!"])
        return self._insert_phrase(words, tree, len(words), random.choice(CLOSINGS), form)

    def _add_final_punctuation(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        words, tree = remove_final_punctuation(words, tree)
        return insert_text(words, tree, len(words), random.choice(FINAL_PUNCTUATION))

    def _add_emoji(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        emoji = random.choice(EMOTICONS if random.random() < 0.15 else EMOJI)
        inner_position = _choose_position(words, tree, random, first=0)
        position = random.choice([len(words)] * 4 + [0, inner_position])
        return self._insert_phrase(words, tree, position, emoji, random.choice([" {}", " {0}{0}"]))

    def _insert_phrase(
        self, words: Sequence[str], tree: Node, position: int, phrase: str, form: str
    ) -> Phrase:
        if len(words) < _MIN_WORDS_FOR_ANY_PHRASE and phrase.casefold() in self._known_texts:
            return words, tree
        return insert_text(words, tree, position, form.format(phrase))


def misspell_word(word: str, random: Random) -> str:
    """Swap, delete, double, replace or insert one letter of `word`."""
    index = random.randrange(1 if random.random() < 0.9 else 0, len(word))
    head, letter, tail = word[:index], word[index], word[index + 1 :]
    other_letters = _ADJACENT_KEYS.get(letter.lower(), word)
    if letter.isascii() and random.random() < 0.3:
        other_letters = "aeiou" if letter in "aeiou" else string.ascii_lowercase
    other = random.choice(other_letters)
    swapped = head + tail[:1] + letter + tail[1:] if tail else head[:-1] + letter + head[-1:]
    replacements = ["", letter * 2, other, random.choice([letter + other, other + letter])]
    return random.choice([swapped, swapped, *(head + part + tail for part in replacements)])


def insert_text(words: Sequence[str], tree: Node, position: int, text: str) -> Phrase:
    """Insert `text` as one item before word `position`, outside any slot with an edge there.

    >>> insert_text([" in", " Oslo"], Node("IN:ASK", 0, 2, (Node("SL:CITY", 1, 2),)), 1, " um")
    ([' in', ' um', ' Oslo'], Node(label='IN:ASK', start=0, end=3, children=(...start=2, end=3...)))
    """

    def shift_node(node: Node) -> Node:
        start, end = node.start + (node.start >= position), node.end + (node.end > position)
        return Node(node.label, start, end, tuple(map(shift_node, node.children)))

    root = Node(tree.label, 0, len(words) + 1, tuple(map(shift_node, tree.children)))
    return [*words[:position], text, *words[position:]], root


def remove_final_punctuation(words: Sequence[str], tree: Node) -> Phrase:
    """Remove the punctuation after the last word and slot, as speech recognizers do.

    >>> remove_final_punctuation([" rain", "?", "!"], Node("IN:ASK", 0, 3))
    ([' rain'], Node(label='IN:ASK', start=0, end=1, children=()))
    """
    end, min_end = tree.end, tree.children[-1].end if tree.children else 1
    while end > min_end and all(unicodedata.category(char)[0] in "PZ" for char in words[end - 1]):
        end -= 1
    return words[:end], tree._replace(end=end)


def map_edges(node: Node, move: Callable[[int], int]) -> Node:
    """Return `node` with `move` applied to both edges of it and of all nodes under it."""
    children = tuple(map_edges(child, move) for child in node.children)
    return Node(node.label, move(node.start), move(node.end), children)


def locate_words(words: Sequence[str]) -> list[Span]:
    """Return the character span of each of `words` in their concatenation."""
    ends = accumulate(map(len, words))
    return [(end - len(word.lstrip()), end) for word, end in zip(words, ends, strict=True)]


def _choose_position(words: Sequence[str], tree: Node, random: Random, first: int) -> int:
    """Return a position from `first` on that has a space, preferring the edges of slots."""
    positions = [index for index in range(first, len(words)) if words[index][0] == " "]
    edges = {edge for node in tree.walk() if node.is_slot for edge in (node.start, node.end)}
    if random.random() < _SLOT_EDGE_PROBABILITY:
        positions = [position for position in positions if position in edges] or positions
    return random.choice(positions or [len(words)])
