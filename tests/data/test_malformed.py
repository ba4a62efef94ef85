"""How malformed rows are reported, and `--skip-malformed`."""

import json

import pytest

from srtop import api
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError
from srtop.experiments.grid import load_grid
from tests.support.processes import run_srtop, to_set_options

ROWS = "".join(f"rain {day}\t[IN:A rain {day} ]\n" for day in range(20))


@pytest.fixture
def source(write_file, tmp_path):
    write_file("rows/train.tsv", ROWS + "a\t[IN:A a\n")
    write_file("rows/valid.tsv", "b\t[IN:A b ]\nc\t[IN:A d ]\n")
    write_file("rows/test.tsv", "e\t[IN:A e ]\nf\t[SL:A f ]\n")
    return tmp_path / "rows"


@pytest.mark.parametrize("command", ["check", "export", "import"])
def test_data_commands_stop_unless_they_may_skip(source, tmp_path, command):
    arguments = ["data", command, source, *(["--out", tmp_path / "out"] * (command == "import"))]
    stopped = run_srtop(*arguments)
    assert (stopped.returncode, "add --skip-malformed" in stopped.stderr) == (2, True)
    result = run_srtop(*arguments, "--skip-malformed")
    assert result.returncode == 0
    assert "3 malformed rows are left out" in result.stderr
    assert all(row in result.stderr for row in ("train.tsv:21:", "valid.tsv:2:", "test.tsv:2:"))
    assert len(result.stdout.splitlines()) == 22 if command == "export" else "22 " in result.stdout


def test_training_and_scoring_list_the_rows_of_their_splits_once(source, caplog):
    selection = DataSelection(str(source), skip_malformed=True)
    assert list(map(len, selection.load_training_splits())) == [20, 1]
    assert caplog.text.count("train.tsv:21:") == caplog.text.count("valid.tsv:2:") == 1
    assert "test.tsv:2:" not in caplog.text
    assert len(selection.load_scoring_split("test")) == 1
    assert "1 malformed row is left out" in caplog.text


def test_evaluate_and_score_skip(source, tiny_model, write_file):
    arguments = ["evaluate", "--model", tiny_model, "--data", source]
    assert run_srtop(*arguments).returncode == 2
    result = run_srtop(*arguments, "--skip-malformed")
    assert (result.returncode, "test.tsv:2:" in result.stderr) == (0, True)
    predictions = write_file("predictions.txt", "[IN:A e ]\n")
    result = run_srtop("score", source / "test.tsv", predictions, "--skip-malformed", "--json")
    assert json.loads(result.stdout)["exact_match"] == 1


def test_train_skips(source, tmp_path, tiny_settings):
    settings = to_set_options(tiny_settings | {"epochs": 1})
    arguments = ["train", "--data", source, "--out", tmp_path / "model", "--workers=0", *settings]
    assert run_srtop(*arguments).returncode == 2
    result = run_srtop(*arguments, "--skip-malformed")
    assert "on 20 rows" in result.stdout
    assert result.stderr.count("2 malformed rows are left out") == 1


def test_a_grid_skips(source, write_file):
    grid_file = write_file("grid.yaml", "split: test\nskip_malformed: true\ndatasets: {a: {}}")
    [run] = load_grid(grid_file, data=str(source)).expand_runs({})
    assert len(run.data.load_split("train")) == 20


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\xff", "not UTF-8"), ("text\ttree\na\tb\tc\n", "too few utterances for a train split")],
)
def test_skipping_never_makes_another_split_the_training_data(write_file, tmp_path, content, cause):
    write_file("train.tsv", content)
    write_file("test.tsv", ROWS)
    with pytest.raises(SrtopError, match=cause):
        DataSelection(str(tmp_path), skip_malformed=True).load_training_splits()


def test_a_source_with_only_malformed_rows_is_an_error(write_file, tmp_path):
    with pytest.raises(SrtopError, match="never closed"):
        api.import_data([write_file("a.tsv", "a\t[IN:A a")], tmp_path / "out", skip_malformed=True)


def test_a_cause_that_every_row_has_is_reported_once(get_read_error):
    rows = "".join(f"hi,intent_{index}\n" for index in range(500))
    _, first, others, last = get_read_error("a.csv", f"text,tree\n{rows}a,[IN:A a").splitlines()
    assert first.endswith("a.csv:2: a tree begins with [IN:NAME, not with 'intent_0'")
    assert others == "  and in 499 more rows: a.csv:3-501"
    assert last.endswith("a.csv:502: [IN:A is never closed")
