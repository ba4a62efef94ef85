"""A benchmark session: several engines, each in its own process, timed in turn on one input."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from math import nan
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from benchmarks.flat import compute_flat_accuracy
from benchmarks.measurements import TableRows
from benchmarks.workspace import BRIEF, PEERS, WorkerCall, Workspace

BATCH_SIZES = (1, 4, 16, 64, 256, 1024)
CHUNK_COUNT = 12
"""Engines alternate over this many chunks of a sample, so CPU speed drift affects all equally."""


@dataclass(frozen=True)
class EngineSpec:
    title: str
    model: str
    """The name of the model's directory. For a peer, also the name of its library."""
    options: dict[str, Any] = field(default_factory=dict, compare=False)
    """Keyword arguments for the library's `load_engine`."""


SPACY = EngineSpec("spaCy", "spacy")
RASA = EngineSpec("Rasa DIET", "rasa")
STUDENT = EngineSpec("srtop distilled", "student")
FAST = EngineSpec("srtop fast", "fast")
BASE = EngineSpec("srtop base", "base")


class EngineAccuracy(NamedTuple):
    """In percent. A missing measurement is NaN, which propagates to derived figures."""

    flat: float = nan
    exact_match: float = nan


class LatencyStatistics(NamedTuple):
    """In milliseconds."""

    median: float = nan
    mean: float = nan
    p99: float = nan

    @classmethod
    def from_seconds(cls, seconds: Sequence[float]) -> LatencyStatistics:
        median, p99 = np.percentile(seconds, [50, 99]).tolist()
        return cls(1000 * median, 1000 * mean(seconds), 1000 * p99)


@dataclass
class BenchmarkSession:
    workspace: Workspace
    domain: str
    workers: dict[EngineSpec, WorkerCall]
    """The engines whose models exist."""

    def get_title(self, spec: EngineSpec) -> str:
        return spec.title + " †" * self._is_briefly_trained(spec)

    def predict_trees(
        self, specs: Iterable[EngineSpec], count: int | None = None
    ) -> dict[EngineSpec, list]:
        """Return the flat parses and trees of `count` utterances. Untimed, so run in parallel."""
        texts, loaded = self.workspace.load_texts(self.domain)[:count], self._filter_loaded(specs)
        with ThreadPoolExecutor() as pool:
            results = pool.map(
                lambda spec: self.workers[spec]("predict_trees", texts=texts), loaded
            )
            return dict(zip(loaded, results, strict=True))

    def measure_accuracy(self, specs: Iterable[EngineSpec]) -> dict[EngineSpec, EngineAccuracy]:
        """Score the fully trained engines on the whole validation split."""
        examples = self.workspace.load_examples(self.domain)
        gold_trees = json.loads(json.dumps([example.tree for example in examples]))
        trained = [spec for spec in specs if not self._is_briefly_trained(spec)]
        accuracies = defaultdict(EngineAccuracy)
        for spec, predictions in self.predict_trees(trained).items():
            flat_parses, trees = zip(*predictions, strict=True)
            is_correct = [tree == gold for tree, gold in zip(trees, gold_trees, strict=True)]
            accuracies[spec] = EngineAccuracy(
                flat=100 * compute_flat_accuracy(examples, flat_parses),
                exact_match=100 * mean(is_correct) if any(trees) else nan,
            )
        return accuracies

    def measure_latency(self, texts: list[str]) -> dict[EngineSpec, LatencyStatistics]:
        durations = self._time_calls(self.workers, texts)
        latencies = {spec: LatencyStatistics.from_seconds(durations[spec]) for spec in durations}
        return defaultdict(LatencyStatistics, latencies)

    def measure_throughput(
        self, specs: Iterable[EngineSpec], batch_size: int, min_count: int, repeats: int = 1
    ) -> dict[EngineSpec, float]:
        """Return utterances per second, over `repeats` passes of at least `min_count` texts."""
        texts = self.workspace.load_texts(self.domain)
        count = max(self.workspace.scale_count(min_count), batch_size)
        batches = [texts[start : start + batch_size] for start in range(0, count, batch_size)]
        durations = self._time_calls(specs, batches * repeats)
        total = repeats * sum(map(len, batches))
        return defaultdict(lambda: nan, {spec: total / sum(durations[spec]) for spec in durations})

    def measure_batch_sizes(
        self, specs: Iterable[EngineSpec], min_count: int, repeats: int = 1
    ) -> TableRows:
        """Return the throughput at each of `BATCH_SIZES`."""
        specs = self._filter_loaded(specs)
        rates = {
            size: self.measure_throughput(specs, size, min_count, repeats) for size in BATCH_SIZES
        }
        return {
            self.get_title(spec): {f"{size:,}": rates[size][spec] for size in BATCH_SIZES}
            for spec in specs
        }

    def measure_lengths(self, count: int) -> TableRows:
        """Return the median latency on the `count` shortest and the `count` longest utterances."""
        texts = sorted(self.workspace.load_texts(self.domain), key=lambda text: len(text.split()))
        count, rows = self.workspace.scale_count(count), defaultdict(dict)
        for name, sample in {"Short": texts[:count], "Long": texts[-count:]}.items():
            word_count = round(mean(len(text.split()) for text in sample))
            for spec, latency in self.measure_latency(sample).items():
                values = {f"{name}: words": word_count, f"{name}: median ms": latency.median}
                rows[self.get_title(spec)] |= values
        return rows

    def _time_calls(
        self, specs: Iterable[EngineSpec], inputs: list
    ) -> dict[EngineSpec, list[float]]:
        durations = {spec: [] for spec in self._filter_loaded(specs)}
        for index in range(CHUNK_COUNT):
            for spec in durations:
                durations[spec] += self.workers[spec](
                    "time_calls", inputs=inputs[index::CHUNK_COUNT], clock=self.workspace.clock
                )
        return durations

    def _filter_loaded(self, specs: Iterable[EngineSpec]) -> list[EngineSpec]:
        return [spec for spec in specs if spec in self.workers]

    def _is_briefly_trained(self, spec: EngineSpec) -> bool:
        model = self.workspace.find_model(spec.model, self.domain)
        return model == self.workspace.get_model_directory(spec.model, BRIEF)


@contextmanager
def open_session(
    workspace: Workspace, domain: str, specs: Iterable[EngineSpec]
) -> Iterator[BenchmarkSession]:
    """Load the engines in `specs` whose models exist, and warm them up on training utterances."""
    warmup_texts = [example.text for example in workspace.load_examples(domain, "train")[:4]]

    def load_engine(spec: EngineSpec) -> None:
        threads = {} if spec.model in PEERS else {"threads": workspace.threads}
        model = workspace.find_model(spec.model, domain)
        workers[spec]("load_engine", model=model, **threads, **spec.options)
        workers[spec]("time_calls", inputs=warmup_texts, clock=workspace.clock)

    with ExitStack() as stack:
        workers = {
            spec: stack.enter_context(
                workspace.start_worker(spec.model if spec.model in PEERS else "srtop")
            )
            for spec in specs
            if workspace.find_model(spec.model, domain)
        }
        with ThreadPoolExecutor() as pool:
            list(pool.map(load_engine, workers))
        yield BenchmarkSession(workspace, domain, workers)
