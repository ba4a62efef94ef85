"""`srtop grid`: train and score every run of an experiment grid."""

from typing import Annotated, Literal

from typer import Argument, Option

from srtop.cli import options
from srtop.cluster.workflows import run_grid
from srtop.terminal import print_escaped


def grid(
    file: Annotated[str, Argument(metavar="FILE", description="The grid, in YAML.")],
    data: Annotated[
        str | None,
        Option(metavar="DIR", description="The directory or s3:// URI of the datasets."),
    ] = None,
    out: Annotated[
        str | None,
        Option(
            metavar="DIR", description="The output directory. Default: models/ and FILE's stem."
        ),
    ] = None,
    split: Annotated[
        Literal["valid", "test"] | None,
        Option(description="The split to score. Default: the grid's."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="TEXT", description="Select the runs whose names contain TEXT. Repeatable."),
    ] = None,
    cpus: Annotated[int, Option(ge=1, metavar="N", description="CPUs per run.")] = 1,
    gpu_fraction: options.GpuFraction = None,
    processes: Annotated[
        int | None,
        Option(ge=1, metavar="N", description="Use N local processes instead of Ray."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", description="Change a setting in every run. Repeatable."
        ),
    ] = None,
    skip_malformed: options.SkipMalformed = False,
    verbose: options.Verbose = False,
) -> None:
    """Run an experiment grid and print its table. Finished runs are skipped."""
    from srtop.config import parse_settings

    table = run_grid(
        file,
        out,
        data=data,
        split=split,
        skip_malformed=skip_malformed,
        only=only or (),
        settings=parse_settings(settings or []),
        cpus=cpus,
        gpu_fraction=gpu_fraction,
        processes=processes,
        verbose=verbose,
    )
    print_escaped(table.removesuffix("\n"))
