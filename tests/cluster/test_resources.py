import json
import math
from pathlib import Path

import pytest

from srtop.cluster.gpu_memory import estimate_training_memory
from srtop.cluster.resources import ClusterResources, Resources, read_launchable_nodes
from srtop.config import load_config
from srtop.errors import SrtopError
from tests.support.processes import run_srtop

CLUSTER_FILE = Path(__file__).parents[2] / "cluster.yaml"


def create_idle_cluster(*nodes):
    return ClusterResources(free=nodes, running=nodes, largest=nodes)


@pytest.mark.parametrize(
    ("cluster", "requested_count", "expected_count", "expected_size"),
    [
        (create_idle_cluster(Resources(2)), None, 1, Resources(2)),
        (create_idle_cluster(Resources(2)), 2, 2, Resources(1)),
        (create_idle_cluster(Resources(0), Resources(8), Resources(3)), None, 1, Resources(8)),
        (create_idle_cluster(Resources(8), Resources(3)), 3, 3, Resources(3)),
        (create_idle_cluster(Resources(4), Resources(64, 4)), None, 4, Resources(4, 1)),
        (create_idle_cluster(Resources(6, 2)), 2, 2, Resources(3, 1)),
    ],
)
def test_workers_divide_the_resources(cluster, requested_count, expected_count, expected_size):
    assert cluster.plan_workers(requested_count) == (expected_count, expected_size)


def test_workers_do_not_wait_for_cpus_that_other_jobs_reserved():
    node = [Resources(8)]
    assert ClusterResources([Resources(5)], node, node).plan_workers(None) == (1, Resources(5))


@pytest.mark.parametrize(
    ("cluster", "workers", "message"),
    [
        (
            create_idle_cluster(Resources(2)),
            3,
            "3 worker.* 1 CPU each: Ray has at most 2 CPUs.* enough for 2",
        ),
        (
            create_idle_cluster(Resources(16, 1)),
            2,
            "1 CPU and 1 GPU each: Ray has at most 16 CPUs and 1 GPU",
        ),
        (create_idle_cluster(Resources(0)), None, "Ray has at most 0 CPUs"),
    ],
)
def test_too_many_workers_are_refused(cluster, workers, message):
    with pytest.raises(SrtopError, match=message):
        cluster.plan_workers(workers)


def test_a_worker_must_fit_on_one_node():
    with pytest.raises(SrtopError, match=r"8 CPUs, on 2 node.*enough for 0"):
        create_idle_cluster(Resources(4), Resources(4)).check_capacity(Resources(6))


def test_a_cluster_that_scales_from_zero_is_planned_at_full_scale(monkeypatch):
    monkeypatch.setenv("SRTOP_CLUSTER_FILE", str(CLUSTER_FILE))
    head = [Resources(4)]
    cluster = ClusterResources(free=head, running=head, largest=read_launchable_nodes())
    assert cluster.plan_workers(None) == (1, Resources(4, 1))
    assert cluster.plan_workers(4) == (4, Resources(4, 1))
    with pytest.raises(SrtopError, match="at most 20 CPUs and 4 GPUs"):
        cluster.plan_workers(5)


def test_a_file_that_describes_no_cluster_is_explained(monkeypatch, tmp_path):
    (tmp_path / "nodes.yaml").write_text("available_node_types: [gpu]")
    monkeypatch.setenv("SRTOP_CLUSTER_FILE", str(tmp_path / "nodes.yaml"))
    with pytest.raises(SrtopError, match="does not describe a cluster"):
        read_launchable_nodes()


@pytest.mark.parametrize(
    ("nodes", "options", "expected_fraction", "expected_count"),
    [
        ([Resources(8)], {}, 0, 8),
        ([Resources(8)], {"gpu_fraction": 0.5}, 0, 8),
        ([Resources(3, 1)], {}, 0.3333, 3),
        ([Resources(8, 1)], {"cpus": 4}, 0.5, 2),
        ([Resources(8, 4)], {}, 0.5, 8),
        ([Resources(64, 1)], {}, 0.125, 8),
        ([Resources(64, 1)], {"memory": 4 << 30}, 0.3333, 3),
        ([Resources(64, 1)], {"memory": math.inf}, 1, 1),
        ([Resources(64, 1)], {"process_count": 2}, 0.125, 8),
        ([Resources(64, 4)], {"process_count": 4}, 1, 4),
        ([Resources(64, 4)], {"process_count": 7}, 0.5, 8),
        ([Resources(64, 2)], {"gpu_fraction": 0.1, "memory": math.inf}, 0.1, 20),
    ],
)
def test_processes_share_a_gpu_within_its_memory_and_its_nodes_cpus(
    nodes, options, expected_fraction, expected_count
):
    options = {"cpus": 1, "memory": 1 << 30} | options
    memory = options.pop("memory")
    process = create_idle_cluster(*nodes).plan_process(estimate_memory=lambda: memory, **options)
    assert (process.gpus, process.count_worker_slots(nodes)) == (expected_fraction, expected_count)


def test_obtainable_slots_are_the_free_ones_and_those_of_nodes_that_can_start():
    node = Resources(4, 1)
    cluster = ClusterResources(free=[Resources(3, 0.5)], running=[node], largest=[node, node])
    assert cluster.count_obtainable_slots(Resources(1, 0.25)) == 2 + 4


def test_the_memory_estimate_grows_with_the_encoder_and_the_batch(tmp_path, caplog):
    def estimate_gibibytes(name, architecture, **settings):
        (directory := tmp_path / name).mkdir()
        (directory / "config.json").write_text(json.dumps(architecture | {"vocab_size": 50_265}))
        config = load_config(overrides={"encoder": str(directory), **settings})
        return estimate_training_memory(config) / 2**30

    base = {"hidden_size": 768, "num_hidden_layers": 12}
    large = {"hidden_size": 1024, "num_hidden_layers": 24}
    sizes = [
        estimate_gibibytes("frozen", base, fine_tune=False),
        estimate_gibibytes("distilbert", {"dim": 768, "n_layers": 6}),
        estimate_gibibytes("base", base),
        estimate_gibibytes("large-batch", base, batch_size=128),
        estimate_gibibytes("large", large),
    ]
    assert sizes == sorted(set(sizes))
    assert 16 * 355e6 / 2**30 < sizes[-1] < 16  # More than AdamW's state for roberta-large.
    assert estimate_gibibytes("unknown", {}) == math.inf
    assert "reserves a whole GPU" in caplog.text


@pytest.mark.parametrize("fraction", ["0", "4", "nan"])
@pytest.mark.parametrize(
    "command",
    [
        "serve --model m",
        "batch --model m --input i --output o",
        "tune --data d --out o",
        "grid g.yaml",
    ],
)
def test_a_gpu_fraction_out_of_range_is_refused(command, fraction):
    process = run_srtop(*command.split(), "--gpu-fraction", fraction)
    assert process.returncode == 2
    assert "gpu_fraction must be from 0.01 to 1" in process.stderr
