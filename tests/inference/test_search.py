from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import srtop
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.inference.batching import batch_by_size
from srtop.inference.beam import Beam, beam_search, rank_derivations
from srtop.inference.search import Search
from srtop.inference.speculative import speculative_decode
from srtop.transitions import SYSTEMS
from srtop.transitions.derivation import Derivation, stack_steps
from srtop.transitions.grammar import NO_GRAMMAR, Grammar, extract_rules, get_intent_depth
from tests.support.networks import build_random_network, encode_random_words
from tests.support.tokenizers import build_word_piece_tokenizer


def decode_step_by_step(backend, vocabulary, encoder_output, row, length):
    derivation = Derivation(vocabulary, length)
    while not derivation.state.finished:
        log_probs = backend.decode(encoder_output.words, [row], *stack_steps([derivation]))[0, -1]
        derivation.apply_actions([int(log_probs.argmax())])
        derivation.log_probs.append(log_probs.max())
    return derivation


def decode_speculatively(backend, vocabulary, encoder_output, lengths):
    derivations = [Derivation(vocabulary, length) for length in lengths]
    speculative_decode(backend, encoder_output, dict(enumerate(derivations)))
    return derivations


def decode_with_beam(backend, vocabulary, encoder_output, length, width, top_k, grammar=NO_GRAMMAR):
    beam = Beam([Derivation(vocabulary, length)], width, top_k, grammar)
    if top_k == 1:
        beam.add_greedy_result(*decode_speculatively(backend, vocabulary, encoder_output, [length]))
    beam_search(backend, encoder_output, {0: beam})
    return beam.finished


def enumerate_derivations(derivation):
    if derivation.state.finished:
        yield derivation
        return
    for action_id in np.flatnonzero(list(derivation.masks[-1])).tolist():
        extension = derivation.copy()
        extension.apply_actions([action_id])
        yield from enumerate_derivations(extension)


def rank_exhaustively(backend, vocabulary, encoder_output, length):
    derivations = list(enumerate_derivations(Derivation(vocabulary, length)))
    rows = [0] * len(derivations)
    log_probs = backend.decode(encoder_output.words, rows, *stack_steps(derivations))
    for derivation, by_step in zip(derivations, log_probs, strict=True):
        derivation.log_probs = [by_step[index] for index in enumerate(derivation.actions)]
    return rank_derivations(derivations)


def get_trees(derivations):
    return [derivation.tree for derivation in derivations]


def search_texts(search, texts, *options):
    """Return the trees of each text, in the order of `texts`."""
    utterances = [search.tokenizer.encode_text(text).tokens for text in texts]
    trees = {}
    for batch in search.decode_batches(utterances, *options):
        trees |= zip(batch.indices, map(get_trees, batch.derivations), strict=True)
    return [trees[index] for index in range(len(texts))]


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("seed", range(3))
def test_speculative_decoding_equals_greedy_decoding_whatever_the_draft(system, seed):
    backend, vocabulary = build_random_network(system, seed=seed)
    lengths = [1, 2, 5, 8]
    output = encode_random_words(backend, lengths)
    expected = [
        decode_step_by_step(backend, vocabulary, output, *row) for row in enumerate(lengths)
    ]
    for drafts in (output.drafts, output.drafts[..., :0]):
        actual = decode_speculatively(backend, vocabulary, output._replace(drafts=drafts), lengths)
        for derivation, expected_derivation in zip(actual, expected, strict=True):
            assert derivation.actions == expected_derivation.actions
            assert derivation.score == pytest.approx(expected_derivation.score, abs=1e-3)


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_trained_draft_saves_decoder_calls_and_changes_nothing(
    system, train_shared_model, tiny_model
):
    model = tiny_model if system == "in-order" else train_shared_model(system, system=system)
    search = srtop.load(model, device="cpu").search
    backend, vocabulary, calls, step_count = search.backend, search.action_vocabulary, [], 0

    class CountingBackend:
        max_padding_steps = 0
        to_numpy = backend.to_numpy

        def verify_drafts(self, *inputs):
            calls.append(inputs)
            return backend.verify_drafts(*inputs)

    train, valid = DataSelection(str(SAMPLE)).load_training_splits()
    for example in train[::6] + valid[::3]:
        tokens = search.tokenizer.encode_text(example.text).tokens
        output = backend.encode(*search.tokenizer.pad_batch([tokens]))
        (actual,) = decode_speculatively(CountingBackend(), vocabulary, output, [tokens.word_count])
        expected = decode_step_by_step(backend, vocabulary, output, 0, tokens.word_count)
        assert actual.actions == expected.actions
        step_count += len(actual.actions)
    assert len(calls) < step_count / 3


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize(
    ("labels", "length"), [(["IN:A", "IN:B", "SL:X"], 1), (["IN:A", "SL:X"], 2)]
)
def test_a_wide_beam_equals_exhaustive_search(system, labels, length):
    backend, vocabulary = build_random_network(system, labels)
    inputs = backend, vocabulary, encode_random_words(backend, [length]), length
    ranked = rank_exhaustively(*inputs)
    assert np.exp([derivation.score for derivation in ranked]).sum() == pytest.approx(1, abs=1e-4)
    for top_k in (1, 8):
        assert get_trees(decode_with_beam(*inputs, len(ranked), top_k)) == get_trees(ranked[:top_k])


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("top_k", [1, 4])
def test_a_beam_ranks_by_probability_less_the_grammars_penalty(system, top_k):
    backend, vocabulary = build_random_network(system, ["IN:A", "SL:X"])
    inputs = backend, vocabulary, encode_random_words(backend, [2]), 2
    ranked = rank_exhaustively(*inputs)
    best_tree = ranked[0].tree
    grammar = Grammar({*extract_rules(get_trees(ranked))} - {*extract_rules([best_tree])}, 9)
    for derivation in ranked:
        derivation.penalty = grammar.compute_penalty(derivation.tree)
    expected = rank_derivations(ranked)[:top_k]
    actual = decode_with_beam(*inputs, len(ranked), top_k, grammar)
    assert get_trees(actual) == get_trees(expected)
    assert actual[0].score == pytest.approx(expected[0].score, 1e-4)
    assert actual[0].tree != best_tree


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_beam_search_with_the_cache_equals_one_that_decodes_whole_prefixes(system):
    backend, vocabulary = build_random_network(system)
    lengths = [6, 1, 3]
    output = encode_random_words(backend, lengths)

    def search_beams():
        beams = {row: Beam([Derivation(vocabulary, n)], 5, 4) for row, n in enumerate(lengths)}
        beam_search(backend, output, beams)
        return [derivation for beam in beams.values() for derivation in beam.finished]

    with patch.object(backend, "decode", side_effect=AssertionError):
        cached = search_beams()
    backend.has_decoder_cache = False
    for actual, expected in zip(cached, search_beams(), strict=True):
        assert actual.actions == expected.actions
        assert actual.log_probs == pytest.approx(expected.log_probs, abs=1e-4)


