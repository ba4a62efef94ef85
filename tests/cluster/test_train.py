"""Ray Train on one embedded Ray. A driver in a sandbox runs every scenario, under strace.

The driver imports Ray before srtop starts it. Its node declares a GPU that torch cannot use, as on
Apple Silicon or with an outdated NVIDIA driver.
"""

import json
import os
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import ray

import srtop
from srtop.cluster.resources import check_reserved_gpu
from srtop.cluster.session import open_ray_session
from srtop.config import load_config
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError, TransientStorageError
from srtop.training.job import TrainingJob
from tests.support.processes import find_processes, wait_until
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.ray

LOOPBACK_ADDRESSES = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
STRACE = ["strace", "-f", "--seccomp-bpf", "-qq", "-yy", "-o", "trace"]
STRACE += ["-e", "trace=connect,sendto,sendmmsg,listen"]


def run_scenarios(settings):
    from srtop.cluster.train import train_on_ray

    def create_job(name, **overrides):
        config = load_config(None, settings | overrides)
        return TrainingJob(config, DataSelection(str(SAMPLE), ("weather",)), os.path.abspath(name))

    def train_and_kill_a_worker():
        progress_log, snapshots = [], []

        def kill_a_worker_once(progress):
            progress_log.append(progress._asdict())
            if progress.exact_match is not None and progress.epoch == 3 and not snapshots:
                # The report of epoch 2 returned, so the controller had received that of epoch 1.
                path = Path("model.checkpoints/checkpoint_manager_snapshot.json")
                snapshots.append(wait_until(lambda: path.exists() and path.read_text()))
                find_processes(psutil.Process(), "ray::RayTrainWorker")[-1].kill()

        job = create_job("model", epochs=6, polish_epochs=2, self_training_rounds=1)
        traffic = Path("traffic.txt").absolute()
        traffic.write_text("\n".join(row.text for row in job.data.load_split("test")))
        job = replace(job, unlabelled=str(traffic))
        summary = train_on_ray(job, 2, kill_a_worker_once)
        return {"summary": summary, "progress": progress_log, "snapshot": json.loads(snapshots[0])}

    def train_through_an_outage_and_interrupt():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        progress_log, driver_pid = [], os.getpid()

        class JobWithOutage(TrainingJob):
            @property
            def checkpoint_directory(self):
                if os.getpid() != driver_pid and not (marker := Path("outage")).exists():
                    marker.touch()
                    raise TransientStorageError("S3 answered 503.")
                return f"{self.output_directory}.checkpoints"

        def interrupt_once(progress):
            if not progress_log:
                progress_log.append(progress)
                os.kill(os.getpid(), signal.SIGINT)

        job = JobWithOutage(**vars(create_job("interrupted", epochs=10_000)))
        with pytest.raises(KeyboardInterrupt):
            train_on_ray(job, None, interrupt_once)
        wait_until(lambda: ray.available_resources().get("CPU") == 2, timeout=60)
        return signal.getsignal(signal.SIGINT) is signal.default_int_handler

    with open_ray_session(cpus=2):
        with pytest.raises(SrtopError) as too_many_workers:
            train_on_ray(create_job("unused"), 3)
        with pytest.raises(SrtopError) as unusable_gpu:
            ray.get(ray.remote(num_gpus=1, max_calls=1)(check_reserved_gpu).remote())
        return {
            "too_many_workers": str(too_many_workers.value),
            "unusable_gpu": str(unusable_gpu.value),
            **train_and_kill_a_worker(),
            "is_sigint_handler_restored": train_through_an_outage_and_interrupt(),
            "monitor_count": len(find_processes(psutil.Process(), "monitor.py")),
        }


@pytest.fixture(scope="module")
def run(tiny_settings, tmp_path_factory):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    home = tmp_path_factory.mktemp("train")
    unusable_gpu = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', "CUDA_VISIBLE_DEVICES": "99"}
    with Sandbox(home, OMP_NUM_THREADS="1", **unusable_gpu) as sandbox:
        del sandbox.environment["HF_HUB_OFFLINE"]
        results, stdout, stderr = sandbox.call(run_scenarios, tiny_settings, prefix=STRACE)
        leftovers = sandbox.init.children() + re.findall("srtop-.*", sandbox.run("ls", "/mnt"))
    return SimpleNamespace(home=home, stdout=stdout, stderr=stderr, leftovers=leftovers, **results)


def test_a_killed_worker_restarts_from_the_last_checkpoint(run):
    checkpoint_steps = [entry["step"] for entry in run.progress if entry["exact_match"] is not None]
    assert run.summary["resumed_from_step"] in checkpoint_steps[2:-1]
    assert len(checkpoint_steps) == len(set(checkpoint_steps)), "a stored epoch was trained again"
    assert run.progress[-1]["step"] == run.progress[-1]["steps"] == run.summary["steps"]
    assert srtop.load(run.home / "model").parse("will it rain").intent.name == "GET_WEATHER"
    assert not (run.home / "model.checkpoints").exists()


def test_two_workers_self_train(run):
    assert run.summary["workers"] == 2
    assert run.summary["pseudo_labelled_rows"] > 0


def test_ray_train_receives_each_epochs_metrics_and_checkpoint(run):
    first_report = run.snapshot["checkpoint_results"][0]
    first_epoch = next(entry for entry in run.progress if entry["exact_match"] is not None)
    assert first_report["checkpoint_dir_name"].endswith("epoch-1")
    for name in ("epoch", "step", "loss", "exact_match"):
        assert first_report["metrics"][name] == first_epoch[name]


def test_a_storage_outage_restarts_the_worker_as_a_crash_does(run):
    assert (run.home / "outage").exists()
    assert run.stderr.count("Restarting from the last checkpoint") == 2


def test_ctrl_c_raises_frees_the_cpus_and_restores_the_handler(run):
    assert run.is_sigint_handler_restored


def test_bad_data_fails_before_ray_starts(tiny_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "unusable://")  # Opening a session would raise another error.
    with pytest.raises(SrtopError, match="nowhere"):
        srtop.train(tmp_path / "nowhere", tmp_path / "model", **tiny_settings)
    assert os.listdir(tmp_path) == []


def test_more_workers_than_cpus_fail_and_leave_nothing(run):
    assert "at most 2 CPUs, on 1 node" in run.too_many_workers
    assert list(run.home.glob("unused*")) == []


def test_a_gpu_without_cuda_is_reported_and_never_reserved(run):
    assert run.stderr.count("torch cannot use the GPUs") == 1
    assert (run.summary["workers"], run.summary["device"]) == (2, "cpu")
    assert "reserved a GPU, but torch cannot use CUDA" in run.unusable_gpu


def test_the_embedded_ray_uses_only_loopback(run):
    trace = (run.home / "trace").read_text()
    contacted = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    listening = set(re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?([\w.:]+)\]?:\d+\]>", trace))
    assert contacted and contacted <= LOOPBACK_ADDRESSES
    assert listening and listening <= LOOPBACK_ADDRESSES
    assert "htons(53)" not in trace, "a name was looked up in the DNS"


def test_the_embedded_ray_has_no_autoscaler_prints_nothing_and_leaves_nothing(run):
    assert (run.monitor_count, run.stdout, run.leftovers) == (0, "", [])
    assert not (run.home / ".ray").exists()
