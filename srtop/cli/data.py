"""`srtop data`: download, import, export and check labelled utterances."""

import sys
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from srtop import api
from srtop.cli.options import (
    SOURCE_DESCRIPTION,
    Domains,
    Json,
    SkipMalformed,
    TextColumn,
    TreeColumn,
)
from srtop.cli.progress import count_rows
from srtop.terminal import print_escaped

app = Typer(
    description="Download, import, export and check labelled utterances.", no_args_is_help=True
)

SourceArgument = Annotated[str, Argument(description=SOURCE_DESCRIPTION)]


@app.command("download")
def download_data(
    name: Annotated[Literal["top", "topv2"], Argument(description="The data set.")],
    out: Annotated[
        str | None, Option(metavar="DIR", description="A new directory. Default: data/NAME.")
    ] = None,
    url: Annotated[str | None, Option(description="A mirror of the publisher's zip file.")] = None,
) -> None:
    """Download TOP or TOPv2, and print its directory."""
    print_escaped(str(api.download_data(name, out, url)))


@app.command("import")
def import_data(
    sources: Annotated[list[str], Argument(description=SOURCE_DESCRIPTION)],
    out: Annotated[
        str, Option(metavar="DIR", description="A directory or an s3:// URI for the dataset.")
    ],
    overwrite: Annotated[
        bool, Option("--overwrite", description="Replace a dataset in --out.")
    ] = False,
    text_column: TextColumn = None,
    tree_column: TreeColumn = None,
    skip_malformed: SkipMalformed = False,
) -> None:
    """Combine sources into one Parquet dataset. A failed import writes nothing."""
    split_counts = api.import_data(
        sources,
        out,
        overwrite=overwrite,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
        track_rows=count_rows,
    )
    counts = ", ".join(f"{count:,} {split}" for split, count in split_counts.most_common())
    print_escaped(f"Wrote {split_counts.total():,} rows to {out}: {counts}.")


@app.command("export")
def export_data(
    source: SourceArgument,
    domains: Domains = None,
    split: Annotated[
        Literal["train", "valid", "test"] | None, Option(description="Keep only this split.")
    ] = None,
    text_column: TextColumn = None,
    tree_column: TreeColumn = None,
    skip_malformed: SkipMalformed = False,
) -> None:
    """Print a source as JSON Lines of text, tree, domain and split."""
    api.export_data(
        source,
        sys.stdout.buffer,
        domains=domains or (),
        split=split,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
        track_rows=count_rows,
    )


@app.command("check")
def check_data(
    source: SourceArgument,
    as_json: Json = False,
    text_column: TextColumn = None,
    tree_column: TreeColumn = None,
    skip_malformed: SkipMalformed = False,
) -> None:
    """Print a source's likely errors and its statistics. Malformed rows give exit status 2."""
    from srtop.cli.check_report import print_check_report

    report = api.check_data(
        source, text_column=text_column, tree_column=tree_column, track_rows=count_rows
    )
    is_blocked = bool(report["malformed"]) and not (skip_malformed and report["can_skip"])
    print_check_report(report, as_json, is_blocked)
    if is_blocked:
        raise Exit(2)
