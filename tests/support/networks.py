"""Small random networks, for tests that need no training."""

import torch
from transformers import AutoConfig, AutoModel

from srtop.config import NetworkConfig
from srtop.inference.backends.torch_backend import TorchBackend
from srtop.model.encoder import TRANSFORMER_OPTIONS, TransformerEncoder
from srtop.model.stack_transformer import StackTransformer
from srtop.tokenization import PADDING_WORD_ID
from srtop.transitions import SYSTEMS
from srtop.transitions.derivation import ActionVocabulary, Derivation

VOCABULARY_SIZE = 50


def build_random_network(
    system, labels=("IN:A", "IN:B", "SL:X"), seed=0, model_type="bert", **settings
):
    """Return a backend and its action vocabulary, which has every chunk of up to two actions."""
    torch.manual_seed(seed)
    chunkless = ActionVocabulary(SYSTEMS[system](labels, 3))
    ids = [action_id for action_id in chunkless.ids.values() if action_id != chunkless.shift]
    chunks = [[], *([a] for a in ids), *([a, b] for a in ids for b in ids)]
    action_vocabulary = ActionVocabulary(chunkless.system, chunks)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    sizes["hidden_dim" if model_type == "distilbert" else "intermediate_size"] = 16
    architecture = AutoConfig.for_model(model_type, vocab_size=VOCABULARY_SIZE, **sizes)
    encoder = TransformerEncoder(AutoModel.from_config(architecture, **TRANSFORMER_OPTIONS), True)
    config = NetworkConfig(system=system, width=16, feed_forward=16, decoder_layers=2, **settings)
    return TorchBackend(StackTransformer(config, action_vocabulary, encoder)), action_vocabulary


def generate_encoder_inputs(word_counts):
    """Return padded `input_ids` and `word_ids`, with one random token per word."""
    positions = torch.arange(max(word_counts) + 2)
    is_token = positions < torch.tensor(word_counts)[:, None] + 2
    word_ids = torch.where(is_token, positions, PADDING_WORD_ID)
    return torch.randint(1, VOCABULARY_SIZE, word_ids.shape).numpy(), word_ids.numpy()


def encode_random_words(backend, word_counts):
    return backend.encode(*generate_encoder_inputs(word_counts))


def generate_derivation(action_vocabulary, word_count, random):
    """Return a complete derivation of random legal actions."""
    derivation = Derivation(action_vocabulary, word_count)
    while not derivation.state.finished:
        legal_ids = [index for index, is_legal in enumerate(derivation.masks[-1]) if is_legal]
        derivation.apply_actions([random.choice(legal_ids)])
    return derivation
