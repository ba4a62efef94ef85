"""Beam search for the most probable derivations."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from srtop.inference.backends.protocol import Backend, EncoderOutput, FloatArray
from srtop.transitions.derivation import Derivation, stack_last_steps, stack_steps
from srtop.transitions.grammar import NO_GRAMMAR, Grammar
from srtop.tree import INTENT


def rank_derivations(derivations: Iterable[Derivation]) -> list[Derivation]:
    return sorted(derivations, key=lambda derivation: derivation.score, reverse=True)


@dataclass
class Beam:
    """The search state of one utterance."""

    active: list[Derivation]
    width: int
    top_k: int
    grammar: Grammar = NO_GRAMMAR
    root_labels: Collection[str] | None = None
    """The allowed labels of the root. None allows all."""
    is_flat: bool = False
    """Whether the derivations have an intent budget of 1."""
    finished: list[Derivation] = field(default_factory=list)
    """The best `top_k` finished derivations, best first."""

    def add_greedy_result(self, derivation: Derivation) -> None:
        """Search only for better than `derivation`. None exists if its probability is over 0.5."""
        self._add_finished(derivation)
        if self.finished and derivation.score > math.log(0.5):
            self.active = []

    def advance(self, log_probs: FloatArray) -> list[int]:
        """Keep the best extensions of the active derivations, by `log_probs` [active, action].

        Returns:
            For each derivation that is now active, the index of the one that it extends.
        """
        scores = (log_probs + np.array([[derivation.score] for derivation in self.active])).ravel()
        is_legal = np.frombuffer(b"".join([parent.masks[-1] for parent in self.active]), np.bool_)
        (candidates,) = (is_legal & (scores > self._get_min_score())).nonzero()
        parents, self.active, parent_indices = self.active, [], []
        for flat_index in candidates[(-scores[candidates]).argsort(kind="stable")].tolist():
            if len(self.active) == self.width or scores.item(flat_index) <= self._get_min_score():
                break
            index, action_id = divmod(flat_index, log_probs.shape[1])
            if self._allows(parents[index], action_id):
                derivation = parents[index].copy()
                derivation.apply_actions([action_id])
                derivation.log_probs.append(log_probs.item(flat_index))
                if derivation.state.finished:
                    self._add_finished(derivation)
                else:
                    self.active.append(derivation)
                    parent_indices.append(index)
        return parent_indices

    def _get_min_score(self) -> float:
        """Scores only decrease, so a derivation below the k-th finished one can be pruned."""
        return self.finished[-1].score if len(self.finished) == self.top_k else -math.inf

    def _allows(self, derivation: Derivation, action_id: int) -> bool:
        actions = derivation.vocabulary.actions
        action = actions[action_id]
        if self.is_flat and action.label and self.grammar.allowed_slots:
            labels = {action.label, *(actions[index].label for index in derivation.actions)}
            if not self.grammar.allows_flat_prefix(labels, self.root_labels):
                return False
        return (
            self.root_labels is None
            or not action.label.startswith(INTENT)
            or action.label in self.root_labels
            or not derivation.vocabulary.system.may_name_root(derivation.state, action)
        )

    def _add_finished(self, derivation: Derivation) -> None:
        if self.grammar.allows(derivation.tree):
            derivation.penalty = self.grammar.compute_penalty(derivation.tree)
            self.finished = rank_derivations([*self.finished, derivation])[: self.top_k]


def beam_search(
    backend: Backend,
    encoder_output: EncoderOutput,
    beams: Mapping[int, Beam],
    check_cancelled: Callable[[], None] = lambda: None,
) -> None:
    """Advance each beam, from an empty derivation, until it has no active derivation.

    Args:
        backend: Runs the decoder.
        encoder_output: The encoded batch.
        beams: Beams, by the row of their utterance in that batch.
        check_cancelled: Called before each call of the decoder.
    """
    cache = None
    beams = {row: beam for row, beam in beams.items() if beam.active}
    # A fixed width keeps a beam's rounding independent of the other beams.
    width = max((beam.width for beam in beams.values()), default=0)
    while beams:
        check_cancelled()
        log_probs: Iterable[Any]
        if backend.has_decoder_cache:
            inputs = stack_last_steps([beam.active for beam in beams.values()], width)
            log_probs, cache = backend.decode_step(encoder_output.words, [*beams], *inputs, cache)
        else:
            log_probs = _decode_prefixes(backend, encoder_output, beams)
        parents = []
        for index, (beam, beam_log_probs) in enumerate(zip(beams.values(), log_probs, strict=True)):
            if indices := beam.advance(beam_log_probs[: len(beam.active)]):
                indices += range(len(indices), width)
                parents.append([index * width + parent for parent in indices])
        beams = {row: beam for row, beam in beams.items() if beam.active}
        if cache and beams:
            cache = cache.select_parents(np.array(parents))


def _decode_prefixes(
    backend: Backend, encoder_output: EncoderOutput, beams: Mapping[int, Beam]
) -> list[FloatArray]:
    """Return each beam's next log-probabilities, by running the decoder over all earlier steps."""
    derivations = [derivation for beam in beams.values() for derivation in beam.active]
    rows = [row for row, beam in beams.items() for _ in beam.active]
    log_probs = backend.decode(encoder_output.words, rows, *stack_steps(derivations))[:, -1]
    ends = accumulate(len(beam.active) for beam in beams.values())
    return [log_probs[start:end] for start, end in pairwise([0, *ends])]
