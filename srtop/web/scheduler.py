"""Assigns each request to a queue by its size. The queues run in parallel threads."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from srtop.inference.result import Refusal, Result
from srtop.web.admission import measure_size
from srtop.web.batching import BatchKey, BatchQueue
from srtop.web.metrics import ReplicaMetrics
from srtop.web.time_slicing import TimeSlicedQueue

if TYPE_CHECKING:
    from srtop.schema.lists import EntryLists

MAX_GREEDY_REQUESTS, MAX_BEAM_REQUESTS = 192, 128

# The limits of a small request.
_MAX_SIZE = 512
_MAX_WORDS = 48
_MAX_WORDS_TIMES_WIDTH = 192

# An approximation of a word that needs no tokenizer. From U+2E80 on, scripts have no spaces.
_WORD = re.compile(r"[^\W\u2e80-\U0010ffff]{1,12}|\S")


class Scheduler:
    """Batches small greedy requests and small beam searches apart, and time-slices all others.

    Args:
        timeout: The seconds that a request may take.
        metrics: Where batches are counted.
    """

    def __init__(self, timeout: float, metrics: ReplicaMetrics) -> None:
        self._greedy_queue = BatchQueue(MAX_GREEDY_REQUESTS, metrics)
        self._beam_queue = BatchQueue(MAX_BEAM_REQUESTS, metrics)
        self._sliced_queue = TimeSlicedQueue(timeout, metrics)

    async def parse_texts(
        self, key: BatchKey, texts: Sequence[str], lists: EntryLists | None = None
    ) -> list[Result | Refusal]:
        """Return a result for each of a request's `texts`, or raise `OverloadError`."""
        if not texts:
            return []
        if lists or not _is_small(texts, key.beam_width):
            return await self._sliced_queue.parse_texts(key, texts, lists)
        queue = self._greedy_queue if key.beam_width == 1 else self._beam_queue
        return await queue.parse_texts(key, texts)


def _is_small(texts: Sequence[str], beam_width: int) -> bool:
    if measure_size(texts) > _MAX_SIZE:
        return False
    word_count = sum(len(_WORD.findall(text)) for text in texts)
    return word_count <= _MAX_WORDS and word_count * beam_width <= _MAX_WORDS_TIMES_WIDTH
