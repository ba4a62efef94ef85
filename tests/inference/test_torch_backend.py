"""The torch backends' transfers and padding. These tests need no GPU."""

from dataclasses import replace
from unittest.mock import patch

import pytest
from torch.overrides import TorchFunctionMode

import srtop
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.inference.backends import torch_backend
from srtop.inference.parser import Parser

HOST_COPY_METHODS = {"cpu", "numpy", "tolist", "item", "__array__", "__iter__"}


class HostCopyRecorder(TorchFunctionMode):
    """Records the shape of every tensor whose values Python reads."""

    def __init__(self):
        super().__init__()
        self.shapes = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in HOST_COPY_METHODS:
            self.shapes.add(tuple(args[0].shape))
        return function(*args, **kwargs or {})


@pytest.fixture(scope="module")
def parsers(tiny_model):
    """A parser with `TorchBackend`, and one with `CudaBackend` whose graphs run eagerly."""
    parser = srtop.load(tiny_model, device="cpu", runtime="torch")
    with (
        patch.object(torch_backend, "CudaGraphRunner", lambda function, device: function),
        patch.object(torch_backend, "has_native_bf16", lambda device: False),
    ):
        search = replace(
            parser.search, backend=torch_backend.CudaBackend(parser.search.backend.network)
        )
        return parser, Parser(parser.manifest, search, parser.calibration, parser.threshold)


@pytest.fixture(scope="module")
def texts():
    return [example.text for example in DataSelection(str(SAMPLE)).load_split("train")[::4]]


def is_draft_accepted(parser, text):
    backend = parser.search.backend
    with patch.object(backend, "verify_drafts", wraps=backend.verify_drafts) as verify_drafts:
        parser.parse(text)
    return verify_drafts.call_count == 1


@pytest.mark.parametrize("parser_index", [0, 1], ids=["eager", "graphs"])
def test_accepted_drafts_copy_no_hidden_or_action_axis_to_the_host(parsers, texts, parser_index):
    parser = parsers[parser_index]
    accepted = [text for text in texts[:30] if is_draft_accepted(parser, text)][:5]
    assert len(accepted) == 5
    with HostCopyRecorder() as recorder:
        parser.parse_batch(accepted)
    # Each tensor has one value per utterance, or one per position, step or kind of distance.
    assert {shape[0] for shape in recorder.shapes} <= {5, 6}
    assert max(map(len, recorder.shapes)) == 2
    network = parser.search.backend.network
    wide_sizes = {network.config.width, network.word_encoder.hidden_size}
    assert wide_sizes.isdisjoint(shape[-1] for shape in recorder.shapes)
    with HostCopyRecorder() as recorder:
        parser.parse_batch(accepted, top_k=2)
    action_count = len(parser.search.action_vocabulary.actions)
    assert (5, 2, action_count) in recorder.shapes, "the recorder must see a beam's scores"


@pytest.mark.parametrize(("top_k", "count"), [(1, 1), (1, 5), (1, 70), (3, 5), (3, 23)])
def test_padding_to_the_shapes_of_cuda_graphs_changes_no_result(parsers, texts, top_k, count):
    batch = [" ".join(texts[:5]), *texts[: count - 1]]  # The first has more than 32 steps.
    for expected, actual in zip(*(p.parse_batch(batch, top_k) for p in parsers), strict=True):
        assert [parse.top for parse in (actual, *actual.alternatives)] == [
            parse.top for parse in (expected, *expected.alternatives)
        ]
        assert actual.confidence == pytest.approx(expected.confidence, abs=1e-3)
        assert actual.familiarity == pytest.approx(expected.familiarity, abs=1e-3)
