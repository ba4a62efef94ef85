import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch

import srtop
from srtop import storage
from srtop.artifact.directory import read_manifest
from srtop.config import load_config
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError, TransientStorageError
from srtop.training.job import TrainingJob
from srtop.training.loop import TrainingLoop
from srtop.tree import read_top

ROWS = [
    ("play Lorde", "[IN:PLAY play [SL:ARTIST Lorde ] ]"),
    ("stop it", "[IN:STOP stop it ]"),
    ("call my aunt", "[IN:CALL call [SL:WHO [IN:FIND my [SL:KIN aunt ] ] ] ]"),
]
IRREGULAR_ROWS = [
    ("stop", "[IN:STOP stop [SL:WHEN ] ]"),
    ("call old aunt", "[IN:CALL call [SL:WHO old [IN:FIND aunt ] ] ]"),
]


def write_data(directory, rows):
    """Write `rows` as both the training and the validation split."""
    directory.mkdir()
    lines = ["domain\tutterance\tsemantic_parse", *(f"phone\t{text}\t{top}" for text, top in rows)]
    for split in ("train", "eval"):
        (directory / f"phone_{split}.tsv").write_text("\n".join(lines) + "\n")
    return directory


@pytest.fixture
def create_job(tiny_settings, tmp_path):
    """Jobs of four epochs, each of three steps."""
    data = DataSelection(str(write_data(tmp_path / "data", ROWS)))

    def create(name, **settings):
        config = load_config(None, tiny_settings | {"epochs": 4, "batch_size": 1} | settings)
        return TrainingJob(config, data, str(tmp_path / name))

    return create


def fit_network(job, on_progress=None):
    """Train without exporting, and return the loop."""
    loop = TrainingLoop(job, on_progress)
    loop.fit_network()
    return loop


def serialize_weights(loop):
    return safetensors.torch.save(loop.context.network.state_dict())


def interrupt_after_epoch(job, epoch):
    """Interrupt the next epoch after its first step, and return the checkpoint's step."""
    checkpoint_steps = []

    def interrupt(progress):
        if progress.epoch > epoch:
            raise KeyboardInterrupt
        checkpoint_steps.append(progress.step)

    with pytest.raises(KeyboardInterrupt):
        fit_network(job, interrupt)
    return checkpoint_steps[-1]


def assert_model_parses_its_rows_after_a_move(directory):
    moved = shutil.move(directory / "model", directory / "moved")
    for runtime in (None, "torch"):
        parser = srtop.load(moved, runtime=runtime)
        assert [(text, parser.parse(text).top) for text, _ in ROWS] == ROWS
    assert sorted(path.name for path in directory.iterdir()) == ["data", "moved"]
    assert list(moved.glob("tensorboard/*/*tfevents*"))


def test_a_model_overfits_repaired_rows_and_stores_its_grammar(tiny_settings, tmp_path):
    data = write_data(tmp_path / "data", ROWS + IRREGULAR_ROWS)
    settings = tiny_settings | {"epochs": 40, "beam": 3, "unseen_rule_penalty": 1.0}
    settings["int8_graphs"] = True
    summary = srtop.train(data, tmp_path / "model", workers=0, **settings)

    assert (summary["rows"], summary["rows_repaired"], summary["rows_left_out"]) == (4, 1, 1)
    assert summary["valid_exact_match"] == 3 / 5, "validation rows are neither repaired nor dropped"
    grammar = read_manifest(tmp_path / "model").build_grammar()
    seen_and_unseen = ROWS[2][1], "[IN:STOP stop [SL:ARTIST Lorde ] ]"
    assert [grammar.compute_penalty(read_top(top)[1]) for top in seen_and_unseen] == [0, 1]
    assert_model_parses_its_rows_after_a_move(tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {
            "preset": "paper",
            "warmup_steps": 10,
            "decoder_rate": 2e-3,
            "encoder_layers": 1,
            "decoder_layers": 2,
        },
        {"preset": "rnng"},
    ],
    ids=["paper", "rnng"],
)
def test_the_papers_models_overfit(settings, tiny_settings, tmp_path):
    settings = tiny_settings | {"epochs": 40, "dropout": 0, "int8_graphs": True} | settings
    srtop.train(write_data(tmp_path / "data", ROWS), tmp_path / "model", workers=0, **settings)
    assert_model_parses_its_rows_after_a_move(tmp_path)


