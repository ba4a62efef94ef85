"""Compare srtop with Rasa's default pipeline on one held-out fifth of a Rasa file.

python -m benchmarks.rasa_roles split DIR --source nlu.yml
python -m benchmarks.rasa_roles diet DIR --rasa-python PYTHON
srtop train --data DIR/train.yml --out MODEL
python -m benchmarks.rasa_roles score DIR --model MODEL
"""

import argparse
import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any

import yaml

from benchmarks.flat import trim_span
from srtop.data.example import Example
from srtop.data.sources import read_examples
from srtop.roles import qualify_name

SEED = 0

type Message = dict[str, Any]
"""A parse in Rasa's protocol."""


def split_examples(source: Path, directory: Path) -> None:
    """Write `train.yml` and `test.yml` to `directory`. Synonym lists go to the first."""
    items = yaml.safe_load(source.read_text("utf-8"))["nlu"]
    rows = [
        (item["intent"], line)
        for item in items
        if "intent" in item
        for line in item["examples"].splitlines()
    ]
    test_indices = set(Random(SEED).sample(range(len(rows)), len(rows) // 5))
    directory.mkdir(parents=True, exist_ok=True)
    for name, is_test in (("train", False), ("test", True)):
        examples: defaultdict[str, str] = defaultdict(str)
        for index, (intent, line) in enumerate(rows):
            if (index in test_indices) == is_test:
                examples[intent] += line + "\n"
        nlu = [{"intent": intent, "examples": lines} for intent, lines in examples.items()]
        nlu += [item for item in items if "intent" not in item and not is_test]
        content = yaml.safe_dump({"version": "3.1", "nlu": nlu}, sort_keys=False)
        (directory / f"{name}.yml").write_text(content, "utf-8")


def run_diet(directory: Path, rasa_python: Path) -> None:
    """Train Rasa's default pipeline on `train.yml`, and write its test parses to `diet.json`."""
    texts = [example.text for example in read_examples(str(directory / "test.yml"))]
    arguments = {"output_directory": str(directory), "data": str(directory / "train.yml")}
    calls = [
        ("train_default_pipeline", arguments),
        ("parse_messages", {"model": str(directory), "texts": texts}),
    ]
    responses = subprocess.check_output(
        [rasa_python, "-m", "benchmarks.engines.worker", "rasa"],
        input="\n".join(map(json.dumps, calls)),
        env=os.environ | {"RASA_TELEMETRY_ENABLED": "false", "RASA_MAX_CACHE_SIZE": "0"},
        text=True,
    )
    (directory / "diet.json").write_text(responses.splitlines()[-1])


def score_messages(examples: list[Example], messages: list[Message]) -> dict[str, float]:
    """Score the best intent other than `nlu_fallback`, and entities by span, name and role.

    `intent_accuracy` is that of Rasa's `intent`, in which `faq/cost` is `faq`.
    `full_intent_accuracy` also needs the response selector's choice to be correct.
    """
    intent_matches, full_intent_matches = [], []
    correct_count = expected_count = predicted_count = 0
    for example, message in zip(examples, messages, strict=True):
        tree, text = example.tree, example.text
        intent, full_intent = _get_intents(message)
        intent_matches.append(intent == tree.name.partition("/")[0])
        full_intent_matches.append(full_intent == tree.name)
        expected = {(slot.name, trim_span(text, slot.start, slot.end)) for slot in tree.children}
        predicted = {
            (
                qualify_name(entity["entity"], entity.get("role"), entity.get("group")),
                trim_span(text, entity["start"], entity["end"]),
            )
            for entity in message["entities"]
        }
        correct_count += len(expected & predicted)
        expected_count += len(expected)
        predicted_count += len(predicted)
    return {
        "intent_accuracy": mean(intent_matches),
        "full_intent_accuracy": mean(full_intent_matches),
        "entity_precision": correct_count / max(predicted_count, 1),
        "entity_recall": correct_count / expected_count,
        "entity_f1": 2 * correct_count / (expected_count + predicted_count),
    }


def _get_intents(message: Message) -> tuple[str, str]:
    names = [intent["name"] for intent in message["intent_ranking"]]
    intent = next((name for name in names if name != "nlu_fallback"), "")
    selector = message.get("response_selector", {})
    if intent not in selector.get("all_retrieval_intents", ()):
        return intent, intent
    selection = selector.get(intent) or selector["default"]
    return intent, selection["response"]["intent_response_key"]


def print_scores(directory: Path, model: Path | None) -> None:
    """Score `diet.json` if it exists, and what `/model/parse` returns with `model`."""
    examples = list(read_examples(str(directory / "test.yml")))
    messages = {}
    if (path := directory / "diet.json").exists():
        messages["DIET"] = json.loads(path.read_text())
    if model:
        from fastapi.testclient import TestClient

        from srtop import create_app

        with TestClient(create_app(model), base_url="http://localhost") as client:
            messages["srtop"] = [
                client.post("/model/parse", json={"text": example.text}).raise_for_status().json()
                for example in examples
            ]
    for name, parses in messages.items():
        scores = score_messages(examples, parses)
        print(name, *(f"{metric} {score:.2%}" for metric, score in scores.items()), sep="\t")


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("step", choices=["split", "diet", "score"])
    argument_parser.add_argument("directory", type=Path)
    argument_parser.add_argument("--source", type=Path)
    argument_parser.add_argument("--rasa-python", type=Path)
    argument_parser.add_argument("--model", type=Path)
    arguments = argument_parser.parse_args()
    if arguments.step == "split":
        split_examples(arguments.source, arguments.directory)
    elif arguments.step == "diet":
        run_diet(arguments.directory, arguments.rasa_python)
    else:
        print_scores(arguments.directory, arguments.model)
