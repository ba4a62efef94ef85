import os
import threading

import pytest
import torch
from torch import distributed

from tests.support.training import build_trainer


def compute_gradients(settings):
    """Return those of an odd-sized batch, and of one that leaves a second worker no example."""
    trainer, batches, context = build_trainer(settings | {"dropout": 0, "mixed_precision": False})
    for module in context.network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    gradients = []
    for batch_size in (7, 1):
        trainer.compute_gradients(*trainer.collate_shard(batches[0][:batch_size]))
        gradients += [weight.grad.clone() for weight in trainer.weights if weight.grad is not None]
    return gradients


def run_worker(rank, all_settings, directory):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", f"file://{directory}/group", rank=rank, world_size=2)
    torch.save(list(map(compute_gradients, all_settings)), directory / f"{rank}.pt")
    distributed.destroy_process_group()


def test_two_workers_compute_the_gradients_of_one(tiny_settings, tmp_path):
    variants = [
        {},
        {"system": "bottom-up", "encoder_layers": 1, "fine_tune": False, "draft": False},
        {"preset": "rnng", "stack_lstm": False, "decoder_layers": 1},  # It has unused parameters.
    ]
    all_settings = [tiny_settings | variant for variant in variants]
    context = torch.multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.training"])  # The workers share its imports.
    torch.multiprocessing.start_processes(
        run_worker, (all_settings, tmp_path), nprocs=2, start_method="forkserver"
    )
    expected = list(map(compute_gradients, all_settings))
    for rank in range(2):
        actual = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("clip_norm", "is_clipped"), [(0.5, True), (1e6, False), (None, False)])
def test_the_optimizer_receives_clipped_gradients(tiny_settings, clip_norm, is_clipped):
    trainer, batches, _ = build_trainer(tiny_settings | {"clip_norm": clip_norm})
    list(trainer.train_batches(batches[:1], completed_steps=0, total_steps=10))
    first_moments = [trainer.optimizer.state[weight]["exp_avg"] for weight in trainer.weights]
    norm = float(torch.nn.utils.get_total_norm(first_moments)) / (1 - 0.9)
    assert norm == pytest.approx(0.5, rel=1e-4) if is_clipped else norm > 1


def test_batches_are_collated_in_order_on_another_thread(tiny_settings):
    trainer, batches, _ = build_trainer(tiny_settings)
    collate, calls = trainer.collate, []

    def record_call(examples):
        calls.append((examples, threading.current_thread()))
        return collate(examples)

    trainer.collate = record_call
    assert len(list(trainer.train_batches(batches[:3], completed_steps=0, total_steps=3))) == 3
    collated, threads = zip(*calls, strict=True)
    assert list(collated) == batches[:3]
    assert not any(thread.is_alive() for thread in threads)


def test_the_learning_rate_follows_the_schedule_across_epochs(tiny_settings):
    trainer, batches, _ = build_trainer(tiny_settings | {"warmup_steps": 2, "decoder_rate": 0.01})
    rates = []
    trainer.optimizer.register_step_pre_hook(
        lambda optimizer, *_: rates.append(optimizer.param_groups[-1]["lr"])
    )
    for completed_steps in (0, 3):
        list(trainer.train_batches(batches[:3], completed_steps, total_steps=6))
    assert rates == pytest.approx([0.005, 0.01, 0.008, 0.006, 0.004, 0.002])
