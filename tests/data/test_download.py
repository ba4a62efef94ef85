import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import pytest

from srtop.data.download import ARCHIVES, download_dataset
from srtop.data.sources import read_examples
from srtop.errors import SrtopError
from tests.support.processes import run_srtop


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mirror")
    for name, archive in ARCHIVES.items():
        with ZipFile(directory / f"{name}.zip", "w") as zip_file:
            zip_file.writestr(f"{archive.directory}/train.tsv", f"{name}\t[IN:A {name} ]\n")
            zip_file.writestr("__MACOSX/._train.tsv", "not data")
    (directory / "cut.zip").write_bytes((directory / "top.zip").read_bytes()[:100])
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_download_is_a_source(mirror, tmp_path, name):
    target = str(tmp_path / name)
    result = run_srtop("data", "download", name, "--out", target, "--url", f"{mirror}/{name}.zip")
    assert result.stdout == target + "\n"
    assert "Downloading" in result.stderr
    assert [example.text for example in read_examples(target)] == [name]
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("file", "cause"),
    [("absent.zip", "404"), ("cut.zip", "not a complete zip file"), ("topv2.zip", "is not top")],
)
def test_a_failed_download_leaves_nothing(mirror, tmp_path, file, cause):
    with pytest.raises(SrtopError, match=cause):
        download_dataset("top", str(tmp_path / "top"), f"{mirror}/{file}")
    assert not list(tmp_path.iterdir())


def test_a_directory_with_files_is_not_replaced(mirror, write_file, tmp_path):
    write_file("mine.txt", "mine")
    with pytest.raises(SrtopError, match="already exists"):
        download_dataset("top", str(tmp_path), f"{mirror}/top.zip")
    assert (tmp_path / "mine.txt").read_text() == "mine"
