import json
from itertools import product

import pytest
import torch

from benchmarks.baselines.__main__ import main
from benchmarks.baselines.networks import NETWORKS
from benchmarks.baselines.search import predict_targets
from benchmarks.baselines.sequences import BOUNDARY_ID, PADDING_ID, UNKNOWN_ID, SequenceCodec
from srtop import api

TREES = [
    "[IN:GET_WEATHER rain in [SL:LOCATION Oslo ] ]",
    r"[IN:GET_WEATHER [SL:LOCATION Rome ] \[sic\] ]",
    "[IN:GO to [SL:LOCATION [IN:GET_HOME my home ] ] ]",
]


@pytest.mark.parametrize("limits_output", [True, False])
def test_codec_restores_the_words(limits_output):
    codec = SequenceCodec(TREES * 2, limits_output)
    pair = codec.encode_tree(TREES[1])
    assert (UNKNOWN_ID in pair.target) == limits_output
    assert codec.decode_tree(pair.target, ["Rome", "[sic]"]) == TREES[1]
    assert codec.encode_tree("[IN:GO ROME Bergen ]").source[:2] == [pair.source[0], UNKNOWN_ID]


@pytest.mark.parametrize("name", NETWORKS)
def test_logits_depend_on_neither_padding_nor_later_tokens(name):
    torch.manual_seed(0)
    network = NETWORKS[name](8, 8, 16).eval()
    sources = torch.tensor([[3, 4, 2, PADDING_ID, PADDING_ID], [5, 6, 7, 3, 2]])
    targets = torch.tensor([[3, 4, 5, 6], [7, 6, 5, 4]])
    expected = network(sources[:1, :3], torch.tensor([[3, 7]]))
    torch.testing.assert_close(network(sources, targets)[:1, :2], expected)


def test_beam_search_finds_the_most_probable_target():
    torch.manual_seed(0)
    network = NETWORKS["cnn"](8, 7, 16).eval()
    network.output.weight.data *= 8
    sources = [[3, 4, 5, 2], [6, 2], [7, 7, 2]]

    def compute_log_prob(source, target):
        ids = torch.tensor([[*target, BOUNDARY_ID]])
        log_probs = network(torch.tensor([source]), ids).log_softmax(-1)
        return log_probs.take_along_dim(ids[..., None], 2).sum().item()

    short_targets = [ids for length in range(3) for ids in product([1, 3, 4, 5, 6], repeat=length)]
    for source, target in zip(sources, predict_targets(network, sources, 5), strict=True):
        expected = max(compute_log_prob(source, ids) for ids in short_targets)
        assert compute_log_prob(source, target) >= expected - 1e-4


@pytest.mark.parametrize("name", NETWORKS)
def test_baseline_learns_its_training_trees(name, tmp_path):
    data, predictions = tmp_path / "trees.jsonl", tmp_path / "predictions.txt"
    data.write_text("".join(json.dumps({"tree": tree}) + "\n" for tree in TREES * 4))
    main([name, *[str(data)] * 3, str(predictions), "--epochs=100", "--width=48"])
    assert api.score_predictions(str(data), str(predictions))["exact_match"] == 1
