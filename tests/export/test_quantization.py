import numpy as np
import onnx_ir as ir

from srtop.export import quantization
from srtop.inference.backends.onnx_backend import open_session


def measure_int8_error(inputs, weight, may_overflow=False):
    """Return the largest error of the quantized product, relative to its largest value."""
    activation = ir.val("inputs", ir.DataType.FLOAT, inputs.shape)
    initializer = ir.val("weight", const_value=ir.tensor(weight))
    node = ir.node(
        "MatMul", [activation, initializer], outputs=[ir.val("product", activation.dtype)]
    )
    graph = ir.Graph(
        [activation],
        node.outputs,
        nodes=[node],
        initializers=[initializer],
        opset_imports={"": 23},
        name="product",
    )
    quantization.quantize_model(model := ir.Model(graph, ir_version=10), [{"inputs": inputs}])
    assert graph[-1].op_type == "MatMulIntegerToFloat"
    session = open_session(ir.to_proto(model).SerializeToString(), 1, may_overflow)
    (actual,), expected = session.run(None, {"inputs": inputs}), inputs @ weight
    return abs(actual - expected).max() / abs(expected).max()


def generate_extreme_operands():
    """Return inputs at the top of their range, and weights that all have the same magnitude."""
    weight = np.random.default_rng(0).choice(np.float32([1, 1, 1, -1]), (64, 32))
    return np.ones((7, 64), np.float32), weight


def test_the_fastest_kernel_does_not_overflow():
    assert measure_int8_error(*generate_extreme_operands()) < 0.02


def test_weights_that_may_overflow_use_a_kernel_that_does_not(monkeypatch):
    monkeypatch.setattr(
        quantization, "_compute_weight_scales", lambda weight: abs(weight).max(0) / 127
    )
    assert measure_int8_error(*generate_extreme_operands(), may_overflow=True) < 0.02


def test_an_outlier_channel_does_not_reduce_the_precision_of_the_others():
    inputs, weight = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32)
    inputs[:, 5] *= 200
    weight[5] /= 200
    assert measure_int8_error(inputs, weight) < 0.05
