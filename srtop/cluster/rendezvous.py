"""Selects how Ray Train's workers form a torch process group.

torch's default rendezvous is an unauthenticated port on every interface, which also looks its
clients up in the DNS. The workers of an embedded Ray rendezvous through a file instead.
"""

import uuid
from dataclasses import dataclass
from typing import Any

import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero

from srtop.cluster.embedded import get_embedded_directory


class _SingleNodeBackend(Backend):  # type: ignore[misc]
    share_cuda_visible_devices = True  # NCCL needs it for direct transfers between GPUs.


@dataclass
class _SingleNodeConfig(BackendConfig):  # type: ignore[misc]
    """Leaves the process group to the train function, so Ray's controller imports no torch."""

    backend: str | None = None  # TorchTrainer assigns it.

    @property
    def backend_cls(self) -> type[Backend]:
        return _SingleNodeBackend


def get_torch_config(worker_count: int) -> Any:
    """Return TorchTrainer's `torch_config`: None, the default, for several workers on a cluster."""
    return _SingleNodeConfig() if worker_count == 1 or get_embedded_directory() else None


def join_embedded_process_group() -> None:
    """Form the process group of an embedded Ray's workers. Call this in the train function."""
    context, directory = ray.train.get_context(), get_embedded_directory()
    if directory and context.get_world_size() > 1:
        from ray.train.torch import get_device

        from srtop.training.process_group import init_file_process_group

        path = broadcast_from_rank_zero(f"{directory}/rendezvous-{uuid.uuid4().hex}")
        init_file_process_group(
            path, context.get_world_rank(), context.get_world_size(), get_device()
        )
