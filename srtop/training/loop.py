"""The training loop, in plain PyTorch. Ray Train and Ray Tune call it and pass it callbacks."""

import logging
import math
import time
from dataclasses import asdict
from itertools import chain
from typing import Any

import torch

from srtop.artifact.writer import write_model
from srtop.config import TrainingPhase
from srtop.errors import SrtopError, TransientStorageError
from srtop.inference.backends.protocol import get_available_threads
from srtop.model.device import select_device
from srtop.training.checkpoints import (
    CheckpointStore,
    EpochMetrics,
    remove_checkpoints,
    warn_about_other_runs,
)
from srtop.training.context import build_training_context
from srtop.training.dataset import TrainingExample
from srtop.training.job import CheckpointCallback, ProgressCallback, TrainingJob, TrainingProgress
from srtop.training.loss import ParserLoss
from srtop.training.packaging import build_interim_parser, build_model_files, score_holdout
from srtop.training.prefetch import prefetch
from srtop.training.process_group import broadcast_object, synchronize_errors
from srtop.training.self_training import label_confident_texts, mix_examples
from srtop.training.tensorboard_log import write_tensorboard_log
from srtop.training.trainer import Trainer, get_worker_count, get_worker_rank
from srtop.training.validation import Validator

logger = logging.getLogger(__name__)


def train(
    job: TrainingJob,
    on_progress: ProgressCallback | None = None,
    threads: int | None = None,
    on_checkpoint: CheckpointCallback | None = None,
) -> dict[str, Any]:
    """Train a model, resuming from the job's last checkpoint, and write it.

    In a torch process group, every worker calls this, and only the first validates and writes.

    Args:
        job: The settings, the data and the output directory.
        on_progress: Receives each step's and each epoch's progress.
        threads: torch's number of CPU threads. None means all available cores.
        on_checkpoint: Receives each epoch's metrics and checkpoint.

    Returns:
        The run's summary on the first worker, and `{}` on the others.
    """
    torch.set_num_threads(threads or get_available_threads())
    loop = TrainingLoop(job, on_progress, on_checkpoint)
    loop.fit_network()
    return loop.save_model() if loop.is_first_worker else {}


