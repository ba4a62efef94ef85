"""The connection to S3: its settings, its retry policy and its error messages.

Credentials, the region and the endpoint come from the standard `AWS_*` variables.
"""

import math
import os
import random
import re
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import boto3
import botocore
from botocore import exceptions
from botocore.config import Config as BotocoreConfig

from srtop.errors import SrtopError, TransientStorageError

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

RETRY_VARIABLE = "SRTOP_S3_RETRY_SECONDS"
DEFAULT_RETRY_SECONDS = 60
FIRST_CONTACT_RETRY_SECONDS = 15
"""The limit for an endpoint that has never answered this process, and so is probably mistyped."""
_MAX_BACKOFF_SECONDS = 4
_CONNECT_TIMEOUT_SECONDS = 5

_NETWORK_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)
_TRANSIENT_CODES = {"RequestTimeout", "SlowDown", "Throttling", "InternalError"}
_TRANSIENT_PYARROW_MESSAGE = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SERVICE_UNAVAILABLE|SLOW_DOWN|THROTTLING|INTERNAL_FAILURE"
    r"|REQUEST_TIMEOUT|\w+ \(HTTP status (408|429|5\d\d)\))"
)

_reachable_endpoints: set[str] = set()


def split_uri(uri: str) -> tuple[str, str]:
    """Return the bucket and the key of `uri`."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


def get_client() -> Any:
    """Return the boto3 client for the region and the endpoint in the environment."""
    return _create_client(*_get_region_and_endpoint())


def call_with_retries[T](uri: str, operation: Callable[[Any], T]) -> T:
    """Call `operation(client)`, and repeat it with exponential backoff while S3 is unavailable.

    Args:
        uri: The location that an error message names.
        operation: Makes idempotent requests with a boto3 client.

    Raises:
        TransientStorageError: S3 was still unavailable at the time limit.
        SrtopError: S3 refused the request. The `__cause__` is botocore's error.
    """
    try:
        client = get_client()
    except (exceptions.BotoCoreError, ValueError) as error:
        raise _describe_refusal(uri, error) from error
    first_failure_time, backoff_seconds = None, 0.1
    while True:
        try:
            return operation(client)
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            if not _is_transient(error):
                raise _describe_refusal(uri, error) from error
            limit = _get_retry_seconds()
            if client.meta.endpoint_url not in _reachable_endpoints:
                limit = min(limit, FIRST_CONTACT_RETRY_SECONDS)
            first_failure_time = first_failure_time or time.monotonic()
            if time.monotonic() - first_failure_time >= limit:
                raise _describe_outage(uri, error) from error
        time.sleep(backoff_seconds * random.uniform(0.5, 1))
        backoff_seconds = min(2 * backoff_seconds, _MAX_BACKOFF_SECONDS)


def get_error_code(error: BaseException | None) -> str | None:
    """Return S3's code for a botocore error, such as `NoSuchKey`."""
    if isinstance(error, exceptions.ClientError):
        return str(error.response.get("Error", {}).get("Code"))
    return None


@contextmanager
def open_filesystem(uri: str) -> Generator[tuple[FileSystem, str]]:
    """Yield pyarrow's file system and path for `uri`, with the same retry time and errors."""
    try:
        filesystem = _create_filesystem(*_get_region_and_endpoint(), _get_retry_seconds())
        yield filesystem, uri.removeprefix("s3://")
    except OSError as error:
        if error.errno and not isinstance(error, FileNotFoundError):
            raise  # A local file operation in the block failed.
        if _TRANSIENT_PYARROW_MESSAGE.search(str(error)):
            raise _describe_outage(uri, error) from error
        raise _describe_refusal(uri, error) from error


def _get_region_and_endpoint() -> tuple[str | None, str | None]:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint and "://" not in endpoint:
        endpoint = f"https://{endpoint}"
    return region or None, endpoint or None


def _get_retry_seconds() -> int:
    value = os.environ.get(RETRY_VARIABLE) or str(DEFAULT_RETRY_SECONDS)
    if not value.isdecimal():
        raise SrtopError(f"{RETRY_VARIABLE} must be a whole number of seconds, not {value!r}.")
    return int(value)


@cache
def _create_client(region: str | None, endpoint: str | None) -> Any:
    session = boto3.Session(region_name=region)
    config = BotocoreConfig(
        connect_timeout=_CONNECT_TIMEOUT_SECONDS,
        read_timeout=30,
        retries={"total_max_attempts": 1},  # `call_with_retries` retries by time, not by count.
        # Public buckets need no credentials.
        signature_version=None if session.get_credentials() else botocore.UNSIGNED,
        # Several S3-compatible services reject the optional checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    client = session.client("s3", endpoint_url=endpoint, config=config)
    client.meta.events.register(
        "after-call.s3", lambda **_: _reachable_endpoints.add(client.meta.endpoint_url)
    )
    return client


@cache
def _create_filesystem(region: str | None, endpoint: str | None, retry_seconds: int) -> FileSystem:
    from pyarrow.fs import AwsDefaultS3RetryStrategy, S3FileSystem

    # This strategy waits 25 ms * 2**n before retry n.
    retry_count = round(math.log2(1 + retry_seconds / 0.025))
    return S3FileSystem(
        region=region,
        endpoint_override=endpoint,
        connect_timeout=_CONNECT_TIMEOUT_SECONDS,
        retry_strategy=AwsDefaultS3RetryStrategy(retry_count),
    )


def _is_transient(error: Exception) -> bool:
    if isinstance(error, exceptions.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        is_server_error = status >= 500 and status != 501  # 501 is Not Implemented.
        return is_server_error or status in (408, 429) or get_error_code(error) in _TRANSIENT_CODES
    return isinstance(error, _NETWORK_ERRORS)


def _describe_refusal(uri: str, error: Exception) -> SrtopError:
    return SrtopError(
        f"Cannot use {uri}: {error}\nCheck the bucket's name, your AWS credentials, "
        "AWS_DEFAULT_REGION and, for a custom server, AWS_ENDPOINT_URL."
    )


def _describe_outage(uri: str, error: Exception) -> TransientStorageError:
    return TransientStorageError(
        f"Cannot use {uri}: S3 was unavailable through all retries: {error}\n"
        "Check the network and, for a custom server, AWS_ENDPOINT_URL. Then run the command again."
    )
