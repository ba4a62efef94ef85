"""Beam search, and the other two transition systems."""

from benchmarks.measurements import Measurements, MeasurementTable
from benchmarks.session import EngineSpec, open_session
from benchmarks.workspace import Workspace

ENGINES = (
    EngineSpec("in-order, greedy", "fast"),
    EngineSpec("in-order, beam of 3", "fast", {"beam": 3}),
    EngineSpec("in-order, beam of 10", "fast", {"beam": 10}),
    EngineSpec("in-order, the best 3 parses", "fast", {"top_k": 3}),
    EngineSpec("top-down, greedy", "top-down"),
    EngineSpec("bottom-up, greedy", "bottom-up"),
)


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    with open_session(workspace, domain, ENGINES) as session:
        latency = session.measure_latency(
            workspace.load_texts(domain)[: workspace.scale_count(256)]
        )
        rates = session.measure_throughput(ENGINES, batch_size=64, min_count=256)
    rows = {
        session.get_title(spec): {
            "Median ms": latency[spec].median,
            "In batches of 64, a second": rates[spec],
        }
        for spec in session.workers
    }
    yield MeasurementTable("Beam search and transition systems, with fast", rows)