def test_the_seed_determines_the_weights_even_across_an_interruption(create_job):
    expected = serialize_weights(fit_network(create_job("uninterrupted")))
    checkpoint_step = interrupt_after_epoch(job := create_job("interrupted"), 2)
    resumed = fit_network(job)
    assert resumed.resumed_from_step == checkpoint_step > 0
    assert serialize_weights(resumed) == expected
    assert serialize_weights(fit_network(create_job("other", seed=1))) != expected


@pytest.mark.parametrize("last_epoch", [2, 3])
def test_polishing_follows_the_first_phase_and_resumes(create_job, last_epoch):
    settings, progress_log = {"epochs": 2, "polish_epochs": 2}, []
    uninterrupted = fit_network(create_job("uninterrupted", **settings), progress_log.append)
    assert [
        (progress.epoch, progress.epochs, progress.steps)
        for progress in progress_log
        if progress.exact_match is not None
    ] == [(epoch, 4, uninterrupted.step) for epoch in (1, 2, 3, 4)]
    checkpoint_step = interrupt_after_epoch(
        job := create_job("interrupted", **settings), last_epoch
    )
    resumed = fit_network(job)
    assert resumed.resumed_from_step == checkpoint_step
    assert serialize_weights(resumed) == serialize_weights(uninterrupted)


def zero_bytes(content):
    middle = len(content) // 2
    return content[:middle] + bytes(4096) + content[middle + 4096 :]


@pytest.mark.parametrize(
    ("pattern", "damage", "restart_epoch"),
    [
        ("epoch-3/weights.safetensors", zero_bytes, 3),
        ("epoch-3/weights.safetensors", lambda content: content[:100], 3),
        ("epoch-3/state.pt", zero_bytes, 3),
        ("epoch-3/state.pt", lambda content: content[:-100], 3),
        ("epoch-*/state.pt", lambda content: b"", 1),
        ("epoch-1/weights.safetensors", zero_bytes, 1),  # Both resumable epochs average it.
    ],
)
def test_a_damaged_checkpoint_is_reported_and_never_changes_the_weights(
    create_job, caplog, pattern, damage, restart_epoch
):
    uninterrupted = fit_network(create_job("uninterrupted", average_best=3))
    interrupt_after_epoch(job := create_job("interrupted", average_best=3), 3)
    for path in Path(job.checkpoint_directory).rglob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    progress_log = []
    resumed = fit_network(job, progress_log.append)
    assert f"is damaged, so training restarts at epoch {restart_epoch}" in caplog.text
    assert progress_log[0].epoch == restart_epoch
    assert serialize_weights(resumed) == serialize_weights(uninterrupted)


def test_only_the_last_two_and_the_best_epochs_are_retained(create_job):
    fit_network(job := create_job("model", epochs=8, average_best=1))
    directory = Path(job.checkpoint_directory)
    assert {path.parent.name for path in directory.rglob("state.pt")} == {"epoch-7", "epoch-8"}
    assert len(list(directory.rglob("weights.safetensors"))) <= 3


def test_a_short_run_keeps_only_its_best_epoch(create_job):
    default, best_one, best_three = (
        serialize_weights(fit_network(create_job(name, **settings)))
        for name, settings in [("a", {}), ("b", {"average_best": 1}), ("c", {"average_best": 3})]
    )
    assert default == best_one != best_three


def test_changed_settings_or_data_start_from_epoch_1_with_a_warning(create_job, tmp_path, caplog):
    interrupt_after_epoch(job := create_job("model"), 1)
    assert "starts from epoch 1" not in caplog.text
    other_data = DataSelection(str(write_data(tmp_path / "other", ROWS[:2])))
    for changed_job in (create_job("model", dropout=0.2), replace(job, data=other_data)):
        caplog.clear()
        assert fit_network(changed_job).resumed_from_step == 0
        assert "starts from epoch 1, because the checkpoints" in caplog.text
    caplog.clear()
    assert fit_network(job).resumed_from_step > 0
    assert "starts from epoch 1" not in caplog.text


