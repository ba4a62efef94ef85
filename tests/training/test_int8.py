import copy

import pytest
import torch
from torch import nn

from srtop.training import int8, kernels
from srtop.training.int8 import Int8Linear, convert_linear_layers
from srtop.training.trainer import INT8_RESCALE_INTERVAL
from tests.support.training import build_trainer


@pytest.fixture(autouse=True, params=["torch", "onnxruntime"])
def kernel(request, monkeypatch):
    if request.param == "torch" and not kernels.HAS_VNNI:
        pytest.skip("This CPU has no VNNI.")
    monkeypatch.setattr(kernels, "HAS_VNNI", request.param == "torch")


def build_layers():
    torch.manual_seed(0)
    fp32 = nn.Linear(768, 800)
    convert_linear_layers(quantized := copy.deepcopy(fp32))
    return fp32, quantized


def run_step(layer, rows, gradient):
    output = layer(rows := rows.clone().requires_grad_())
    output.backward(gradient)
    return output.detach(), rows.grad, layer.weight.grad, layer.bias.grad


def measure_errors(rows, gradient):
    fp32, quantized = (run_step(layer, rows, gradient) for layer in build_layers())
    return [float((a - b).norm() / a.norm()) for a, b in zip(fp32, quantized, strict=True)]


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (32, 11)])
def test_the_output_and_the_gradients_are_close_to_those_of_fp32(shape):
    torch.manual_seed(1)
    scales = 10 ** (-4 * torch.rand(*shape, 1))  # Gradients vary by orders of magnitude.
    assert (
        0 < max(measure_errors(torch.randn(*shape, 768), scales * torch.randn(*shape, 800))) < 0.05
    )


def test_outlier_features_do_not_reduce_the_precision_of_the_others():
    torch.manual_seed(1)
    rows, (fp32, quantized) = torch.randn(4, 9, 768), build_layers()
    rows[..., [77, 588]] += 100
    difference = (quantized(rows) - fp32(rows)).std()
    assert difference < 0.03 * fp32(rows).std((0, 1)).mean()


@pytest.mark.parametrize("sign", [1, -1])
def test_sums_of_extreme_values_do_not_overflow(sign):
    assert max(measure_errors(sign * torch.ones(4, 9, 768), torch.ones(4, 9, 800))[2:]) < 0.01


def test_zero_inputs_have_zero_gradients():
    _, quantized = build_layers()
    output, *gradients = run_step(quantized, torch.zeros(2, 3, 768), torch.zeros(2, 3, 800))
    assert torch.equal(output[0, 0], quantized.bias)
    assert not any(gradient.any() for gradient in gradients)


def test_only_wide_layers_are_quantized_and_only_in_training():
    (fp32, quantized), rows = build_layers(), torch.randn(2, 3, 768)
    assert not torch.equal(quantized(rows), fp32(rows))
    assert torch.equal(quantized.eval()(rows), fp32(rows))
    convert_linear_layers(narrow := nn.Linear(384, 1536))
    assert not isinstance(narrow, Int8Linear)


def test_autocast_changes_nothing():
    (_, quantized), rows = build_layers(), torch.randn(2, 3, 768).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        output = quantized(rows)
    assert torch.equal(output, quantized(rows.float()))


@pytest.fixture
def build_int8_trainer(tiny_settings, monkeypatch):
    monkeypatch.setattr(int8, "MIN_FEATURE_COUNT", 64)
    monkeypatch.setattr("srtop.training.trainer.prefers_int8", lambda device: True)
    return lambda **settings: build_trainer(tiny_settings | settings)[:2]


def test_the_scales_follow_a_growing_weight(build_int8_trainer):
    trainer, batches = build_int8_trainer()
    layer, batches = trainer.int8_layers[0], batches[:1] * (INT8_RESCALE_INTERVAL + 1)
    losses = trainer.train_batches(batches, completed_steps=5, total_steps=100)
    next(losses)
    layer.weight.data *= 3
    list(losses)
    rows = torch.randn(9, layer.in_features)
    quantized, fp32 = layer.train()(rows), layer.eval()(rows)
    assert (quantized - fp32).norm() < 0.05 * fp32.norm()


def test_a_network_learns_in_int8_as_in_fp32(build_int8_trainer):
    def compute_losses(mixed_precision):
        trainer, batches = build_int8_trainer(mixed_precision=mixed_precision)
        return list(trainer.train_batches(batches[:20], completed_steps=0, total_steps=20))

    quantized, fp32 = compute_losses(True), compute_losses(False)
    assert quantized != fp32
    assert quantized == pytest.approx(fp32, rel=0.05)
