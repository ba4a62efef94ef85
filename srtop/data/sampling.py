"""Seeded samples of examples: the hold-out, and samples per intent and slot (SPIS)."""

import random
from collections import Counter, defaultdict
from collections.abc import Container, Sequence

from srtop.data.example import Example, normalize_text
from srtop.tree import read_top

HOLD_OUT_FRACTION = 0.1
MAX_HELD_OUT_PER_DOMAIN = 5000


def draw_hold_out(
    examples: Sequence[Example], seed: int, ineligible_texts: Container[str] = ()
) -> set[str]:
    """Return the normalized texts to validate on, stratified by domain and root intent.

    Duplicates of an utterance are held out together, and each label of each domain keeps at least
    one training example.

    Args:
        examples: The candidates, before any filter is applied.
        seed: The random seed.
        ineligible_texts: Normalized texts that must remain training data.
    """
    labels_by_text: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for example in examples:
        domain = example.domain.casefold()
        labels = [(domain, label) for label in get_labels(example)]
        labels_by_text[normalize_text(example.text)] += labels
    training_counts = Counter(label for labels in labels_by_text.values() for label in labels)
    texts_by_domain = defaultdict(list)
    for text, labels in labels_by_text.items():
        texts_by_domain[min(labels)[0]].append(text)

    held_out_texts = set()
    for _, texts in sorted(texts_by_domain.items()):
        random.Random(seed).shuffle(texts)
        fraction = min(HOLD_OUT_FRACTION, MAX_HELD_OUT_PER_DOMAIN / len(texts))
        quota = 1 - fraction  # The remainder carries over between intents, so small ones add up.
        for text in sorted(texts, key=lambda text: labels_by_text[text][0]):
            quota += fraction
            if quota < 1 or text in ineligible_texts:
                continue
            label_counts = Counter(labels_by_text[text])
            if all(training_counts[label] > count for label, count in label_counts.items()):
                quota -= 1
                training_counts.subtract(label_counts)
                held_out_texts.add(text)
    return held_out_texts


def sample_spis(examples: Sequence[Example], spis: int, seed: int) -> list[Example]:
    """Draw examples at random, keeping those with a label that their domain still lacks.

    Args:
        examples: The population.
        spis: The number of examples to collect for each label of each domain.
        seed: The random seed.
    """
    label_counts: Counter[tuple[str, str]] = Counter()
    sample = []
    for example in random.Random(seed).sample(examples, len(examples)):
        labels = {(example.domain, label) for label in get_labels(example)}
        if any(label_counts[label] < spis for label in labels):
            label_counts.update(labels)
            sample.append(example)
    return sample


def get_labels(example: Example) -> list[str]:
    """Return the labels of `example`, the root intent first, followed by its synonyms."""
    labels = [node.label for node in read_top(example.top)[1].walk()]
    return labels + [f"{text}={value}" for text, value in example.synonyms]
