"""`srtop serve` as a user runs it, with Ray and without.

The tests of a class share one server. Each leaves it healthy, but for the last, which stops it.
"""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from srtop.artifact.directory import read_stored_manifest
from srtop.data.tables import read_valid_texts
from srtop.inference.parser import MAX_TOP_K
from srtop.web.middleware import MAX_CONCURRENT_REQUESTS, TIMEOUT_HEADER
from srtop.web.schemas import MAX_UTTERANCES
from srtop.web.time_slicing import CHUNK_SIZE, MIN_REQUESTS
from tests.support.processes import SRTOP, find_processes, run_srtop, wait_until
from tests.support.traffic import (
    has_response,
    open_connection,
    read_response,
    send_burst,
    send_steady_load,
    start_request,
)
from tests.support.web import LONGEST_TEXT, NESTED_TEXT, scrape_samples, sum_samples

SINGLE_BODY = {"text": NESTED_TEXT}
DRAINED_TEXT = f"{NESTED_TEXT} tonight"
BATCH_BODY = {"texts": [f"{NESTED_TEXT} from Union Square, avoiding tolls"] * 16}
LONG_BODY = {"texts": [LONGEST_TEXT] * MAX_UTTERANCES}
COSTLIEST_BODY = LONG_BODY | {"top_k": MAX_TOP_K}
# The padding makes each text a chunk, so the metrics show this request's progress.
PADDED_TEXT = (f"{NESTED_TEXT} " * 3).ljust(CHUNK_SIZE // MAX_TOP_K)
COSTLY_BODY = {"texts": [PADDED_TEXT] * MAX_UTTERANCES, "top_k": MAX_TOP_K}


@contextmanager
def run_server(model, *options):
    """Yield the process and a client, and check afterwards that no child process remains."""
    # With this timeout, no machine is so slow that the costliest request is refused.
    limits = ["--request-timeout=36000", "--idle-timeout=10", "--allowed-host=nlu.example.com"]
    command = [*SRTOP, "serve", "--model", model, "--port=0", *limits, *options]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            children = server.children(recursive=True)
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield server, client
        finally:
            with suppress(psutil.NoSuchProcess):
                server.terminate()
    wait_until(lambda: all(map(has_exited, children)))


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def find_replicas(server):
    return find_processes(server, "ray::ServeReplica")


def get_model_info(client):
    return client.get("/models").json()[0]


def count_batches(client):
    return sum_samples(client, "srtop_batch_size_count")


def start_parsing(client, body):
    """Send a request, and return its connection once the parser has started on it."""
    batch_count = count_batches(client)
    connection = start_request(client, json.dumps(body).encode())
    wait_until(lambda: count_batches(client) > batch_count)
    return connection


def wait_until_idle(client):
    """Wait until no other request starts a chunk while a request of one such chunk is parsed."""

    def is_idle():
        batch_count = count_batches(client)
        response = client.post("/parse", json={"text": PADDED_TEXT, "top_k": MAX_TOP_K})
        return response.is_success and count_batches(client) <= batch_count + 1

    wait_until(is_idle, timeout=240)


def check_drain(server, client):
    """SIGTERM arrives while requests are running, and after others have only been sent."""
    running_body = COSTLY_BODY | {"texts": [PADDED_TEXT] * 8}
    with ExitStack() as stack:
        connections = [stack.enter_context(start_parsing(client, running_body))]
        for _ in range(16):
            content = json.dumps({"text": DRAINED_TEXT}).encode()
            connections.append(stack.enter_context(start_request(client, content)))
        server.terminate()
        assert [read_response(connection).status for connection in connections] == [200] * 17
    assert server.wait() == 0


class ServerTests:
    """The behaviour that both servers have."""

    options = ()

    @pytest.fixture(scope="class")
    @classmethod
    def served_directory(cls, tiny_model, tmp_path_factory):
        return shutil.copytree(tiny_model, tmp_path_factory.mktemp("served") / "model")

    @pytest.fixture(scope="class")
    @classmethod
    def request_log(cls, tmp_path_factory):
        return tmp_path_factory.mktemp("request-log")

    @pytest.fixture(scope="class")
    @classmethod
    def running_server(cls, served_directory, request_log):
        options = [f"--request-log={request_log}", *cls.options]
        with run_server(served_directory, *options) as running_server:
            yield running_server

    @pytest.fixture
    def server(self, running_server):
        return running_server[0]

    @pytest.fixture
    def client(self, running_server):
        return running_server[1]

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def stalled_connections(cls, running_server):
        """Uploads and connections that never finish. They time out while the first tests run."""
        _, client = running_server
        uploads = [start_request(client, b'{"te', 100) for _ in range(MAX_CONCURRENT_REQUESTS + 1)]
        silent, partial = open_connection(client), open_connection(client)
        partial.sendall(b"POST /parse HTTP/1.1\r\nHost: loc")
        yield uploads, [silent, partial]
        for connection in (*uploads, silent, partial):
            connection.close()

    def test_serves_at_once_beside_stalled_uploads(self, client, parser):
        assert client.base_url.host == "127.0.0.1"
        assert client.post("/parse", json=SINGLE_BODY).json() == parser.parse(NESTED_TEXT).to_dict()
        for path in ("/healthz", "/", "/playground/main.js", "/docs"):
            assert client.get(path).status_code == 200

    def test_invalid_options_are_explained(self, client, tiny_model, damaged_model, tmp_path):
        for options, expected_message in [
            ([tiny_model, "--port", client.base_url.port], "--port"),
            ([tiny_model, "--host", "0.0.0.0"], "SRTOP_TOKEN"),
            ([tiny_model, "--min-replicas=2", "--processes=2"], "--no-ray"),
            ([tmp_path / "missing", "--port", 0], "missing"),
            ([damaged_model, "--port", 0], "damaged"),
        ]:
            process = run_srtop("serve", *self.options, "--model", *options)
            assert process.returncode == 2
            assert expected_message in process.stderr

    def test_foreign_host_and_origin_are_rejected(self, client):
        for headers, status in [
            ({"Host": "example.com"}, 403),
            ({"Host": "localhost.example.com"}, 403),
            ({"Host": "127.0.0.1.example.com:8000"}, 403),
            ({"Origin": "https://example.com"}, 403),
            ({"Origin": "null"}, 403),
            ({"Host": "[::1]:8000", "Origin": "http://LocalHost:3000"}, 200),
            ({"Host": "nlu.example.com", "Origin": "https://nlu.example.com"}, 200),
        ]:
            assert client.get("/models", headers=headers).status_code == status
            assert client.post("/parse", json=SINGLE_BODY, headers=headers).status_code == status

    def test_invalid_and_cancelled_requests_fail_no_other(self, client, parser):
        def send_requests(index):
            text = f"remind me at {index} to feed the cat"
            if index % 8 == 0:
                start_request(client, json.dumps(SINGLE_BODY).encode()).close()
                response = client.post("/parse", json=SINGLE_BODY | {"intents": ["NO_SUCH"]})
                assert response.status_code == 422
                assert client.post("/parse", content=b'{"text": ').status_code == 422
            assert client.post("/parse", json={"text": text}).json() == parser.parse(text).to_dict()

        with ThreadPoolExecutor(12) as pool:
            list(pool.map(send_requests, range(48)))

    def test_neighbours_overtake_large_requests(self, client):
        with start_parsing(client, COSTLIEST_BODY) as costliest:
            with start_request(client, json.dumps(LONG_BODY).encode()) as long:
                assert client.get("/healthz").status_code == 200
                for body in (SINGLE_BODY, SINGLE_BODY | {"top_k": 3}, BATCH_BODY):
                    assert client.post("/parse", json=body).status_code == 200
                assert not has_response(long)
            assert not has_response(costliest)

    def test_deadline_stops_the_work(self, client):
        response = client.post("/parse", json=COSTLY_BODY, headers={TIMEOUT_HEADER: "0.5"})
        assert response.status_code == 408
        wait_until_idle(client)

    @pytest.mark.parametrize("is_chunked", [False, True])
    def test_huge_body_is_not_taken_in(self, client, is_chunked):
        chunk = b"100000\r\n" + b" " * (1 << 20) + b"\r\n"
        length = None if is_chunked else 600 * len(chunk)
        with start_request(client, b"", length, is_chunked) as connection:
            chunk_count = 0
            with suppress(ConnectionError):
                while chunk_count < 600:
                    connection.sendall(chunk)
                    chunk_count += 1
            assert connection.recv(12) == b"HTTP/1.1 413"
        assert chunk_count < 64

    def test_overload_is_rejected_by_cost_and_stops_with_its_clients(self, client):
        content = json.dumps(COSTLY_BODY).encode()
        with ExitStack() as stack:
            connections = [stack.enter_context(start_request(client, content)) for _ in range(20)]
            wait_until(lambda: sum(map(has_response, connections)) >= 10)
            responses = list(map(read_response, filter(has_response, connections)))
            assert len(responses) < len(connections)
            assert {(item.status, item.getheader("Retry-After")) for item in responses} == {
                (503, "1")
            }
            assert client.get("/healthz").status_code == 200
            assert client.post("/parse", json=SINGLE_BODY).status_code == 200
        wait_until_idle(client)

    def test_replacing_the_model_fails_no_request(self, client, served_directory, weather_model):
        expected_version = read_stored_manifest(weather_model).version
        with send_steady_load(client, SINGLE_BODY) as statuses:
            assert expected_version in run_srtop("replace", served_directory, weather_model).stdout
            wait_until(lambda: get_model_info(client)["version"] == expected_version)
            wait_until(lambda: "GET_DIRECTIONS" not in client.post("/parse", json=SINGLE_BODY).text)
            previous = f"{served_directory}.previous"
            assert run_srtop("replace", served_directory, previous).returncode == 0
            wait_until(lambda: "GET_DIRECTIONS" in get_model_info(client)["intents"])
        assert set(statuses) == {200}

    def test_stalled_connections_time_out(self, stalled_connections):
        uploads, idle_connections = stalled_connections
        assert {read_response(upload).status for upload in uploads} == {408}
        for connection in idle_connections:
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""


class TestWithoutRay(ServerTests):
    options = ("--no-ray",)

    def test_damaged_model_leaves_the_old_one_serving(
        self, client, served_directory, tiny_model, damaged_model
    ):
        expected = client.post("/parse", json=SINGLE_BODY).json()
        with send_steady_load(client, SINGLE_BODY) as statuses:
            assert run_srtop("replace", served_directory, damaged_model).returncode == 2
            shutil.copytree(damaged_model, served_directory, dirs_exist_ok=True)
            wait_until(lambda: get_model_info(client)["replacement_error"])
            assert client.post("/parse", json=SINGLE_BODY).json() == expected
            assert run_srtop("replace", served_directory, tiny_model).returncode == 0
        assert set(statuses) == {200}

    def test_endless_header_is_cut_off(self, client):
        with open_connection(client) as connection, pytest.raises(ConnectionError):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nCookie: ")
            connection.sendall(b"x" * (32 << 20))
            connection.sendall(b"\r\n\r\n")

    def test_sigterm_answers_and_logs_every_accepted_request(self, server, client, request_log):
        check_drain(server, client)
        assert list(read_valid_texts(str(request_log))).count(DRAINED_TEXT) == 16


def test_processes_share_metrics_and_are_restarted(tiny_model):
    with run_server(tiny_model, "--no-ray", "--processes=2") as (server, client):
        workers = find_processes(server, "spawn_main")
        assert len(workers) == 2
        workers[0].kill()
        wait_until(lambda: set(find_processes(server, "spawn_main")) - set(workers))
        assert send_burst(client, SINGLE_BODY, 32) == {(200, None): 32}
        wait_until(lambda: sum_samples(client, "srtop_utterances_total") == 32)
        assert len(scrape_samples(client, "srtop_utterances_total")) == 2
        check_drain(server, client)


@pytest.mark.ray
class TestRayServe(ServerTests):
    options = ("--max-replicas=2", "--scale-down-after=3")

    def test_utterances_reach_no_log(self, client, server):
        for body in ({"text": "zanzibar"}, {"text": "zanzibar " * 200}, {"text": ["zanzibar"]}):
            client.post("/parse", json=body)
            client.post("/model/parse", json=body)
        ray_directory = Path(find_replicas(server)[0].environ()["RAY_TMPDIR"])
        logs = list(ray_directory.glob("ray/*/logs/**/*.*"))
        assert logs
        assert not [log for log in logs if b"zanzibar" in log.read_bytes()]

    def test_proxy_rejects_the_excess_without_a_replica(self, client, server):
        """The replica is suspended until the excess is answered, so its speed does not matter."""
        (replica,) = wait_until(lambda: len(replicas := find_replicas(server)) == 1 and replicas)
        excess_count = 100

        def resume_after_excess(responses):
            if responses == {(503, "1"): excess_count}:
                replica.resume()

        replica.suspend()
        try:
            request_count = MAX_CONCURRENT_REQUESTS + excess_count
            responses = send_burst(client, SINGLE_BODY, request_count, resume_after_excess)
        finally:
            replica.resume()
        assert set(responses) == {(200, None), (503, "1")}
        assert client.post("/parse", json=SINGLE_BODY).status_code == 200

    @pytest.mark.skipif(psutil.cpu_count() < 2, reason="a second replica needs a second CPU")
    def test_replicas_scale_and_share_metrics_through_a_lost_store(self, client, server):
        def count_reporting_replicas():
            return len(scrape_samples(client, "srtop_fallbacks_total"))

        with send_steady_load(client, SINGLE_BODY) as statuses, ExitStack() as stack:
            for _ in range(MIN_REQUESTS):
                stack.enter_context(start_request(client, json.dumps(COSTLIEST_BODY).encode()))
            wait_until(lambda: len(find_replicas(server)) == 2 and count_reporting_replicas() >= 2)
            (store,) = find_processes(server, "ray::MetricsStore")
            store.kill()
            assert count_reporting_replicas() >= 1
            wait_until(lambda: set(find_processes(server, "ray::MetricsStore")) - {store})
            wait_until(lambda: count_reporting_replicas() == 2)
        with send_steady_load(client, SINGLE_BODY, client_count=1) as later_statuses:
            wait_until(lambda: len(find_replicas(server)) == 1)
        assert set(statuses + later_statuses) == {200}

    def test_killed_replica_is_replaced(self, client, server):
        with send_steady_load(client, SINGLE_BODY) as statuses:
            killed_replicas = find_replicas(server)
            for replica in killed_replicas:
                replica.kill()
            wait_until(lambda: set(find_replicas(server)) - set(killed_replicas))
            success_count = statuses[200]
            wait_until(lambda: statuses[200] > success_count + 10)
        assert statuses.total() - statuses[200] <= 2  # Each client had one request in flight.
        assert sum_samples(client, "srtop_utterances_total") > 0

    def test_sigterm_answers_and_logs_every_accepted_request(self, server, client, request_log):
        check_drain(server, client)
        assert list(read_valid_texts(str(request_log))).count(DRAINED_TEXT) == 16
