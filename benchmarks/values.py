"""Measure `srtop.resolve` on labelled values, and its coverage of TOPv2's DATE_TIME slots.

python -m benchmarks.values --cases english.jsonl --topv2 TOPv2_Dataset
"""

import argparse
import json
import math
import random
import re
import time
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from srtop import resolve

TOPV2_NOW = datetime(2026, 3, 11, 10)
FLAT_SLOT = re.compile(r"\[SL:DATE_TIME ([^\[\]]*?) ?\]")


def is_correct(actual: Any, expected: Any) -> bool:
    """Compare with a number, or with accepted readings: each a date, a time or both."""
    if isinstance(expected, list):
        return isinstance(actual, str) and (actual[:19] in expected or actual[11:19] in expected)
    if isinstance(actual, dict):
        actual = actual.get("amount", actual.get("degrees"))
    return math.isclose(actual, expected, rel_tol=1e-9)


def score_cases(path: Path, verbose: bool) -> None:
    """Print the counts for JSON Lines with `type`, `text`, `expected` and optionally `now`."""
    counts: Counter[str] = Counter()
    for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        now = datetime.fromisoformat(case["now"]) if case.get("now") else None
        actual = resolve(case["text"], case["type"], now)
        outcome = "unresolved"
        if actual is not None:
            outcome = "correct" if is_correct(actual, case["expected"]) else "incorrect"
        counts[outcome] += 1
        if verbose and outcome != "correct":
            print(outcome, case["text"], now, case["expected"], actual, sep="\t")
    print(f"{counts.total()} cases: {dict(counts)}")


def measure_coverage(directory: Path, split: str, verbose: bool) -> None:
    """Print the fraction of flat slots that resolve, and a seeded sample of 100 that do."""
    texts = [
        text
        for domain in ("alarm", "timer", "weather")
        for text in FLAT_SLOT.findall((directory / f"{domain}_{split}.tsv").read_text("utf-8"))
    ]
    start = time.process_time()
    values = [resolve(text, "datetime", TOPV2_NOW) or resolve(text, "duration") for text in texts]
    milliseconds = (time.process_time() - start) / len(texts) * 1000
    resolved = [pair for pair in zip(texts, values, strict=True) if pair[1] is not None]
    print(f"{len(resolved)} of {len(texts)} slots resolve, in {milliseconds:.2f} ms each")
    if verbose:
        for text, value in random.Random(0).sample(resolved, min(100, len(resolved))):
            print(text, value, sep="\t")


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--cases", type=Path)
    argument_parser.add_argument("--topv2", type=Path)
    argument_parser.add_argument("--split", default="eval")
    argument_parser.add_argument("--verbose", action="store_true")
    arguments = argument_parser.parse_args()
    if arguments.cases:
        score_cases(arguments.cases, arguments.verbose)
    if arguments.topv2:
        measure_coverage(arguments.topv2, arguments.split, arguments.verbose)
