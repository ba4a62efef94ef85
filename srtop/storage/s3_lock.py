"""A lock on an S3 directory: a lease that its holder renews, and that expires if the holder dies.

A contender writes a claim, which is an empty object with a random name under `.lock/`, and then
lists the claims. It holds the lock if its own is the only one. Otherwise it deletes the expired
claims and its own, and tries again. This needs consistent listings, but neither conditional writes
nor synchronized clocks: a claim's age is measured between two of the server's timestamps.
"""

import logging
import random
import threading
import time
import uuid
from collections.abc import Generator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from srtop.errors import SrtopError, TransientStorageError
from srtop.storage.s3_client import call_with_retries, get_client, split_uri

LEASE_SECONDS = 20.0
_RENEWALS_PER_LEASE = 4
_MAX_POLL_SECONDS = 1.0

logger = logging.getLogger(__name__)

_held_leases: ContextVar[tuple[_Lease, ...]] = ContextVar("held_leases", default=())


@contextmanager
def lock_directory(uri: str) -> Generator[None]:
    """Wait for the lock of the directory `uri`, and hold it until the block ends."""
    lease = _Lease(uri)
    try:
        lease.acquire()
        threading.Thread(target=lease.renew_until_released, daemon=True).start()
        with _held_leases.set((*_held_leases.get(), lease)):
            yield
    finally:
        lease.release()


def verify_leases() -> None:
    """Raise `TransientStorageError` if a lock of this thread has passed to another process."""
    for lease in _held_leases.get():
        lease.renew_if_due()


class _Lease:
    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._bucket, self._prefix = split_uri(f"{uri}/.lock/")
        self._key = ""
        """The claim that holds the lock."""
        self._undeleted_keys: set[str] = set()
        self._renewal_time = 0.0
        self._mutex = threading.Lock()
        self._released = threading.Event()

    def acquire(self) -> None:
        if not self._try_to_acquire():
            logger.warning("Waiting for another process that writes to %s.", self._uri)
            while not self._try_to_acquire():
                time.sleep(random.uniform(0, _MAX_POLL_SECONDS))

    def renew_if_due(self) -> None:
        """Write a new claim, and verify that no contender has deleted the old one as expired.

        A contender that deletes it later lists the claims again, and then finds the new one.
        """
        with self._mutex:
            # Unlike the monotonic clock, this one advances while the machine is suspended.
            now = time.time()
            if 0 <= now - self._renewal_time < LEASE_SECONDS / _RENEWALS_PER_LEASE:
                return
            new_key = self._write_claim()
            if not {self._key, new_key} <= self._list_claims().keys():
                self._delete_claim(new_key)
                raise TransientStorageError(
                    f"The lock on {self._uri} expired while this process was suspended or "
                    "disconnected, and another process took it. Run the command again."
                )
            old_key, self._key, self._renewal_time = self._key, new_key, now
            self._delete_claim(old_key)

    def renew_until_released(self) -> None:
        with suppress(SrtopError):  # The holder's next write renews again, and reports the error.
            while not self._released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE / 2):
                self.renew_if_due()
        if self._released.is_set():
            self.release()  # A renewal may have overlapped the holder's own release.

    def release(self) -> None:
        """Delete this lease's claims, without retries: one that remains will expire."""
        self._released.set()
        keys, self._undeleted_keys = list(self._undeleted_keys), set()
        for key in keys:
            with suppress(BotoCoreError, ClientError, ValueError):
                get_client().delete_object(Bucket=self._bucket, Key=key)

    def _try_to_acquire(self) -> bool:
        self._renewal_time = time.time()
        self._key = self._write_claim()
        claims = self._list_claims()
        if list(claims) == [self._key]:
            return True
        for key, write_time in claims.items():
            age = claims.get(self._key, write_time) - write_time
            if age.total_seconds() > LEASE_SECONDS:
                self._delete_claim(key)
        self._delete_claim(self._key)
        return False

    def _write_claim(self) -> str:
        self._undeleted_keys.add(key := self._prefix + uuid.uuid4().hex)
        self._call("put_object", Key=key, Body=b"")
        return key

    def _list_claims(self) -> dict[str, datetime]:
        listing = self._call("list_objects_v2", Prefix=self._prefix)
        return {entry["Key"]: entry["LastModified"] for entry in listing.get("Contents", [])}

    def _delete_claim(self, key: str) -> None:
        self._call("delete_object", Key=key)
        self._undeleted_keys.discard(key)

    def _call(self, method: str, **parameters: Any) -> Any:
        return call_with_retries(
            self._uri, lambda client: getattr(client, method)(Bucket=self._bucket, **parameters)
        )
