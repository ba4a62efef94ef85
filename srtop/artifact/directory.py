"""Reads a model directory on a disk or on S3: `model.json`, and the files that it names.

Reading takes no lock and needs no write access. `srtop.artifact.writer` has the other half of
the protocol.
"""

import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import NamedTuple

from srtop import storage
from srtop.artifact.manifest import FORMAT_VERSION, MANIFEST, WEIGHTS, Manifest
from srtop.artifact.migrations import migrate_manifest
from srtop.errors import ModelError
from srtop.storage import Location

PREVIOUS_SUFFIX = ".previous"
"""`srtop replace` keeps the replaced model in the served directory's path plus this suffix."""
PENDING_PREFIX = "model-pending-"

_MISSING_FILE_CHECKS = 5


class DamagedModelError(ModelError):
    """A model's file is missing, or does not match its checksum or its schema."""

    @classmethod
    def describe(cls, location: Location, cause: str) -> DamagedModelError:
        return cls(f"The model at {location} is damaged: {cause}. Copy or train it again.")


class ModelReplacedError(ModelError):
    """Another process replaced the model after its manifest was read."""


class StoredManifest(NamedTuple):
    """A `model.json` as it is stored, and as it is read after any migration."""

    content: bytes
    manifest: Manifest

    @property
    def version(self) -> str:
        return compute_version(self.content)


def has_model(location: Location) -> bool:
    """Return whether the directory `location` has a manifest."""
    return read_manifest_content(location) is not None


def read_manifest(location: Location) -> Manifest:
    """Return the manifest of the model at `location`, migrated to the current format."""
    return read_stored_manifest(location).manifest


def read_stored_manifest(location: Location) -> StoredManifest:
    """Return the manifest of the model at `location`, with the bytes that it was read from."""
    if (content := read_manifest_content(location)) is None:
        raise ModelError(
            f"There is no model at {location}: it has no {MANIFEST}. "
            "Specify the directory that `srtop train --out` wrote."
        )
    try:
        fields = json.loads(content)
        if (version := fields["format_version"]) > FORMAT_VERSION:
            raise ModelError(
                f"The model at {location} has format version {version}, and this srtop reads "
                f"up to {FORMAT_VERSION}. Upgrade srtop."
            )
        manifest = Manifest.model_validate(migrate_manifest(fields))
        manifest.build_action_vocabulary()
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedModelError.describe(location, f"its {MANIFEST} cannot be read") from error
    return StoredManifest(content, manifest)


def read_manifest_content(location: Location) -> bytes | None:
    """Return the unparsed manifest of the model at `location`, or None if there is none."""
    return read_pending_manifest(location) or _read_manifest_file(location)


def read_pending_manifest(location: Location) -> bytes | None:
    """Return the manifest that a replacement has committed for `location` but not yet moved.

    Args:
        location: Any directory. Only `SERVED.previous` can have a pending manifest.
    """
    path = storage.resolve_path(location)
    if list_pending_manifests(path) and (
        served_content := _read_manifest_file(path.removesuffix(PREVIOUS_SUFFIX))
    ):
        return storage.read_if_exists(storage.join_path(path, get_pending_name(served_content)))
    return None


def list_pending_manifests(location: Location) -> list[str]:
    """Return the file names of the pending manifests in `location`, committed or not."""
    if not storage.resolve_path(location).endswith(PREVIOUS_SUFFIX):
        return []
    names = storage.list_files(location, recursive=False)
    return [name for name in names if name.startswith(PENDING_PREFIX)]


def read_model_file(location: Location, manifest: Manifest, name: str) -> bytes:
    """Return the content of a model's file, verified against its checksum.

    Args:
        location: The model's directory.
        manifest: The manifest that was read from it.
        name: A key of `manifest.files`.

    Raises:
        ModelReplacedError: `manifest` is out of date. See `retry_if_replaced`.
    """
    if name == WEIGHTS and name not in manifest.files:
        raise ModelError(
            f"The model at {location} was copied with --no-weights, so it only parses on a CPU, in "
            "ONNX Runtime. For a GPU or for training, use the original model."
        )
    if name in manifest.files:
        stored_name = manifest.get_stored_name(name)
        # An unchanged manifest does not prove damage at once: a replacement can delete the file,
        # and a rollback restore it, between the two reads.
        for _ in range(_MISSING_FILE_CHECKS):
            content = storage.read_if_exists(storage.join_path(location, stored_name))
            if content is None:
                if read_manifest(location).files != manifest.files:
                    raise ModelReplacedError(
                        f"The model at {location} was replaced while it was being read. Try again."
                    )
            elif compute_checksum(content) == manifest.files[name]:
                return content
            else:
                cause = f"{stored_name} does not match its checksum"
                raise DamagedModelError.describe(location, cause)
    raise DamagedModelError.describe(location, f"its {name} is missing")


def retry_if_replaced[**P, T](read_model: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that reads a manifest and then files, so that all are of one model."""

    @wraps(read_model)
    def read_until_consistent(*args: P.args, **kwargs: P.kwargs) -> T:
        while True:
            with suppress(ModelReplacedError):
                return read_model(*args, **kwargs)

    return read_until_consistent


def compute_checksum(content: bytes) -> str:
    """Return the CRC-32 of `content`, as a manifest records it."""
    return f"{zlib.crc32(content):08x}"


def compute_version(manifest_content: bytes) -> str:
    """Return a short identifier of the model whose `model.json` is `manifest_content`."""
    return hashlib.sha256(manifest_content).hexdigest()[:12]


def get_pending_name(served_content: bytes) -> str:
    """Return the name of the manifest that applies while SERVED's is `served_content`."""
    return f"{PENDING_PREFIX}{compute_version(served_content)}.json"


def _read_manifest_file(location: Location) -> bytes | None:
    return storage.read_if_exists(storage.join_path(location, MANIFEST))
