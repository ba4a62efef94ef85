"""A cluster's resources, now and at full scale, and their allocation to workers.

Ray waits indefinitely on a request that it cannot satisfy, so every request is checked here first.
A GPU counts only if torch can use it through CUDA: Ray also reports Apple's GPUs, and NVIDIA GPUs
whose driver is too old for torch.
"""

import logging
import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import ray

from srtop.cluster.embedded import get_embedded_directory
from srtop.errors import SrtopError
from srtop.yaml_loader import load_yaml

_LAUNCHER_FILE = "~/ray_bootstrap_config.yaml"  # Where `ray up` copies cluster.yaml on the head.
_MAX_CPUS_PER_GPU = 4
_MAX_PROCESSES_PER_GPU = 8
_USABLE_MEMORY_FRACTION = 0.9
_ASSUMED_GPU_MEMORY = 15 << 30  # For a node that has not started: a T4, the smallest on AWS.
_RESOURCE_SCALE = 10_000  # Ray counts resources in integer multiples of 1 / _RESOURCE_SCALE.
_CUDA_FIX = "Update the NVIDIA driver, or install a build of torch that matches it."

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Resources:
    """The CPUs and GPUs of one node or one worker."""

    cpus: float
    gpus: float = 0

    @classmethod
    def from_ray(cls, amounts: Mapping[str, float]) -> Resources:
        return cls(amounts.get("CPU", 0), amounts.get("GPU", 0))

    def to_ray(self) -> dict[str, float]:
        return {name: count for name, count in [("CPU", self.cpus), ("GPU", self.gpus)] if count}

    def count_worker_slots(self, nodes: Sequence[Resources]) -> int:
        """Count the workers of this size that fit on `nodes`. A worker cannot span two nodes.

        >>> Resources(cpus=2).count_worker_slots([Resources(cpus=3), Resources(cpus=5, gpus=1)])
        3

        Nor can a fraction span two GPUs:

        >>> Resources(cpus=1, gpus=0.4).count_worker_slots([Resources(cpus=8, gpus=2)])
        4
        """
        required = self.to_ray().items()
        return sum(
            min(_count_fitting(amount, node.to_ray().get(name, 0)) for name, amount in required)
            for node in nodes
        )

    def __str__(self) -> str:
        amounts = self.to_ray().items()
        names = [f"{count:g} {name}{'' if count == 1 else 's'}" for name, count in amounts]
        return " and ".join(names) or "0 CPUs"


