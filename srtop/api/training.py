"""Training and distillation."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from srtop import storage
from srtop.arguments import to_tuple
from srtop.dependencies import explain_missing_dependency
from srtop.errors import SrtopError
from srtop.storage import Location

if TYPE_CHECKING:
    from srtop.config import TrainingConfig
    from srtop.schema.definition import Schema

_DISTILLATION_SETTINGS = ("student_layers", "student_width", "variations")

logger = logging.getLogger(__name__)


@explain_missing_dependency()
def train(
    data: Location | None = None,
    out: Location | None = None,
    *,
    schema: Location | None = None,
    domains: str | Iterable[str] = (),
    spis: int | None = None,
    drop_unsupported: bool = False,
    source_domains: str | Iterable[str] = (),
    text_column: str | None = None,
    tree_column: str | None = None,
    skip_malformed: bool = False,
    workers: int | None = None,
    config: Location | None = None,
    init: Location | None = None,
    teacher: Location | None = None,
    unlabelled: Location | None = None,
    overwrite: bool = False,
    verbose: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model, as `srtop train` or `srtop distill` does, and return the run's summary.

    Args:
        data: A file, a directory or an S3 URI of labelled utterances. Optional with `schema`.
        out: The directory or S3 URI to write the model to. It is required.
        schema: A YAML file of intents, slots, lists and templates. By default, that of `init` or
            `teacher`.
        domains: The domains to train on. By default, all.
        spis: Train on this many samples per intent and slot.
        drop_unsupported: Exclude the rows with an `IN:UNSUPPORTED` intent.
        source_domains: Additional domains, whose complete training split is used.
        text_column: The name of the utterance column, if it is not a default one.
        tree_column: The name of the tree or intent column, if it is not a default one.
        skip_malformed: Leave out malformed rows and log them, instead of raising an error.
        workers: The number of Ray workers. 0 trains in this process, without Ray.
        config: A YAML file of settings.
        init: A trained model to continue from.
        teacher: A trained model to distil.
        unlabelled: A file or a directory of utterances, for `teacher` or the model to label.
        overwrite: Replace a model in `out`.
        verbose: Show the logs of Ray and transformers.
        **settings: Fields of `TrainingConfig`, such as `preset`, `seed` and `epochs`.
    """
    from srtop.data.selection import DataSelection
    from srtop.training.job import TrainingJob, restart_after_storage_outage
    from srtop.training.progress import show_training_progress
    from srtop.training.threads import limit_openmp_spin

    if not out:
        raise SrtopError("out is required: the directory or S3 URI to write the model to.")
    if not data and not schema:
        raise SrtopError("There is nothing to train on. Pass --data, --schema or both.")
    domains, source_domains = to_tuple(domains), to_tuple(source_domains)
    if not data and (domains or spis or drop_unsupported or source_domains):
        raise SrtopError("The options that select rows need --data. Add it, or remove them.")
    if workers is not None and workers < 0:
        raise SrtopError(f"workers must be 0 or more, not {workers}.")
    training_config = _resolve_config(config, settings, init, teacher)
    selection = None
    if data:
        selection = DataSelection(
            storage.resolve_path(data),
            domains,
            spis,
            drop_unsupported,
            training_config.seed,
            source_domains,
            text_column,
            tree_column,
            skip_malformed,
        )
    init, teacher, unlabelled = (
        storage.resolve_path(path) if path else None for path in (init, teacher, unlabelled)
    )
    out = storage.resolve_path(out)
    job = TrainingJob(
        training_config,
        selection,
        out,
        init,
        overwrite,
        teacher,
        unlabelled,
        verbose,
        _resolve_schema(schema, init or teacher),
    )
    job.check()
    with show_training_progress() as show:
        if workers == 0:
            limit_openmp_spin()
            from srtop.training import loop

            return restart_after_storage_outage(lambda: loop.train(job, show))
        from srtop.cluster.train import train_on_ray

        return train_on_ray(job, workers, show, verbose)


def _resolve_schema(file: Location | None, parent_model: str | None) -> Schema | None:
    from srtop.artifact.directory import read_manifest
    from srtop.inference.loading import read_stored_schema
    from srtop.schema.reader import read_schema

    if file:
        return read_schema(file)
    return read_stored_schema(parent_model, read_manifest(parent_model)) if parent_model else None


def _resolve_config(
    file: Location | None,
    overrides: dict[str, Any],
    init: Location | None,
    teacher: Location | None,
) -> TrainingConfig:
    """Combine the settings with those of `init` or `teacher`, and refuse any that cannot apply."""
    from srtop.artifact.directory import read_manifest
    from srtop.config import load_config, read_settings

    if init and teacher:
        raise SrtopError(
            "init and teacher cannot be combined: a student model is trained from scratch."
        )
    inherited = read_manifest(init).config if init else {}
    if teacher:
        teacher_config = read_manifest(teacher).config
        inherited = {key: teacher_config[key] for key in ("encoder", "fold_case", "seed")}
        inherited["preset"] = "student"
    settings = (read_settings(file) if file else {}) | overrides
    config = load_config(None, settings, inherited)
    if storage.exists(config.encoder):
        config = config.model_copy(update={"encoder": storage.resolve_path(config.encoder)})

    if inherited and config.preset != inherited["preset"]:
        cause = "--init takes the model's settings" if init else "a teacher's student has its own"
        raise SrtopError(
            f"preset={config.preset} cannot be applied: {cause} (preset={inherited['preset']}). "
            "Remove the preset, and change individual settings with --set."
        )
    if teacher and "encoder" in settings and config.encoder != inherited["encoder"]:
        raise SrtopError(
            "encoder cannot be applied: a student's encoder is derived from its teacher's. "
            "Set student_layers and student_width instead."
        )
    if not teacher:
        defaults = load_config(None, {}, inherited)
        for key in _DISTILLATION_SETTINGS:
            if getattr(config, key) != getattr(defaults, key):
                logger.warning("Note: %s has no effect without a teacher.", key)
    return config