TEXTS = ["a", "b c", "rain a b", "d e f g", "1 2 3 4 5 6", "h i", "j k l", "up", "m n", "o p q"]


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("root", ["IN:A", "IN:B"])
@pytest.mark.parametrize("top_k", [1, 2])
def test_a_restricted_parse_has_an_allowed_root_and_ignores_its_batch(system, root, top_k):
    search = Search(*build_random_network(system), build_word_piece_tokenizer())
    in_batch = search_texts(search, TEXTS, top_k, {root})
    assert {tree.label for trees in in_batch for tree in trees} == {root}
    assert in_batch == [search_texts(search, [text], top_k, {root})[0] for text in TEXTS]


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("top_k", [1, 3])
@pytest.mark.parametrize("max_depth", [1, 2])
def test_a_parse_nests_only_as_training_did(system, top_k, max_depth):
    searches = [
        Search(*build_random_network(system, seed=seed), build_word_piece_tokenizer())
        for seed in range(3)
    ]

    def collect_trees(grammar):
        results = [search_texts(replace(s, grammar=grammar), TEXTS, top_k) for s in searches]
        return [tree for result in results for trees in result for tree in trees]

    assert max(map(get_intent_depth, collect_trees(NO_GRAMMAR))) > max_depth
    trees = collect_trees(Grammar([("SL:X", "IN:B")], max_intent_depth=max_depth))
    assert max(map(get_intent_depth, trees)) <= max_depth
    assert ("SL:X", "IN:A") not in extract_rules(trees)


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("max_depth", [1, 2])
@pytest.mark.parametrize("root_labels", [None, {"IN:A"}])
def test_no_intent_gets_a_slot_that_it_is_denied(system, max_depth, root_labels):
    tokenizer = build_word_piece_tokenizer()
    networks = [build_random_network(system, seed=seed) for seed in range(3)]

    def collect_pairs(allowed_slots):
        grammar, pairs = Grammar([("SL:X", "IN:B")], 0, max_depth, allowed_slots), set()
        for network in networks:
            search = Search(*network, tokenizer, 1, grammar)
            for (tree,) in search_texts(
                search, ["rain", "up down", "rain up rain"], 1, root_labels
            ):
                intents = [node for node in tree.walk() if node.is_intent]
                pairs |= {(node.label, slot.label) for node in intents for slot in node.children}
        return pairs

    allowed_pairs = {("IN:B", "SL:X")}
    assert not collect_pairs(None) <= allowed_pairs
    assert collect_pairs({"IN:A": [], "IN:B": ["SL:X"]}) <= allowed_pairs


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 40)), st.integers(1, 200), st.integers(0, 30))
def test_batches_hold_every_index_once_within_both_limits(sizes, limit, max_padding):
    batches = batch_by_size(sizes, limit, max_padding)
    assert sorted(index for batch in batches for index in batch) == list(range(len(sizes)))
    for batch in ([sizes[index] for index in batch] for batch in batches):
        assert len(batch) == 1 or len(batch) * max(batch) <= limit
        assert len(batch) * max(batch) - sum(batch) <= max_padding
