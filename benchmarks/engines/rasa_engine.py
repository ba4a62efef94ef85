"""Rasa's default pipeline, whose classifier and tagger is DIET."""

import asyncio
import json
import logging
from pathlib import Path
from typing import Any

from rasa.core.agent import Agent
from rasa.utils.log_utils import configure_structlog

from benchmarks.engines import Engine, FlatParse

_CONFIG = "recipe: default.v1\nassistant_id: benchmark\nlanguage: en\npipeline: null\n"
"""Rasa fills an empty pipeline with its default one."""


def train_model(output_directory: str, splits: dict[str, list[tuple[str, FlatParse]]]) -> None:
    examples = [_build_example(text, FlatParse(*flat)) for text, flat in splits["train"]]
    data = Path(output_directory, "nlu.json")
    data.write_text(json.dumps({"rasa_nlu_data": {"common_examples": examples}}))
    train_default_pipeline(output_directory, str(data))


def train_default_pipeline(output_directory: str, data: str) -> None:
    from rasa.model_training import train_nlu

    config = Path(output_directory, "config.yml")
    config.write_text(_CONFIG)
    train_nlu(str(config), data, output_directory, fixed_model_name="model")


def parse_messages(model: str, texts: list[str]) -> list[Any]:
    return load_engine(model).parse_batch(texts)


def _build_example(text: str, flat: FlatParse) -> dict[str, Any]:
    entities = [
        {"entity": name, "start": start, "end": end, "value": text[start:end]}
        for name, start, end in flat.slots
    ]
    return {"text": text, "intent": flat.intent, "entities": entities}


def load_engine(model: str) -> Engine:
    configure_structlog(logging.WARNING)  # As a library, it would log every parse.
    agent, loop = Agent.load(Path(model, "model.tar.gz")), asyncio.new_event_loop()

    def parse(text: str) -> dict[str, Any]:
        return loop.run_until_complete(agent.parse_message(text))

    # Rasa has no call that parses a batch.
    return Engine(parse, lambda texts: list(map(parse, texts)), _flatten_result)


def _flatten_result(result: dict[str, Any]) -> FlatParse:
    """Use the best intent other than `nlu_fallback`, so that a fallback is not an error."""
    names = [intent["name"] for intent in result["intent_ranking"]]
    slots = [(entity["entity"], entity["start"], entity["end"]) for entity in result["entities"]]
    return FlatParse(next(name for name in names if name != "nlu_fallback"), slots)
