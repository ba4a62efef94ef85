"""Commands that each run two processes on Ray, and the GPU reservations of those processes.

With SRTOP_TEST_SIMULATE_GPU=1, Ray's logical GPUs pass srtop's CUDA check, and their workers
compute on the CPU.
"""

import json
import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import requests
import yaml

from srtop.data.sample import SAMPLE
from tests.support.processes import SRTOP, TIMEOUT, run_srtop, to_set_options

SIMULATE_VARIABLE = "SRTOP_TEST_SIMULATE_GPU"
TEXT = "will it rain"


def get_hook_environment(records_directory):
    """Return the variables that make Ray's workers write to `records_directory`."""
    records_directory.mkdir(parents=True)
    paths = [Path(__file__).with_name("gpu_hook"), Path(__file__).parents[2]]
    paths += filter(None, [os.environ.get("PYTHONPATH")])
    return {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "SRTOP_TEST_GPU_RECORDS": str(records_directory),
    }


def pop_reservations():
    """Return and delete the records of the workers that have started since the last call."""
    reservations = []
    for path in Path(os.environ["SRTOP_TEST_GPU_RECORDS"]).glob("*.json"):
        used_cuda = path.with_suffix(".cuda").exists()
        reservations.append(json.loads(path.read_text()) | {"used_cuda": used_cuda})
        path.unlink()
    return reservations


def assert_gpu_is_shared(reservations):
    """Assert that two workers reserved the same fraction of one GPU, and return that fraction."""
    first, second = reservations
    assert first == second
    assert len(first["gpu"]) == 2, "expected a node id and one GPU id"
    assert 0 < first["fraction"] <= 0.5
    return first["fraction"]


def run_command(*arguments):
    process = run_srtop(*arguments)
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_batch(directory, model, *options):
    """Parse enough rows for two parsers, and return the root intents."""
    source, output = directory / "rows.parquet", directory / "parsed"
    pq.write_table(pa.table({"text": [TEXT] * 2048}), source)
    run_command("batch", "--model", model, "--input", source, "--output", output, *options)
    return pq.read_table(output)["root_intent"].to_pylist()


def run_tune(directory, settings, *options):
    """Run a sweep of two trials into `directory`/tuned, and return their states."""
    options = ["--out", directory / "tuned", "--trials=2", *to_set_options(settings), *options]
    summary = json.loads(run_command("tune", "--data", SAMPLE, "--json", *options))
    return [trial["state"] for trial in summary["trials"] if trial["state"] != "waiting"]


def write_grid(directory, settings):
    content = {"data": str(SAMPLE), "split": "valid", "datasets": {"sample": {}}, "seeds": [1, 2]}
    (file := directory / "grid.yaml").write_text(yaml.safe_dump(content | {"settings": settings}))
    return file


def run_grid(directory, settings, *options):
    """Run a grid of two seeds into `directory`/runs, and return their records."""
    run_command("grid", write_grid(directory, settings), "--out", directory / "runs", *options)
    return [json.loads(path.read_text()) for path in directory.glob("runs/*/valid.json")]


def run_serve(model, *options):
    """Start two replicas, and return the root intent of one request."""
    command = [*SRTOP, "serve", "--model", model, "--port=0", "--min-replicas=2", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            with requests.Session() as session:
                session.trust_env = False
                response = session.post(f"{url}/parse", json={"text": TEXT}, timeout=TIMEOUT)
            return response.json()["intent"]["name"]
        finally:
            server.terminate()