@dataclass(frozen=True)
class ClusterResources:
    """A cluster's resources, by node.

    Attributes:
        free: What is unreserved on the running nodes. With several nodes this is an estimate.
        running: The capacity of the running nodes.
        largest: The capacity of the nodes when the cluster is fully scaled up.
        gpu_memory: The bytes of the smallest GPU in `largest`.
    """

    free: Sequence[Resources]
    running: Sequence[Resources]
    largest: Sequence[Resources]
    gpu_memory: int = _ASSUMED_GPU_MEMORY

    @classmethod
    def query_ray(cls) -> ClusterResources:
        """Read the resources of the connected cluster."""
        nodes = [_inspect_node(node) for node in ray.nodes() if node["Alive"]]
        running = [resources for resources, _ in nodes]
        available = Resources.from_ray(ray.available_resources())
        free_cpus = _estimate_free([node.cpus for node in running], available.cpus)
        free_gpus = _estimate_free([node.gpus for node in running], available.gpus)
        largest = max(running, read_launchable_nodes(), key=_get_size_key)
        gpu_memories = [memory for _, memory in nodes if memory]
        if not gpu_memories or any(node.gpus and node not in running for node in largest):
            gpu_memories.append(_ASSUMED_GPU_MEMORY)
        free = list(map(Resources, free_cpus, free_gpus, strict=True))
        return cls(free, running, largest, min(gpu_memories))

    @property
    def has_gpus(self) -> bool:
        """Whether the cluster has a CUDA GPU, or can start a node that has one."""
        return any(node.gpus for node in self.largest)

    def check_capacity(self, worker: Resources, count: int = 1) -> None:
        """Raise unless `count` workers of size `worker` fit on the fully scaled cluster."""
        slot_count = worker.count_worker_slots(self.largest)
        if slot_count >= count:
            return
        gpu_hint = " Lower --gpu-fraction to fit more on a GPU." if 0 < worker.gpus < 1 else ""
        autoscaling_hint = (
            ""
            if get_embedded_directory()
            else " If the cluster autoscales, list its node types in a file like cluster.yaml and "
            "set SRTOP_CLUSTER_FILE to that file."
        )
        raise SrtopError(
            f"Cannot start {count} worker(s) with {worker} each: Ray has at most "
            f"{_sum_resources(self.largest)}, on {len(self.largest)} node(s), which is enough for "
            f"{slot_count}. Request fewer resources, or use a larger cluster.{gpu_hint}"
            f"{autoscaling_hint}"
        )

    def count_obtainable_slots(self, worker: Resources) -> int:
        """Count the workers that fit in the free resources and on the nodes that can be started."""
        free, running, largest = map(
            worker.count_worker_slots, (self.free, self.running, self.largest)
        )
        return free + max(largest - running, 0)

    def plan_process(
        self,
        cpus: float,
        estimate_memory: Callable[[], float],
        process_count: int | None = None,
        gpu_fraction: float | None = None,
    ) -> Resources:
        """Return the resources of a replica, parser, trial or run. Several of them share a GPU.

        Args:
            cpus: The CPUs of the process.
            estimate_memory: Returns the bytes of GPU memory that the process needs.
            process_count: The most processes that will run concurrently, if that is known.
            gpu_fraction: The fraction of a GPU to reserve, if there are GPUs. None means the
                smallest that the GPUs' memory and their nodes' CPUs allow.
        """
        if not self.has_gpus:
            return Resources(cpus)
        if gpu_fraction:
            return Resources(cpus, round(gpu_fraction * _RESOURCE_SCALE) / _RESOURCE_SCALE)
        limits = [
            _MAX_PROCESSES_PER_GPU,
            int(_USABLE_MEMORY_FRACTION * self.gpu_memory / estimate_memory()),
            max(math.ceil(node.cpus // cpus / node.gpus) for node in self.largest if node.gpus),
        ]
        # Ray fills one GPU before it uses the next, so a smaller fraction would leave GPUs idle.
        if process_count and min(process_count, gpu_count := self._count_initial_gpus()) > 1:
            limits.append(math.ceil(process_count / gpu_count))
        return Resources(cpus, _RESOURCE_SCALE // max(min(limits), 1) / _RESOURCE_SCALE)

    def plan_workers(self, worker_count: int | None) -> tuple[int, Resources]:
        """Return the number of training workers and the resources of each.

        A worker reserves one GPU if there are any, and as many CPUs as all workers can have
        without waiting for those that other jobs have reserved.

        Args:
            worker_count: None means one worker per running GPU, or per GPU of the smallest GPU
                node if none is running, or else a single worker.
        """
        if worker_count is None:
            worker_count = self._count_initial_gpus()
        gpus = int(self.has_gpus)
        self.check_capacity(Resources(1, gpus), worker_count)
        max_cpus = _MAX_CPUS_PER_GPU if gpus else int(max(node.cpus for node in self.largest))
        sizes = [Resources(cpus, gpus) for cpus in range(max_cpus, 0, -1)]
        return worker_count, next(
            size
            for nodes in (self.free, self.largest)
            for size in sizes
            if size.count_worker_slots(nodes) >= worker_count
        )

    def _count_initial_gpus(self) -> int:
        """Count the running GPUs, or else those of the smallest GPU node, or else return 1."""
        min_node_gpus = min((node.gpus for node in self.largest if node.gpus), default=1)
        return int(_sum_resources(self.running).gpus or min_node_gpus)


def check_reserved_gpu() -> None:
    """Raise if this Ray worker has reserved a GPU and torch has no CUDA. Call it before any work.

    `query_ray` cannot test the nodes that the autoscaler starts later.
    """
    if ray.is_initialized() and ray.get_gpu_ids() and not _get_gpu_memory():
        raise SrtopError(
            f"A worker on {ray.util.get_node_ip_address()} reserved a GPU, but torch cannot use "
            f"CUDA there. {_CUDA_FIX}"
        )


def read_launchable_nodes() -> list[Resources]:
    """Return the nodes of the fully scaled cluster, if a cluster launcher file describes it."""
    configured_path = os.environ.get("SRTOP_CLUSTER_FILE")
    path = Path(configured_path or _LAUNCHER_FILE).expanduser()
    if get_embedded_directory() or not (configured_path or path.exists()):
        return []
    try:
        config = load_yaml(path)
        max_workers = config.get("max_workers")
        head, workers = [], []
        for name, node_type in config.get("available_node_types", {}).items():
            node = Resources.from_ray(node_type.get("resources", {}))
            if is_head := name == config.get("head_node_type"):
                head.append(node)
            workers += [node] * node_type.get("max_workers", 0 if is_head else max_workers)
    except (SrtopError, AttributeError, TypeError) as error:
        raise SrtopError(
            f"{path} does not describe a cluster: {error}\nIt needs `available_node_types`, each "
            "with `resources` and `max_workers`, as in cluster.yaml."
        ) from error
    workers.sort(key=lambda node: (node.gpus, node.cpus), reverse=True)
    return head + workers[:max_workers]


def _inspect_node(node: Mapping[str, Any]) -> tuple[Resources, int]:
    """Return the node's usable resources, and the bytes of its smallest GPU or 0."""
    resources = Resources.from_ray(node["Resources"])
    if resources.gpus and (memory := _probe_cuda(node["NodeID"], node["NodeManagerAddress"])):
        return resources, memory
    return Resources(resources.cpus), 0


@cache
def _probe_cuda(node_id: str, address: str) -> int:
    """Call `_get_gpu_memory` on a node, in a task that reserves nothing and so never waits."""
    probe = ray.remote(num_cpus=0, max_calls=1, label_selector={"ray.io/node-id": node_id})
    memory: int = ray.get(probe(lambda: _get_gpu_memory()).remote())
    if not memory and sys.platform != "darwin":  # There, CUDA cannot be installed.
        logger.warning(
            "torch cannot use the GPUs of %s, so they are ignored. %s", address, _CUDA_FIX
        )
    return memory


def _get_gpu_memory() -> int:
    from srtop.model.device import get_gpu_memory

    return get_gpu_memory()


def _count_fitting(amount: float, capacity: float) -> int:
    """Count the reservations of `amount` in `capacity`. One below 1 cannot span two units."""
    amount, capacity = round(amount * _RESOURCE_SCALE), round(capacity * _RESOURCE_SCALE)
    if amount >= _RESOURCE_SCALE:
        return capacity // amount
    unit_count, remainder = divmod(capacity, _RESOURCE_SCALE)
    return unit_count * (_RESOURCE_SCALE // amount) + remainder // amount


def _estimate_free(capacities: Sequence[float], total_free: float) -> list[float]:
    """Split `total_free` among nodes as evenly as their capacities allow. Ray gives only the total.

    >>> _estimate_free([8], 5), _estimate_free([4, 16], 17), _estimate_free([1, 1, 1], 1.5)
    ([5], [4, 13], [0, 0.5, 1])
    """
    free, reserved = list(capacities), sum(capacities) - total_free
    while reserved > 0:
        free[free.index(max(free))] -= min(reserved, 1)
        reserved -= 1
    return free


def _sum_resources(nodes: Sequence[Resources]) -> Resources:
    return Resources(sum(node.cpus for node in nodes), sum(node.gpus for node in nodes))


def _get_size_key(nodes: Sequence[Resources]) -> tuple[float, float]:
    total = _sum_resources(nodes)
    return total.gpus, total.cpus
