"""Self-training: the network labels unlabelled text, and then trains on its confident parses.

The labels are of the clean text, and training sees it with noise, dropout and swapped slots. So the
network learns to give its own parse from less evidence (Xie et al. 2020, "Noisy Student").
"""

import heapq
import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched, cycle, islice
from random import Random

from srtop.errors import SrtopError
from srtop.inference.parser import Parser
from srtop.inference.result import Result
from srtop.training.dataset import (
    LabelledText,
    TrainingExample,
    build_derivable_examples,
    get_max_arity,
)

MAX_UNLABELLED_ROWS = 50_000
"""Of more rows, a seeded sample is used."""
MIN_LABELLED_FRACTION = 0.2
"""The labelled rows are repeated until they are this fraction of an epoch."""
_BATCH_SIZE = 1024

logger = logging.getLogger(__name__)


def sample_unlabelled_texts(texts: Iterable[str], seed: int) -> list[str]:
    """Return the distinct texts of a sample of up to `MAX_UNLABELLED_ROWS` of `texts`."""
    random = Random(seed)
    sample = heapq.nsmallest(MAX_UNLABELLED_ROWS, texts, key=lambda _: random.random())
    if not sample:
        raise SrtopError("--unlabelled has no utterances. Pass another file, or omit the option.")
    return list(dict.fromkeys(sample))


def label_confident_texts(
    parser: Parser, texts: Sequence[str], fraction: float
) -> list[TrainingExample]:
    """Return the most confident `fraction` of each root intent's parses, without the fallbacks.

    One threshold for all intents would drop the rare ones, whose parses are less confident.
    """
    parses: defaultdict[str, list[tuple[float, LabelledText]]] = defaultdict(list)
    for batch in batched(texts, _BATCH_SIZE, strict=False):
        for result in parser.parse_batch(batch):
            if isinstance(result, Result) and result.intent and len(result.calls) == 1:
                labelled = result.text, result.intent.to_tree()
                parses[result.intent.name].append((result.confidence, labelled))
    confident = [
        labelled
        for group in parses.values()
        for _, labelled in heapq.nlargest(math.ceil(fraction * len(group)), group)
    ]
    examples = build_derivable_examples(confident, parser.search.tokenizer)
    max_arity = parser.manifest.max_arity
    examples = [example for example in examples if get_max_arity([example]) < max_arity]
    logger.warning(
        "Self-training on %s of %s unlabelled utterances.", f"{len(examples):,}", f"{len(texts):,}"
    )
    return examples


def mix_examples(
    labelled: Sequence[TrainingExample],
    pseudo_labelled: Sequence[TrainingExample],
    log_inflation: Mapping[str, float],
) -> tuple[list[TrainingExample], dict[str, float]]:
    """Return the examples of an epoch, and their inflation by label.

    Args:
        labelled: The examples with gold trees.
        pseudo_labelled: The network's parses, which have the labels' natural frequencies.
        log_inflation: That of `labelled`.
    """
    min_count = round(len(pseudo_labelled) * MIN_LABELLED_FRACTION / (1 - MIN_LABELLED_FRACTION))
    examples = list(islice(cycle(labelled), max(len(labelled), min_count)))
    fraction = len(examples) / (len(examples) + len(pseudo_labelled))
    return [*examples, *pseudo_labelled], {
        label: math.log1p(fraction * math.expm1(value)) for label, value in log_inflation.items()
    }
