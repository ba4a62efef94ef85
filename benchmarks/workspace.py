"""The benchmark's options, the layout of its work directory, and its subprocesses."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from srtop.artifact.directory import has_model
from srtop.data.example import Example, Split
from srtop.data.selection import DataSelection

ROOT = Path(__file__).parent.parent
SPIS = 500
BRIEF = "brief"
"""The domain name under which the briefly trained models are stored. They cover every domain."""
PEERS = {"spacy": "spacy==3.8.*", "rasa": "rasa==3.6.21"}
SRTOP = (sys.executable, "-m", "srtop")

type WorkerCall = Callable[..., Any]
"""Calls a method of `benchmarks.engines.worker.EngineWorker`, by name, in another process."""

_HAPROXY_ENVIRONMENT = {
    "RAY_SERVE_ENABLE_HA_PROXY": "1",
    "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1",
    "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "0",  # The default delays shutdown by 30 s.
}
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "TF_INTRA_OP_PARALLELISM_THREADS",
    "TF_INTER_OP_PARALLELISM_THREADS",
)


@dataclass(frozen=True)
class Workspace:
    data_directory: Path
    work_directory: Path
    domains: tuple[str, ...]
    threads: int = 1
    scale: float = 1.0
    """Multiplies the size of every timed sample."""
    clock: str = "perf_counter"
    """The name of the `time` function for measurements inside a process."""
    haproxy: bool = False
    """Whether Ray Serve runs behind HAProxy, which opens ports on every interface."""
    given_models: Mapping[str, Path] = field(default_factory=dict)
    """Model directories by name, which replace those of the work directory in every domain."""
    baseline_directory: Path | None = None
    """A checkout of another release of srtop, to compare with."""

    def select_data(self, domain: str) -> DataSelection:
        return DataSelection(str(self.data_directory), (domain,), SPIS)

    def get_data_options(self, domain: str) -> tuple[object, ...]:
        return "--data", self.data_directory, "--domain", domain, "--spis", SPIS

    def load_examples(self, domain: str, split: Split = "valid") -> list[Example]:
        return _load_shuffled(self.select_data(domain), split)

    def load_texts(self, domain: str) -> list[str]:
        """Return the raw validation utterances, in a fixed random order."""
        return [example.text for example in self.load_examples(domain)]

    def scale_count(self, count: int) -> int:
        return max(round(count * self.scale), 1)

    def get_model_directory(self, name: str, domain: str) -> Path:
        return self.work_directory / "models" / domain / name

    def find_model(self, name: str, domain: str) -> Path | None:
        """Return the fully trained model `name`, or else the briefly trained one, or None."""
        if name in self.given_models:
            return self.given_models[name]
        directory = self.get_model_directory(name, domain)
        if name in PEERS:
            return directory if self.get_record_file(name, domain).exists() else None
        return next(filter(has_model, [directory, self.get_model_directory(name, BRIEF)]), None)

    def get_record_file(self, name: str, domain: str) -> Path:
        """Return the file with a training's duration, which exists once the training has ended."""
        return self.get_model_directory(name, domain).with_suffix(".json")

    def get_python(self, library: str) -> Path:
        if library in PEERS:
            return self.work_directory / library / "env" / "bin" / "python"
        return Path(sys.executable)

    def build_environment(self) -> dict[str, str]:
        return {
            **os.environ,
            **dict.fromkeys(_THREAD_VARIABLES, str(self.threads)),
            **(_HAPROXY_ENVIRONMENT if self.haproxy else {}),
            "PYTHONPATH": str(ROOT),
            "RASA_TELEMETRY_ENABLED": "false",
            "RASA_MAX_CACHE_SIZE": "0",
        }

    @contextmanager
    def start_process(self, *command: object, **options: Any) -> Iterator[subprocess.Popen[str]]:
        """Run `command` for the duration of the block, with its output appended to log.txt."""
        with (self.work_directory / "log.txt").open("a") as log:
            options = {"stdout": log, "stderr": log, "env": self.build_environment()} | options
            with subprocess.Popen(
                list(map(str, command)), cwd=self.work_directory, text=True, **options
            ) as process:
                try:
                    yield process
                finally:
                    process.terminate()

    def run_command(self, *command: object) -> float:
        """Run `command` to completion, and return its wall time in seconds."""
        start = time.perf_counter()
        with self.start_process(*command) as process:
            if process.wait():
                raise self.create_error(" ".join(map(str, command)))
        return time.perf_counter() - start

    @contextmanager
    def start_worker(self, library: str) -> Iterator[WorkerCall]:
        command = (self.get_python(library), "-m", "benchmarks.engines.worker", library)
        with self.start_process(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

            def call_worker(method: str, **arguments: Any) -> Any:
                print(json.dumps([method, arguments], default=str), file=process.stdin, flush=True)
                if response := process.stdout.readline():
                    return json.loads(response)
                raise self.create_error(f"The {library} worker")

            yield call_worker

    def create_error(self, subject: str) -> SystemExit:
        return SystemExit(f"{subject} failed. See the end of {self.work_directory / 'log.txt'}.")


@cache
def _load_shuffled(selection: DataSelection, split: Split) -> list[Example]:
    examples = selection.load_split(split)
    return Random(0).sample(examples, len(examples))
