"""Writes a model directory so that it loads at every moment, however the write ends.

A writer holds the directory's lock and takes three steps:

1. It stages the new files. Their names contain their checksums, so the old files are untouched.
2. It commits, by replacing `model.json` atomically.
3. It deletes the model files that `model.json` does not name, also those of interrupted writes.

A replacement changes two directories, SERVED and SERVED.previous, with one commit. It stages the
old model in SERVED.previous with a pending manifest, which is named after the new model's version.
Readers prefer that manifest to `model.json` as soon as SERVED has that version. The replacement,
or else the next writer, then moves it to `model.json`.
"""

import json
import re
from collections.abc import Collection, Generator, Iterable
from contextlib import contextmanager, suppress
from typing import NamedTuple

from srtop import storage
from srtop.artifact.directory import (
    PENDING_PREFIX,
    PREVIOUS_SUFFIX,
    DamagedModelError,
    StoredManifest,
    compute_checksum,
    get_pending_name,
    list_pending_manifests,
    read_manifest,
    read_model_file,
    read_pending_manifest,
    read_stored_manifest,
    retry_if_replaced,
)
from srtop.artifact.manifest import FORMAT_VERSION, MANIFEST, Manifest
from srtop.errors import ModelError
from srtop.storage import Location

_STORED_NAME = re.compile(
    r"(tokenizer|weights|encoder|decoder|familiarity|calibration|schema)"
    r".*-(?P<checksum>[0-9a-f]{8})(\.\w+)?"
)
_WRITTEN_NAME = re.compile(rf"{MANIFEST}|{PENDING_PREFIX}.+|{_STORED_NAME.pattern}")


class ReplacementResult(NamedTuple):
    version: str
    """The version of the model that the served directory now holds."""
    previous: str | None
    """The location of the replaced model. None if it was damaged, or equal to the new one."""


def write_model(location: Location, manifest: Manifest, files: Iterable[tuple[str, bytes]]) -> None:
    """Store a model in the current format, replacing any at `location`.

    Args:
        location: The model's directory.
        manifest: Its manifest. The checksums in `files` are computed here.
        files: Each file's name and content.
    """
    manifest = manifest.model_copy(update={"format_version": FORMAT_VERSION, "files": {}})
    with _update_directory(location):
        with _remove_orphans_on_error(location):
            for name, content in files:
                manifest.files[name] = compute_checksum(content)
                _write_file(location, manifest.get_stored_name(name), content)
        _write_file(location, MANIFEST, manifest.model_dump_json().encode())


def copy_model(source: Location, target: Location, omitted_names: Collection[str] = ()) -> None:
    """Copy the model at `source` in its own format, replacing any at `target`.

    Args:
        source: The model's directory.
        target: The directory of the copy.
        omitted_names: Files to leave out. Without any, the copy is byte for byte.
    """
    with _update_directory(target):
        content = _stage_copy(source, target, omitted_names).content
        if omitted_names:
            fields = json.loads(content)
            for name in omitted_names:
                fields["files"].pop(name, None)
            content = json.dumps(fields).encode()
        _write_file(target, MANIFEST, content)


def rotate_models(served: Location, new: Location) -> ReplacementResult:
    """Copy the model at `new` to `served`, and the one that it replaces to SERVED.previous.

    SERVED.previous stays as it is if `served` is damaged, or already holds the new model.
    """
    previous = storage.resolve_path(served) + PREVIOUS_SUFFIX
    with _update_directory(served):
        old_manifest = None
        with suppress(DamagedModelError):
            old_manifest = read_manifest(served)
        new_model = _stage_copy(new, served)
        if old_manifest and old_manifest != new_model.manifest:
            with suppress(DamagedModelError), _update_directory(previous):
                old_model = _stage_copy(served, previous)
                _write_file(previous, get_pending_name(new_model.content), old_model.content)
                try:
                    _write_file(served, MANIFEST, new_model.content)
                    _resolve_pending_manifests(previous)
                except KeyboardInterrupt:
                    _promote_pending_manifest(previous)
                    raise
                return ReplacementResult(new_model.version, previous)
        _write_file(served, MANIFEST, new_model.content)
        return ReplacementResult(new_model.version, None)


@contextmanager
def _update_directory(location: Location) -> Generator[None]:
    """Lock `location` for a block that stages and commits a model, and then delete the old files.

    Nothing is deleted after a failed commit, because S3 may still apply the interrupted request.
    """
    previous = storage.resolve_path(location) + PREVIOUS_SUFFIX
    with storage.lock_directory(location):
        _resolve_pending_manifests(location)
        if list_pending_manifests(previous):
            with storage.lock_directory(previous):
                _resolve_pending_manifests(previous)
        storage.remove_partial_writes(location, _WRITTEN_NAME)
        old_names = _read_stored_names(location) or set()
        yield
        _remove_orphans(location, old_names)


@retry_if_replaced
def _stage_copy(
    source: Location, target: Location, omitted_names: Collection[str] = ()
) -> StoredManifest:
    """Copy the files of the model at `source` but `omitted_names`, and return its manifest."""
    stored = read_stored_manifest(source)
    with _remove_orphans_on_error(target):
        for name in stored.manifest.files:
            if name in omitted_names:
                continue
            content = read_model_file(source, stored.manifest, name)
            _write_file(target, stored.manifest.get_stored_name(name), content)
    return stored


@contextmanager
def _remove_orphans_on_error(location: Location) -> Generator[None]:
    """Delete the staged files if the disk is full or their source is damaged."""
    try:
        yield
    except OSError, ModelError:
        with suppress(OSError):
            _remove_orphans(location, set())
        raise


def _remove_orphans(location: Location, old_names: set[str]) -> None:
    """Delete the model files that the manifest does not name, and no file of the user's.

    Args:
        location: A locked directory. It is left alone unless it has a readable manifest.
        old_names: Names that are known to be model files. Another file is one only if it has a
            model file's name, with the checksum of its content.
    """
    if (current_names := _read_stored_names(location)) is None:
        return
    for name in set(storage.list_files(location, recursive=False)) - current_names:
        path = storage.join_path(location, name)
        if name in old_names or (
            (match := _STORED_NAME.fullmatch(name))
            and match["checksum"] == compute_checksum(storage.read_bytes(path))
        ):
            storage.remove_path(path)


def _read_stored_names(location: Location) -> set[str] | None:
    try:
        manifest = read_manifest(location)
    except ModelError:
        return None
    return set(map(manifest.get_stored_name, manifest.files))


def _promote_pending_manifest(location: Location) -> None:
    if content := read_pending_manifest(location):
        _write_file(location, MANIFEST, content)


def _resolve_pending_manifests(location: Location) -> None:
    """Move a committed pending manifest to `model.json`, and delete any uncommitted one."""
    if names := list_pending_manifests(location):
        _promote_pending_manifest(location)
    for name in names:
        storage.remove_path(storage.join_path(location, name))


def _write_file(location: Location, name: str, content: bytes) -> None:
    storage.write_bytes(storage.join_path(location, name), content)
