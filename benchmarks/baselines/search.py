"""Unconstrained beam search over an encoder-decoder."""

from collections.abc import Sequence
from math import inf

import torch
from torch import Tensor

from benchmarks.baselines.networks import MAX_POSITIONS, EncoderDecoder
from benchmarks.baselines.sequences import BOUNDARY_ID, PADDING_ID, batch_by_length, pad_sequences

BATCH_SIZE = 64


@torch.inference_mode()
def predict_targets(
    network: EncoderDecoder, sources: Sequence[list[int]], beam_width: int
) -> list[list[int]]:
    """Return the most probable target that a beam finds for each source, or [] if none ends."""
    network.eval()
    targets: dict[int, list[int]] = {}
    for indices in batch_by_length(list(map(len, sources)), BATCH_SIZE):
        source = pad_sequences((sources[index] for index in indices), network.output.weight.device)
        targets.update(zip(indices, _search_batch(network, source, beam_width), strict=True))
    return [targets[index] for index in range(len(sources))]


def _search_batch(network: EncoderDecoder, source: Tensor, beam_width: int) -> list[list[int]]:
    memory, padding = network.encode(source), source == PADDING_ID
    best_targets: list[list[int]] = [[] for _ in source]
    best_scores = memory.new_full((len(source),), -inf)
    rows = torch.arange(len(source), device=source.device)
    prefixes = source.new_full((len(source), 1, 1), BOUNDARY_ID)  # [row, hypothesis, position]
    scores = memory.new_zeros(len(source), 1)
    for _ in range(min(3 * source.shape[1] + 16, MAX_POSITIONS)):
        memory_rows = rows.repeat_interleave(scores.shape[1])
        vectors = network.decode(memory[memory_rows], padding[memory_rows], prefixes.flatten(0, 1))
        log_probs = network.output(vectors[:, -1]).log_softmax(-1).unflatten(0, scores.shape)
        candidates = scores[..., None] + log_probs

        end_scores, hypotheses = candidates[..., BOUNDARY_ID].max(1)
        for index in (end_scores > best_scores[rows]).nonzero().flatten().tolist():
            best_targets[rows[index]] = prefixes[index, hypotheses[index], 1:].tolist()
        best_scores[rows] = best_scores[rows].maximum(end_scores)

        candidates[..., [PADDING_ID, BOUNDARY_ID]] = -inf
        scores, indices = candidates.flatten(1).topk(beam_width)
        parents, tokens = indices // log_probs.shape[2], indices % log_probs.shape[2]
        prefixes = torch.cat([prefixes.take_along_dim(parents[..., None], 1), tokens[..., None]], 2)
        is_active = scores[:, 0] > best_scores[rows]  # A longer sequence is never more probable.
        rows, scores, prefixes = rows[is_active], scores[is_active], prefixes[is_active]
        if not len(rows):
            break
    return best_targets
