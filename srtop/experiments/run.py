"""One run of a grid: a model to train and score, and the JSON record of the result."""

import hashlib
import json
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from srtop import storage
from srtop.artifact.directory import has_model, read_manifest
from srtop.config import TrainingConfig
from srtop.data.example import Split
from srtop.data.selection import DataSelection
from srtop.training.identity import serialize_settings
from srtop.training.job import TrainingJob, TrainingProgress

if TYPE_CHECKING:
    from srtop.schema.definition import Schema

type RunRecord = dict[str, Any]


@dataclass(frozen=True)
class GridRun:
    dataset: str
    variant: str
    config: TrainingConfig
    data: DataSelection
    split: Split
    top_k: int
    schema: Schema | None = None

    @property
    def name(self) -> str:
        config = self.config
        parts = [self.dataset, config.preset, self.variant, config.system, f"seed{config.seed}"]
        return "_".join(filter(None, parts))

    def get_directory_name(self, data_hash: str) -> str:
        """Append a hash of the config and of `data_hash`, so a changed run finds no old result."""
        schema = json.dumps(self.schema.to_dict()) if self.schema else ""
        digest = hashlib.sha256(f"{serialize_settings(self.config)}{data_hash}{schema}".encode())
        return f"{self.name}_{digest.hexdigest()[:8]}"

    def read_record(self, directory: str) -> RunRecord | None:
        """Return the record in `directory`, or None if the run has not finished."""
        return _read_json(self._get_record_file(directory))

    def execute(
        self,
        directory: str,
        provenance: dict[str, Any],
        cpus: int,
        on_message: Callable[[str], None],
        verbose: bool = False,
    ) -> RunRecord:
        """Train the model unless it exists, score it, and store and return the record.

        Args:
            directory: Receives the model and the records.
            provenance: The driver's `get_provenance()`.
            cpus: CPU threads for training and scoring.
            on_message: Receives a line after each epoch.
            verbose: Show the logs of transformers.
        """
        from srtop.evaluation.evaluate import evaluate_parser
        from srtop.inference.loading import load

        def report_epoch(progress: TrainingProgress) -> None:
            if progress.exact_match is not None:
                on_message(f"{self.name}: {progress}")

        model_directory = storage.join_path(directory, "model")
        training_file = storage.join_path(directory, "training.json")
        if not (training := _read_json(training_file)):
            if has_model(model_directory):  # An earlier attempt failed after storing it.
                summary = read_manifest(model_directory).summary
            else:
                from srtop.training.loop import train

                job = TrainingJob(
                    self.config, self.data, model_directory, verbose=verbose, schema=self.schema
                )
                summary = train(job, report_epoch, cpus)
            training = summary | provenance | {"cpus": cpus}
            write_json(training_file, training)
        parser = load(model_directory, threads=cpus)
        examples = self.data.load_scoring_split(self.split)
        record = {
            "dataset": self.dataset,
            "variant": self.variant,
            "seed": self.config.seed,
            "split": self.split,
            "data": asdict(self.data) | {"source": self.data.source.rpartition("/")[2]},
            "config": self.config.model_dump(mode="json"),
            "training": training,
            "scores": evaluate_parser(parser, examples, self.top_k).to_dict(),
        }
        write_json(self._get_record_file(directory), record)
        return record

    def _get_record_file(self, directory: str) -> str:
        suffix = f"-top{self.top_k}" if self.top_k > 1 else ""
        return storage.join_path(directory, f"{self.split}{suffix}.json")


def hash_data(data: DataSelection, split: Split) -> str:
    """Hash the training and validation examples of `data`. Raise if `split` cannot be scored."""
    data.load_scoring_split(split)
    splits, source_schema = data.load_data("train", "valid")
    rows = [[(example.text, example.top) for example in examples] for examples in splits]
    content = [rows, source_schema] if source_schema else rows
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def get_provenance() -> dict[str, Any]:
    """Return srtop's version and, if it runs from a Git checkout, the commit."""
    checkout = Path(__file__).parents[2]
    commit = None
    if (checkout / ".git").exists() and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        commit = subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout
    return {"version": version("srtop"), "commit": commit.strip() if commit else None}


def write_json(location: str, content: object) -> None:
    storage.write_bytes(location, f"{json.dumps(content, indent=2)}\n".encode())


def _read_json(location: str) -> dict[str, Any] | None:
    return json.loads(storage.read_bytes(location)) if storage.exists(location) else None
