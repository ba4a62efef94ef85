"""Parses concurrent small requests in batches, so that none of them can fail the others."""

import asyncio
import logging
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from fastapi import HTTPException

from srtop.errors import SrtopError
from srtop.inference.parser import Parser
from srtop.inference.result import Refusal, Result
from srtop.schema.reference_time import parse_now
from srtop.web.admission import MAX_WAIT_SECONDS, CostModel
from srtop.web.errors import OverloadError
from srtop.web.metrics import ReplicaMetrics

MAX_BATCH_REQUESTS = 32

logger = logging.getLogger(__name__)


class BatchKey(NamedTuple):
    """Requests with equal keys can be parsed in one call of `Parser.parse_batch`."""

    parser: Parser
    cost_model: CostModel
    top_k: int = 1
    intents: tuple[str, ...] | None = None
    threshold: float | None = None
    now: str | None = None
    """In ISO 8601, because two datetimes with different offsets can be equal."""
    timezone: str | None = None
    rank_intents: bool = False

    @property
    def beam_width(self) -> int:
        """The nominal width of the search. `intents` can take a second search."""
        return max(self.parser.search.beam, self.top_k) * (2 if self.intents else 1)

    def parse_texts(
        self, texts: Sequence[str], check_cancelled: Callable[[], None] | None = None
    ) -> list[Result | Refusal]:
        """Parse `texts` with these options. An internal error is logged and raised as a 500."""
        try:
            return self.parser.parse_batch(
                texts,
                self.top_k,
                self.intents,
                now=parse_now(self.now),
                timezone=self.timezone,
                threshold=self.threshold,
                rank_intents=self.rank_intents,
                check_cancelled=check_cancelled,
            )
        except SrtopError:
            raise
        except Exception as error:
            # The message is not logged, because it might quote an utterance.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("Parsing failed with %s:\n%s", type(error).__name__, frames)
            message = "The parser failed on this request. See the server's log."
            raise HTTPException(500, message) from None


class _QueuedRequest(NamedTuple):
    key: BatchKey
    texts: Sequence[str]
    future: Future[list[Result | Refusal]]


class BatchQueue:
    """A FIFO queue with one thread. A batch holds the requests that arrived during the last one.

    Args:
        max_requests: The limit on the requests that are queued or running.
        metrics: Where batches are counted.
    """

    def __init__(self, max_requests: int, metrics: ReplicaMetrics) -> None:
        self._max_requests, self._metrics = max_requests, metrics
        self._queue: deque[_QueuedRequest] = deque()
        self._executor = ThreadPoolExecutor(1, "srtop-batch")
        self._estimated_seconds: dict[object, float] = {}

    async def parse_texts(self, key: BatchKey, texts: Sequence[str]) -> list[Result | Refusal]:
        """Parse a request's `texts`. Raise `OverloadError` if the queue is too long."""
        backlog = list(self._estimated_seconds.values())
        if len(backlog) >= self._max_requests or sum(backlog) > MAX_WAIT_SECONDS:
            raise OverloadError
        request = _QueuedRequest(key, texts, Future())
        self._estimated_seconds[request.future] = key.cost_model.estimate(texts, key.beam_width)
        try:
            self._queue.append(request)
            self._executor.submit(self._parse_next_batch)
            return await asyncio.wrap_future(request.future)
        finally:
            del self._estimated_seconds[request.future]

    def _parse_next_batch(self) -> None:
        groups: defaultdict[BatchKey, list[_QueuedRequest]] = defaultdict(list)
        for _ in range(min(len(self._queue), MAX_BATCH_REQUESTS)):
            request = self._queue.popleft()
            if request.future.set_running_or_notify_cancel():
                groups[request.key].append(request)
        for key, requests in groups.items():
            self._metrics.count_batch(sum(len(request.texts) for request in requests))
            _parse_group(key, requests)


def _parse_group(key: BatchKey, requests: Sequence[_QueuedRequest]) -> None:
    """Parse the texts of `requests` in one call. If that fails, retry each request alone."""
    texts = [text for request in requests for text in request.texts]
    start_time = time.perf_counter()
    try:
        results = iter(key.parse_texts(texts))
    except Exception as error:
        if len(requests) == 1:
            requests[0].future.set_exception(error)
        else:
            for request in requests:
                _parse_group(key, [request])
        return
    key.cost_model.record(texts, key.beam_width, time.perf_counter() - start_time)
    for request in requests:
        request.future.set_result(list(islice(results, len(request.texts))))
