"""The estimated cost of a request, by which the queues admit or reject it."""

import timeit
from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import median_low

from srtop.inference.parser import Parser
from srtop.tokenization import MAX_CHARACTERS

MAX_WAIT_SECONDS = 3
"""A request is rejected if it would wait longer for other requests. An overload clears as fast."""

_SAMPLE_COUNT = 5
_OVERHEAD_CHARACTERS = 8
_SHORT_TEXT_CHARACTERS = 128


class CostModel:
    """Estimates a parse's duration from recent parses with the same beam width and text length.

    All rates are measured, so they follow the model, the hardware and its load. A class without
    samples gets the rate of the parser's examples, scaled by the beam width.
    """

    def __init__(self, parser: Parser) -> None:
        texts = parser.examples or ["example"]
        seconds = min(timeit.repeat(lambda: parser.parse_batch(texts), number=1, repeat=3))
        self._default_rate = seconds / measure_size(texts) / parser.search.beam
        self._rates: defaultdict[tuple[int, int], deque[float]] = defaultdict(
            lambda: deque(maxlen=_SAMPLE_COUNT)
        )

    def estimate(self, texts: Sequence[str], beam_width: int) -> float:
        """Return the expected seconds of one call of the parser on `texts`."""
        rates = self._rates[beam_width, _classify_length(texts)].copy()
        return measure_size(texts) * median_low(rates or [self._default_rate * beam_width])

    def record(self, texts: Sequence[str], beam_width: int, seconds: float) -> None:
        """Record that one call of the parser on `texts` took `seconds`."""
        self._rates[beam_width, _classify_length(texts)].append(seconds / measure_size(texts))


def measure_size(texts: Sequence[str]) -> int:
    """Return the characters of `texts`, plus a fixed overhead for each text."""
    return sum(min(len(text), MAX_CHARACTERS) + _OVERHEAD_CHARACTERS for text in texts)


def _classify_length(texts: Sequence[str]) -> int:
    """Return the logarithmic class of the longest text, since decoding is superlinear."""
    return (max(map(len, texts)) // _SHORT_TEXT_CHARACTERS).bit_length()
