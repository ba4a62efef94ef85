"""Files on a local disk or on S3, behind one set of functions.

A location is a path or an `s3://bucket/key` URI. The modules `local` and `s3` implement the same
functions. `s3` is imported on first use, which keeps boto3 out of the start-up of a local parse.
"""

import os
import re
import tempfile
from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from srtop.dependencies import explain_missing_dependency
from srtop.errors import SrtopError
from srtop.storage import local

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

type Location = str | os.PathLike[str]

# One slash is enough, because `pathlib` turns `s3://bucket` into `s3:/bucket`.
_URI_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/+")


class _StorageBackend(Protocol):
    """The functions that `local` and `s3` share. Each takes a resolved location."""

    def exists(self, path: str, /) -> bool: ...
    def read_if_exists(self, path: str, /) -> bytes | None: ...
    def read_bytes(self, path: str, /) -> bytes: ...
    def write_bytes(self, path: str, content: bytes | memoryview, /) -> None: ...
    def write_atomically(self, path: str, /) -> AbstractContextManager[Path]: ...
    def list_files(self, path: str, recursive: bool, /) -> list[str]: ...
    def remove_path(self, path: str, /) -> None: ...
    def remove_partial_writes(self, path: str, names: re.Pattern[str], /) -> None: ...
    def lock_directory(self, path: str, /) -> AbstractContextManager[None]: ...
    def open_filesystem(self, path: str, /) -> AbstractContextManager[tuple[FileSystem, str]]: ...


def is_remote(location: Location) -> bool:
    """Return whether `location` is on S3. Raise `SrtopError` if it is any other URI."""
    scheme = _URI_SCHEME.match(os.fspath(location))
    if scheme and scheme[0] != "s3://":
        raise SrtopError(
            f"Cannot use {location}: {scheme[0]} is not supported. Use a local path, or a string "
            "of the form s3://BUCKET/KEY (with AWS_ENDPOINT_URL for an S3-compatible service)."
        )
    return bool(scheme)


def resolve_path(location: Location) -> str:
    """Return `location` in a form that does not depend on the working directory."""
    if is_remote(location):
        return "s3://" + os.fspath(location).removeprefix("s3://").rstrip("/")
    return os.path.abspath(os.path.expanduser(location))


def join_path(location: Location, *names: str) -> str:
    """Return the resolved location of `names` below `location`."""
    return "/".join([resolve_path(location), *names])


def exists(location: Location) -> bool:
    """Return whether `location` is a file or a directory."""
    return _get_backend(location).exists(resolve_path(location))


def read_bytes(location: Location) -> bytes:
    """Return the content of the file at `location`."""
    return _get_backend(location).read_bytes(resolve_path(location))


def read_if_exists(location: Location) -> bytes | None:
    """Return the content of the file at `location`, or None if there is no such file."""
    return _get_backend(location).read_if_exists(resolve_path(location))


def write_bytes(location: Location, content: bytes | memoryview) -> None:
    """Store `content` at `location`, atomically and durably."""
    _get_backend(location).write_bytes(resolve_path(location), content)


def write_atomically(location: Location) -> AbstractContextManager[Path]:
    """Yield a temporary path, whose file replaces `location` if the block ends without an error."""
    return _get_backend(location).write_atomically(resolve_path(location))


def list_files(location: Location, recursive: bool = True) -> list[str]:
    """Return the sorted relative paths of a directory's files. A missing directory has none.

    Args:
        location: The directory.
        recursive: Whether to include the files of its subdirectories.
    """
    return sorted(_get_backend(location).list_files(resolve_path(location), recursive))


def remove_path(location: Location) -> None:
    """Delete the file or the directory tree at `location`, if it exists."""
    _get_backend(location).remove_path(resolve_path(location))


def remove_partial_writes(directory: Location, names: re.Pattern[str]) -> None:
    """Delete the temporary files or multipart uploads that killed processes left.

    Args:
        directory: The directory that they wrote to.
        names: Matches the names of the files that they wrote. No such write may be in progress.
    """
    _get_backend(directory).remove_partial_writes(resolve_path(directory), names)


def lock_directory(directory: Location) -> AbstractContextManager[None]:
    """Wait for the advisory lock of `directory` and hold it. A killed holder's lock is released."""
    return _get_backend(directory).lock_directory(resolve_path(directory))


def open_filesystem(location: Location) -> AbstractContextManager[tuple[FileSystem, str]]:
    """Yield pyarrow's file system and path for `location`, for libraries that take those.

    Its output streams are not atomic: on S3 they commit whatever they hold when closed.
    """
    return _get_backend(location).open_filesystem(resolve_path(location))


@contextmanager
def open_local_copy(location: Location) -> Generator[Path]:
    """Yield a local path of the file or directory at `location`, downloading it if it is on S3."""
    path = resolve_path(location)
    if not is_remote(path):
        yield Path(path)
        return
    from srtop.storage import s3

    with tempfile.TemporaryDirectory() as directory:
        s3.download(path, copy := Path(directory, path.rpartition("/")[2]))
        yield copy


def _get_backend(location: Location) -> _StorageBackend:
    if is_remote(location):
        with explain_missing_dependency():
            return cast(_StorageBackend, import_module("srtop.storage.s3"))
    return local
