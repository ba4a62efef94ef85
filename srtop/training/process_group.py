"""The torch process group of data-parallel training."""

from collections.abc import Generator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

from srtop.errors import SrtopError

_TIMEOUT = timedelta(minutes=30)


def init_file_process_group(path: str, rank: int, world_size: int, device: torch.device) -> None:
    """Join a process group whose workers, all on this machine, rendezvous through a file.

    Args:
        path: A file that no earlier process group has used.
        rank: This worker's index.
        world_size: The number of workers.
        device: This worker's device, which selects NCCL or Gloo.
    """
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = distributed.get_default_backend_for_device(device)
    distributed.init_process_group(backend, f"file://{path}", _TIMEOUT, world_size, rank)


def broadcast_object[T](value: T) -> T:
    """Return the first worker's `value` on every worker."""
    values = [value]
    if distributed.is_initialized():
        distributed.broadcast_object_list(values, src=0)
    return values[0]


@contextmanager
def synchronize_errors() -> Generator[None]:
    """Raise one worker's SrtopError or OSError on all workers, at the end of the block.

    Otherwise the other workers would wait for it in their next collective operation.
    """
    if not distributed.is_initialized():
        yield
        return
    local_error = None
    try:
        yield
    except (SrtopError, OSError) as error:
        local_error = error
    errors: list[Exception | None] = [None] * distributed.get_world_size()
    distributed.all_gather_object(errors, local_error)
    if first_error := next(filter(None, errors), None):
        raise first_error
