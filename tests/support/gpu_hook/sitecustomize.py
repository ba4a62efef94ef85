"""Python imports this at startup if its directory is on PYTHONPATH. See `tests.support.gpus`.

In a Ray worker, it makes `check_reserved_gpu` record the worker's reservation. A worker with a
fraction of a GPU then waits for a second one, which proves that the two run concurrently.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

BARRIER_TIMEOUT = 300


def install_hook(directory):
    import ray

    from srtop.cluster import resources

    check_reserved_gpu = resources.check_reserved_gpu
    is_simulated = bool(os.environ.get("SRTOP_TEST_SIMULATE_GPU"))

    def record_cuda_use():
        while not sys.modules["torch"].cuda.memory_allocated():
            time.sleep(0.05)
        (directory / f"{os.getpid()}.cuda").touch()

    def record_reservation():
        check_reserved_gpu()
        context = ray.get_runtime_context()
        gpu = [context.get_node_id(), *map(str, ray.get_gpu_ids())]
        record = {"gpu": gpu, "fraction": context.get_assigned_resources().get("GPU", 0)}
        (directory / f"{os.getpid()}.json").write_text(json.dumps(record))
        if not is_simulated:
            threading.Thread(target=record_cuda_use, daemon=True).start()
        deadline = time.monotonic() + BARRIER_TIMEOUT
        while 0 < record["fraction"] < 1 and len(list(directory.glob("*.json"))) < 2:
            assert time.monotonic() < deadline, "no second worker started"
            time.sleep(0.1)

    resources.check_reserved_gpu = record_reservation
    if is_simulated:
        resources._get_gpu_memory = lambda: 24 << 30


if sys.argv and sys.argv[0].endswith("default_worker.py"):
    install_hook(Path(os.environ["SRTOP_TEST_GPU_RECORDS"]))
