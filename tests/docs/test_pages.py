"""The commands, Python examples and links of the README and the reference pages."""

import json
import re
import shlex
import shutil
import subprocess
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.main import get_command

import srtop
from srtop.cli.main import app
from srtop.config import TrainingConfig
from srtop.data.sample import SAMPLE
from tests.support.pages import PAGES, ROOT, populate_workspace, read_code_blocks
from tests.support.processes import run_srtop
from tests.web.conftest import start_server

REFERENCE_PAGES = [page for page in PAGES if page.parent.name != "guides"]
COMMANDS_BY_JOB = {
    "ray_jobs/train.py": "train",
    "ray_jobs/parse.py": "batch",
    "tune/sweep.py": "tune",
}
QUICK_TRAINING_OPTIONS = ["--workers=0", "--overwrite", "--set=epochs=1", "--set=int8_graphs=false"]
RAY_COMMANDS = {"batch", "cross-validate", "demo", "grid", "replace", "serve", "tune"}
"""The guides and the other tests run these. Here only their options are checked."""


def read_commands(page):
    for language, _, code in read_code_blocks(page):
        if language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                yield shlex.split(re.sub(r"^(\w+=\S+ )+", "", line), comments=True)


def check_options(name, *arguments):
    get_command(app).commands[name].make_context(name, list(arguments))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_encoder, tiny_model):
    """A directory with the files that the pages refer to."""
    populate_workspace(workspace := tmp_path_factory.mktemp("pages"), tiny_encoder)
    for name in ("weather", "in-order", "top-down", "sample"):
        shutil.copytree(tiny_model, workspace / "models" / name)
    for name in ("topv2", "snips-bio"):
        shutil.copytree(SAMPLE, workspace / "data" / name)
    shutil.copy(SAMPLE / "sample_eval.tsv", workspace / "more.tsv")
    (workspace / "data/top").mkdir()
    rows = shutil.copy(SAMPLE / "sample_eval.tsv", workspace / "data/top/eval.tsv").read_text()
    (workspace / "predictions.txt").write_text("\n".join(re.findall(r"\[IN:.*", rows)))
    (workspace / "utterances.txt").write_text("rain in Oslo\n")
    (workspace / "utterances.csv").write_text("text\nrain in Oslo\n")
    pq.write_table(pa.table({"text": ["rain in Oslo"]}), workspace / "logs.parquet")
    (workspace / "nlu.yml").write_text(read_code_blocks(ROOT / "docs/guides/assistant.md")[0].code)
    return workspace


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in REFERENCE_PAGES
        if any("srtop" in words[:1] for words in read_commands(page))
    ],
    ids=lambda page: page.name,
)
def test_the_commands_work(page, workspace, monkeypatch):
    monkeypatch.chdir(shutil.copytree(workspace, workspace.with_name(page.stem), symlinks=True))
    for words in read_commands(page):
        if words[:4] == ["ray", "job", "submit", "--address"]:
            del words[3:5]
        if words[:4] == ["ray", "job", "submit", "--"] and words[6:]:
            is_grid = words[6] == "--grid"
            check_options("grid" if is_grid else COMMANDS_BY_JOB[words[5]], *words[6 + is_grid :])
        elif words[:1] == ["srtop"] and words[1] in RAY_COMMANDS:
            check_options(*words[1:])
        elif words[:1] == ["srtop"]:
            extra = QUICK_TRAINING_OPTIONS if words[1] in ("train", "distill") else []
            extra = (
                [*extra, "--set=student_width=32", "--set=variations=20"]
                if words[1] == "distill"
                else extra
            )
            result = run_srtop(*words[1:], *extra)
            assert result.returncode == 0, (words, result.stderr)


def test_the_python_examples_run(workspace, tiny_settings, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(workspace, workspace.with_name("examples"), symlinks=True))
    shutil.rmtree("models")
    monkeypatch.setattr(srtop, "train", partial(srtop.train, **tiny_settings | {"epochs": 2}))
    examples = [
        b.code for page in REFERENCE_PAGES for b in read_code_blocks(page) if b.language == "python"
    ]
    for example in examples:
        exec(example, {})
    assert "[IN:GET_WEATHER" in capsys.readouterr().out


def test_the_requests_get_responses_with_the_documented_fields(tiny_model):
    page = ROOT / "docs" / "http.md"
    documented_responses = [
        block.code for block in read_code_blocks(page) if block.language == "json"
    ]
    with start_server(models=[tiny_model]) as client:
        for words, answer in zip(read_commands(page), documented_responses, strict=True):
            address = f"127.0.0.1:{client.base_url.port}"
            command = [word.replace("localhost:8000", address) for word in words]
            response = subprocess.run([*command, "--fail", "--noproxy", "*"], capture_output=True)
            assert list(json.loads(response.stdout)) == list(json.loads(answer))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", read_prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", read_prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def read_prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def test_every_setting_is_documented():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "training.md").read_text()))
    assert TrainingConfig.model_fields.keys() - documented <= {"preset", "system"}


def test_every_command_and_option_has_help():
    def check_help(command):
        assert command.help, command.name
        for parameter in command.params:
            assert parameter.help, (command.name, parameter.name)
        for subcommand in getattr(command, "commands", {}).values():
            check_help(subcommand)

    check_help(get_command(app))
