"""Quantizes an ONNX graph's multiplications by weight matrices to int8.

ONNX Runtime's dynamic quantization computes one scale per activation tensor at run time. A parse
would then depend on the rest of its batch, and a drafted step on later steps. Here all scales are
static. A few of a Transformer's channels are far larger than the rest, so they are divided by a
smoothing factor that their weights are multiplied by (SmoothQuant, Xiao et al. 2023).
"""

import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, NDArray
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from srtop.inference.backends.onnx_backend import open_session
from srtop.inference.backends.protocol import FloatArray

type InputFeed = Mapping[str, NDArray[Any]]

SMOOTHING_EXPONENT = 0.75
"""A smoothing factor is this power of the ratio of a channel's maximum to the typical maximum."""
MIN_SMOOTHING_FACTOR = 3.0
"""Smoothing adds a node, so an activation is smoothed only if a channel has such a factor."""
RANGE_MARGIN = 1.1
"""The ratio of an activation's quantized range to its range on the samples."""
MIN_FP16_EMBEDDING_SIZE = 1_000_000
"""Embedding matrices with more elements are stored in fp16."""
_INT8_MAX = 127


def quantize_model(
    model: ir.Model, samples: Sequence[InputFeed], replica_inputs: Collection[str] = ()
) -> None:
    """Quantize a model in place.

    Args:
        model: An fp32 model whose constants are folded into initializers.
        samples: Representative inputs, from which the activations' scales are computed.
        replica_inputs: The inputs of a part of the graph that reuses another part's weights. Its
            activations get the scales of that part's, so that both give the same results.
    """
    graph = model.graph
    multiplications: dict[ir.Value, list[ir.Node]] = {}
    for node in list(graph):
        if node.op_type == "MatMul" and _get_constant(node.inputs[1]).ndim == 2:
            assert node.inputs[0] is not None
            multiplications.setdefault(node.inputs[0], []).append(node)
        elif node.op_type == "Gather":
            _convert_embedding_to_fp16(graph, node)
    RemoveUnusedNodesPass()(model)
    replicas = _find_dependent_values(graph, replica_inputs)
    ranges = _measure_ranges(
        model, [key for key in multiplications if key not in replicas], samples
    )
    ranges_by_weights = {_hash_weights(multiplications[key]): ranges[key] for key in ranges}
    for activation, nodes in multiplications.items():
        is_replica = activation in replicas
        extrema = ranges_by_weights[_hash_weights(nodes)] if is_replica else ranges[activation]
        _quantize_multiplications(graph, nodes, extrema)
    graph.opset_imports["com.microsoft"] = 1
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)


def _find_dependent_values(graph: ir.Graph, input_names: Collection[str]) -> set[ir.Value]:
    values = {value for value in graph.inputs if value.name in input_names}
    for node in graph:
        if not values.isdisjoint(node.inputs):
            values.update(node.outputs)
    return values


def _hash_weights(multiplications: Iterable[ir.Node]) -> int:
    return hash(frozenset(_get_constant(node.inputs[1]).tobytes() for node in multiplications))


def _measure_ranges(
    model: ir.Model, activations: list[ir.Value], samples: Iterable[InputFeed]
) -> dict[ir.Value, FloatArray]:
    """Return the activations' minima and maxima on `samples`, of shape [2, channel_count]."""
    outputs, names = model.graph.outputs, [activation.name for activation in activations]
    output_count = len(outputs)
    outputs.extend([activation for activation in activations if activation not in outputs])
    # External data has no 2 GiB limit, and is written and mapped without a copy in memory.
    with tempfile.TemporaryDirectory() as directory:
        ir.save(model, path := Path(directory, "fp32.onnx"), external_data="fp32.data")
        session = open_session(path, threads=1)
        by_sample = [list(map(_compute_extrema, session.run(names, feed))) for feed in samples]
        del session  # Windows cannot delete a mapped file.
    while len(outputs) > output_count:
        outputs.pop()
    by_activation = zip(activations, zip(*by_sample, strict=True), strict=True)
    return {activation: _compute_extrema(extrema) for activation, extrema in by_activation}


def _compute_extrema(vectors: Any) -> FloatArray:
    rows = np.reshape(vectors, (-1, np.shape(vectors)[-1]))
    return np.stack([rows.min(0, initial=-1e-6), rows.max(0, initial=1e-6)])


