import json
import subprocess

import pytest
from rich.console import Console

import srtop
from srtop.cli.draw import draw_result
from srtop.inference.result import Intent, Result, Slot
from srtop.presets import PRESETS
from tests.support.processes import SRTOP, run_srtop, spawn_srtop

TEXTS = ["will it rain in Oslo?", "", "wind\u2028today", "word " * 500, "null", "fix [draft] ]"]


def build_arguments(model, *arguments):
    return ["parse", "--model", model, "--device", "cpu", *arguments]


def run_parse(model, *arguments):
    return run_srtop(*build_arguments(model, *arguments))


@pytest.fixture(scope="module")
def parser(tiny_model):
    return srtop.load(tiny_model, device="cpu")


@pytest.fixture
def lines(tmp_path):
    path = tmp_path / "lines.txt"
    path.write_text("\n".join(TEXTS) + "\n", encoding="utf-8")
    return path


def test_each_input_line_gets_one_output_line(tiny_model, parser, lines):
    output_lines = run_parse(tiny_model, "--input", lines).stdout.splitlines()
    assert "error" in json.loads(output_lines.pop(3))
    assert output_lines == [parser.parse(text).top for text in TEXTS[:3] + TEXTS[4:]]


def test_json_is_the_same_object_as_in_python(tiny_model, parser, lines, tmp_path):
    intents, output = parser.intents[:1], tmp_path / "parses.jsonl"
    options = ["--json", "--top-k", "2", "--intent", *intents, "--output", output]
    assert run_parse(tiny_model, "--input", lines, *options).stdout == ""
    expected = [result.to_dict() for result in parser.parse_batch(TEXTS, 2, intents)]
    assert [json.loads(line) for line in output.read_text().splitlines()] == expected


def test_a_bad_table_row_gets_an_error_at_its_position(tiny_model, tmp_path):
    table = tmp_path / "rows.jsonl"
    table.write_text('{"text": "rain"}\n{"text": \n{"text": "007"}\n')
    output_lines = run_parse(tiny_model, "--input", table, "--json").stdout.splitlines()
    assert [json.loads(line).get("text") for line in output_lines] == ["rain", None, "007"]


def test_standard_input_is_answered_before_it_ends_and_without_heavy_imports(
    tiny_model, parser, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    command = [*SRTOP, *build_arguments(tiny_model, "--input", "-")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        (import_log := tmp_path / "imports.log").open("w") as stderr,
        subprocess.Popen(command, stderr=stderr, **pipes) as process,
    ):
        print(TEXTS[0], file=process.stdin, flush=True)
        assert process.stdout.readline() == parser.parse(TEXTS[0]).top + "\n"
    assert find_heavy_imports(import_log.read_text()) == {"onnxruntime"}


def test_the_output_never_replaces_the_input(tiny_model, lines, tmp_path):
    before = lines.read_bytes()
    (link := tmp_path / "link.txt").symlink_to(lines)
    result = run_parse(tiny_model, "--input", link, "--output", lines)
    assert (result.returncode, lines.read_bytes()) == (2, before)
    assert "would replace the input" in result.stderr


def test_a_failed_run_leaves_the_old_output(tiny_model, lines, tmp_path):
    lines.write_bytes(b"rain\n" * 2000 + b"caf\xe9\n")
    (output := tmp_path / "parses.txt").write_text("old")
    result = run_parse(tiny_model, "--input", lines, "--output", output)
    assert (result.returncode, output.read_text()) == (2, "old")
    assert "UTF-8" in result.stderr
    assert set(tmp_path.iterdir()) == {lines, output}


def find_heavy_imports(import_log):
    modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    return modules & {"onnxruntime", "torch", "ray", "pyarrow"}


def test_the_help_has_no_heavy_imports(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = spawn_srtop("--help")
    assert "--version" in result.stdout
    assert not find_heavy_imports(result.stderr)
    assert "pydantic" not in result.stderr


def test_the_version_and_the_presets_in_the_help():
    assert run_srtop("--version").stdout == f"srtop {srtop.__version__}\n"
    assert ", ".join(PRESETS) in " ".join(run_srtop("train", "--help").stdout.split())


def test_options_without_effect_are_reported(tiny_model):
    assert "Add --input" in run_parse(tiny_model, "rain", "--text-column", "said").stderr
    assert "Add --json" in run_parse(tiny_model, "rain", "--top-k", 2).stderr


def test_a_drawn_utterance_stays_text():
    text = "[/bold] :smile: \x1b[2J"
    slot = Slot("NOTE", text, text, 0, len(text), 1.0, None)
    result = Result(text, "", 0.5, 1.0, False, Intent("SAY", 0, len(text), 1.0, [slot]), [])
    console = Console(width=80, force_terminal=False)
    with console.capture() as capture:
        console.print(draw_result(result))
    assert capture.get().splitlines() == [
        "[/bold] :smile: \\u001b[2J",
        "IN:SAY  50.0%",
        "└── SL:NOTE  [/bold] :smile: \\u001b[2J",
    ]
