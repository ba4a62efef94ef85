"""Downloads TOP or TOPv2 from its publisher."""

import shutil
import tempfile
import zlib
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.error import URLError
from urllib.request import urlopen
from zipfile import BadZipFile, ZipFile

from rich.console import Console
from rich.progress import wrap_file

from srtop import storage
from srtop.errors import SrtopError

_TIMEOUT_SECONDS = 30


class PublishedArchive(NamedTuple):
    url: str
    directory: str
    """The directory of the data files within the archive."""


ARCHIVES = {
    "top": PublishedArchive(
        "https://download.pytorch.org/data/semanticparsingdialog.zip",
        "top-dataset-semantic-parsing",
    ),
    "topv2": PublishedArchive(
        "https://dl.fbaipublicfiles.com/topv2/TOPv2_Dataset.zip", "TOPv2_Dataset"
    ),
}


def download_dataset(name: str, output_directory: str, url: str | None = None) -> Path:
    """Extract a public data set into a new directory, which appears only once it is complete.

    Args:
        name: A key of `ARCHIVES`.
        output_directory: A local directory that does not exist or is empty.
        url: A mirror of the publisher's zip file.
    """
    if name not in ARCHIVES:
        raise SrtopError(f"There is no data set {name!r}. Choose from: {', '.join(ARCHIVES)}.")
    if storage.is_remote(output_directory):
        raise SrtopError(
            f"Download to a local directory, then `srtop data import` it to {output_directory}."
        )
    target = Path(storage.resolve_path(output_directory))
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise SrtopError(f"{output_directory} already exists. Remove it, or change --out.")
    url, directory = url or ARCHIVES[name].url, ARCHIVES[name].directory
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as staging:
        _download_file(url, archive_path := Path(staging, "archive.zip"))
        try:
            with ZipFile(archive_path) as archive:
                members = [member for member in archive.namelist() if member.startswith(directory)]
                archive.extractall(staging, members)
        except (BadZipFile, zlib.error) as error:
            raise SrtopError(f"{url} is not a complete zip file ({error}). Try again.") from None
        if not Path(staging, directory).is_dir():
            raise SrtopError(
                f"{url} has no directory {directory}, so it is not {name}. Check --url."
            )
        Path(staging, directory).replace(target)
    return target


def _download_file(url: str, path: Path) -> None:
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
            size = int(response.headers.get("Content-Length", 0))
            console = Console(stderr=True)
            with wrap_file(response, size, description="Downloading", console=console) as stream:
                shutil.copyfileobj(stream, file)
    except (URLError, HTTPException, ConnectionError, TimeoutError, ValueError) as error:
        raise SrtopError(
            f"Cannot download {url}: {error}\nCheck the network, or pass a mirror with --url."
        ) from None
