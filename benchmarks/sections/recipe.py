"""`base`, beside the published recipe."""

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.session import BASE, EngineSpec, open_session
from benchmarks.workspace import Workspace

PAPER = EngineSpec("paper, fp32 torch, greedy", "paper", {"runtime": "torch", "beam": 1})


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    with open_session(workspace, domain, [BASE, PAPER]) as session:
        latency = session.measure_latency(workspace.load_texts(domain)[: workspace.scale_count(48)])
        by_batch = session.measure_batch_sizes([BASE], min_count=64)
        scores = session.measure_accuracy([BASE, PAPER])
    rows = {
        session.get_title(spec): {
            "Exact match": scores[spec].exact_match,
            "Median ms": latency[spec].median,
            "Mean ms": latency[spec].mean,
        }
        for spec in session.workers
    }
    yield MeasurementTable("base and the published recipe", rows)
    yield MeasurementTable("Utterances a second, by batch size", by_batch)
    speedup = latency[PAPER].median / latency[BASE].median
    yield KeyFigure("base: times as fast as the published recipe", speedup)
