"""Runs large requests in round-robin time slices, so that a long one does not block the others.

Each request has a thread, and only the holder of a FIFO lock runs. The parser calls back before
each call of the network. There the thread passes the lock on, or stops if it is cancelled.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from srtop.errors import SrtopError
from srtop.inference.result import Refusal, Result
from srtop.web.admission import MAX_WAIT_SECONDS, measure_size
from srtop.web.batching import BatchKey
from srtop.web.errors import OverloadError
from srtop.web.metrics import ReplicaMetrics

if TYPE_CHECKING:
    from srtop.schema.lists import EntryLists

CHUNK_SIZE = 4096
"""In the unit of `measure_size`, times the beam width."""
SLICE_SECONDS = 0.02
MIN_REQUESTS, MAX_REQUESTS = 4, 64
"""Up to `MIN_REQUESTS` concurrent requests are admitted whatever they cost."""

_MIN_PROJECTION_SECONDS = 1
"""A request's total duration is projected only after it has run for this long."""


class TimeSlicedQueue:
    """Shares one thread's worth of time equally between its requests.

    Args:
        timeout: The seconds that a request may take. One that would need more is refused.
        metrics: Where batches are counted.
    """

    def __init__(self, timeout: float, metrics: ReplicaMetrics) -> None:
        self._timeout, self._metrics = timeout, metrics
        self._lock = _FifoLock()
        self._executor = ThreadPoolExecutor(MAX_REQUESTS, "srtop-sliced")
        self._jobs: set[_Job] = set()

    async def parse_texts(
        self, key: BatchKey, texts: Sequence[str], lists: EntryLists | None = None
    ) -> list[Result | Refusal]:
        """Parse a request's `texts`. Cancelling this call stops the parser at its next step.

        Raises:
            OverloadError: The request would wait too long for those that are running.
        """
        job = _Job(key, texts, self._lock)
        if len(self._jobs) >= MIN_REQUESTS:
            # With equal shares, no other job runs for longer than this one before it ends.
            cost = job.estimate_remaining_seconds()
            wait = sum(min(other.estimate_remaining_seconds(), cost) for other in self._jobs.copy())
            if wait > MAX_WAIT_SECONDS or len(self._jobs) >= MAX_REQUESTS:
                raise OverloadError
        self._jobs.add(job)
        try:
            return await asyncio.wrap_future(self._executor.submit(self._run_job, job, lists))
        finally:
            job.is_cancelled = True
            self._jobs.remove(job)

    def _run_job(self, job: _Job, lists: EntryLists | None) -> list[Result | Refusal]:
        results: list[Result | Refusal] = []
        job.start_slice()
        try:
            job.check_cancelled()
            key = job.key._replace(parser=job.key.parser.with_lists(lists))
            for texts in job.chunks:
                self._check_projection(job)
                start_seconds = job.get_used_seconds()
                self._metrics.count_batch(len(texts))
                results += key.parse_texts(texts, job.check_cancelled)
                job.finish_chunk(job.get_used_seconds() - start_seconds)
        finally:
            job.end_slice()
        return results

    def _check_projection(self, job: _Job) -> None:
        if job.get_used_seconds() > _MIN_PROJECTION_SECONDS and job.total_seconds > self._timeout:
            raise SrtopError(
                f"The request would take about {job.total_seconds:.0f} seconds, and the limit is "
                f"{self._timeout:g}. Send fewer texts, or lower top_k."
            )


class _Job:
    """A request's chunks of texts, and the time that it has run for."""

    def __init__(self, key: BatchKey, texts: Sequence[str], lock: _FifoLock) -> None:
        self.key, self._lock = key, lock
        self.chunks = list(split_texts(texts, CHUNK_SIZE // key.beam_width))
        self.is_cancelled = False
        self._finished_count = 0
        self._slice_start = self._past_seconds = 0.0
        self._update_estimate()

    def start_slice(self) -> None:
        self._lock.acquire()
        self._slice_start = time.perf_counter()

    def end_slice(self) -> None:
        self._past_seconds = self.get_used_seconds()
        self._lock.release()

    def get_used_seconds(self) -> float:
        """Return the total duration of the job's slices. Call this during a slice."""
        return self._past_seconds + time.perf_counter() - self._slice_start

    def check_cancelled(self) -> None:
        """Let the other jobs run if the slice is over. Raise if this one is cancelled."""
        if not self.is_cancelled and time.perf_counter() - self._slice_start >= SLICE_SECONDS:
            self.end_slice()
            self.start_slice()
        if self.is_cancelled:
            raise asyncio.CancelledError

    def finish_chunk(self, seconds: float) -> None:
        self.key.cost_model.record(self.chunks[self._finished_count], self.key.beam_width, seconds)
        self._finished_count += 1
        self._update_estimate(self.get_used_seconds())

    def estimate_remaining_seconds(self) -> float:
        """A job that has exceeded its estimate is expected to take the excess once more."""
        return abs(self.total_seconds - self._past_seconds)

    def _update_estimate(self, used_seconds: float = 0) -> None:
        cost_model, beam_width = self.key.cost_model, self.key.beam_width
        self.total_seconds = used_seconds + sum(
            cost_model.estimate(texts, beam_width) for texts in self.chunks[self._finished_count :]
        )


class _FifoLock:
    """A lock that is granted in the order of the calls of `acquire`, unlike `threading.Lock`."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._waiters: deque[threading.Event] = deque()

    def acquire(self) -> None:
        granted = threading.Event()
        with self._mutex:
            self._waiters.append(granted)
            self._waiters[0].set()
        granted.wait()

    def release(self) -> None:
        with self._mutex:
            self._waiters.popleft()
            if self._waiters:
                self._waiters[0].set()


def split_texts(texts: Sequence[str], min_size: int) -> Iterator[Sequence[str]]:
    """Split `texts` into chunks, ending a chunk as soon as its `measure_size` is `min_size`.

    >>> list(split_texts(["ab", "cd", "a longer text", "e"], 20))
    [['ab', 'cd'], ['a longer text'], ['e']]
    """
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += measure_size([text])
        if size >= min_size or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
