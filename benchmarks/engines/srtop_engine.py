"""srtop with its defaults, and two variants to compare it with."""

from functools import partial
from typing import Any, Literal

import srtop
from benchmarks.engines import Engine
from benchmarks.flat import flatten_tree
from srtop.inference.backends.protocol import EncoderOutput
from srtop.inference.parser import Parser
from srtop.tokenization import tokenize_utterance


def load_engine(
    model: str,
    variant: Literal["encoder", "step by step"] | None = None,
    top_k: int = 1,
    **options: Any,
) -> Engine:
    parser = srtop.load(model, **{"device": "cpu"} | options)
    if variant == "step by step":
        _drop_drafts(parser)
    engine = Engine(
        partial(parser.parse, top_k=top_k),
        partial(parser.parse_batch, top_k=top_k),
        flatten_result=lambda result: flatten_tree(result.intent.to_tree()),
        get_tree=lambda result: result.intent.to_tree(),
    )
    return _restrict_to_encoder(parser, engine) if variant == "encoder" else engine


def _drop_drafts(parser: Parser) -> None:
    encode = parser.search.backend.encode

    def encode_without_drafts(*inputs: Any) -> EncoderOutput:
        encoding = encode(*inputs)
        return encoding._replace(drafts=encoding.drafts[..., :0])

    parser.search.backend.encode = encode_without_drafts


def _restrict_to_encoder(parser: Parser, engine: Engine) -> Engine:
    """Make `parse` run only the encoder's graph, on pretokenized input."""
    tokenizer, encode = parser.search.tokenizer, parser.search.backend.encode
    return engine._replace(
        parse=lambda inputs: encode(*inputs),
        prepare_input=lambda text: tokenizer.pad_batch(
            [tokenize_utterance(text, tokenizer).tokens]
        ),
    )
