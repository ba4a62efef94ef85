"""The command: prepare the missing models, run the sections, and write the results."""

import logging
import os
import platform
import re
import time
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.measurements import BenchmarkResults, SectionResults
from benchmarks.prepare import MODELS, prepare_workspace
from benchmarks.report import write_report
from benchmarks.workspace import PEERS, ROOT, Workspace
from srtop.artifact.directory import has_model

SECTIONS = (
    "peers",
    "runtime",
    "recipe",
    "search",
    "overhead",
    "serving",
    "commands",
    "training",
    "race",
    "gpu",
)
STEPS = ("prepare", *SECTIONS)
DOCS_RESULTS = ROOT / "docs" / "speed"

log = logging.getLogger("benchmarks")


def main(
    data: Annotated[
        Path, Argument(description="The TOPv2 directory.", exists=True, file_okay=False)
    ],
    work: Annotated[
        Path, Argument(description="The directory for the peers' environments and all models.")
    ],
    only: Annotated[
        list[str] | None,
        Option(description=f"Repeatable: {', '.join(STEPS)}. Default: all but gpu."),
    ] = None,
    skip: Annotated[
        list[str] | None, Option(description="A section to leave out. Repeatable.")
    ] = None,
    domain: Annotated[
        list[str] | None, Option(description="Default: weather and reminder.")
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(description="NAME=DIRECTORY: use this model, such as base=models/a. Repeatable."),
    ] = None,
    baseline: Annotated[
        Path | None,
        Option(description="A checkout of another release.", exists=True, file_okay=False),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", description="Train base, paper and the other systems only briefly.")
    ] = False,
    threads: Annotated[int, Option(ge=1, description="CPU threads per engine.")] = 1,
    scale: Annotated[float, Option(ge=0.01, description="Multiplies every timed sample.")] = 1.0,
    cpu_time: Annotated[
        bool, Option("--cpu-time", description="Measure parsing and training in CPU time.")
    ] = False,
    haproxy: Annotated[
        bool,
        Option("--haproxy", description="Serve behind HAProxy, which listens on all interfaces."),
    ] = False,
    rasa_python: Annotated[str, Option(description="The Python that Rasa needs.")] = "python3.10",
    output_directory: Annotated[
        Path, Option("--out", description="The directory of the results.")
    ] = DOCS_RESULTS,
) -> None:
    """Measure srtop beside spaCy, Rasa and the published recipe."""
    steps = set(only or STEPS[:-1]).difference(skip or ())
    if unknown := steps.union(skip or ()).difference(STEPS):
        raise typer.BadParameter(f"{min(unknown)} is not one of {', '.join(STEPS)}.")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    domains = tuple(domain or ("weather", "reminder"))
    clock = "process_time" if cpu_time else "perf_counter"
    workspace = Workspace(
        data.absolute(),
        work.absolute(),
        domains,
        threads,
        scale,
        clock,
        haproxy,
        dict(map(_parse_model_option, model or ())),
        baseline and baseline.absolute(),
    )
    for directory in (work, output_directory):
        directory.mkdir(parents=True, exist_ok=True)
    if "prepare" in steps:
        prepare_workspace(workspace, quick, rasa_python)
    for name in SECTIONS:
        if name in steps:
            _store_section(name, _run_section(workspace, name), output_directory)


def _parse_model_option(option: str) -> tuple[str, Path]:
    name, _, directory = option.partition("=")
    names = [name for name in MODELS if name not in PEERS]
    if name not in names or not directory:
        raise typer.BadParameter(f"--model takes NAME=DIRECTORY, with one of {', '.join(names)}.")
    if not has_model(directory):
        raise typer.BadParameter(f"--model {option}: there is no model in that directory.")
    return name, Path(directory).absolute()


def _run_section(workspace: Workspace, name: str) -> SectionResults:
    module, measurements = import_module(f"benchmarks.sections.{name}"), {}
    for domain in workspace.domains:
        log.info("Measuring %s (%s)", name, domain)
        measurements[domain] = list(module.measure_section(workspace, domain))
    return SectionResults(
        conditions=_describe_conditions(workspace, name), measurements=measurements
    )


def _store_section(name: str, section: SectionResults, output_directory: Path) -> None:
    """Replace the stored results of the section `name`, and keep the other sections'."""
    file = output_directory / "results.json"
    results = (
        BenchmarkResults.model_validate_json(file.read_text())
        if file.exists()
        else BenchmarkResults()
    )
    results.sections[name] = section
    file.write_text(results.model_dump_json(indent=1) + "\n")
    is_docs = output_directory.resolve() == DOCS_RESULTS.resolve()
    page = DOCS_RESULTS.with_suffix(".md") if is_docs else output_directory / "results.md"
    stored = BenchmarkResults.model_validate_json(file.read_text())  # NaN has become None.
    write_report(stored, page, output_directory / "accuracy-latency.svg")
    log.info("Wrote %s", page)


def _describe_conditions(workspace: Workspace, section: str) -> str:
    cpu_file = Path("/proc/cpuinfo")
    cpu_info = cpu_file.read_text() if cpu_file.exists() else ""
    cpu_name = re.search(r"model name\s*: (.*)", cpu_info)
    extensions = sorted(set(re.findall(r"\b(?:avx2|avx(?:512)?_vnni|amx_int8)\b", cpu_info)))
    conditions = [
        time.strftime("%Y-%m-%d"),
        f"{cpu_name[1] if cpu_name else platform.machine()}, {os.cpu_count()} cores",
        *extensions,
        f"`--threads {workspace.threads} --scale {workspace.scale:g}`",
        "CPU time" if workspace.clock == "process_time" else "wall time",
        *(
            f"{name} {version(name)}"
            for name in ("srtop", "onnxruntime", "torch", "ray")
            if find_spec(name)
        ),
    ]
    if section == "gpu":
        return "; ".join([import_module("torch").cuda.get_device_name(), *conditions])
    for domain in workspace.domains:
        if missing := [name for name in MODELS if not workspace.find_model(name, domain)]:
            conditions.append(f"not trained on {domain}: {', '.join(missing)}")
    return "; ".join(conditions)


if __name__ == "__main__":
    typer.run(main)
