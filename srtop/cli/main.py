"""The `srtop` command. Each subcommand imports its heavy libraries only when it runs."""

import errno
import logging
import sys
from typing import Annotated

import typer

from srtop import __version__
from srtop.cli import data
from srtop.cli.batch import batch
from srtop.cli.compare import compare_models
from srtop.cli.copy import copy_model
from srtop.cli.cross_validate import cross_validate_model
from srtop.cli.demo import demo
from srtop.cli.distill import distill_model
from srtop.cli.evaluate import evaluate_models
from srtop.cli.grid import grid
from srtop.cli.parse import parse_utterances
from srtop.cli.replace import replace
from srtop.cli.score import score_predictions
from srtop.cli.serve import serve
from srtop.cli.suggest import suggest_utterances
from srtop.cli.train import train_model
from srtop.cli.tune import tune
from srtop.dependencies import explain_missing_dependency
from srtop.errors import SrtopError
from srtop.terminal import EscapingLogHandler, print_escaped

app = typer.Typer(
    description="Train, tune and serve parsers of nested intents and slots.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(data.app, name="data")
app.command()(demo)
app.command("train")(train_model)
app.command()(grid)
app.command("distill")(distill_model)
app.command("evaluate")(evaluate_models)
app.command("compare")(compare_models)
app.command("cross-validate")(cross_validate_model)
app.command("score")(score_predictions)
app.command("parse")(parse_utterances)
app.command("suggest")(suggest_utterances)
app.command()(batch)
app.command()(tune)
app.command()(serve)
app.command()(replace)
app.command("copy")(copy_model)

_DISK_FULL_HINT = "Free disk space or change the output location. Existing files are intact."
_HINTS_BY_ERRNO = {
    errno.ENOSPC: _DISK_FULL_HINT,
    errno.EDQUOT: _DISK_FULL_HINT,
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "Check the path.",
    errno.EISDIR: "Pass a file, not a directory.",
    errno.EACCES: "Check its permissions, or use another path.",
    errno.EROFS: "Write to another file system.",
}


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"srtop {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, description="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. A user error is printed without a traceback, and gives exit status 2."""
    logger, handler = logging.getLogger("srtop"), EscapingLogHandler(logging.WARNING)
    logger.addHandler(handler)
    try:
        with explain_missing_dependency():
            app()
    except (SrtopError, OSError) as error:
        hint = _HINTS_BY_ERRNO.get(getattr(error, "errno", 0))
        print_escaped(f"Error: {error}. {hint}" if hint else f"Error: {error}", sys.stderr)
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
