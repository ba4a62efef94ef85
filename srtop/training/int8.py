"""Linear layers that train with int8 matrix multiplications on a CPU.

Weights and gradients stay in fp32. Quantization adds far less noise to a gradient than dropout.
"""

from typing import Any

import torch
from torch import Tensor, nn

from srtop.training.kernels import INT8_MAX, get_reduced_int8_max, multiply_int8, quantize_rows

MIN_FEATURE_COUNT = 768
"""At MiniLM's 384 features, quantization takes as much time as it saves."""
OUTLIER_COUNT = 8
"""The number of input features that are multiplied in fp32, because they are far the largest."""

_EPSILON = 1e-20


class Int8Linear(nn.Linear):
    """In evaluation mode it is an ordinary linear layer."""

    weight_scales: Tensor

    def update_scales(self) -> None:
        """Fit `weight_scales` to the current weight. Values that later exceed them are clipped."""
        self.weight_scales = _compute_abs_max(self.weight.detach(), axis=1) / get_reduced_int8_max()

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        rows = input.flatten(0, -2)
        output: Tensor = _Int8LinearFunction.apply(rows, self.weight, self.weight_scales, self.bias)
        return output.view(*input.shape[:-1], -1)


def convert_linear_layers(module: nn.Module) -> list[Int8Linear]:
    """Convert the wide linear layers of `module` to `Int8Linear` in place, and return them."""
    for layer in module.modules():
        is_wide = type(layer) is nn.Linear and min(layer.weight.shape) >= MIN_FEATURE_COUNT
        if is_wide and layer.bias is not None:
            layer.__class__ = Int8Linear
    int8_layers = [layer for layer in module.modules() if isinstance(layer, Int8Linear)]
    for layer in int8_layers:
        layer.update_scales()
    return int8_layers


class _Int8LinearFunction(torch.autograd.Function):
    """Quantizes every operand with one scale per row or per column.

    Scales factor out of a multiplication unless they vary along the contracted axis. Those that do
    are multiplied into the other operand before it is quantized.
    """

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)  # type: ignore[untyped-decorator]
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, weight_scales: Tensor, bias: Tensor
    ) -> Tensor:
        magnitudes = rows.abs()
        outliers = magnitudes.amax(0).topk(OUTLIER_COUNT).indices
        row_scales = magnitudes.index_fill_(1, outliers, 0).amax(1).clamp_(min=_EPSILON) / INT8_MAX
        int8_rows = quantize_rows(rows, row_scales).index_fill_(1, outliers, 0)
        int8_weight, fp32_rows = (
            quantize_rows(weight, weight_scales),
            rows.index_select(1, outliers),
        )
        ctx.save_for_backward(
            int8_rows, row_scales, int8_weight, weight_scales, outliers, fp32_rows
        )

        output = multiply_int8(int8_rows, int8_weight.T, reduced="right").mul_(weight_scales)
        torch.addcmul(bias, output, row_scales[:, None], out=output)
        return output.addmm_(fp32_rows, weight.index_select(1, outliers).T)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor, Tensor, None, Tensor]:
        int8_rows, row_scales, int8_weight, weight_scales, outliers, fp32_rows = ctx.saved_tensors
        (grad_output,) = grad_outputs
        grad_bias, grad_outliers = grad_output.sum(0), fp32_rows.T @ grad_output

        scaled = grad_output * weight_scales
        scales = _compute_abs_max(scaled, axis=1) / INT8_MAX
        grad_rows = multiply_int8(quantize_rows(scaled, scales), int8_weight, reduced="right")
        grad_rows.mul_(scales[:, None])

        torch.mul(grad_output, row_scales[:, None], out=scaled)
        scales = _compute_abs_max(scaled, axis=0) / get_reduced_int8_max()
        int8_grad_output = quantize_rows(scaled.mul_(1 / scales), torch.ones(1))
        grad_weight = multiply_int8(int8_grad_output.T, int8_rows, reduced="left")
        grad_weight.mul_(scales[:, None]).index_copy_(1, outliers, grad_outliers.T)
        return grad_rows, grad_weight, None, grad_bias


def _compute_abs_max(matrix: Tensor, axis: int) -> Tensor:
    return torch.maximum(matrix.amax(axis), -matrix.amin(axis)).clamp_(min=_EPSILON)
