"""`srtop replace`: replace the model that a server is running."""

import shlex
import sys
from typing import Annotated

from typer import Argument, Exit, Option

from srtop.cli import options
from srtop.cli.compare import REGRESSION_STATUS, run_comparison
from srtop.errors import SrtopError
from srtop.terminal import print_escaped


def replace(
    served: Annotated[
        str, Argument(description="The directory or s3:// URI that the server was started with.")
    ],
    new: Annotated[str, Argument(description="The model to serve instead.")],
    data: Annotated[
        str | None,
        Option(metavar="SOURCE", description="Compare on this data, and stop on a regression."),
    ] = None,
    domains: options.Domains = None,
    split: options.ScoredSplit = "test",
) -> None:
    """Replace a running model, without failing a request."""
    from srtop.inference.replacement import replace_model

    if not data and (domains or split != "test"):
        raise SrtopError("--domain and --split select rows of --data. Add it, or remove them.")
    if data and run_comparison(served, new, data, domains=domains or (), split=split):
        print_escaped(f"{served} is unchanged. To replace it anyway, omit --data.", sys.stderr)
        raise Exit(REGRESSION_STATUS)
    version, previous = replace_model(served, new)
    print_escaped(f"Version {version} is in {served}; replicas load it in seconds.")
    if previous:
        print_escaped(f"To go back: {shlex.join(['srtop', 'replace', served, previous])}")
