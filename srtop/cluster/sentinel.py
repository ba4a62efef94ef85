"""A sentinel file, which shows whether a worker and its driver see the same directory."""

from srtop import storage
from srtop.errors import SrtopError

_SENTINEL_NAME = ".written-by-driver"


def write_sentinel(directory: str) -> None:
    """Write the sentinel into `directory`. Call this on the driver."""
    storage.write_bytes(storage.join_path(directory, _SENTINEL_NAME), b"")


def check_sentinel(directory: str) -> None:
    """Raise unless `directory` has the sentinel. Call this on a worker before it writes."""
    if not storage.exists(storage.join_path(directory, _SENTINEL_NAME)):
        raise SrtopError(
            f"Some of the cluster's nodes cannot see {directory}. Set --out to an s3:// URI or a "
            "directory that all nodes share."
        )


def remove_sentinel(directory: str) -> None:
    """Remove the sentinel, and `directory` too if it has no other file."""
    storage.remove_path(storage.join_path(directory, _SENTINEL_NAME))
    if not storage.list_files(directory):
        storage.remove_path(directory)
