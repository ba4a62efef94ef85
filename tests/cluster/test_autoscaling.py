"""Ray's autoscaler with a head that has no CPU, and a worker type that has a logical GPU.

The provider starts nodes on this machine. Each command starts when no worker is running, and
finds its models already trained.
"""

from pathlib import Path

import pytest
import ray
import yaml
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)

from srtop.artifact.writer import copy_model
from srtop.cluster.session import open_ray_session
from srtop.experiments.grid import load_grid
from srtop.experiments.run import hash_data
from tests.support import gpus
from tests.support.processes import wait_until
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.ray

CLUSTER = {
    "cluster_name": "test",
    "max_workers": 1,
    "idle_timeout_minutes": 0.02,
    "provider": {
        "type": "external",  # Ray's wheel lacks the defaults of the type `fake_multinode`.
        "module": f"{FakeMultiNodeProvider.__module__}.{FakeMultiNodeProvider.__name__}",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    **{f"{prefix}setup_commands": [] for prefix in ("", "head_", "worker_")},
    "cluster_synced_files": [],
    "file_mounts": {},
    "head_node_type": FAKE_HEAD_NODE_TYPE,
    "available_node_types": {
        FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "gpu": {
            "resources": {"CPU": 2, "GPU": 1, "object_store_memory": 100_000_000},
            "node_config": {},
            "min_workers": 0,
            "max_workers": 1,
        },
    },
}
ENVIRONMENT = {
    gpus.SIMULATE_VARIABLE: "1",
    "SRTOP_CLUSTER_FILE": "cluster.yaml",
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",  # As with `ray up`.
    "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
}


def run_commands_from_zero(model, settings):
    directory = Path.cwd()
    for number in (0, 1):
        copy_model(model, directory / f"tuned/sweep/trials/{number}")
    for run in load_grid(gpus.write_grid(directory, settings)).expand_runs({}):
        name = run.get_directory_name(hash_data(run.data, run.split))
        copy_model(model, directory / "runs" / name / "model")

    def run_from_zero(run_command, *arguments):
        wait_until(lambda: "CPU" not in ray.cluster_resources())
        return run_command(*arguments), gpus.pop_reservations()

    with open_ray_session():
        return {
            "grid": run_from_zero(gpus.run_grid, directory, settings, "--gpu-fraction=0.4"),
            "batch": run_from_zero(gpus.run_batch, directory, model),
            "serve": run_from_zero(gpus.run_serve, model),
            # Last, because the autoscaler may start another node right after a sweep.
            "tune": run_from_zero(gpus.run_tune, directory, settings),
        }


def test_each_command_starts_a_node_and_shares_its_gpu(tiny_model, tiny_settings, tmp_path):
    (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(CLUSTER))
    environment = ENVIRONMENT | gpus.get_hook_environment(tmp_path / "records")
    with Sandbox(tmp_path, **environment) as head:
        options = ["--num-cpus=0", "--num-gpus=0", "--object-store-memory=100000000"]
        options += ["--include-dashboard=false", "--autoscaling-config=cluster.yaml"]
        head.start_ray("--head", *options)
        head.environment["RAY_ADDRESS"] = "auto"
        runs, _, _ = head.call(run_commands_from_zero, str(tiny_model), tiny_settings)

    fractions = {name: gpus.assert_gpu_is_shared(workers) for name, (_, workers) in runs.items()}
    assert fractions == {"grid": 0.4, "tune": 0.5, "batch": 0.5, "serve": 0.5}
    assert len({workers[0]["gpu"][0] for _, workers in runs.values()}) == 4
    assert [record["seed"] for record in runs["grid"][0]] in ([1, 2], [2, 1])
    assert runs["tune"][0] == ["complete"] * 2
    assert runs["batch"][0] == ["GET_WEATHER"] * 2048
    assert runs["serve"][0] == "GET_WEATHER"
