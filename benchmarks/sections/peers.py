"""`fast` and its distilled student, beside spaCy, Rasa and `fast`'s own encoder."""

from math import nan

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.session import FAST, RASA, SPACY, STUDENT, EngineSpec, open_session
from benchmarks.workspace import Workspace

ENCODER = EngineSpec("The encoder of fast, alone", "fast", {"variant": "encoder"})
PARSERS = (STUDENT, FAST, SPACY, RASA)
OVERVIEW, ACCURACY, LATENCY = "Accuracy and speed", "Flat accuracy", "Median ms"


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    with open_session(workspace, domain, [*PARSERS, ENCODER]) as session:
        load_seconds = {spec: call("get_cpu_seconds") for spec, call in session.workers.items()}
        latency = session.measure_latency(
            workspace.load_texts(domain)[: workspace.scale_count(1200)]
        )
        by_length = session.measure_lengths(40)
        by_batch = session.measure_batch_sizes(
            [STUDENT, SPACY], min_count=1024, repeats=workspace.scale_count(6)
        )
        by_batch |= session.measure_batch_sizes([FAST], min_count=1024)
        scores = session.measure_accuracy(PARSERS)

    def get_best_rate(spec: EngineSpec) -> float:
        rates = by_batch.get(spec.title, {})
        return max((rate for size, rate in rates.items() if size != "1"), default=nan)

    overview = {
        spec.title: {
            ACCURACY: scores[spec].flat,
            LATENCY: latency[spec].median,
            "Mean ms": latency[spec].mean,
            "p99 ms": latency[spec].p99,
            "In batches, a second": get_best_rate(spec),
            "Loading, CPU s": load_seconds.get(spec, nan),
        }
        for spec in [*PARSERS, ENCODER]
    }
    yield MeasurementTable(OVERVIEW, overview)
    yield MeasurementTable("Short and long utterances", by_length)
    yield MeasurementTable("Utterances a second, by batch size", by_batch)

    speedup = latency[SPACY].median / latency[STUDENT].median
    yield KeyFigure("Distilled: times as fast as spaCy, one utterance", speedup)
    speedup = get_best_rate(STUDENT) / get_best_rate(SPACY)
    yield KeyFigure("Distilled: times as fast as spaCy, in batches", speedup)
    yield KeyFigure("Distilled: points above spaCy", scores[STUDENT].flat - scores[SPACY].flat)
    yield KeyFigure("Distilled: points below fast", scores[FAST].flat - scores[STUDENT].flat)
    speedup = latency[RASA].median / latency[FAST].median
    yield KeyFigure("fast: times as fast as Rasa, one utterance", speedup)
    overhead = latency[FAST].median / latency[ENCODER].median
    yield KeyFigure("fast: a whole parse over its encoder alone", overhead)
