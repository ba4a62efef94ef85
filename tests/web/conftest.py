import shutil
import threading
from contextlib import contextmanager

import httpx
import pytest

import srtop
from srtop.web.metrics import ReplicaMetrics
from srtop.web.server import DrainingServer, open_listener
from srtop.web.settings import ServerSettings
from tests.support.web import TOKEN


@contextmanager
def start_server(**settings):
    """Run the server of `--no-ray` in a thread of this process."""
    server = DrainingServer(ServerSettings(**settings), ReplicaMetrics("only"), "127.0.0.1")
    with open_listener("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def parser(tiny_model):
    return srtop.load(tiny_model, threads=1)


@pytest.fixture(scope="module")
def client(tiny_model, weather_model):
    with start_server(models=[f"all={tiny_model}", f"sky={weather_model}"]) as client:
        yield client


@pytest.fixture(scope="module")
def token_client(tiny_model):
    with start_server(models=[tiny_model], token=TOKEN) as client:
        yield client


@pytest.fixture(scope="session")
def damaged_model(weather_model, tmp_path_factory):
    directory = shutil.copytree(weather_model, tmp_path_factory.mktemp("damaged") / "model")
    for graph in directory.glob("*.onnx"):
        graph.write_bytes(graph.read_bytes()[:-100])
    return directory


@pytest.fixture(scope="module")
def schema_client(schema_model):
    with start_server(models=[schema_model]) as client:
        yield client