class TrainingLoop:
    """The state of a run, across its phases and epochs."""

    def __init__(
        self,
        job: TrainingJob,
        on_progress: ProgressCallback | None = None,
        on_checkpoint: CheckpointCallback | None = None,
    ) -> None:
        self.start_time = time.monotonic()
        self.job, self.device = job, select_device()
        self.is_first_worker = get_worker_rank() == 0
        self.on_progress = on_progress if on_progress and self.is_first_worker else lambda _: None
        self.on_checkpoint = on_checkpoint or (lambda metrics, directory: None)
        with synchronize_errors():
            job.check()
            self.context = build_training_context(job)
            warn_about_other_runs(job.checkpoint_directory, self.context.fingerprint)
        row_count = self.context.count_epoch_rows()
        self.phases = job.config.get_phases(
            row_count, bool(self.context.holdout), bool(self.context.unlabelled_texts)
        )
        self.epoch_count = self.phases[-1].epochs[-1]
        self.step = self.resumed_from_step = 0
        self.history: list[EpochMetrics] = []

    def fit_network(self) -> None:
        """Train the remaining epochs. The first worker's `context.network` has the result."""
        for phase in self.phases:
            with synchronize_errors():
                if phase.includes_holdout and self.is_first_worker:
                    score_holdout(self.context)
            self._train_phase(phase)

    def save_model(self) -> dict[str, Any]:
        """Export and write the trained model, remove its checkpoints, and return the summary."""
        job, context = self.job, self.context
        files, exact_match = build_model_files(context)
        context.manifest.summary |= {
            "valid_rows": len(context.valid),
            "valid_exact_match": exact_match,
            "epochs": self.epoch_count,
            "steps": self.step,
            "resumed_from_step": self.resumed_from_step,
            "workers": get_worker_count(),
            "device": self.device.type,
            "seconds": round(time.monotonic() - self.start_time, 1),
        }
        job.check()
        write_model(job.output_directory, context.manifest, files.items())
        try:
            remove_checkpoints(job.checkpoint_directory, context.fingerprint)
        except TransientStorageError as error:  # The model is complete, so this must not restart.
            logger.warning("Note: %s was not removed. %s", job.checkpoint_directory, error)
        return context.manifest.summary

    def _train_phase(self, phase: TrainingPhase) -> None:
        """Train a phase, then load the mean of its best epochs into the first worker's network."""
        config, context = phase.config, self.context
        network, fingerprint = context.network, context.fingerprint
        examples, log_inflation = self._select_examples(phase)
        data_loader = context.build_data_loader(config, examples, self.device)
        loss_module = ParserLoss(
            config,
            network,
            context.action_vocabulary.actions,
            context.manifest.special_token_ids.unknown,
            log_inflation,
        )
        trainer = Trainer(config, loss_module, data_loader.collate, self.device)
        validator = Validator(network, context.valid, data_loader)
        checkpoints = CheckpointStore(self.job.checkpoint_directory, fingerprint, phase)
        with synchronize_errors():
            checkpoints.restore(network, trainer.optimizer)
        first_step = self.step
        self._restore_history(checkpoints.history)

        epochs = phase.epochs[len(checkpoints.history) :]
        for epoch, batches in zip(epochs, prefetch(data_loader.plan_epoch, epochs), strict=True):
            with trainer.autocast():
                data_loader.cache_features(list(chain.from_iterable(batches)), evict=True)
            progress = self._train_epoch(trainer, batches, phase, epoch, first_step)
            reported_metrics, directory = {}, None
            with synchronize_errors():
                if not math.isfinite(progress.loss):
                    raise SrtopError("Training diverged. Lower encoder_rate and decoder_rate.")
                if self.is_first_worker:
                    if phase.includes_holdout:
                        exact_match = context.manifest.summary["valid_exact_match"]
                    else:
                        with trainer.autocast():
                            exact_match = validator.compute_exact_match()
                    seconds = time.monotonic() - self.start_time
                    metrics = EpochMetrics(epoch, self.step, progress.loss, exact_match, seconds)
                    self.history.append(metrics)
                    write_tensorboard_log(self.job.output_directory, fingerprint, self.history)
                    directory = checkpoints.save(metrics, network, trainer.optimizer)
                    reported_metrics = asdict(metrics)
                    self.on_progress(progress._replace(exact_match=exact_match))
            self.on_checkpoint(reported_metrics, directory)

        with synchronize_errors():
            if self.is_first_worker:
                network.load_state_dict(checkpoints.average_best_weights(), strict=False)

    def _describe_plan(self) -> str:
        config, context = self.job.config, self.context
        template_count = context.count_epoch_rows() - len(context.train)
        templates = f"{template_count:,} from templates per epoch, " if template_count else ""
        batch_size = f"{config.get_batch_size(context.count_epoch_rows())} rows"
        if config.batch_tokens:
            batch_size = f"{config.batch_tokens:,} actions"
        return (
            f"Rows: {len(context.train):,} training, {templates}{len(context.valid):,} validation\n"
            f"Plan: preset {config.preset}, {config.system}, {get_worker_count()} worker(s) on "
            f"{self.device.type}, batches of {batch_size}, {self.epoch_count} epochs"
        )

    def _select_examples(
        self, phase: TrainingPhase
    ) -> tuple[list[TrainingExample], dict[str, float]]:
        """Return the examples of each epoch of `phase`, and their log inflation by label."""
        context = self.context
        if phase.includes_holdout:
            return context.train + context.holdout, context.inflation
        if not phase.includes_unlabelled:
            return context.train, context.inflation
        pseudo_labelled: list[TrainingExample] = []
        with synchronize_errors():
            if self.is_first_worker:  # Only its network has the previous phase's averaged weights.
                pseudo_labelled = label_confident_texts(
                    build_interim_parser(context)[0],
                    context.unlabelled_texts,
                    phase.config.pseudo_label_fraction,
                )
        pseudo_labelled = broadcast_object(pseudo_labelled)
        context.manifest.summary["pseudo_labelled_rows"] = len(pseudo_labelled)
        labelled = context.train or list(chain.from_iterable(context.template_pools))
        return mix_examples(labelled, pseudo_labelled, context.inflation)

    def _restore_history(self, restored: list[EpochMetrics]) -> None:
        """Account for the epochs of a phase that an earlier process trained."""
        if restored:
            phase_start_seconds = self.history[-1].seconds if self.history else 0
            self.start_time -= restored[-1].seconds - phase_start_seconds
            self.step = self.resumed_from_step = restored[-1].step
            self.history += restored

    def _train_epoch(
        self,
        trainer: Trainer,
        batches: list[list[TrainingExample]],
        phase: TrainingPhase,
        epoch: int,
        first_step: int,
    ) -> TrainingProgress:
        """Train one epoch of the phase that began at `first_step`, and return the last progress."""
        torch.manual_seed(hash((phase.config.seed, epoch, get_worker_rank())))
        phase_step = self.step - first_step
        phase_step_count = phase_step + len(batches) * (phase.epochs.stop - epoch)
        step_count = self.step + len(batches) * (self.epoch_count - epoch + 1)
        total_loss, plan = 0.0, self._describe_plan()
        losses = trainer.train_batches(batches, phase_step, phase_step_count)
        for batch_count, loss in enumerate(losses, start=1):
            self.step += 1
            total_loss += loss
            mean_loss = total_loss / batch_count
            progress = TrainingProgress(
                self.step, step_count, epoch, self.epoch_count, mean_loss, plan=plan
            )
            self.on_progress(progress)
            # In a process group, all workers must finish the epoch to agree on the error.
            if not math.isfinite(total_loss) and get_worker_count() == 1:
                break
        return progress
