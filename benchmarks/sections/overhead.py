"""The time outside the network's calls, and the cost of alternatives for the longest utterance."""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import batched, chain, cycle, islice
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.workspace import ROOT, Workspace
from srtop.text import segment_words
from srtop.tokenization import MAX_WORDS

BATCH_SIZE, BATCH_COUNT = 1024, 3
LONG_TEXT_COUNT = 5
TOP_K = 10
HOST_TIME = "Outside the network, µs an utterance"
TOP_K_RATIO = f"{MAX_WORDS} words: top_k={TOP_K} over greedy"


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    for name in ("student", "fast", "base"):
        if model := workspace.find_model(name, domain):
            yield from _measure_model(workspace, domain, name, model)


def _measure_model(workspace: Workspace, domain: str, name: str, model: Path) -> Measurements:
    """Alternate this checkout and the baseline on the same inputs. No utterance is repeated."""
    title, baseline_title = f"srtop {name}", f"srtop {name}, baseline"
    sources = {title: ROOT, baseline_title: workspace.baseline_directory}
    texts = [example.text for example in workspace.load_examples(domain, "test")]
    batch_size = workspace.scale_count(BATCH_SIZE)
    warmup, *batches = islice(batched(texts, batch_size, strict=False), BATCH_COUNT + 1)
    long_texts = [
        [text] for text in _build_long_texts(texts, workspace.scale_count(LONG_TEXT_COUNT))
    ]
    with ExitStack() as stack:
        workers = {}
        for key, source in sources.items():
            if source:
                call = workers[key] = stack.enter_context(workspace.start_worker("overhead"))
                call("load_parser", source_directory=source, model=model, threads=workspace.threads)

        def time_batches(inputs: Iterable[Any], top_k: int = 1) -> dict[str, list[dict[str, Any]]]:
            timings = {key: [] for key in workers}
            for batch in inputs:
                for key, call in workers.items():
                    timing = call("time_batch", texts=batch, top_k=top_k, clock=workspace.clock)
                    timings[key].append(timing)
            return timings

        time_batches([warmup])
        time_batches([warmup[:1]], TOP_K)
        in_batches = time_batches(batches)
        greedy, top_k = time_batches(long_texts), time_batches(long_texts, TOP_K)

    count = sum(map(len, batches))
    rows = {
        key: {
            "In all, µs an utterance": 1e6 * sum(t["seconds"] for t in timings) / count,
            HOST_TIME: 1e6 * sum(t["host_seconds"] for t in timings) / count,
            f"{MAX_WORDS} words: greedy ms": 1000 * median(t["seconds"] for t in greedy[key]),
            TOP_K_RATIO: median(
                beam["seconds"] / best["seconds"]
                for best, beam in zip(greedy[key], top_k[key], strict=True)
            ),
        }
        for key, timings in in_batches.items()
    }
    yield MeasurementTable("Time outside the network, and alternatives", rows)
    if baseline_title in rows:
        fraction = rows[title][HOST_TIME] / rows[baseline_title][HOST_TIME]
        yield KeyFigure(f"{name}: time outside the network over the baseline's", fraction)
        trees = (chain.from_iterable(t["trees"] for t in in_batches[key]) for key in rows)
        agreement = 100 * mean(map(str.__eq__, *trees, strict=True))
        yield KeyFigure(f"{name}: percent of trees the same as the baseline's", agreement)


def _build_long_texts(texts: list[str], count: int) -> list[str]:
    """Join `texts` into `count` utterances of `MAX_WORDS` words."""
    words = cycle([text[start:end] for text in texts for start, end in segment_words(text)])
    return [" ".join(islice(words, MAX_WORDS)) for _ in range(count)]
