"""The functions of `srtop.storage` on S3.

S3 commits an object only once it has received all of it: a PUT with its whole `Content-Length`, or
the request that completes a multipart upload. So an interrupted write leaves the old object.
"""

import io
import math
import re
import shutil
import tempfile
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from botocore.exceptions import BotoCoreError, ClientError

from srtop.errors import SrtopError
from srtop.storage.s3_client import (
    call_with_retries,
    get_client,
    get_error_code,
    open_filesystem,
    split_uri,
)
from srtop.storage.s3_lock import lock_directory, verify_leases

__all__ = ["lock_directory", "open_filesystem"]

PART_BYTES = 16 << 20
_MAX_PART_COUNT = 10_000
_CONCURRENT_REQUESTS = 4


def exists(uri: str) -> bool:
    try:
        return _is_object(uri) or bool(_list_keys(uri, MaxItems=1, PageSize=1))
    except SrtopError as error:
        if get_error_code(error.__cause__) == "NoSuchBucket":
            return False
        raise


def read_bytes(uri: str) -> bytes:
    _download_object(uri, buffer := io.BytesIO())
    return buffer.getvalue()


def read_if_exists(uri: str) -> bytes | None:
    try:
        return read_bytes(uri)
    except SrtopError as error:
        if get_error_code(error.__cause__) == "NoSuchKey":
            return None
        raise


def download(uri: str, path: Path) -> None:
    """Copy the object or the directory at `uri` to `path`."""
    names = [] if _is_object(uri) else list_files(uri, recursive=True)
    for source, target in [(f"{uri}/{name}", path / name) for name in names] or [(uri, path)]:
        if not target.resolve().is_relative_to(path.resolve()):
            raise SrtopError(f"The key of {source} is not a path below {uri}. Rename the object.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            _download_object(source, file)


def write_bytes(uri: str, content: bytes | memoryview) -> None:
    view = memoryview(content).cast("B")
    _upload(uri, len(view), lambda start, size: bytes(view[start : start + size]))


@contextmanager
def write_atomically(uri: str) -> Generator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "upload")

        def read_range(start: int, size: int) -> bytes:
            with path.open("rb") as file:
                file.seek(start)
                return file.read(size)

        yield path
        _upload(uri, path.stat().st_size, read_range)


def list_files(uri: str, recursive: bool) -> list[str]:
    keys = _list_keys(uri, delimiter="" if recursive else "/")
    # A key that ends in a slash is a directory marker.
    return [key.removeprefix(_get_prefix(uri)) for key in keys if not key.endswith("/")]


def remove_path(uri: str) -> None:
    bucket, key = split_uri(uri)
    for key_to_delete in [key] if _is_object(uri) else _list_keys(uri):
        _modify(uri, "delete_object", Bucket=bucket, Key=key_to_delete)


def remove_partial_writes(uri: str, names: re.Pattern[str]) -> None:
    bucket, prefix = split_uri(uri)[0], _get_prefix(uri)
    with suppress(BotoCoreError, ClientError):  # Writing objects needs no permission for this.
        client = get_client()
        listing = client.list_multipart_uploads(Bucket=bucket, Prefix=prefix)
        for upload in listing.get("Uploads", []):
            if names.fullmatch(upload["Key"].removeprefix(prefix)):
                client.abort_multipart_upload(
                    Bucket=bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                )


def _get_prefix(uri: str) -> str:
    """Return the prefix of the keys in the directory `uri`."""
    return split_uri(uri + "/")[1]


def _is_object(uri: str) -> bool:
    bucket, key = split_uri(uri)
    if not key:
        return False
    try:
        call_with_retries(uri, lambda client: client.head_object(Bucket=bucket, Key=key))
    except SrtopError as error:
        if get_error_code(error.__cause__) in ("404", "NoSuchKey", "NoSuchBucket"):
            return False
        raise
    return True


def _list_keys(uri: str, delimiter: str = "", **pagination: int) -> list[str]:
    def list_pages(client: Any) -> list[str]:
        pages = client.get_paginator("list_objects_v2").paginate(
            Bucket=split_uri(uri)[0],
            Prefix=_get_prefix(uri),
            Delimiter=delimiter,
            PaginationConfig=pagination,
        )
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    return call_with_retries(uri, list_pages)


def _download_object(uri: str, file: BinaryIO) -> None:
    bucket, key = split_uri(uri)

    def download_from_start(client: Any) -> None:
        file.seek(0)
        file.truncate()
        shutil.copyfileobj(client.get_object(Bucket=bucket, Key=key)["Body"], file, 1 << 20)

    call_with_retries(uri, download_from_start)


def _modify(uri: str, method: str, **parameters: Any) -> Any:
    """Call a client's `method` with retries, each only while this thread's locks are valid."""

    def call_method(client: Any) -> Any:
        verify_leases()
        return getattr(client, method)(**parameters)

    return call_with_retries(uri, call_method)


def _upload(uri: str, size: int, read_range: Callable[[int, int], bytes]) -> None:
    """Store the `size` bytes that `read_range(start, length)` returns, in parts if large."""
    bucket, key = split_uri(uri)
    target = {"Bucket": bucket, "Key": key}
    if size <= PART_BYTES:
        _modify(uri, "put_object", Body=read_range(0, size), **target)
        return
    part_size = max(PART_BYTES, math.ceil(size / _MAX_PART_COUNT))
    target["UploadId"] = _modify(uri, "create_multipart_upload", **target)["UploadId"]

    def upload_part(number: int) -> dict[str, Any]:
        body = read_range((number - 1) * part_size, part_size)
        response = _modify(uri, "upload_part", PartNumber=number, Body=body, **target)
        return {"PartNumber": number, "ETag": response["ETag"]}

    pool = ThreadPoolExecutor(_CONCURRENT_REQUESTS)
    try:
        parts = list(pool.map(upload_part, range(1, math.ceil(size / part_size) + 1)))
        _modify(uri, "complete_multipart_upload", MultipartUpload={"Parts": parts}, **target)
    except BaseException:
        with suppress(BotoCoreError, ClientError):
            get_client().abort_multipart_upload(**target)
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
