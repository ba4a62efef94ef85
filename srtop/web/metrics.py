"""Prometheus metrics. Every series has a `replica` label."""

import time
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from srtop.inference.result import Refusal, Result

PUBLISH_INTERVAL_SECONDS = 2
"""How often a replica shares its series with its peers."""

_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_BATCH_SIZE_BUCKETS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_CONFIDENCE_BUCKETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class ReplicaMetrics:
    """The metrics of one replica, whose `replica` label is the constructor's argument."""

    def __init__(self, replica: str) -> None:
        self.replica = replica
        self._registry = CollectorRegistry()
        self._latency = self._create_histogram(
            "request_seconds", "Request latency in the replica.", _LATENCY_BUCKETS, "route"
        )
        self._errors = self._create_counter(
            "errors", "Responses with a 4xx or 5xx status.", "status"
        )
        self._batch_size = self._create_histogram(
            "batch_size", "Utterances in a batch.", _BATCH_SIZE_BUCKETS
        )
        self._utterances = self._create_counter("utterances", "Utterances received.", "model")
        self._fallbacks = self._create_counter("fallbacks", "Utterances that fell back.", "model")
        self._refusals = self._create_counter(
            "refusals", "Utterances that exceeded a limit.", "model"
        )
        self._intents = self._create_counter(
            "intents", "Parses that did not fall back, by root intent.", "model", "intent"
        )
        self._confidence = self._create_histogram(
            "confidence",
            "The confidence of parses, fallbacks included.",
            _CONFIDENCE_BUCKETS,
            "model",
        )
        self._dropped_rows = self._create_counter(
            "request_log_dropped", "Utterances that did not fit in the request log's buffer."
        )
        self._replacements = self._create_counter(
            "replacements", "Attempts to load a replacement model.", "model", "outcome"
        )

    def count_response(self, route: str, status: int, seconds: float) -> None:
        self._latency.labels(self.replica, route).observe(seconds)
        if status >= 400:
            self._errors.labels(self.replica, status).inc()

    def count_batch(self, size: int) -> None:
        self._batch_size.labels(self.replica).observe(size)

    def count_results(self, model: str, results: Sequence[Result | Refusal]) -> None:
        fallbacks = [result.fallback for result in results if isinstance(result, Result)]
        self._utterances.labels(self.replica, model).inc(len(results))
        self._fallbacks.labels(self.replica, model).inc(sum(fallbacks))
        self._refusals.labels(self.replica, model).inc(len(results) - len(fallbacks))
        confidence = self._confidence.labels(self.replica, model)
        for result in results:
            if isinstance(result, Result) and result.intent:
                confidence.observe(result.confidence)
                if not result.fallback:
                    self._intents.labels(self.replica, model, result.intent.name).inc()

    def count_dropped_rows(self, row_count: int) -> None:
        self._dropped_rows.labels(self.replica).inc(row_count)

    def count_replacement(self, model: str, is_loaded: bool) -> None:
        outcome = "loaded" if is_loaded else "failed"
        self._replacements.labels(self.replica, model, outcome).inc()

    def export_replica(self) -> bytes:
        """Return this replica's series in Prometheus's text format."""
        return generate_latest(self._registry)

    def export_all_replicas(self) -> bytes:
        """Return the series of this replica and its peers in Prometheus's text format."""
        return generate_latest(
            _MergedCollector([self.export_replica(), *self.fetch_peer_exports()])
        )

    def fetch_peer_exports(self) -> Iterable[bytes]:
        """Return the other replicas' `export_replica()`. A single process has no peers."""
        return ()

    def _create_counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(name, description, ("replica", *labels), "srtop", registry=self._registry)

    def _create_histogram(
        self, name: str, description: str, buckets: Sequence[float], *labels: str
    ) -> Histogram:
        return Histogram(
            name,
            description,
            ("replica", *labels),
            "srtop",
            registry=self._registry,
            buckets=buckets,
        )


class _MergedCollector(Collector):
    """Merges several text exports, so that each metric is declared once."""

    def __init__(self, exports: Iterable[bytes]) -> None:
        self._exports = exports

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for export in self._exports:
            for family in text_string_to_metric_families(export.decode()):
                if family.name in families:
                    families[family.name].samples += family.samples
                elif not family.name.endswith("_created"):
                    families[family.name] = family
        yield from families.values()


class MetricsMiddleware:
    """Middleware that counts every response under its route."""

    def __init__(self, app: ASGIApp, metrics: ReplicaMetrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = time.perf_counter()

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                seconds = time.perf_counter() - start_time
                self._metrics.count_response(route, message["status"], seconds)
            await send(message)

        await self._app(scope, receive, count_and_send)
