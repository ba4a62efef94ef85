"""The entry point of a submitted training job: `srtop train`, or `srtop grid` with `--grid`."""

import sys
import time
from argparse import ArgumentParser

from srtop.cli.main import main as run_srtop
from srtop.data.sample import SAMPLE


def build_command(arguments: list[str]) -> list[str]:
    """Convert a job's arguments to those of `srtop`.

    >>> build_command(["--data", "s3://lab/data", "--grid", "spis.yaml"])
    ['grid', 'spis.yaml', '--data', 's3://lab/data']
    >>> build_command(["--data", "rows.tsv", "--out", "model"])
    ['train', '--data', 'rows.tsv', '--out', 'model']
    """
    if not arguments:
        return ["train", "--data", str(SAMPLE), "--out", time.strftime("models/sample-%F-%H%M%S")]
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--grid", metavar="FILE")
    options, remaining = parser.parse_known_args(arguments)
    return ["grid", options.grid, *remaining] if options.grid else ["train", *remaining]


def main() -> None:
    sys.argv[1:] = build_command(sys.argv[1:])
    run_srtop()
