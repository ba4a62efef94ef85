"""The functions of `srtop.storage` on a local disk."""

import os
import re
import shutil
import uuid
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

_PARTIAL_FILE = re.compile(r"\.(?P<target>.+)\.[0-9a-f]{8}\.partial")


def exists(path: str) -> bool:
    return os.path.exists(path)


def read_bytes(path: str) -> bytes:
    return Path(path).read_bytes()


def read_if_exists(path: str) -> bytes | None:
    try:
        return read_bytes(path)
    except FileNotFoundError, NotADirectoryError:
        return None


def write_bytes(path: str, content: bytes | memoryview) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


@contextmanager
def write_atomically(path: str) -> Generator[Path]:
    target = Path(path)
    if target.exists() and not target.is_file():
        yield target  # A device or a pipe is written in place, and a directory fails at once.
        return
    target = target.resolve()
    _create_directory(target.parent)
    temporary_path = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file)
        temporary_path.replace(target)
        _sync_directory(target.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def list_files(path: str, recursive: bool) -> list[str]:
    names = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as entries:
        for entry in entries:
            if entry.is_file():
                names.append(entry.name)
            elif recursive and entry.is_dir():
                names += [f"{entry.name}/{name}" for name in list_files(entry.path, recursive)]
    return names


def remove_path(path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)


def remove_partial_writes(path: str, names: re.Pattern[str]) -> None:
    for name in list_files(path, recursive=False):
        if (match := _PARTIAL_FILE.fullmatch(name)) and names.fullmatch(match["target"]):
            Path(path, name).unlink()


@contextmanager
def lock_directory(path: str) -> Generator[None]:
    """Lock the file `.lock`. The operating system releases it when the process ends."""
    from filelock import FileLock

    _create_directory(Path(path))
    lock_path = Path(path, ".lock")
    with FileLock(lock_path):
        try:
            yield
        finally:
            with suppress(OSError):  # A waiter that locks the unlinked file detects it and retries.
                lock_path.unlink()


@contextmanager
def open_filesystem(path: str) -> Generator[tuple[FileSystem, str]]:
    from pyarrow.fs import LocalFileSystem

    yield LocalFileSystem(), path


def _create_directory(directory: Path) -> None:
    """Create `directory` and its missing parents, durably."""
    missing = [path for path in (directory, *directory.parents) if not path.exists()]
    directory.mkdir(parents=True, exist_ok=True)
    for path in missing:
        _sync_directory(path.parent)


def _sync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to the disk, where the file system supports that."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
