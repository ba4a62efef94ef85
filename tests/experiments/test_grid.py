"""A run whose directory already holds a model skips training, which keeps these tests quick."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import yaml

from srtop.artifact.writer import copy_model
from srtop.cluster.grid import execute_runs_on_ray
from srtop.cluster.session import open_ray_session
from srtop.cluster.workflows import run_grid
from srtop.data.sample import SAMPLE
from srtop.errors import SrtopError
from srtop.experiments.grid import load_grid
from srtop.experiments.run import hash_data
from srtop.experiments.runner import execute_runs_locally
from srtop.training.identity import NEUTRAL_VALUES
from tests.support.faults import create_faulty_selection
from tests.support.processes import run_srtop

GRIDS = Path(__file__).parents[2] / "ray_jobs" / "grids"


@pytest.fixture
def write_grid(tmp_path):
    def write_file(**keys):
        content = {"split": "valid", "data": str(SAMPLE), "datasets": {"sample": {}}} | keys
        (file := tmp_path / "grid.yaml").write_text(yaml.safe_dump(content))
        return file

    return write_file


@pytest.fixture(scope="module")
def ray_session():
    with open_ray_session(cpus=2):
        yield


def get_directory_names(file):
    runs = load_grid(file).expand_runs({})
    return [run.get_directory_name(hash_data(run.data, run.split)) for run in runs]


@pytest.mark.parametrize("file", sorted(GRIDS.glob("*.yaml")), ids=lambda file: file.stem)
def test_the_shipped_grids_expand_to_distinct_runs(file):
    names = [run.name for run in load_grid(file, data="data").expand_runs({})]
    assert len(set(names)) == len(names) > 0


def test_table_7_adds_the_source_domains_at_25_spis_only():
    runs = list(load_grid(GRIDS / "paper-table-7.yaml", data="s3://lab/data").expand_runs({}))
    assert len(runs) == 4 * 3 * 3
    assert {(run.data.spis, len(run.data.source_domains)) for run in runs} == {(25, 6), (500, 0)}
    assert {run.data.source for run in runs} == {"s3://lab/data/topv2"}


def test_the_more_specific_setting_takes_precedence(write_grid):
    file = write_grid(
        settings={"epochs": 1, "batch_size": 1, "width": 8, "dropout": 0.1},
        datasets={"sample": {"settings": {"batch_size": 2, "width": 16, "dropout": 0.2}}},
        variants={"wide": {"width": 32, "dropout": 0.3}},
    )
    [config] = [run.config for run in load_grid(file).expand_runs({"dropout": 0.4})]
    assert (config.epochs, config.batch_size, config.width, config.dropout) == (1, 2, 32, 0.4)


def test_a_directory_name_depends_on_the_config_and_examples_but_not_on_their_path(
    write_grid, tmp_path
):
    original = get_directory_names(write_grid())
    copy = shutil.copytree(SAMPLE, tmp_path / "copy")
    assert get_directory_names(write_grid(data=str(copy))) == original
    assert get_directory_names(write_grid(settings={"epochs": 99})) != original
    rows = (copy / "sample_train.tsv").read_text().splitlines(keepends=True)
    (copy / "sample_train.tsv").write_text("".join(rows[:-1]))
    assert get_directory_names(write_grid(data=str(copy))) != original


def test_finished_runs_keep_their_directory_names(write_grid):
    """If a new setting fails this test, add it to `NEUTRAL_VALUES`."""
    file = write_grid(
        datasets={"sample": {}, "weather": {"domains": ["weather"], "spis": [5]}},
        presets=["fast", "base", "paper"],
        variants={"a": {"encoder": "/modèles/bert"} | NEUTRAL_VALUES},
    )
    assert get_directory_names(file) == [
        "sample_fast_a_in-order_seed1_580b5be2",
        "weather-5_fast_a_in-order_seed1_c79d811b",
        "sample_base_a_in-order_seed1_c86389bf",
        "weather-5_base_a_in-order_seed1_5918e4c8",
        "sample_paper_a_in-order_seed1_59d3272e",
        "weather-5_paper_a_in-order_seed1_827022eb",
    ]


def test_a_setting_is_hashed_unless_it_has_its_neutral_value(write_grid, monkeypatch):
    def get_names(neutral_value, value):
        monkeypatch.setitem(NEUTRAL_VALUES, "dropout", neutral_value)
        return get_directory_names(write_grid(settings={"dropout": value}))

    assert get_names(0.1, 0.1) == get_names(0.2, 0.2) != get_names(0.1, 0.2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sedes": [1]}, "sedes: Extra inputs"),
        ({"split": "train"}, "split: Input should be"),
        ({"datasets": {"../up": {}}}, "should match pattern"),
        ({"settings": {"epocs": 1}}, "epocs"),
        ({"data": None}, "pass --data"),
        ({"datasets": {"sample": {"domains": ["astrology"]}}}, "astrology"),
    ],
)
def test_an_invalid_grid_is_refused_before_any_run(write_grid, tmp_path, keys, message):
    with pytest.raises(SrtopError, match=message):
        run_grid(write_grid(**keys), tmp_path / "out", processes=1)
    assert not (tmp_path / "out").exists()


def test_a_grid_runs_without_ray(write_grid, tiny_model, tmp_path):
    [name] = get_directory_names(file := write_grid(top_k=3))
    copy_model(tiny_model, tmp_path / name / "model")
    process = run_srtop("grid", file, "--out", tmp_path, "--processes=1")
    assert "| sample | fast | in-order | 1 |" in process.stdout
    scores = json.loads((tmp_path / name / "valid-top3.json").read_text())["scores"]
    assert sorted(scores["accuracy_by_k"]) == scores["accuracy_by_k"]
    assert scores["accuracy_by_k"][::2] == [scores["exact_match"], scores["top_k_accuracy"]]


@pytest.mark.parametrize("on_ray", [False, pytest.param(True, marks=pytest.mark.ray)])
def test_a_run_restarts_after_a_storage_outage(write_grid, tiny_model, tmp_path, request, on_ray):
    [run] = load_grid(write_grid()).expand_runs({})
    run = replace(run, data=create_faulty_selection(tmp_path / "faults", "outage"))
    copy_model(tiny_model, tmp_path / "model")
    if on_ray:
        request.getfixturevalue("ray_session")
        execute = partial(execute_runs_on_ray, output_directory=str(tmp_path), verbose=False)
    else:
        execute = partial(execute_runs_locally, processes=1)
    [(_, record)] = execute({str(tmp_path): run}, cpus=1)
    assert record["scores"]["exact_match"] > 0
    assert (tmp_path / "faults").read_text() == ""


@pytest.mark.ray
@pytest.mark.usefixtures("ray_session")
def test_a_grid_continues_after_a_failed_run_and_skips_finished_runs(
    write_grid, tiny_settings, tiny_model, tmp_path
):
    variants = {"damaged": {"dropout": 0}, "intact": {}}
    file = write_grid(settings=tiny_settings | {"epochs": 2}, variants=variants, seeds=[1, 2])
    out = tmp_path / "out"
    damaged, intact, *_ = (out / name / "model" for name in get_directory_names(file))
    copy_model(tiny_model, intact)
    damaged.mkdir(parents=True)
    (damaged / "model.json").write_text("{")

    with pytest.raises(SrtopError, match="3 CPUs each"):
        run_grid(file, out, cpus=3)
    with pytest.raises(SrtopError, match="1 of 2 runs failed"):
        run_grid(file, out, only="seed1")
    process = run_srtop("grid", file, "--out", out, "--only=intact")
    messages = [line for line in process.stderr.splitlines() if not line.startswith("Note:")]
    assert messages[0] == "1 of 2 runs are already finished."
    assert len(messages) == 2 + 2
    assert messages[1].startswith("sample_fast_intact_in-order_seed2: Epoch 1/2")

    records = [json.loads(file.read_text()) for file in sorted(out.glob("*/valid.json"))]
    assert [record["config"]["seed"] for record in records] == [1, 2]
    assert {"commit", "seconds"} <= records[1]["training"].keys()
    first, second = (record["scores"]["exact_match"] for record in records)
    mean, deviation = (first + second) / 2, abs(first - second) / 2**0.5
    [row] = json.loads((out / "valid.json").read_text())["rows"]
    assert row["exact_match"] == pytest.approx({"mean": mean, "std": deviation})
    assert f"| intact | in-order | 2 | {100 * mean:.2f} ± {100 * deviation:.2f} |" in process.stdout
    assert (out / "valid.md").read_text() == process.stdout
