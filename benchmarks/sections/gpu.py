"""`base` on a GPU: its speed, and whether it gives the same trees as on a CPU."""

from dataclasses import replace
from statistics import mean

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.sections.training import measure_training
from benchmarks.session import EngineSpec, open_session
from benchmarks.workspace import Workspace
from srtop.model.device import has_gpu

GPU = EngineSpec("srtop base, GPU", "base", {"device": "cuda"})
CPU = EngineSpec("srtop base, CPU, fp32", "base", {"runtime": "torch"})


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    if not (has_gpu() and (model := workspace.find_model("base", domain))):
        raise SystemExit("The gpu section needs a CUDA device, and --model base=DIRECTORY.")
    workspace = replace(workspace, clock="perf_counter")  # CPU time excludes the GPU's.
    texts = workspace.load_texts(domain)[: workspace.scale_count(300)]
    with open_session(workspace, domain, [GPU, CPU]) as session:
        predictions = session.predict_trees([GPU, CPU], workspace.scale_count(200))
        del session.workers[CPU]  # Only the GPU is timed.
        for _ in range(2):  # Each shape runs once eagerly, and once more to capture its CUDA graph.
            session.measure_batch_sizes([GPU], min_count=1024)
        latency = session.measure_latency(texts)[GPU]
        by_batch = session.measure_batch_sizes([GPU], min_count=1024)
    agreement = mean(gpu == cpu for gpu, cpu in zip(*predictions.values(), strict=True))

    yield MeasurementTable("Utterances a second, by batch size", by_batch)
    yield KeyFigure("GPU: median ms for one utterance", latency.median)
    yield KeyFigure("GPU: utterances a second", max(by_batch[session.get_title(GPU)].values()))
    yield KeyFigure("GPU: percent of trees the same as on the CPU", 100 * agreement)
    yield from measure_training(workspace, domain, "cuda", workspace.scale_count(32), model)
