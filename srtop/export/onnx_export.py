"""Exports a trained Stack-Transformer as int8 ONNX graphs: encoder, decoder and decoder step."""

import logging
import sys
import tempfile
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.optimizer import optimize_ir
from torch import Tensor, nn
from transformers import AttentionInterface

from srtop.artifact.manifest import DECODER_GRAPH, ENCODER_GRAPH, STEP_GRAPH
from srtop.export.quantization import quantize_model
from srtop.inference.backends.onnx_backend import EXTERNAL_DATA_SUFFIX
from srtop.model.encoder import TRANSFORMER_OPTIONS, TransformerEncoder
from srtop.model.layers import merge_last_axes
from srtop.model.stack_transformer import StackTransformer

SAMPLE_BATCH_COUNT, SAMPLE_BATCH_SIZE = 32, 4
"""The training examples that the int8 scales are computed from."""
MAX_EMBEDDED_WEIGHT_BYTES = 1 << 30
"""Larger weights go to an external data file, because an ONNX file is limited to 2 GiB."""
OPSET_VERSION = 23
"""The first with the Attention operator."""

log = logging.getLogger(__name__)


class EncoderAndDecoder(nn.Module):
    """All graphs as unconnected parts of one, so that the exporter is set up only once."""

    def __init__(self, network: StackTransformer) -> None:
        super().__init__()
        self.network = network
        layers = range(len(network.decoder_layers))
        cache = ["reduce_counts", *(f"{kind}_{i}" for i in layers for kind in ("keys", "values"))]
        self.signatures = {
            ENCODER_GRAPH: (["input_ids", "word_ids"], ["words", "drafts", "features"]),
            DECODER_GRAPH: (["decoder_words", "steps", "legal"], ["log_probs"]),
            STEP_GRAPH: (
                ["beam_words", "beam_steps", "beam_legal", "step_index", *cache],
                ["beam_log_probs", *(f"next_{name}" for name in cache)],
            ),
        }
        """The names of a graph's inputs and outputs. The ONNX backend relies on their order."""
        self.input_names = [name for names, _ in self.signatures.values() for name in names]
        self.output_names = [name for _, names in self.signatures.values() for name in names]

    def build_inputs(
        self, input_ids: Tensor, word_ids: Tensor, steps: Tensor, legal: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the arguments of `forward`. Those of the decoder step only have valid shapes."""
        words = self.encode(input_ids, word_ids)[0]
        beam = words.clone(), steps[:, :2].clone(), legal[:, :2].clone(), torch.tensor([1])
        _, *cache = self.network.decode_step(*beam, *self.network.create_cache(*beam[:2]))
        return input_ids, word_ids, words, steps, legal, *beam, *cache

    def encode(self, input_ids: Tensor, word_ids: Tensor) -> tuple[Tensor, ...]:
        features = self.network.word_encoder(input_ids, word_ids)
        return *self.network.encode(features, word_ids), features

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return (
            *self.encode(*inputs[:2]),
            self.network.decode(*inputs[2:5]),
            *self.network.decode_step(*inputs[5:]),
        )


@torch.no_grad()
def export_graphs(
    network: StackTransformer, samples: Sequence[Sequence[Tensor]]
) -> dict[str, bytes]:
    """Return the int8 graphs' files by name, or no files if the encoder cannot be exported.

    A model without graphs runs in torch, so a failure here is a warning and loses no training.

    Args:
        network: A trained Stack-Transformer on the CPU.
        samples: Representative batches of two or more examples, as `input_ids`, `word_ids`,
            `steps` and `legal`.
    """
    try:
        return _export_int8_graphs(EncoderAndDecoder(network).eval(), samples)
    except Exception as error:  # An arbitrary encoder can fail in torch, ONNX or ONNX Runtime.
        log.warning(
            "The network cannot be exported to ONNX, so the model will parse in torch, which is "
            "slower on a CPU. To avoid that, train with another encoder. Cause: %s: %s",
            type(error).__name__,
            str(error).strip().partition("\n")[0],
        )
        return {}


def _export_int8_graphs(
    module: EncoderAndDecoder, samples: Sequence[Sequence[Tensor]]
) -> dict[str, bytes]:
    inputs = [module.build_inputs(*sample) for sample in samples]
    model = export_fp32_model(module, inputs[0])
    feeds = [
        dict(zip(module.input_names, map(Tensor.numpy, batch), strict=True)) for batch in inputs
    ]
    quantize_model(model, feeds, replica_inputs=module.signatures[STEP_GRAPH][0])
    files: dict[str, bytes] = {}
    for file_name, (input_names, output_names) in module.signatures.items():
        graph = ir.convenience.extract(model.graph, input_names, output_names)
        files |= _serialize_model(ir.Model(graph, ir_version=model.ir_version), file_name)
    return files


def export_fp32_model(module: EncoderAndDecoder, inputs: tuple[Tensor, ...]) -> ir.Model:
    """Trace `module` on `inputs`. The result accepts any batch size and any lengths."""
    dynamic_axes = tuple(
        dict.fromkeys(_get_dynamic_axes(name), torch.export.Dim.DYNAMIC)
        for name in module.input_names
    )
    with _use_attention_operator(module.network.word_encoder):
        exported = torch.export.export(module, (inputs,), dynamic_shapes=[dynamic_axes])
    # The exporter logs that it skips torchvision's operators, which no text encoder has.
    logging.getLogger("torch.onnx._internal.exporter._registration").addFilter(_is_relevant)
    program = torch.onnx.export(
        exported,
        input_names=module.input_names,
        output_names=module.output_names,
        opset_version=OPSET_VERSION,
        dynamo=True,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    # With the default size limits, weights that are computed from embeddings would not be folded.
    optimize_ir(program.model, input_size_limit=sys.maxsize, output_size_limit=sys.maxsize)
    _bypass_identity_reshapes(program.model.graph)
    ClearMetadataAndDocStringPass()(program.model)  # Stack traces name this machine's paths.
    return program.model


def _get_dynamic_axes(input_name: str) -> list[int]:
    if input_name.startswith(("keys", "values")):
        return [0, 1, 3]
    return {"step_index": [], "reduce_counts": [0, 1, 2]}.get(input_name, [0, 1])


def _bypass_identity_reshapes(graph: ir.Graph) -> None:
    """Skip chains of Reshape nodes that restore a shape, such as those around an Attention node."""
    for node in graph:
        source, output = node, node.outputs[0]
        if output.is_graph_output():
            continue
        while source.op_type == "Reshape" and (value := source.inputs[0]) is not None:
            if output.shape and value.shape == output.shape and not output.shape.has_unknown_dim():
                ir.convenience.replace_all_uses_with(output, value)
                break
            if (producer := value.producer()) is None:
                break
            source = producer


@contextmanager
def _use_attention_operator(encoder: nn.Module) -> Generator[None]:
    """Switch `encoder` to an attention function that is exported as one Attention node."""
    assert isinstance(encoder, TransformerEncoder)
    AttentionInterface.register("onnx", _compute_attention)
    with suppress(ValueError):  # DeBERTa and MPNet have only their own attention.
        encoder.pretrained.set_attn_implementation("onnx" if encoder.is_bert else "sdpa")
    try:
        yield
    finally:
        encoder.pretrained.set_attn_implementation(TRANSFORMER_OPTIONS["attn_implementation"])


def _compute_attention(
    module: nn.Module,
    query: Tensor,  # [batch_size, head_count, sequence_length, head_size], like the next two
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor,
    scaling: float,
    **unused_options: Any,
) -> tuple[Tensor, None]:
    """Let the Attention operator split the heads, so that the model's own transposes cancel."""
    _, head_count, _, head_size = query.shape
    query, key, value = (
        merge_last_axes(tensor.transpose(1, 2), head_count * head_size)
        for tensor in (query, key, value)
    )
    output, *_ = torch.onnx.ops.attention(
        query,
        key,
        value,
        attention_mask,
        q_num_heads=head_count,
        kv_num_heads=head_count,
        scale=scaling,
    )
    return output, None


def _is_relevant(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith("torchvision is not installed")


def _serialize_model(model: ir.Model, file_name: str) -> dict[str, bytes]:
    initializers = model.graph.initializers
    for name in sorted(initializers):  # `extract` leaves them in an order that differs by run.
        initializers[name] = initializers.pop(name)
    tensors = [value.const_value for value in initializers.values()]
    is_large = sum(tensor.nbytes for tensor in tensors if tensor) > MAX_EMBEDDED_WEIGHT_BYTES
    external_data = file_name + EXTERNAL_DATA_SUFFIX if is_large else None
    with tempfile.TemporaryDirectory() as directory:
        ir.save(model, Path(directory, file_name), external_data=external_data)
        return {path.name: path.read_bytes() for path in sorted(Path(directory).iterdir())}
