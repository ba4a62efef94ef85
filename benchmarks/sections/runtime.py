"""`fast` in the default runtime, beside the same model decoded step by step in fp32 torch."""

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.session import FAST, EngineSpec, open_session
from benchmarks.workspace import Workspace

BASELINE = EngineSpec(
    "srtop fast, fp32 torch, step by step", "fast", {"runtime": "torch", "variant": "step by step"}
)


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    with open_session(workspace, domain, [FAST, BASELINE]) as session:
        latency = session.measure_latency(
            workspace.load_texts(domain)[: workspace.scale_count(100)]
        )
        scores = session.measure_accuracy([FAST, BASELINE])
    rows = {
        spec.title: {"Exact match": scores[spec].exact_match, "Median ms": latency[spec].median}
        for spec in session.workers
    }
    yield MeasurementTable("The default runtime and plain torch", rows)
    speedup = latency[BASELINE].median / latency[FAST].median
    yield KeyFigure("fast: times as fast as itself step by step in fp32", speedup)
    loss = scores[BASELINE].exact_match - scores[FAST].exact_match
    yield KeyFigure("fast: points of exact match below fp32", loss)
