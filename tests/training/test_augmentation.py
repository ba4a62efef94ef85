from collections import Counter
from random import Random

import pytest

from srtop.config import load_config
from srtop.data.example import Example
from srtop.training.augmentation import Augmenter
from srtop.training.dataset import build_training_example
from srtop.training.noise import misspell_word
from srtop.tree import check_well_formed, read_top
from tests.support.tokenizers import build_word_piece_tokenizer

TOKENIZER = build_word_piece_tokenizer()
DISABLED = dict.fromkeys(
    ["swap_rate", "unpunctuated_rate", "typo_rate", "noise_rate", "fragment_rate"], 0
)
ROUTE = "[IN:GO drive to [SL:TO [IN:EVENT the [SL:TEAM Eagles ] game ] ] [SL:WHEN tonight ] ? ]"
RAIN = "[IN:ASK will it rain in [SL:CITY Oslo ] [SL:WHEN today ] ]"


def augment(tops, count=300, **rates):
    """Return `count` variations of the first of `tops`."""
    texts = [" ".join(read_top(top)[0]) for top in tops]
    examples = [
        build_training_example(text, Example(text, top).tree, TOKENIZER)
        for text, top in zip(texts, tops, strict=True)
    ]
    augmenter = Augmenter(load_config(None, DISABLED | rates), examples, TOKENIZER, max_arity=9)
    random = Random(0)
    variations = [augmenter.augment_example(examples[0], random) for _ in range(count)]
    for words, tokens, tree in variations:
        check_well_formed(tree)
        assert (tree.start, tree.end, tokens.word_count) == (0, len(words), len(words))
    return variations


def get_text(example):
    return "".join(example.words).strip()


def get_slots(example):
    words, _, tree = example
    return [
        (node.name, "".join(words[node.start : node.end]).strip())
        for node in tree.walk()
        if node.is_slot and not node.children
    ]


def test_noise_is_varied_and_stays_outside_the_slots():
    variations = augment([ROUTE], noise_rate=1)
    assert len(set(map(get_text, variations))) > 200
    for variation in variations:
        assert get_slots(variation) == [("TEAM", "Eagles"), ("WHEN", "tonight")]
        nested = variation.tree.children[0]
        assert (variation.words[nested.start], variation.words[nested.end - 1]) == (" the", " game")


def test_typos_fall_inside_and_outside_slots_and_never_make_a_known_word():
    (original,) = augment([RAIN], count=1)
    variations = augment([RAIN, "[IN:OTHER ran rian wil ]"], typo_rate=1)
    assert {variation.tree for variation in variations} == {original.tree}
    misspelled = {
        expected.strip(): actual
        for variation in variations
        for expected, actual in zip(original.words, variation.words, strict=True)
        if actual != expected
    }
    assert misspelled.keys() == {"will", "rain", "Oslo", "today"}
    assert not {" ran", " rian", " wil"} & {word for words, *_ in variations for word in words}


def test_a_typo_is_one_edit():
    random = Random(0)
    typos = {misspell_word("table", random) for _ in range(500)}
    assert {"talbe", "tble", "tabble", "tsble"} <= typos
    for typo in typos:
        assert (Counter(typo) - Counter("table")).total() <= 1
        assert (Counter("table") - Counter(typo)).total() <= 1


def test_a_short_utterance_gets_no_phrase_that_has_its_own_intent():
    def has_greeting(top):
        variations = augment([top, "[IN:GREET hiya ]"], 1500, noise_rate=1)
        return any(" hiya" in variation.words for variation in variations)

    assert has_greeting(RAIN)
    assert not has_greeting("[IN:DENY no ]")


def test_a_fragment_starts_at_a_slot_unless_such_answers_have_another_intent():
    assert set(map(get_text, augment([RAIN], fragment_rate=1))) == {"Oslo", "Oslo today", "today"}
    fragments = augment([RAIN, "[IN:INFORM [SL:CITY Bern ] ]"], fragment_rate=1)
    assert set(map(get_text, fragments)) == {"will it rain in Oslo today", "today"}


@pytest.mark.parametrize("other", ["[IN:ASK [SL:CITY Bern ] ? ]", "[IN:ASK in [SL:CITY Bern ] ]"])
def test_a_slot_is_swapped_only_with_one_of_the_same_intent_and_label(other):
    variations = augment([RAIN, other, ROUTE], swap_rate=1)
    expected = {"will it rain in Oslo today", "will it rain in Bern today"}
    assert set(map(get_text, variations)) == expected
