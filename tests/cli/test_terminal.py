"""No command passes control characters from its input to the terminal."""

import json
import re

import pytest

from srtop.cli.draw import draw_result
from srtop.inference.result import Intent, Result, Slot
from tests.support.processes import run_srtop

CONTROLS = "\x1b\x9b\x07\u202e"


@pytest.fixture
def source(tmp_path):
    """Every field, a column name and the file name contain control characters."""
    rows = [
        {
            "text": f"rain {CONTROLS}",
            "tree": f"[IN:A{CONTROLS}{index} rain [SL:{CONTROLS} ] ]",
            "domain": f"{CONTROLS}{index}",
            CONTROLS + "unused": "",
        }
        for index in range(2)
    ]
    (path := tmp_path / f"{CONTROLS}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


def assert_escaped(result):
    output = result.stdout + result.stderr
    assert not re.search(f"[{CONTROLS}]", output)
    assert r"\u001b" in output


def test_data_commands_and_errors(source):
    assert_escaped(run_srtop("data", "check", source))
    assert_escaped(run_srtop("data", "check", source, "--json"))
    assert_escaped(run_srtop("data", "export", source, "--domain", "unknown"))
    assert_escaped(exported := run_srtop("data", "export", source))
    assert json.loads(exported.stdout.splitlines()[0])["text"] == f"rain {CONTROLS}"


def test_scores_and_notes(source, tiny_model, tmp_path):
    assert_escaped(run_srtop("evaluate", "--model", tiny_model, "--data", source))
    (predictions := tmp_path / CONTROLS).write_text("\n\n")
    assert_escaped(run_srtop("score", source, predictions))


def test_drawn_labels():
    slot = Slot(CONTROLS, "a", CONTROLS, 0, 1, 1.0, None)
    result = Result("a", "", 0.5, 1.0, False, Intent(CONTROLS, 0, 1, 1.0, [slot]), [])
    _, tree = draw_result(result).renderables
    assert not re.search(f"[{CONTROLS}]", f"{tree.label}{tree.children[0].label}")
