from random import Random

import pytest
import torch

from srtop.transitions import SYSTEMS
from srtop.transitions.derivation import Derivation, stack_steps
from srtop.transitions.system import State
from tests.support.networks import build_random_network, encode_random_words, generate_derivation

STACK_HEAD, BUFFER_HEAD, PLAIN_HEAD = 0, 1, 2


def iterate_states(derivation):
    state = State.create_initial(derivation.state.length)
    for action in derivation.actions:
        yield state
        derivation.vocabulary.system.apply_action(state, derivation.vocabulary.actions[action])


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_rewound_derivation_equals_its_prefix(system):
    _, action_vocabulary = build_random_network(system)
    complete = generate_derivation(action_vocabulary, 9, Random(3))
    for count in range(len(complete.actions)):
        rewound, expected = complete.copy(), Derivation(action_vocabulary, 9)
        rewound.truncate(count)
        expected.apply_actions(complete.actions[:count])
        assert all(
            getattr(rewound, name) == getattr(expected, name) for name in Derivation.__slots__
        )


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_head_attends_to_exactly_its_own_positions(system):
    backend, action_vocabulary = build_random_network(system)
    word_counts, random = [1, 4, 9, 6], Random(0)
    derivations = [generate_derivation(action_vocabulary, length, random) for length in word_counts]
    recorded = []
    for layer in backend.network.decoder_layers:
        layer.cross_attention.register_forward_hook(
            lambda attention, inputs, _: recorded.append(attention.compute_weights(*inputs))
        )
    words = encode_random_words(backend, word_counts).words
    backend.decode(words, range(len(word_counts)), *stack_steps(derivations))

    assert len(recorded) == 2
    for weights in recorded:
        for row, derivation in enumerate(derivations):
            for step, state in enumerate(iterate_states(derivation)):
                expected_positions = {
                    STACK_HEAD: [item.start + 1 for item in state.stack],
                    BUFFER_HEAD: list(range(state.front + 1, state.length + 1)),
                    PLAIN_HEAD: list(range(state.length + 2)),
                }
                for head, positions in expected_positions.items():
                    alpha = weights[row, head, step]
                    assert alpha.nonzero().flatten().tolist() == positions
                    assert alpha.sum() == pytest.approx(1 if positions else 0, abs=1e-5)


@pytest.mark.parametrize("system", SYSTEMS)
def test_all_probability_goes_to_legal_actions(system):
    backend, action_vocabulary = build_random_network(system)
    steps, legal = stack_steps([generate_derivation(action_vocabulary, 7, Random(1))])
    log_probs = backend.decode(encode_random_words(backend, [7]).words, [0], steps, legal)
    probabilities = torch.tensor(log_probs).exp().numpy()
    assert ((probabilities > 0) == legal).all()
    assert probabilities.sum(-1) == pytest.approx(1, abs=1e-5)


def test_a_reduce_is_scored_at_the_word_where_its_constituent_starts():
    backend, action_vocabulary = build_random_network("bottom-up")
    derivation, spans, recorded = (
        generate_derivation(action_vocabulary, 12, Random(2)),
        backend.network.spans,
        [],
    )
    spans.register_forward_hook(lambda _, inputs, scores: recorded.append((*inputs, scores)))
    backend.decode(encode_random_words(backend, [12]).words, [0], *stack_steps([derivation]))
    [[steps], [words], _, [scores]], check_count = recorded[0], 0
    for step, state in enumerate(iterate_states(derivation)):
        for index, action in enumerate(action_vocabulary.actions):
            is_max_arity_slot = (
                action.arity == action_vocabulary.system.max_arity
                and action.label.startswith("SL:")
            )
            if action.kind == "REDUCE" and derivation.masks[step][index] and not is_max_arity_slot:
                action_vocabulary.system.apply_action(reduced := state.copy(), action)
                start = reduced.stack[-1].start + 1
                span = (spans.step(steps[step]) + spans.start(words[start])).relu()
                expected = (
                    span @ spans.labels()[action_vocabulary.system.labels.index(action.label)]
                )
                assert scores[step, index].item() == pytest.approx(expected.item(), abs=1e-5)
                check_count += 1
    assert check_count > 20


def test_a_network_with_new_labels_inherits_the_old_labels_vectors():
    old, old_vocabulary = build_random_network("in-order", ["IN:B", "SL:X"], seed=1)
    new, new_vocabulary = build_random_network("in-order", ["IN:A", "IN:B", "SL:X"], seed=2)
    new.network.inherit_weights(old.network)
    inherited_ids = [new_vocabulary.ids[action] for action in old_vocabulary.actions]
    assert torch.equal(new.network.next_actions()[inherited_ids], old.network.next_actions())
    assert torch.equal(new.network.projection.weight, old.network.projection.weight)
