"""Replays a function's GPU work as one CUDA graph.

For a batch of a few utterances, launching the kernels takes longer than running them.
"""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

type TensorFunction = Callable[..., Sequence[Tensor]]

MAX_GRAPH_COUNT = 256

_graph_lock = threading.Lock()
"""A graph has one set of input and output buffers, and a process captures one graph at a time."""


class CapturedGraph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]


class CudaGraphRunner:
    """Runs `function` eagerly on the first call with a set of shapes, and as a graph afterwards.

    Args:
        function: Must not read a tensor's values on the CPU.
        device: The GPU that holds the inputs.
    """

    def __init__(self, function: TensorFunction, device: torch.device) -> None:
        self.function, self.device = function, device
        self.stream, self.pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self.graphs: dict[tuple[torch.Size, ...], CapturedGraph | None] = {}

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        shapes = tuple(tensor.shape for tensor in inputs)
        with _graph_lock, torch.cuda.device(self.device):
            if shapes not in self.graphs:
                if len(self.graphs) < MAX_GRAPH_COUNT:
                    self.graphs[shapes] = None
                return self._run_warmup(inputs)
            captured = self.graphs[shapes] = self.graphs[shapes] or self._capture_graph(inputs)
            for static_input, tensor in zip(captured.inputs, inputs, strict=True):
                static_input.copy_(tensor)
            captured.graph.replay()
            return [tensor.clone() for tensor in captured.outputs]

    def _run_warmup(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Run on the capture stream, so that CUDA's libraries initialize their state for it."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            outputs = self.function(*inputs)
        torch.cuda.synchronize()
        return outputs

    def _capture_graph(self, inputs: Sequence[Tensor]) -> CapturedGraph:
        graph, static_inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
        with torch.cuda.graph(graph, self.pool, self.stream, "thread_local"):
            return CapturedGraph(graph, static_inputs, self.function(*static_inputs))


def pad_axis(tensor: Tensor, axis: int, size: int, value: int | None = None) -> Tensor:
    """Pad the end of one axis.

    Args:
        tensor: The tensor to pad.
        axis: The index of the axis.
        size: The length of that axis in the result.
        value: The padding value. By default the last slice is repeated.
    """
    shape = list(tensor.shape)
    shape[axis] = size - shape[axis]
    if not shape[axis]:
        return tensor
    last_slice = tensor.narrow(axis, -1, 1)
    padding = last_slice.expand(shape) if value is None else tensor.new_full(shape, value)
    return torch.cat([tensor, padding], axis)


def round_up(size: int, min_size: int = 1) -> int:
    """Round `size` up to one of the sizes that graphs are captured for, and to `min_size`.

    >>> [round_up(size, min_size=16) for size in (3, 17, 25, 33, 64)]
    [16, 24, 32, 48, 64]
    """
    unit = 1 << max((size - 1).bit_length() - 2, 0)
    return max(-(-size // unit) * unit, min_size)
