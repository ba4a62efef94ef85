import pytest
import torch

from srtop.config import load_config
from srtop.errors import SrtopError
from srtop.inference.backends.torch_backend import TorchBackend
from srtop.model.encoder import VectorEncoder
from srtop.model.pretrained import load_pretrained_encoder
from srtop.model.rnng import Rnng
from srtop.tokenization import SubwordTokenizer
from srtop.training.dataset import get_oracle_action_ids
from srtop.transitions import TopDown
from srtop.transitions.derivation import ActionVocabulary, Derivation, stack_steps
from srtop.tree import read_top
from tests.support.networks import encode_random_words

TREES = ["[IN:A a [SL:X [IN:A [SL:X b c ] d ] ] [SL:X e ] ]", "[IN:A a b ]"]
VOCABULARY = ActionVocabulary(TopDown(["IN:A", "SL:X"], 9))


def build_rnng(**settings):
    torch.manual_seed(0)
    config = load_config(None, {"preset": "rnng", "width": 8} | settings)
    return TorchBackend(Rnng(config, VOCABULARY, VectorEncoder(torch.randn(50, 6))))


def build_derivation(top):
    words, tree = read_top(top)
    derivation = Derivation(VOCABULARY, len(words))
    derivation.apply_actions(get_oracle_action_ids(VOCABULARY, tree))
    return derivation


@torch.no_grad()
def score_with_explicit_stack(network, words, derivation):
    """The reference RNNG: one utterance, with every LSTM rerun at every step."""
    length = derivation.state.length
    words, actions = words[: length + 2, :8], network.previous_actions()
    stack, open_indices, history = [actions[VOCABULARY.start]], [], [actions[VOCABULARY.start]]
    for step, action in enumerate(derivation.actions):
        front = derivation.actions[:step].count(network.shift_id)
        items = stack
        for cell in network.stack_cells:
            states = [None]
            for item in items:
                states.append(cell(item, states[-1]))
            items = [hidden for hidden, _ in states[1:]]
        buffer = network.buffer_lstm(words[front + 1 :].flip(0))[0][-1]
        history_state = network.action_lstm(torch.stack(history))[0][-1]
        yield (
            network.summary(torch.cat([items[-1], buffer, history_state]))
            @ network.next_actions().T
        )

        history.append(actions[action])
        if action == network.shift_id:
            stack.append(words[front + 1])
        elif action == network.reduce_id:
            open_index = open_indices.pop()
            _, (final_states, _) = network.composition(
                torch.stack([*stack[open_index:], stack[open_index]])
            )
            stack[open_index:] = [network.composition_projection(final_states.flatten())]
        else:
            open_indices.append(len(stack))
            stack.append(actions[action])


def test_the_batched_network_equals_one_with_an_explicit_stack():
    backend, derivations = build_rnng(), [build_derivation(top) for top in TREES]
    words = encode_random_words(backend, [5, 2]).words
    scores = backend.network.score_actions(words, torch.tensor(stack_steps(derivations)[0]))
    for row, derivation in enumerate(derivations):
        expected = torch.stack(
            list(score_with_explicit_stack(backend.network, words[row], derivation))
        )
        torch.testing.assert_close(scores[row, : len(expected)], expected)


@pytest.mark.parametrize(
    ("setting", "module_name"),
    [("stack_lstm", "stack_cells"), ("buffer_lstm", "buffer_lstm"), ("action_lstm", "action_lstm")],
)
def test_every_lstm_can_be_disabled(setting, module_name):
    for is_enabled in (True, False):
        backend = build_rnng(**{setting: is_enabled})
        scores = []
        for _ in range(2):
            torch.manual_seed(1)
            words = encode_random_words(backend, [5]).words
            scores.append(backend.decode(words, [0], *stack_steps([build_derivation(TREES[0])])))
            for weight in getattr(backend.network, module_name).parameters():
                weight.data += 1
        assert (scores[0] != scores[1]).any() == is_enabled


def test_glove_vectors_are_looked_up_with_all_numbers_as_one_word(tmp_path):
    (file := tmp_path / "glove.txt").write_bytes(b"rain 1 2\r\n\r\n0 3 4\r\n")
    config = load_config(None, {"preset": "rnng", "glove": str(file)})
    encoder, tokenizer, special_token_ids, _ = load_pretrained_encoder(config)
    _, *ids, unknown, _ = (
        SubwordTokenizer(tokenizer, special_token_ids, True)
        .encode_text("Rain 2027 hail")
        .tokens.input_ids
    )
    assert encoder.vectors[ids].tolist() == [[1, 2], [3, 4]]
    assert unknown == special_token_ids.unknown
    file.write_text("rain 1 2\nsnow 1\n")
    with pytest.raises(SrtopError, match="GloVe's format"):
        load_pretrained_encoder(config)
