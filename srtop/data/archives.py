"""Extracts a zip file that is passed as a source, within limits."""

import io
import zlib
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from srtop.data.files import open_binary
from srtop.errors import SrtopError

MAX_ARCHIVE_BYTES = 100_000_000
"""The limit on a zip file's size, and on the total size of the files in it."""
MAX_ARCHIVE_MEMBERS = 50_000

_MEMBER_SIGNATURE = b"PK\x01\x02"


@contextmanager
def extract_archive(location: str) -> Generator[str]:
    """Yield a temporary directory with the files of the zip at `location`, and with its stem."""
    with open_binary(location) as stream:
        content = stream.read(MAX_ARCHIVE_BYTES + 1)
    _check_limit(location, len(content), MAX_ARCHIVE_BYTES, "bytes")
    # `ZipFile` lists every member before it can be asked for their number.
    _check_limit(location, content.count(_MEMBER_SIGNATURE), MAX_ARCHIVE_MEMBERS, "files")
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory, PurePath(location).stem.strip(".") or "archive")
        directory.mkdir()
        try:
            _extract_members(ZipFile(io.BytesIO(content)), location, directory)
        except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
            raise SrtopError(
                f"Cannot extract {location}: {error}. Create it again, or pass a directory."
            ) from None
        yield str(directory)


def _extract_members(archive: ZipFile, location: str, directory: Path) -> None:
    members = archive.infolist()
    expanded_size = sum(member.file_size for member in members)
    _check_limit(location, expanded_size, MAX_ARCHIVE_BYTES, "bytes after extraction")
    for member in members:
        # Only with these methods does `ZipFile` stop decompressing at the declared size.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise BadZipFile("its compression method is not Deflate")
        if member.flag_bits & 1:
            raise BadZipFile("it is encrypted")
        member.filename = member.filename.replace("\\", "/")  # As Windows PowerShell writes it.
        archive.extract(member, directory)


def _check_limit(location: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise SrtopError(
            f"{location} exceeds the limit of {limit:,} {unit} for a zip file. "
            "Extract it, and pass the directory."
        )
