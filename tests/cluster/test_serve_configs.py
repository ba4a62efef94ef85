import asyncio
from pathlib import Path
from unittest.mock import ANY

import pytest
import yaml
from ray.serve.schema import ServeDeploySchema

from serve.app import application
from srtop.cluster.resources import ClusterResources, Resources
from srtop.cluster.serve_app import AUTOSCALING, Replica
from srtop.cluster.serve_endpoint import ReplicaScaling, plan_deployment
from srtop.cluster.serve_proxy import MIN_CONCURRENCY, BacklogLimitMiddleware
from srtop.errors import SrtopError
from srtop.web.settings import ServerSettings

CONFIGS = sorted((Path(__file__).parents[2] / "serve").glob("*.yaml"))
STORED_MODEL = Path(__file__).parents[1] / "artifact" / "model-v1"


def read_serve_config(path):
    content = yaml.safe_load(path.read_text())
    if content.get("kind") == "RayService":
        content = yaml.safe_load(content["spec"]["serveConfigV2"])
    return ServeDeploySchema.model_validate(content)


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_config_is_valid_for_ray_and_the_application(path):
    (app,) = read_serve_config(path).applications
    assert app.import_path == f"{application.__module__}:{application.__name__}"
    (deployment,) = app.deployments
    assert deployment.name == Replica.name
    # Ray does not merge a config's autoscaling settings with the application's.
    autoscaling = {name: deployment.autoscaling_config.get(name) for name in AUTOSCALING}
    assert autoscaling == AUTOSCALING | {"min_replicas": ANY}


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_config_is_reachable_from_other_nodes_and_needs_a_token(path, monkeypatch):
    config = read_serve_config(path)
    host, arguments = config.http_options.host, config.applications[0].args
    assert host == "0.0.0.0"
    monkeypatch.delenv("SRTOP_TOKEN", raising=False)
    with pytest.raises(SrtopError, match="SRTOP_TOKEN"):
        ServerSettings.model_validate(arguments).check_exposure(host)
    monkeypatch.setenv("SRTOP_TOKEN", "from-the-node")
    ServerSettings.model_validate(arguments).check_exposure(host)


def test_the_ray_service_keeps_two_replicas_on_two_pods():
    [path] = [path for path in CONFIGS if path.name == "kuberay.yaml"]
    (deployment,) = read_serve_config(path).applications[0].deployments
    (group,) = yaml.safe_load(path.read_text())["spec"]["rayClusterConfig"]["workerGroupSpecs"]
    assert deployment.max_replicas_per_node == 1
    assert group["minReplicas"] == deployment.autoscaling_config["min_replicas"] == 2
    assert group["maxReplicas"] >= 2 * deployment.autoscaling_config["max_replicas"]


def plan_replicas(model, running, largest=None, scaling=None, **options):
    cluster = ClusterResources(running, running, largest or running)
    settings = ServerSettings(models=str(model), **options)
    plan = plan_deployment(settings, scaling or ReplicaScaling(), cluster)
    resources, autoscaling = plan["ray_actor_options"], plan["autoscaling_config"]
    return resources["num_cpus"], resources["num_gpus"], autoscaling["max_replicas"]


@pytest.mark.parametrize(
    ("options", "nodes", "expected"),
    [
        ({}, [Resources(4)], (1, 0, 4)),
        ({"threads": 8}, [Resources(4), Resources(4)], (4, 0, 2)),
        ({}, [Resources(8), Resources(4, gpus=2)], (1, 0.5, 4)),
        ({"scaling": ReplicaScaling(gpu_fraction=1)}, [Resources(4, gpus=2)], (1, 1, 2)),
        ({"scaling": ReplicaScaling(max_replicas=2)}, [Resources(8, gpus=2)], (1, 1, 2)),
        ({"device": "cpu"}, [Resources(4, gpus=2)], (1, 0, 4)),
        ({"device": "cuda:0"}, [Resources(4, gpus=1)], (1, 0.25, 4)),
        ({"device": "cuda:1"}, [Resources(4, gpus=2)] * 3, (1, 2, 3)),
        ({"largest": [Resources(0), Resources(4), Resources(4)]}, [Resources(0)], (1, 0, 8)),
        ({"largest": [Resources(4), Resources(4, gpus=1)]}, [Resources(4)], (1, 0.25, 4)),
    ],
)
def test_replica_fits_on_one_node(options, nodes, expected):
    assert plan_replicas(STORED_MODEL, nodes, **options) == expected


@pytest.mark.parametrize(
    ("options", "node", "message"),
    [
        ({"device": "cuda"}, Resources(4), "No node has a CUDA GPU"),
        ({"scaling": ReplicaScaling(5)}, Resources(4), "At most 4 replicas"),
        ({}, Resources(0), "SRTOP_CLUSTER_FILE"),
        (
            {"device": "cuda:1", "scaling": ReplicaScaling(gpu_fraction=0.5)},
            Resources(4, gpus=2),
            "use --device cuda",
        ),
    ],
)
def test_unsatisfiable_deployment_is_refused(options, node, message):
    with pytest.raises(SrtopError, match=message):
        plan_replicas(STORED_MODEL, [node], **options)


def test_proxy_admits_a_burst_but_rejects_behind_an_overdue_backlog(monkeypatch):
    async def send_requests():
        released, messages = asyncio.Event(), asyncio.Queue()
        proxy = BacklogLimitMiddleware(lambda *_: released.wait())
        arguments = {"type": "http", "method": "POST"}, None, messages.put
        monkeypatch.setattr("srtop.cluster.serve_proxy._OVERDUE_SECONDS", 3600)
        burst = asyncio.gather(*(proxy(*arguments) for _ in range(2 * MIN_CONCURRENCY)))
        await asyncio.sleep(0.01)
        assert messages.empty()
        monkeypatch.setattr("srtop.cluster.serve_proxy._OVERDUE_SECONDS", 0)
        await asyncio.wait_for(proxy(*arguments), 60)
        assert messages.get_nowait()["status"] == 503
        released.set()
        await burst
        await proxy(*arguments)
        assert messages.qsize() == 1  # Only the body of the first rejection.

    asyncio.run(send_requests())
