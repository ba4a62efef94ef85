"""`srtop distill`: train a small, fast model from a larger one."""

from typing import Annotated

from typer import Context, Option

from srtop.cli import options
from srtop.cli.train import (
    ConfigFile,
    OutputDirectory,
    Overwrite,
    Seed,
    SettingOverrides,
    WorkerCount,
    run_training,
)


def distill_model(
    context: Context,
    teacher: Annotated[str, Option(metavar="DIR", description="The trained model to learn from.")],
    data: options.Data,
    out: OutputDirectory,
    domains: options.Domains = None,
    spis: options.Spis = None,
    drop_unsupported: options.DropUnsupported = False,
    unlabelled: Annotated[
        str | None,
        Option(
            metavar="FILE", description="More utterances for the teacher to label, one per line."
        ),
    ] = None,
    workers: WorkerCount = None,
    seed: Seed = None,
    config: ConfigFile = None,
    settings: SettingOverrides = None,
    overwrite: Overwrite = False,
    text_column: options.TextColumn = None,
    tree_column: options.TreeColumn = None,
    skip_malformed: options.SkipMalformed = False,
    verbose: options.Verbose = False,
) -> None:
    """Train a small, fast model on utterances that a teacher labels."""
    run_training(**context.params)