def _compute_smoothing_factors(extrema: FloatArray) -> FloatArray:
    """Return the divisor of every channel.

    >>> _compute_smoothing_factors(np.array([[0.0, -1.0, 0.0], [0.5, 1.0, 8.0]])).round(1)
    array([1. , 1. , 4.8])
    """
    abs_max = np.abs(extrema).max(0)
    typical_max = max(np.median(abs_max), abs_max.mean() / 4)  # After a ReLU the median may be 0.
    factors: FloatArray = (abs_max / typical_max).clip(min=1) ** SMOOTHING_EXPONENT
    return factors if factors.max() >= MIN_SMOOTHING_FACTOR else np.ones_like(factors)


def _compute_weight_scales(weight: FloatArray) -> FloatArray:
    """Return one scale per column, at which every weight and every adjacent sum fits in int8.

    The AVX2 kernel adds two adjacent products in 16 bits, which then cannot overflow.

    >>> _compute_weight_scales(np.array([[100.0, 100.0], [27.0, -254.0]]))
    array([1., 2.])
    """
    values = np.concatenate([weight, weight[:-1] + weight[1:]])
    scales: FloatArray = np.abs(values).max(0).clip(min=1e-12) / _INT8_MAX
    return scales


def _quantize_multiplications(
    graph: ir.Graph, multiplications: list[ir.Node], extrema: FloatArray
) -> None:
    """Replace `multiplications` of one activation, and their bias additions, by int8 nodes."""
    activation = multiplications[0].inputs[0]
    assert activation is not None
    name, factors = activation.name, _compute_smoothing_factors(extrema)
    extrema = RANGE_MARGIN * extrema / factors
    low, high = extrema.min(), extrema.max()
    scale = _add_constant(graph, f"{name}/scale", np.float32((high - low) / 255))
    zero_point = _add_constant(graph, f"{name}/zero", np.uint8(round(-low / (high - low) * 255)))
    if factors.max() > 1:
        inverse_factors = _add_constant(graph, f"{name}/smoothing", 1 / factors)
        activation = _insert_node(multiplications[0], "Mul", activation, inverse_factors)
    quantized = _insert_node(multiplications[0], "QuantizeLinear", activation, scale, zero_point)
    for node in multiplications:
        weight = _get_constant(node.inputs[1]) * factors[:, None]
        weight_scales = _compute_weight_scales(weight)
        int8_weight = np.rint(weight / weight_scales).astype(np.int8, order="C")
        last_node, bias = _find_bias(node, len(weight_scales))
        product = _insert_node(
            last_node,
            "MatMulIntegerToFloat",
            quantized,
            _add_constant(graph, f"{node.name}/weight", int8_weight),
            scale,
            _add_constant(graph, f"{node.name}/weight_scales", weight_scales),
            zero_point,
            None,
            bias,
            domain="com.microsoft",
        )
        _replace_node(graph, last_node, product)


def _find_bias(multiplication: ir.Node, size: int) -> tuple[ir.Node, ir.Value | None]:
    """Return a linear layer's last node, and its bias if it has one."""
    match multiplication.successors():
        case [node] if node.op_type == "Add" and _get_constant(node.inputs[1]).shape == (size,):
            return node, node.inputs[1]
    return multiplication, None


def _convert_embedding_to_fp16(graph: ir.Graph, gather: ir.Node) -> None:
    """The token embeddings would otherwise be most of the quantized model's size."""
    embeddings = _get_constant(gather.inputs[0])
    if embeddings.size > MIN_FP16_EMBEDDING_SIZE and embeddings.dtype == np.float32:
        fp16_embeddings = _add_constant(graph, f"{gather.name}/fp16", embeddings.astype(np.float16))
        axis = gather.attributes.get_int("axis", 0)
        vectors = _insert_node(gather, "Gather", fp16_embeddings, gather.inputs[1], axis=axis)
        _replace_node(graph, gather, _insert_node(gather, "Cast", vectors, to=ir.DataType.FLOAT))


def _get_constant(value: ir.Value | None) -> NDArray[Any]:
    """Return an initializer's array, or an empty array for any other value."""
    return np.empty(0) if value is None or value.const_value is None else value.const_value.numpy()


def _add_constant(graph: ir.Graph, name: str, array: ArrayLike) -> ir.Value:
    return ir.tape.Tape(graph).initializer(ir.tensor(np.asarray(array), name=name))


def _insert_node(
    successor: ir.Node, op_type: str, *inputs: ir.Value | None, domain: str = "", **attributes: Any
) -> ir.Value:
    successor.prepend(node := ir.node(op_type, inputs, attributes, domain=domain))
    return node.outputs[0]


def _replace_node(graph: ir.Graph, node: ir.Node, output: ir.Value) -> None:
    ir.convenience.replace_nodes_and_values(graph, node, [node], [], node.outputs, [output])
