import subprocess

import pytest

from srtop.cli.demo import UTTERANCE
from srtop.text import locate_tokens
from srtop.tree import read_top
from tests.support.processes import TIMEOUT, to_set_options
from tests.support.sandbox import Sandbox


@pytest.mark.ray
def test_demo_trains_scores_and_parses_over_http(tiny_settings, tmp_path):
    with Sandbox(tmp_path, OMP_NUM_THREADS="1") as sandbox:
        demo = sandbox.start(
            "srtop", "demo", *to_set_options(tiny_settings), stdout=subprocess.PIPE
        )
        output, _ = demo.communicate(timeout=TIMEOUT)
    assert demo.returncode == 0
    assert "Exact match" in output
    words, tree = read_top(output.splitlines()[-1])
    assert locate_tokens(words, UTTERANCE)[-1][1] == len(UTTERANCE)
    assert tree.depth > 2
