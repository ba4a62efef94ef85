"""Times any release of srtop, through its public interface, apart from its network's calls."""

import sys
import time
from collections.abc import Callable
from typing import Any

from onnxruntime import InferenceSession

_parsers: list[Any] = []


def load_parser(source_directory: str, model: str, threads: int) -> None:
    """Load `model` with the srtop package in `source_directory`."""
    sys.path.insert(0, source_directory)
    import srtop

    _parsers.append(srtop.load(model, device="cpu", threads=threads))


def time_batch(texts: list[str], top_k: int, clock: str) -> dict[str, Any]:
    """Return the seconds of one `parse_batch`, those outside ONNX Runtime, and the trees."""
    now: Callable[[], float] = getattr(time, clock)
    run, network_seconds = InferenceSession.run, []

    def run_timed(*arguments: Any) -> Any:
        start_time = now()
        outputs = run(*arguments)
        network_seconds.append(now() - start_time)
        return outputs

    InferenceSession.run = run_timed
    start_time = now()
    results = _parsers[-1].parse_batch(texts, top_k)
    seconds = now() - start_time
    InferenceSession.run = run
    trees = [result.top for result in results]
    return {"seconds": seconds, "host_seconds": seconds - sum(network_seconds), "trees": trees}
