"""`srtop batch`: parse Parquet into Parquet on Ray Data."""

from typing import Annotated

from typer import Option

from srtop.cli import options
from srtop.cli.options import TextColumn
from srtop.cluster.workflows import parse_parquet


def batch(
    model: options.Model,
    source: Annotated[
        str,
        Option(
            "--input", metavar="PATH", description="A Parquet file or directory, local or on S3."
        ),
    ],
    output: Annotated[
        str,
        Option("--output", "--out", metavar="DIR", description="A new directory, local or on S3."),
    ],
    text_column: TextColumn = None,
    prefix: Annotated[str, Option(description="A prefix for the names of the added columns.")] = "",
    workers: Annotated[
        int | None,
        Option(ge=1, metavar="N", description="Parsers. Default: as many as the cluster fits."),
    ] = None,
    device: Annotated[
        str | None,
        Option(metavar="NAME", description="cpu or cuda. Default: GPUs if there are any."),
    ] = None,
    gpu_fraction: options.GpuFraction = None,
    threads: Annotated[int, Option(ge=1, metavar="N", description="CPUs per parser.")] = 1,
    top_k: Annotated[int, Option(ge=1, metavar="K", description="Return up to K parses.")] = 1,
    now: options.Now = None,
    timezone: options.Timezone = None,
    lists: options.Lists = None,
    beam: options.BeamWidth = None,
    threshold: options.Threshold = None,
    verbose: options.Verbose = False,
) -> None:
    """Parse Parquet files on Ray. Every row and column is kept, and the parses are added."""
    counts = parse_parquet(
        model,
        source,
        output,
        text_column=text_column,
        prefix=prefix,
        workers=workers,
        device=device,
        gpu_fraction=gpu_fraction,
        threads=threads,
        top_k=top_k,
        now=now,
        timezone=timezone,
        lists=lists,
        beam=beam,
        threshold=threshold,
        verbose=verbose,
    )
    print(f"Wrote {counts.rows:,} rows to {output}; {counts.refused:,} have an error.")
