import pytest
import torch

from srtop.config import load_config
from srtop.training.optimizer import build_optimizer, build_scheduler
from tests.support.networks import build_random_network


def test_lower_layers_have_lower_rates_and_only_matrices_decay():
    network = build_random_network("in-order")[0].network
    config = load_config(None, {"encoder_rate": 1e-3, "decoder_rate": 0.1, "layer_decay": 0.5})
    options = {
        weight: (group["lr"], group["weight_decay"])
        for group in build_optimizer(network, config).param_groups
        for weight in group["params"]
    }
    encoder = network.word_encoder.pretrained
    assert options[network.projection.weight] == (0.1, 0.01)
    assert options[encoder.encoder.layer[0].output.dense.weight] == (1e-3, 0.01)
    assert options[encoder.embeddings.LayerNorm.weight] == (5e-4, 0)


def test_the_papers_schedule_continues_from_an_optimizers_state():
    config, network, rates = load_config(None, {"preset": "paper"}), torch.nn.Linear(1, 1), []
    state = build_optimizer(network, config).state_dict()
    for step in (2000, 4000, 16_000):
        optimizer = build_optimizer(network, config)
        optimizer.load_state_dict(state)
        rates.append(build_scheduler(optimizer, config, step - 1, 10**6).get_last_lr()[0])
        state = optimizer.state_dict()
    assert rates == pytest.approx([2.5e-4, 5e-4, 2.5e-4])
