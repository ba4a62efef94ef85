"""A cluster of two nodes with one CPU each, which share only an S3 server."""

import json
import os
import re
import subprocess
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import httpx
import psutil
import pytest

from srtop.data.sample import SAMPLE
from tests.support.processes import to_set_options, wait_until
from tests.support.sandbox import VETH, Sandbox
from tests.support.traffic import send_steady_load
from tests.support.web import NESTED_TEXT, TOKEN, scrape_samples

pytestmark = pytest.mark.ray

HEAD, WORKER = "10.77.0.1", "10.77.0.2"
REPLICA_PORT = 30000  # Serve assigns it to the first replica of a node.
ROOT = Path(__file__).parents[2]
JOB = ROOT / "ray_jobs" / "train.py"
ENVIRONMENT = {
    "AWS_ENDPOINT_URL": f"http://{HEAD}:9000",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "SRTOP_TOKEN": TOKEN,
    "GLOO_SOCKET_IFNAME": VETH,
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # Each epoch's report waits for the next poll.
}


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    homes = tmp_path_factory.mktemp("two-nodes")
    with (
        Sandbox(homes / "head", **ENVIRONMENT) as head,
        Sandbox(homes / "worker", **ENVIRONMENT) as worker,
    ):
        head.connect_to(worker, HEAD, WORKER)
        head.start("moto_server", "-H", HEAD, "-p", "9000", stderr=subprocess.DEVNULL)
        resources = ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000"]
        head.start_ray("--head", f"--node-ip-address={HEAD}", *resources)
        worker.start_ray(f"--address={HEAD}:6379", f"--node-ip-address={WORKER}", *resources)
        wait_until(lambda: ":9000 " in head.run("ss", "--listening", "--tcp", "--numeric"))
        head.run("python", "-c", "import boto3; boto3.client('s3').create_bucket(Bucket='lab')")
        head.run("srtop", "data", "import", SAMPLE, "--out", "s3://lab/data")
        yield head, worker


@pytest.fixture
def head(nodes):
    return nodes[0]


def submit_job(head, output_directory, settings, status=0):
    options = ["--data=s3://lab/data", f"--out={output_directory}", "--workers=2"]
    options += to_set_options(settings)
    return head.run("ray", "job", "submit", "--", "python", JOB, *options, status=status)


def test_a_submitted_job_trains_on_both_nodes_and_writes_a_model_to_s3(head, tiny_settings):
    submit_job(head, "s3://lab/model", tiny_settings)

    filters = ["--detail", "--format=json", "--filter=class_name=RayTrainWorker"]
    actors = head.run("ray", "list", "actors", *filters)
    assert len(set(re.findall(r'"node_id": "(\w+)"', actors))) == 2
    options = ["--model=s3://lab/model", "--data=s3://lab/data", "--split=train", "--json"]
    assert json.loads(head.run("srtop", "evaluate", *options))["exact_match"] > 0.5


def test_a_directory_that_only_one_node_sees_is_refused_without_a_restart(head, tiny_settings):
    output = submit_job(head, "/mnt/model", tiny_settings, status=1)
    assert "nodes cannot see /mnt/model" in output
    assert "Restarting" not in output
    assert "model" not in head.run("ls", "/mnt")


def create_client(url=f"http://{HEAD}:8000", token=TOKEN):
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=120)


@cache
def get_dashboard_client():
    return create_client("http://127.0.0.1:8265", os.environ["RAY_AUTH_TOKEN"])


def get_deployment():
    application = (
        get_dashboard_client().get("/api/serve/applications/").json()["applications"]["srtop"]
    )
    return application["deployments"].get("parser", {"replicas": []})


def list_replica_nodes():
    replicas = get_deployment()["replicas"]
    return sorted(replica["node_ip"] for replica in replicas if replica["state"] == "RUNNING")


def load_until_two_replicas_have_parsed():
    """Send requests only to the head's HAProxy."""
    client = create_client()
    send_load = partial(send_steady_load, client, {"texts": [NESTED_TEXT] * 64}, 16, interval=0)

    def count_used_replicas():
        with suppress(ValueError):  # An overloaded replica answers a scrape with an error.
            return sum(s.value > 0 for s in scrape_samples(client, "srtop_utterances_total"))

    wait_until(list_replica_nodes)
    with send_load():
        wait_until(lambda: get_deployment()["target_num_replicas"] > 1)
    wait_until(lambda: list_replica_nodes() == [HEAD, WORKER])  # Load would delay its start.
    with send_load():
        wait_until(lambda: count_used_replicas() == 2)


def load_until_serve_has_dropped_the_lost_replica():
    with send_steady_load(create_client(), {"text": NESTED_TEXT}, interval=0.2) as statuses:
        wait_until(lambda: list_replica_nodes() == [HEAD])
        request_count = statuses.total()
        wait_until(lambda: statuses.total() > request_count + 10)
    return list(statuses)


def get_status_code(sandbox, url):
    options = ["--silent", "--output", "/dev/null", "--write-out", "%{http_code}"]
    return sandbox.run("curl", *options, "--data", '{"text": "hi"}', url)


def test_serve_scales_across_both_nodes_and_survives_the_loss_of_the_worker(nodes, tiny_model):
    """This is the module's last test, since it ends the worker node."""
    head, worker = nodes
    for node in nodes:
        (node.home / "models").mkdir()
        (node.home / "models/default").symlink_to(tiny_model)
    head.run("serve", "deploy", ROOT / "serve/cpu.yaml")
    head.call(load_until_two_replicas_have_parsed)

    assert re.search(r':8000 .*"haproxy"', head.run("ss", "-ltnp"))
    for sandbox, address in [(worker, f"{HEAD}:8000"), (head, f"{WORKER}:{REPLICA_PORT}")]:
        assert get_status_code(sandbox, f"{address}/parse") == "401"

    worker.run("ip", "address", "flush", "dev", VETH)  # Packets to it now get no response.
    for process in worker.init.children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    statuses, _, _ = head.call(load_until_serve_has_dropped_the_lost_replica)
    assert statuses == [200]
