"""spaCy's `textcat` and `ner`, in the efficiency configuration."""

from pathlib import Path

import spacy
from spacy.cli.init_config import init_config
from spacy.cli.train import train as train_pipeline
from spacy.tokens import Doc, DocBin
from spacy.util import filter_spans

from benchmarks.engines import Engine, FlatParse


def train_model(output_directory: str, splits: dict[str, list[tuple[str, FlatParse]]]) -> None:
    language = spacy.blank("en")
    intents = {intent for _, (intent, _) in splits["train"]}
    for split, rows in splits.items():
        docs = [_annotate_doc(language(text), FlatParse(*flat), intents) for text, flat in rows]
        DocBin(docs=docs).to_disk(Path(output_directory, f"{split}.spacy"))
    config = Path(output_directory, "config.cfg")
    init_config(lang="en", pipeline=["textcat", "ner"], optimize="efficiency").to_disk(config)
    paths = {
        "paths.train": f"{output_directory}/train.spacy",
        "paths.dev": f"{output_directory}/valid.spacy",
    }
    train_pipeline(config, output_directory, overrides=paths)


def _annotate_doc(doc: Doc, flat: FlatParse, intents: set[str]) -> Doc:
    doc.cats = {intent: float(intent == flat.intent) for intent in intents}
    spans = [
        doc.char_span(start, end, name, alignment_mode="expand") for name, start, end in flat.slots
    ]
    doc.ents = filter_spans(filter(None, spans))
    return doc


def load_engine(model: str) -> Engine:
    language = spacy.load(Path(model, "model-best"))
    return Engine(language, lambda texts: list(language.pipe(texts)), _flatten_result)


def _flatten_result(doc: Doc) -> FlatParse:
    slots = [(entity.label_, entity.start_char, entity.end_char) for entity in doc.ents]
    return FlatParse(max(doc.cats, key=doc.cats.get), slots)
