"""What a model's manifest says about the rows that it was trained on.

The current hold-out depends only on the source and the seed. A format 1 model's was drawn across
domains and after the filters, which that format does not record. They are inferred here from the
model's labels and row count.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from srtop.data.example import Example, normalize_text
from srtop.data.sampling import draw_hold_out, get_labels, sample_spis
from srtop.errors import SrtopError


class TrainingRecord(NamedTuple):
    seed: int
    format_version: int | None = None
    labels: Collection[str] = ()
    row_count: int = 0
    """The size of the training split."""


def infer_format_1_hold_out(
    record: TrainingRecord,
    pool: Sequence[Example],
    validated_domains: set[str],
    requested_domains: frozenset[str],
    spis: int | None,
    current_hold_out: set[str],
) -> set[str]:
    """Return the normalized texts that a format 1 model's training held out.

    Args:
        record: The model.
        pool: The source's training rows, of all domains.
        validated_domains: The domains that have validation rows of their own.
        requested_domains: The domains to evaluate on: a candidate for the training run's.
        spis: The evaluation's sample size: a candidate for the training run's.
        current_hold_out: What training holds out today. It applies to the untrained domains.
    """
    labels = set(record.labels)
    if not any(label.startswith("IN:UNSUPPORTED") for label in labels):
        pool = [example for example in pool if not example.is_unsupported]

    @cache
    def get_training_split(domains: frozenset[str]) -> list[Example]:
        examples = [example for example in pool if example.domain.casefold() in domains]
        if domains & validated_domains:
            return examples
        held_out = draw_hold_out([replace(example, domain="") for example in examples], record.seed)
        return [example for example in examples if normalize_text(example.text) not in held_out]

    def matches_row_count(domains: frozenset[str], source_domains: frozenset[str]) -> bool:
        examples = get_training_split(domains)
        row_count = record.row_count - len(get_training_split(source_domains))
        sample = sample_spis(examples, spis, record.seed) if spis else examples
        return bool(examples) and row_count in (len(examples), len(sample))

    all_domains = frozenset(example.domain.casefold() for example in pool)
    known_domains = all_domains - {
        example.domain.casefold() for example in pool if get_labels(example)[0] not in labels
    }
    candidates = {all_domains, known_domains, requested_domains}
    candidates |= {frozenset([domain]) for domain in known_domains}
    # First `--domain` alone, then with `--source-domain`. Every match counts.
    for source_domains in (frozenset[str](), known_domains):
        groups = [
            group
            for domains in candidates
            if matches_row_count(domains, source_domains - domains)
            for group in (domains, source_domains - domains)
        ]
        if groups:
            break
    else:  # The row count reflects distillation, another sample size or another source.
        if len(known_domains) > 1 and record.row_count < len(get_training_split(known_domains)):
            raise SrtopError(
                "Cannot determine which rows this format 1 model held out. Pass the --data, "
                "--domain and --spis of its training run, or score a test or validation file."
            )
        groups = [known_domains, requested_domains]
    trained_domains = frozenset[str]().union(*groups)
    held_out_texts = {
        text
        for example in pool
        if (text := normalize_text(example.text)) in current_hold_out
        or example.domain.casefold() in trained_domains
    }
    return held_out_texts - {
        normalize_text(example.text) for group in groups for example in get_training_split(group)
    }
