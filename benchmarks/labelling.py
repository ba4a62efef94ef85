"""How much `srtop suggest` and self-training gain, as exact match on a TOPv2 validation split.

    python -m benchmarks.labelling data/topv2 runs/labelling weather suggest --seed 1

`random` and `suggest` start from the same 200 random rows, and add 400: at random, or in two
rounds of `srtop suggest` on 10,000 training utterances. `supervised` and `self-training` train at
25 SPIS, the second with 5,000 training utterances without their labels.
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from random import Random
from typing import Any

import srtop
from srtop import api
from srtop.config import parse_settings
from srtop.data.example import Example
from srtop.data.selection import DataSelection

INITIAL_ROWS, ROUND_ROWS, ROUND_COUNT, POOL_ROWS = 200, 200, 2, 10_000
SPIS, UNLABELLED_ROWS = 25, 5000


def train_on_rows(rows: Iterable[Example], directory: Path, settings: dict[str, Any]) -> Path:
    data = directory.with_suffix(".jsonl")
    data.write_text("".join(f"{json.dumps(row.to_dict())}\n" for row in rows))
    srtop.train(data, directory, **settings)
    return directory


def write_texts(rows: Iterable[Example], file: Path) -> Path:
    file.write_text("".join(f"{row.text}\n" for row in rows), encoding="utf-8")
    return file


def train_on_suggestions(pool: list[Example], directory: Path, settings: dict[str, Any]) -> Path:
    """Label the suggested utterances with their gold trees, as an annotator would."""
    rows, unlabelled = pool[:INITIAL_ROWS], {row.text: row for row in pool[INITIAL_ROWS:]}
    for index in range(ROUND_COUNT):
        model = train_on_rows(rows, directory / f"round-{index}", settings)
        traffic = write_texts(unlabelled.values(), directory / "traffic.txt")
        rows += [unlabelled.pop(row["text"]) for row in api.suggest(model, traffic, ROUND_ROWS)]
    return train_on_rows(rows, directory / "model", settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out", type=Path)
    parser.add_argument("domain")
    parser.add_argument("method", choices=["random", "suggest", "supervised", "self-training"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    data, domain, method, seed = options.data, options.domain, options.method, options.seed
    directory = options.out / f"{domain}-{method}-seed{seed}"
    directory.mkdir(parents=True, exist_ok=True)
    settings = {"workers": 0, "overwrite": True} | parse_settings(options.set, seed=seed)
    pool = DataSelection(data, (domain,)).load_split("train")
    Random(seed).shuffle(pool)
    model = directory / "model"
    if method == "random":
        train_on_rows(pool[: INITIAL_ROWS + ROUND_COUNT * ROUND_ROWS], model, settings)
    elif method == "suggest":
        train_on_suggestions(pool[:POOL_ROWS], directory, settings)
    else:
        if method == "self-training":
            settings["unlabelled"] = write_texts(pool[:UNLABELLED_ROWS], directory / "traffic.txt")
        srtop.train(data, model, domains=domain, spis=SPIS, **settings)
    scores = srtop.evaluate(model, data, domains=domain, split="valid")
    print(f"{domain} {method} seed {seed}: {scores['exact_match']:.2%} exact match")


if __name__ == "__main__":
    main()
