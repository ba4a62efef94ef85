"""Speculative greedy decoding.

The draft head proposes the rest of a derivation, and one decoder pass scores all its steps. The
steps that the decoder accepts stay, the decoder's own action replaces the first that it rejects,
and the rest is drafted again. The result is exactly that of decoding step by step, which is what
an empty draft gives.
"""

from collections.abc import Callable, Mapping
from itertools import takewhile
from math import inf

from srtop.inference.backends.protocol import Backend, DeviceArray, EncoderOutput, FloatArray
from srtop.inference.batching import batch_by_size
from srtop.transitions.derivation import Derivation, stack_steps


def speculative_decode(
    backend: Backend,
    encoder_output: EncoderOutput,
    derivations: Mapping[int, Derivation],
    check_cancelled: Callable[[], None] = lambda: None,
) -> None:
    """Extend each derivation greedily until it is finished.

    Args:
        backend: Runs the decoder.
        encoder_output: The encoded batch.
        derivations: Derivations, by the row of their utterance in that batch.
        check_cancelled: Called before each call of the decoder.
    """
    drafts, has_drafts = encoder_output.drafts, encoder_output.drafts.shape[-1] > 0
    best_chunk_ids = backend.to_numpy(drafts.argmax(-1)).tolist() if has_drafts else []
    pending = list(derivations)
    while pending:
        if has_drafts:
            scores = _get_chunk_scores(backend, drafts, {row: derivations[row] for row in pending})
            for row in pending:
                _apply_draft(derivations[row], best_chunk_ids[row], scores.get(row))
        step_counts = [len(derivations[row].steps) for row in pending]
        for indices in batch_by_size(step_counts, inf, backend.max_padding_steps):
            check_cancelled()
            rows = [pending[index] for index in indices]
            batch = [derivations[row] for row in rows]
            verification = backend.verify_drafts(encoder_output.words, rows, *stack_steps(batch))
            accept_lengths, greedy_actions, log_probs = verification
            for index, accept_length in enumerate(accept_lengths.tolist()):
                derivation = batch[index]
                # Steps from an earlier pass stay, even if this pass rounds differently.
                verified_length = len(derivation.log_probs)
                step = min(max(accept_length, verified_length), len(derivation.steps) - 1)
                _apply_greedy_action(derivation, step, greedy_actions.item(index, step))
                derivation.log_probs += log_probs[index, verified_length : step + 1].tolist()
        pending = [row for row in pending if not derivations[row].state.finished]


def _get_chunk_scores(
    backend: Backend, drafts: DeviceArray, derivations: Mapping[int, Derivation]
) -> dict[int, FloatArray]:
    """Return the draft head's scores for the current chunk of each derivation that has begun it."""
    positions = {
        row: derivation.state.front
        for row, derivation in derivations.items()
        if derivation.actions and derivation.actions[-1] != derivation.vocabulary.shift
    }
    if not positions:
        return {}
    scores = backend.to_numpy(drafts[list(positions), list(positions.values())])
    return dict(zip(positions, scores, strict=True))


def _apply_draft(
    derivation: Derivation, best_chunk_ids: list[int], chunk_scores: FloatArray | None
) -> None:
    """Apply each remaining position's best chunk and a SHIFT, as far as those actions are legal.

    With `chunk_scores`, the first is the best chunk that starts with the actions since the SHIFT.
    """
    vocabulary, position = derivation.vocabulary, derivation.state.front
    action_chunks, shift = vocabulary.action_chunks, vocabulary.shift
    actions: list[int] = []
    if chunk_scores is not None:
        prefix = tuple(takewhile(shift.__ne__, reversed(derivation.actions)))[::-1]
        if candidates := vocabulary.find_chunks_with_prefix(prefix):
            actions += action_chunks[candidates[chunk_scores[candidates].argmax()]][len(prefix) :]
        actions.append(shift)
        position += 1
    for chunk_id in best_chunk_ids[position : derivation.state.length + 1]:
        actions += action_chunks[chunk_id]
        actions.append(shift)
    derivation.apply_actions(actions)


def _apply_greedy_action(derivation: Derivation, step: int, action_id: int) -> None:
    """Make `action_id` the derivation's action at `step`, and its last one."""
    if step < len(derivation.actions):
        if derivation.actions[step:] == [action_id] and derivation.state.finished:
            return
        derivation.truncate(step)
    if not derivation.apply_actions([action_id]):
        raise FloatingPointError("The network's scores are NaN.")
