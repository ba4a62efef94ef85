"""Builds the network that a config names, with new weights or with those of a stored model."""

import safetensors.torch

from srtop.artifact.directory import read_model_file
from srtop.artifact.manifest import WEIGHTS, Manifest
from srtop.artifact.migrations import migrate_weights
from srtop.config import NetworkConfig
from srtop.model.encoder import WordEncoder, build_empty_encoder
from srtop.model.network import Network
from srtop.model.rnng import Rnng
from srtop.model.stack_transformer import StackTransformer
from srtop.storage import Location
from srtop.transitions.derivation import ActionVocabulary


def build_network(
    config: NetworkConfig, action_vocabulary: ActionVocabulary, encoder: WordEncoder
) -> Network:
    """Return a network whose weights are random, except those of `encoder`.

    Args:
        config: Selects the architecture and its sizes.
        action_vocabulary: The actions that the network scores.
        encoder: The word encoder that the network reads.
    """
    network_class = Rnng if config.network == "rnng" else StackTransformer
    return network_class(config, action_vocabulary, encoder)


def load_network(location: Location, manifest: Manifest) -> Network:
    """Return a stored model's network, on the CPU.

    Args:
        location: The model directory.
        manifest: That directory's manifest.
    """
    weights = safetensors.torch.load(read_model_file(location, manifest, WEIGHTS))
    encoder = build_empty_encoder(manifest.encoder, manifest.network.fine_tune)
    encoder.set_lists(manifest.list_names)
    network = build_network(manifest.network, manifest.build_action_vocabulary(), encoder)
    network.load_state_dict(migrate_weights(weights, manifest.format_version))
    return network
