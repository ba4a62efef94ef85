"""Every function behaves the same on a local disk and on S3, which is moto's server here."""

import os
import random
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from srtop import storage
from srtop.data.sample import SAMPLE
from srtop.errors import SrtopError, TransientStorageError
from srtop.storage import s3, s3_client, s3_lock
from tests.support.processes import run_srtop, wait_until
from tests.support.storage import run_s3_proxy

MIN_PART_BYTES = 5 << 20


@pytest.fixture
def retry_clock(monkeypatch):
    """Make the retry loop's sleeps advance its clock instantly."""
    clock = SimpleNamespace(now=1.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(s3_client, "time", clock)
    return clock


@pytest.mark.parametrize("name", ["plain", "new/directory/file", "with space ü.txt", "plain.gz"])
def test_bytes_are_read_as_written(storage_root, name):
    location = storage.join_path(storage_root, name)
    assert not storage.exists(location)
    assert storage.read_if_exists(location) is None
    storage.write_bytes(location, b"\x00first")
    storage.write_bytes(location, memoryview(b"\x00second"))
    assert storage.exists(location)
    assert storage.exists(location.rpartition("/")[0])
    assert storage.read_bytes(location) == b"\x00second"
    assert storage.list_files(storage_root) == [name]
    assert storage.list_files(storage_root, recursive=False) == ([] if "/" in name else [name])


def test_failed_write_keeps_the_old_file(storage_root):
    location = storage.join_path(storage_root, "file")
    storage.write_bytes(location, b"old")
    with pytest.raises(KeyboardInterrupt), storage.write_atomically(location) as temporary_path:
        temporary_path.write_bytes(b"half of the n")
        raise KeyboardInterrupt
    assert storage.read_bytes(location) == b"old"
    assert storage.list_files(storage_root) == ["file"]


def test_local_write_is_synced_before_and_after_the_rename(tmp_path, monkeypatch):
    target, calls = tmp_path / "new" / "file", []

    def record_sync(file):
        descriptor = file if isinstance(file, int) else file.fileno()
        calls.append((os.fstat(descriptor).st_ino, target.exists()))

    monkeypatch.setattr(os, "fsync", record_sync)
    storage.write_bytes(target, b"content")
    inodes = [path.stat().st_ino for path in (tmp_path, target, target.parent)]
    assert calls == list(zip(inodes, [False, False, True], strict=True))


def test_directory_or_file_is_opened_as_a_local_path(storage_root):
    storage.write_bytes(storage.join_path(storage_root, "data", "deep", "rows.tsv"), b"rows")
    with storage.open_local_copy(f"{storage_root}/data/") as directory:
        assert (directory / "deep" / "rows.tsv").read_bytes() == b"rows"
    with storage.open_local_copy(f"{storage_root}/data/deep/rows.tsv") as file:
        assert (file.name, file.read_bytes()) == ("rows.tsv", b"rows")


def test_removing_a_directory_keeps_one_with_a_longer_name(storage_root):
    for name in ("model/a", "model/deep/b", "model.checkpoints/c", "file"):
        storage.write_bytes(storage.join_path(storage_root, name), b"")
    for name in ("model", "file", "missing"):
        storage.remove_path(storage.join_path(storage_root, name))
    assert storage.list_files(storage_root) == ["model.checkpoints/c"]
    assert storage.list_files(storage.join_path(storage_root, "model")) == []


@pytest.mark.parametrize(
    "location", ["gs://b/m", "s3a://b/m", "S3://b/m", "abfss://c@a/m", "file:///m", "s3:/b/m"]
)
def test_other_uri_is_refused_and_creates_no_directory(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    process = run_srtop("data", "import", SAMPLE, "--out", location)
    assert process.returncode == 2
    assert "s3://BUCKET/KEY" in process.stderr
    with pytest.raises(SrtopError, match="is not supported"):
        storage.write_bytes(Path(location), b"")
    assert not list(tmp_path.iterdir())


def test_missing_object_is_explained(bucket):
    with pytest.raises(SrtopError, match="Cannot use s3://lab/nothing"):
        storage.read_bytes(f"{bucket}/nothing")


@pytest.mark.usefixtures("bucket")
def test_missing_bucket_is_not_retried_or_created(retry_clock):
    with pytest.raises(SrtopError, match="Check the bucket's name"):
        storage.write_bytes("s3://misspelt/file", b"content")
    assert not storage.exists("s3://misspelt")
    assert retry_clock.now == 1


@pytest.mark.parametrize("size", [100, MIN_PART_BYTES + 100], ids=["put", "multipart"])
def test_interrupted_upload_keeps_the_old_object(bucket, size, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", MIN_PART_BYTES)
    location, content = f"{bucket}/interrupted", random.Random(0).randbytes(size)
    storage.write_bytes(location, b"old")
    send_all = socket.socket.sendall

    def send_half_of_the_end(connection, data):
        """Interrupt the client, but not the server, while it sends the last bytes."""
        if bytes(data).endswith(content[-50:]):
            send_all(connection, data[:-50])
            raise KeyboardInterrupt
        send_all(connection, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(socket.socket, "sendall", send_half_of_the_end)
        storage.write_bytes(location, content)
    assert storage.read_bytes(location) == b"old"
    assert "Uploads" not in s3_client.get_client().list_multipart_uploads(Bucket="lab")
    with storage.write_atomically(location) as temporary_path:
        temporary_path.write_bytes(content)
    assert storage.read_bytes(location) == content


@pytest.mark.parametrize("fault", [503, 500, 429, "disconnect"])
def test_outage_of_half_a_minute_is_survived(bucket, retry_clock, fault):
    location, outage_end = f"{bucket}/outage", 0
    with run_s3_proxy(lambda *_: fault if retry_clock.now < outage_end else None):
        assert not storage.exists(f"{bucket}/nothing")
        outage_end = retry_clock.now + 30
        storage.write_bytes(location, str(fault).encode())
        outage_end = retry_clock.now + 30
        assert storage.read_bytes(location) == str(fault).encode()
    assert retry_clock.now > 60


@pytest.mark.usefixtures("retry_clock")
def test_truncated_download_is_repeated(bucket):
    storage.write_bytes(f"{bucket}/download", b"0123456789")
    faults = iter(["truncate", None])
    with run_s3_proxy(lambda *_: next(faults)):
        assert storage.read_bytes(f"{bucket}/download") == b"0123456789"


def test_lasting_outage_is_a_transient_error(bucket, retry_clock, monkeypatch):
    with run_s3_proxy(lambda *_: 503):
        with pytest.raises(TransientStorageError):
            storage.exists(f"{bucket}/file")
        assert 60 <= retry_clock.now < 70
        process = run_srtop("data", "import", SAMPLE, "--out", f"{bucket}/dataset")
        assert process.returncode == 2
        assert "S3 was unavailable" in process.stderr
        monkeypatch.setenv(s3_client.RETRY_VARIABLE, "0")
        with (
            pytest.raises(TransientStorageError),
            storage.open_filesystem(f"{bucket}/file") as (filesystem, path),
        ):
            filesystem.get_file_info(path)


def test_mistyped_endpoint_fails_sooner(bucket, retry_clock, monkeypatch):
    with socket.socket() as reserved_port:
        reserved_port.bind(("127.0.0.1", 0))  # Bound but not listening, so it refuses connections.
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{reserved_port.getsockname()[1]}")
        with pytest.raises(TransientStorageError, match="AWS_ENDPOINT_URL"):
            storage.exists(f"{bucket}/file")
    assert retry_clock.now < 21


def test_partial_writes_of_matching_files_are_removed(bucket, tmp_path):
    client = s3_client.get_client()
    for name in ("weights", "other"):
        (tmp_path / f".{name}.0123abcd.partial").touch()
        client.create_multipart_upload(Bucket="lab", Key=f"partial/{name}")
    for directory in (tmp_path, f"{bucket}/partial"):
        storage.remove_partial_writes(directory, re.compile("weights"))
    assert storage.list_files(tmp_path) == [".other.0123abcd.partial"]
    (upload,) = client.list_multipart_uploads(Bucket="lab")["Uploads"]
    assert upload["Key"] == "partial/other"
    client.abort_multipart_upload(Bucket="lab", Key=upload["Key"], UploadId=upload["UploadId"])


def test_lock_admits_one_holder_at_a_time(storage_root, monkeypatch):
    monkeypatch.setattr(s3_lock, "_MAX_POLL_SECONDS", 0.2)
    counter = storage.join_path(storage_root, "counter")

    def increment_counter(_):
        with storage.lock_directory(storage_root):
            value = storage.read_if_exists(counter) or b""
            time.sleep(0.02)
            storage.write_bytes(counter, value + b"+")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(increment_counter, range(6)))
    assert storage.read_bytes(counter) == b"+" * 6
    assert storage.list_files(storage_root) == ["counter"]


def test_lock_of_a_killed_process_is_released(storage_root, monkeypatch):
    monkeypatch.setattr(s3_lock, "LEASE_SECONDS", 0.5)
    program = (
        "import os, sys; from srtop import storage\n"
        "with storage.lock_directory(sys.argv[1]): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, storage_root]).returncode == -9
    assert storage.list_files(storage_root)
    with storage.lock_directory(storage_root):
        pass
    assert not storage.list_files(storage_root)


def test_holder_renews_its_lease(bucket, monkeypatch):
    monkeypatch.setattr(s3_lock, "LEASE_SECONDS", 0.4)
    directory, claims = f"{bucket}/renewed", set()
    with storage.lock_directory(directory):
        wait_until(lambda: claims.update(storage.list_files(directory)) or len(claims) >= 3)
        storage.write_bytes(f"{directory}/file", b"content")
    assert storage.read_bytes(f"{directory}/file") == b"content"


def test_holder_cannot_write_once_its_lease_is_taken_over(bucket, monkeypatch):
    directory = f"{bucket}/expired"
    with storage.lock_directory(directory):
        storage.remove_path(f"{directory}/.lock")
        monkeypatch.setattr(s3_lock, "LEASE_SECONDS", 0)
        with pytest.raises(TransientStorageError, match="another process took it"):
            storage.write_bytes(f"{directory}/model.json", b"{}")
    assert not storage.list_files(directory)
