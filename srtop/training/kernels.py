"""The fastest int8 kernels of torch and ONNX Runtime, applied to torch tensors."""

from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from onnx import helper
from onnxruntime import InferenceSession
from torch import Tensor

from srtop.inference.backends.onnx_backend import open_session

INT8_MAX = 127
HAS_VNNI = bool(torch.cpu.get_capabilities().get("avx512_vnni"))
"""Without AVX-512 VNNI, torch has no fast int8 matrix multiplication."""

_NODE_OPTIONS: dict[str, dict[str, Any]] = {
    "QuantizeLinear": {"axis": 0},
    "Transpose": {},
    "MatMulIntegerToFloat": {"domain": "com.microsoft"},
}


def get_reduced_int8_max() -> int:
    """AVX2 adds two products in 16 bits, which cannot overflow if one operand has only 7 bits."""
    return INT8_MAX if HAS_VNNI else INT8_MAX // 2


def quantize_rows(matrix: Tensor, scales: Tensor) -> Tensor:
    """Divide the rows of `matrix` by `scales`, and round the result to int8."""
    zero_points = torch.zeros_like(scales, dtype=torch.int8)
    return _run_operator("QuantizeLinear", matrix, scales, zero_points)


def multiply_int8(left: Tensor, right: Tensor, reduced: Literal["left", "right"]) -> Tensor:
    """Return the fp32 product of two int8 matrices.

    Args:
        left: The left operand.
        right: The right operand.
        reduced: The operand whose magnitudes are at most `get_reduced_int8_max()`.
    """
    if HAS_VNNI:
        product = torch._int_mm(left, right)
        return product.view(torch.float32).copy_(product)  # In place, while it is in the cache.
    zero_point = torch.tensor(64 if reduced == "left" else 128, dtype=torch.uint8)
    unsigned_left, scale = _to_row_major(left).view(torch.uint8) + zero_point, torch.ones(1)
    return _run_operator(
        "MatMulIntegerToFloat", unsigned_left, _to_row_major(right), scale, scale, zero_point
    )


def _to_row_major(matrix: Tensor) -> Tensor:
    return matrix if matrix.is_contiguous() else _run_operator("Transpose", matrix.T)


def _run_operator(op_type: str, *inputs: Tensor) -> Tensor:
    feed = {str(index): tensor.detach().numpy() for index, tensor in enumerate(inputs)}
    dtypes = tuple(array.dtype for array in feed.values())
    session = _open_operator_session(op_type, dtypes, torch.get_num_threads())
    return torch.from_numpy(session.run(None, feed)[0])


@cache
def _open_operator_session(
    op_type: str, dtypes: tuple[np.dtype[Any], ...], threads: int
) -> InferenceSession:
    inputs = [
        helper.make_tensor_value_info(str(index), helper.np_dtype_to_tensor_dtype(dtype), None)
        for index, dtype in enumerate(dtypes)
    ]
    input_names = [value.name for value in inputs]
    node = helper.make_node(op_type, input_names, ["output"], **_NODE_OPTIONS[op_type])
    outputs = [helper.make_empty_tensor_value_info("output")]
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], op_type, inputs, outputs)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    return open_session(model.SerializeToString(), threads)
