"""Explains the import errors of `srtop-runtime`, which lacks most of srtop's dependencies."""

from collections.abc import Generator
from contextlib import contextmanager

from srtop.errors import MissingDependencyError

_EXTRAS = {"babel": "money", "boto3": "s3", "botocore": "s3", "pyarrow": "parquet"}


@contextmanager
def explain_missing_dependency(alternative: str = "") -> Generator[None]:
    """Turn a missing package into an error that says what to install. Also a decorator.

    Args:
        alternative: A sentence on how to do without the package.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "srtop").partition(".")[0]
        if package == "srtop":
            raise
        if extra := _EXTRAS.get(package):
            fix = f"Install the extra srtop-runtime[{extra}]: pip install './runtime[{extra}]'"
        else:
            fix = "Install the full srtop distribution instead of srtop-runtime: pip install ."
        raise MissingDependencyError(
            f"This needs the package {package}, which is not installed. {fix} (in a checkout). "
            f"{alternative}".strip()
        ) from None
