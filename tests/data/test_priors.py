from math import log
from random import Random

import pytest

from srtop.data.example import Example
from srtop.data.priors import estimate_log_inflation
from srtop.data.sampling import sample_spis

FREQUENCIES = {"IN:COMMON": 0.9, "IN:RARE": 0.08, "IN:RAREST": 0.02}


def sample_labels(seed):
    labels = Random(seed).choices(list(FREQUENCIES), list(FREQUENCIES.values()), k=20_000)
    examples = [Example("hi", f"[{label} hi ]") for label in labels]
    return [[example.tree.label] for example in sample_spis(examples, 200, seed)]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_a_sample_recovers_the_true_frequencies(seed):
    expected = {label: log(0.9 / frequency) for label, frequency in FREQUENCIES.items()}
    assert estimate_log_inflation(sample_labels(seed), 200) == pytest.approx(expected, abs=0.9)


def test_rows_that_are_not_in_sampling_order_give_no_estimate():
    assert estimate_log_inflation(sample_labels(0), 50) == {}
