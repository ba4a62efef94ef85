"""`srtop cross-validate`: score data that is too small for a test split."""

import json
from typing import Annotated

from typer import Option

from srtop.cli import options
from srtop.cli.train import ConfigFile, Preset, SchemaFile, Seed, SettingOverrides
from srtop.cluster.workflows import cross_validate


def cross_validate_model(
    data: options.Data,
    folds: Annotated[int, Option(metavar="K", description="The fold count.")] = 5,
    as_json: options.Json = False,
    schema: SchemaFile = None,
    domains: options.Domains = None,
    drop_unsupported: options.DropUnsupported = False,
    preset: Preset = None,
    seed: Seed = None,
    config: ConfigFile = None,
    settings: SettingOverrides = None,
    out: Annotated[
        str | None,
        Option(metavar="DIR", description="Keep the folds' models here. A cluster needs this."),
    ] = None,
    cpus: Annotated[int, Option(ge=1, metavar="N", description="CPUs per fold.")] = 1,
    gpu_fraction: options.GpuFraction = None,
    processes: Annotated[
        int | None, Option(ge=1, metavar="N", description="Use N local processes instead of Ray.")
    ] = None,
    text_column: options.TextColumn = None,
    tree_column: options.TreeColumn = None,
    skip_malformed: options.SkipMalformed = False,
    verbose: options.Verbose = False,
) -> None:
    """Train a model without each fold of the data, and score it on that fold."""
    from srtop.cli.score_tables import print_fold_scores
    from srtop.config import parse_settings

    scores = cross_validate(
        data,
        folds,
        schema=schema,
        domains=domains or (),
        drop_unsupported=drop_unsupported,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
        config=config,
        settings=parse_settings(settings or (), preset=preset, seed=seed),
        out=out,
        cpus=cpus,
        gpu_fraction=gpu_fraction,
        processes=processes,
        verbose=verbose,
    )
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print_fold_scores(scores)