def test_a_storage_outage_restarts_from_the_last_checkpoint(
    tiny_settings, tmp_path, monkeypatch, caplog
):
    write_bytes = storage.write_bytes

    def fail_once_in_epoch_3(location, content):
        if "epoch-3" in str(location):
            monkeypatch.undo()
            raise TransientStorageError("S3 answered 503.")
        write_bytes(location, content)

    monkeypatch.setattr(storage, "write_bytes", fail_once_in_epoch_3)
    settings = tiny_settings | {"epochs": 3}
    data = write_data(tmp_path / "data", ROWS)
    summary = srtop.train(data, tmp_path / "model", workers=0, **settings)
    assert summary["resumed_from_step"] == summary["steps"] * 2 // 3
    assert "Restarting from the last checkpoint" in caplog.text


def test_a_diverged_run_stops_without_a_checkpoint(create_job):
    job = create_job("model", encoder_rate=1e30, decoder_rate=1e30, warmup_steps=1)
    with pytest.raises(SrtopError, match="diverged"):
        fit_network(job)
    assert not Path(job.checkpoint_directory).exists()


def test_a_model_is_not_overwritten_by_default(tiny_model, tiny_settings):
    with pytest.raises(SrtopError, match=r"already holds a model.*--overwrite"):
        srtop.train(SAMPLE, tiny_model, workers=0, **tiny_settings)


def test_init_retains_a_models_accuracy_and_adds_labels(tiny_model, tmp_path):
    sample = DataSelection(str(SAMPLE)).load_split("train")
    data = write_data(tmp_path / "data", [(row.text, row.top) for row in sample] + ROWS * 10)
    settings = {"epochs": 2, "average_best": 1, "decoder_rate": 3e-3}
    srtop.train(data, tmp_path / "model", workers=0, init=tiny_model, int8_graphs=False, **settings)
    assert srtop.load(tmp_path / "model").parse("stop it").intent.name == "STOP"
    before, after = (
        srtop.evaluate(model, SAMPLE, split="train")["exact_match"]
        for model in (tiny_model, tmp_path / "model")
    )
    assert after > 0.7 * before > 0.3
    with pytest.raises(SrtopError, match="--init cannot change"):
        srtop.train(data, tmp_path / "other", workers=0, init=tiny_model, system="top-down")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_training_and_parsing_select_cuda_and_agree_with_the_cpu(tiny_model):
    on_gpu = srtop.load(tiny_model)
    assert on_gpu.manifest.summary["device"] == on_gpu.search.backend.device.type == "cuda"
    assert srtop.evaluate(on_gpu, SAMPLE, split="train")["exact_match"] > 0.5
    on_cpu = srtop.load(tiny_model, device="cpu", runtime="torch")
    texts = [example.text for example in DataSelection(str(SAMPLE)).load_split("train")[:100]]
    for top_k in (1, 3):
        gpu, cpu = (
            [result.top for result in parser.parse_batch(texts, top_k)]
            for parser in (on_gpu, on_cpu)
        )
        match_count = sum(map(str.__eq__, gpu, cpu, strict=True))
        assert match_count >= 97  # Rounding may break a near tie the other way.
    batched = [result.top for result in on_gpu.parse_batch(texts)]
    single = [on_gpu.parse(text).top for text in texts]
    assert sum(map(str.__eq__, batched, single, strict=True)) >= 97
    assert any(on_gpu.search.backend.encoder_runner.graphs.values())


def test_a_log_gets_the_plan_and_a_periodic_status(tiny_settings, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("srtop.training.progress.STATUS_INTERVAL_SECONDS", 0.002)
    data = write_data(tmp_path / "data", ROWS)
    srtop.train(data, tmp_path / "model", workers=0, **tiny_settings | {"epochs": 2})
    log = capsys.readouterr().err
    for text in ("Preparing", "Rows: 3 training", "Plan: preset fast", "Epoch 2/2", "exporting"):
        assert text in log
