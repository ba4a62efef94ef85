"""An export takes seconds, so the tests of one network use the same one."""

from random import Random

import numpy as np
import onnx
import pytest
import torch

from srtop.artifact.manifest import DECODER_GRAPH, ENCODER_GRAPH
from srtop.export import onnx_export
from srtop.inference.backends.onnx_backend import OnnxBackend
from srtop.transitions.derivation import stack_steps
from tests.support.networks import (
    build_random_network,
    generate_derivation,
    generate_encoder_inputs,
)

# In the first step of bottom-up the stack is empty, and in the last step the buffer is.
NETWORKS = {
    "roberta": {"system": "bottom-up", "encoder_layers": 1},
    "distilbert": {"system": "top-down", "draft": False, "state_inputs": False},
}
ATTENTION_NODE_COUNTS = {"roberta": 2, "distilbert": 1}


def generate_batch(action_vocabulary, word_counts):
    random = Random(sum(word_counts))
    derivations = [generate_derivation(action_vocabulary, count, random) for count in word_counts]
    return *generate_encoder_inputs(word_counts), *stack_steps(derivations)


def run_backend(backend, input_ids, word_ids, steps, legal):
    words, drafts, features = backend.encode(input_ids, word_ids)
    probabilities = np.exp(backend.decode(words, range(len(steps)), steps, legal))
    return *map(backend.to_numpy, (words, drafts, features)), probabilities


@pytest.fixture(scope="module", params=NETWORKS)
def exported(request):
    """The model type, the torch backend, its action vocabulary and its graphs' files."""
    backend, action_vocabulary = build_random_network(
        model_type=request.param, **NETWORKS[request.param]
    )
    samples = [
        list(map(torch.from_numpy, generate_batch(action_vocabulary, [2, 5, word_count])))
        for word_count in range(3, 100, 6)
    ]
    files = onnx_export.export_graphs(backend.network, samples)
    return request.param, backend, action_vocabulary, files


@pytest.mark.parametrize("word_counts", [[1], [9, 1, 120, 4]])
def test_the_int8_graphs_match_torch_at_any_shape(exported, word_counts):
    _, torch_backend, action_vocabulary, files = exported
    batch = generate_batch(action_vocabulary, word_counts)
    actual_outputs = run_backend(OnnxBackend(files, 16, threads=1), *batch)
    for actual, expected in zip(actual_outputs, run_backend(torch_backend, *batch), strict=True):
        tolerance = 0.04 * abs(expected).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


def test_an_utterances_scores_do_not_depend_on_its_batch(exported):
    _, _, action_vocabulary, files = exported
    backend = OnnxBackend(files, 16, threads=1)
    input_ids, word_ids, steps, legal = generate_batch(action_vocabulary, [3, 20])
    batched = run_backend(backend, input_ids, word_ids, steps, legal)[-1]
    alone = run_backend(backend, input_ids[:1, :5], word_ids[:1, :5], steps[:1, :4], legal[:1, :4])
    np.testing.assert_allclose(alone[-1], batched[:1, :4], atol=1e-5)


def test_the_step_graph_gives_the_scores_of_the_decoder_graph(exported):
    _, _, action_vocabulary, files = exported
    backend, cache = OnnxBackend(files, 16, threads=1), None
    input_ids, word_ids, steps, legal = generate_batch(action_vocabulary, [4, 9])
    words = backend.encode(input_ids, word_ids).words
    expected = backend.decode(words, [0, 1], steps, legal)
    for index in range(steps.shape[1]):
        inputs = (array[:, [index] * 3] for array in (steps, legal))
        actual, cache = backend.decode_step(words, [0, 1], *inputs, cache)
        np.testing.assert_allclose(actual, expected[:, [index] * 3], atol=1e-4)


def test_attention_is_one_node_and_every_weight_matrix_is_int8(exported):
    model_type, _, _, files = exported
    encoder, decoder = (
        onnx.load_from_string(files[name]).graph for name in (ENCODER_GRAPH, DECODER_GRAPH)
    )
    for graph, expected_count in [(encoder, ATTENTION_NODE_COUNTS[model_type]), (decoder, 4)]:
        assert sum(node.op_type == "Attention" for node in graph.node) == expected_count
    # The pooling of tokens into words has no weights, and remains in fp32.
    assert sum(node.op_type == "MatMul" for node in encoder.node) == 1
    if model_type == "roberta":  # The Attention operator splits and merges the heads itself.
        assert not any(node.op_type in ("Reshape", "Transpose") for node in encoder.node)
    assert not any(node.op_type in ("MatMul", "Gemm") for node in decoder.node)


def test_the_graphs_name_no_source_file(exported):
    assert not any(b".py" in content for content in exported[-1].values())
