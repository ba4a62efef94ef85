from collections import Counter

import torch

import srtop
from srtop.artifact.directory import read_manifest
from srtop.config import load_config
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.training.context import build_training_context
from srtop.training.job import TrainingJob
from srtop.training.validation import Validator
from srtop.tree import check_well_formed
from tests.support.training import build_data_loader, build_loss


def test_an_epoch_holds_every_row_once(tiny_settings):
    data_loader, context = build_data_loader(
        tiny_settings | {"swap_rate": 0, "unpunctuated_rate": 0, "batch_tokens": 200}
    )
    batches = data_loader.plan_epoch(1)
    actual = Counter(tuple(row.words) for batch in batches for row in batch)
    assert actual == Counter(tuple(row.words) for row in context.train)
    assert all(data_loader.collate(batch).actions.numel() <= 200 for batch in batches)


def test_swapped_slots_make_new_well_formed_trees_from_known_fillers(tiny_settings):
    def collect_fillers(rows):
        return {
            (node.label, slot.label, "".join(row.words[slot.start : slot.end]).strip())
            for row in rows
            for node in row.tree.walk()
            for slot in node.children
            if slot.is_slot
        }

    data_loader, context = build_data_loader(tiny_settings | {"swap_rate": 1})
    rows = [row for batch in data_loader.plan_epoch(1) for row in batch]
    for row in rows:
        check_well_formed(row.tree)
        assert row.tree.end == len(row.words)
    assert collect_fillers(rows) <= collect_fillers(context.train)
    original_words = {tuple(row.words) for row in context.train}
    assert len({tuple(row.words) for row in rows} - original_words) > 100


def test_padding_a_batch_for_a_cuda_graph_does_not_change_the_loss(tiny_settings):
    data_loader, context = build_data_loader(tiny_settings)
    batch = data_loader.collate(data_loader.plan_epoch(1)[0])
    padded, loss_module = batch.pad_to_graph_shape(), build_loss(data_loader.config, context).eval()
    assert padded.steps.shape != batch.steps.shape
    torch.testing.assert_close(loss_module(padded), loss_module(batch))


def test_validation_equals_greedy_decoding(tiny_model):
    config = load_config(None, {"mixed_precision": False}, read_manifest(tiny_model).config)
    context = build_training_context(
        TrainingJob(config, DataSelection(str(SAMPLE)), "unused", init=str(tiny_model))
    )
    data_loader = context.build_data_loader(config, context.train, torch.device("cpu"))
    score = Validator(context.network, context.valid, data_loader).compute_exact_match()
    parser = srtop.load(tiny_model, device="cpu", runtime="torch")
    assert 0 < score == srtop.evaluate(parser, SAMPLE, split="valid")["exact_match"] < 1


def test_the_fingerprint_ignores_the_version_of_transformers(tiny_settings, monkeypatch):
    expected = build_data_loader(tiny_settings)[1]
    monkeypatch.setattr("transformers.configuration_utils.__version__", "99.0.0")
    actual = build_data_loader(tiny_settings)[1]
    assert actual.manifest.encoder != expected.manifest.encoder
    assert actual.fingerprint == expected.fingerprint
    assert build_data_loader(tiny_settings | {"dropout": 0})[1].fingerprint != expected.fingerprint
