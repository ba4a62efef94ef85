import re
import shlex
import subprocess
from pathlib import Path

import pytest
import ray
import yaml
from jsonschema import ValidationError
from ray.autoscaler._private.util import prepare_config, validate_config
from typer.main import get_command

from srtop.cli.main import app

ROOT = Path(__file__).parents[2]


@pytest.fixture
def config():
    """cluster.yaml as `ray up` sees it, with Ray's defaults filled in."""
    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_the_file_matches_rays_schema(config):
    validate_config(config)
    with pytest.raises(ValidationError):
        validate_config(config | {"max_wrokers": 4})


def test_gpu_workers_scale_from_zero_under_a_cpu_head(config):
    node_types = config["available_node_types"]
    assert "GPU" not in node_types.pop(config["head_node_type"])["resources"]
    [worker] = node_types.values()
    assert worker["resources"]["GPU"] >= 1
    assert worker["min_workers"] == 0 < worker["max_workers"]


def test_rays_insecure_defaults_are_overridden(config):
    text = yaml.safe_dump(config)
    assert "0.0.0.0" not in text
    assert "ray-wheels/latest" not in text
    assert config["auth_mode"] == "token"
    for node_type in config["available_node_types"].values():
        assert node_type["node_config"]["SecurityGroupIds"]


def test_every_package_is_installed_with_the_constraints(config):
    for commands in (config["head_setup_commands"], config["worker_setup_commands"]):
        installs = [command for command in commands if "pip install" in command]
        assert len(installs) == 2
        assert all("--constraint ~/code/constraints.txt" in command for command in installs)


@pytest.mark.parametrize(("locked_count", "expected_status"), [(3, 0), (1000, 1)])
def test_setup_retries_while_apt_is_locked(config, locked_count, expected_status):
    stubs = f"sleep() {{ :; }}; sudo() {{ ((++call_count > {locked_count})); }}"
    script = f"{stubs}; ({config['worker_setup_commands'][0]})"
    assert subprocess.run(["bash", "-c", script]).returncode == expected_status


@pytest.mark.parametrize(
    ("path", "key"),
    [("serve/kuberay.yaml", "rayClusterConfig"), ("ray_jobs/kuberay.yaml", "rayClusterSpec")],
)
def test_kuberay_runs_an_image_of_the_dockerfile(path, key):
    cluster = yaml.safe_load((ROOT / path).read_text())["spec"][key]
    assert cluster["rayVersion"] == ray.__version__
    assert cluster["authOptions"] == {"mode": "token"}
    [image] = {
        container["image"]
        for group in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
        for container in group["template"]["spec"]["containers"]
    }
    targets = re.findall(r"(?m)^FROM .* AS (\S+)", (ROOT / "Dockerfile").read_text())
    assert image.rpartition(":")[2] in targets


def test_the_ray_jobs_entrypoint_is_a_valid_command():
    entrypoint = yaml.safe_load((ROOT / "ray_jobs/kuberay.yaml").read_text())["spec"]["entrypoint"]
    _, script, *arguments = shlex.split(entrypoint)
    assert (ROOT / script.removeprefix("/app/")).is_file()
    context = get_command(app).commands["train"].make_context("train", arguments)
    assert context.params["out"].startswith("s3://")
