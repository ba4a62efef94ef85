"""`srtop tune`: search training settings, and keep the best model."""

import json
import sys
from typing import Annotated

from typer import Option

from srtop.cli import options
from srtop.cli.options import SkipMalformed, TextColumn, TreeColumn
from srtop.cluster.workflows import run_sweep
from srtop.terminal import print_escaped


def tune(
    data: options.Data,
    out: Annotated[
        str, Option(metavar="DIR", description="The directory for the best model and the sweep.")
    ],
    domains: options.Domains = None,
    spis: options.Spis = None,
    drop_unsupported: options.DropUnsupported = False,
    config: Annotated[
        str | None,
        Option(
            metavar="FILE", description="YAML with fixed settings, and the space under `search`."
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", description="Fix a setting for every trial. Repeatable."
        ),
    ] = None,
    trials: Annotated[
        int, Option(ge=1, metavar="N", description="Total trials, including those of earlier runs.")
    ] = 12,
    latency: Annotated[
        bool, Option("--latency", description="Make low latency a second objective.")
    ] = False,
    parallel: Annotated[
        int | None,
        Option(
            ge=1,
            metavar="N",
            description="Maximum concurrent trials. Default: a third of --trials.",
        ),
    ] = None,
    cpus: Annotated[int, Option(ge=1, metavar="N", description="CPUs per trial.")] = 1,
    gpu_fraction: options.GpuFraction = None,
    overwrite: Annotated[
        bool, Option("--overwrite", description="Replace another model or sweep in --out.")
    ] = False,
    text_column: TextColumn = None,
    tree_column: TreeColumn = None,
    skip_malformed: SkipMalformed = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Search for the best settings on validation data. The same command resumes a sweep."""
    from srtop.config import parse_settings

    summary = run_sweep(
        data,
        out,
        domains=domains or (),
        spis=spis,
        drop_unsupported=drop_unsupported,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
        config=config,
        settings=parse_settings(settings or []),
        trials=trials,
        latency=latency,
        parallel=parallel,
        cpus=cpus,
        gpu_fraction=gpu_fraction,
        overwrite=overwrite,
        verbose=verbose,
    )
    print_escaped(json.dumps(summary.to_dict(), indent=2) if as_json else str(summary))
    print(f"To inspect the trials: optuna-dashboard {summary.journal_file}", file=sys.stderr)
