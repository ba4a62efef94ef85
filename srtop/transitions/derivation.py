"""A transition system as a network reads it: action ids, and the features of each step."""

from collections.abc import Iterable, Sequence
from functools import cache
from struct import Struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srtop.transitions.system import MAX_INTENTS, SHIFT, LegalActions, State, TransitionSystem
from srtop.tree import Node

type ActionChunk = tuple[int, ...]
"""The action ids between one SHIFT and the next, or before the first, or after the last."""


class StepFeatures(NamedTuple):
    """The features of one step. Word positions and label ids count from 1, and 0 means none."""

    previous_action: int
    length: int
    last_shifted: int
    top_start: int
    open_start: int
    open_label: int


_STEP_STRUCT = Struct(f"{len(StepFeatures._fields)}q")
"""Steps are stored as bytes, which join into an array in one call and are not tracked by the GC."""
_pack_step, _unpack_step = _STEP_STRUCT.pack, _STEP_STRUCT.unpack


class ActionVocabulary:
    """The ids of a system's actions and labels, and of the draft head's action chunks."""

    def __init__(
        self, system: TransitionSystem, action_chunks: Iterable[Sequence[int]] = ()
    ) -> None:
        self.system = system
        self.actions = system.actions
        self.ids = {action: index for index, action in enumerate(self.actions)}
        self.shift = self.ids[SHIFT]
        self.start = len(self.actions)
        """The id that the first step has as its previous action."""
        self.label_ids = {label: index + 1 for index, label in enumerate(system.labels)}
        self.action_chunks: list[ActionChunk] = [tuple(chunk) for chunk in action_chunks]
        self.chunk_ids = {chunk: index for index, chunk in enumerate(self.action_chunks)}
        self.empty_mask = bytes(len(self.actions))
        self.get_mask = cache(self._build_mask)
        self.find_chunks_with_prefix = cache(self._find_chunks_with_prefix)

    def _build_mask(self, legal_actions: LegalActions) -> bytes:
        return bytes(map(legal_actions.allows, self.actions))

    def _find_chunks_with_prefix(self, prefix: ActionChunk) -> list[int]:
        return [index for chunk, index in self.chunk_ids.items() if chunk[: len(prefix)] == prefix]

    def split_into_chunks(self, action_ids: Iterable[int]) -> list[ActionChunk]:
        """Split `action_ids` at each SHIFT."""
        chunks: list[ActionChunk] = [()]
        for action_id in action_ids:
            if action_id == self.shift:
                chunks.append(())
            else:
                chunks[-1] += (action_id,)
        return chunks


class Derivation:
    """A sequence of action ids, with the features and the legal-action mask of each step.

    Until it is finished it has one more step than actions: that of the next choice.
    """

    __slots__ = (
        "actions",
        "log_probs",
        "masks",
        "max_intents",
        "penalty",
        "state",
        "steps",
        "vocabulary",
    )

    def __init__(
        self, vocabulary: ActionVocabulary, length: int, max_intents: int = MAX_INTENTS
    ) -> None:
        self.vocabulary = vocabulary
        self.max_intents = max_intents
        self.state = State.create_initial(length, max_intents)
        self.actions: list[int] = []
        self.log_probs: list[float] = []
        self.penalty = 0.0
        """The grammar's penalty on the finished tree. It belongs to no single action."""
        self.steps = [_pack_step(vocabulary.start, length, 0, 0, 0, 0)]
        self.masks = [vocabulary.get_mask(vocabulary.system.get_legal_actions(self.state))]

    @property
    def tree(self) -> Node:
        return self.state.stack[0]

    @property
    def score(self) -> float:
        return sum(self.log_probs) - self.penalty

    def apply_actions(self, action_ids: Iterable[int]) -> bool:
        """Apply `action_ids` up to the first illegal one, and return whether all were legal."""
        # This loop is most of a parse's time outside the network, so it reads only local names.
        vocabulary, state, steps, masks = self.vocabulary, self.state, self.steps, self.masks
        system, actions, shift = vocabulary.system, vocabulary.actions, vocabulary.shift
        stack, open_nodes, get_mask = state.stack, state.open_nodes, vocabulary.get_mask
        previous_id, length, front, _, open_start, label_id = _unpack_step(steps[-1])
        mask = vocabulary.empty_mask if state.finished else masks[-1]
        for action_id in action_ids:
            if not mask[action_id]:
                return False
            self.actions.append(action_id)
            if action_id == shift:
                state.shift()
                top_start = front = state.front
                if previous_id != shift or front == length or system.counts_words:
                    mask = get_mask(system.get_legal_actions(state))
            else:
                system.apply_action(state, actions[action_id])
                if state.finished:
                    mask = vocabulary.empty_mask
                    continue
                top_start = stack[-1].start + 1 if stack else 0
                open_start = label_id = 0
                if open_nodes:
                    parent = open_nodes[-1]
                    open_start, label_id = parent.start + 1, vocabulary.label_ids[parent.label]
                mask = get_mask(system.get_legal_actions(state))
            steps.append(_pack_step(action_id, length, front, top_start, open_start, label_id))
            masks.append(mask)
            previous_id = action_id
        return True

    def truncate(self, action_count: int) -> None:
        """Undo all but the first `action_count` actions."""
        del self.actions[action_count:], self.log_probs[action_count:]
        del self.steps[action_count + 1 :], self.masks[action_count + 1 :]
        self.state = State.create_initial(self.state.length, self.max_intents)
        for action_id in self.actions:
            self.vocabulary.system.apply_action(self.state, self.vocabulary.actions[action_id])

    def copy(self) -> Derivation:
        copy = Derivation.__new__(Derivation)
        copy.vocabulary, copy.state = self.vocabulary, self.state.copy()
        copy.max_intents, copy.penalty = self.max_intents, self.penalty
        copy.actions, copy.log_probs = self.actions.copy(), self.log_probs.copy()
        copy.steps, copy.masks = self.steps.copy(), self.masks.copy()
        return copy


def stack_steps(derivations: Sequence[Derivation]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the step features and the legal-action masks of `derivations` as arrays.

    Their shapes are [batch_size, step_count, feature_count] and [batch_size, step_count,
    action_count]. A short derivation is padded with its last step, so every step is a valid one.
    """
    step_count = max([len(derivation.steps) for derivation in derivations])
    steps: list[bytes] = []
    masks: list[bytes] = []
    for derivation in derivations:
        padding = step_count - len(derivation.steps)
        steps += derivation.steps + derivation.steps[-1:] * padding
        masks += derivation.masks + derivation.masks[-1:] * padding
    return _to_arrays(steps, masks, (len(derivations), step_count, -1))


def stack_last_steps(
    beams: Sequence[Sequence[Derivation]], width: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the features and the mask of each derivation's last step, as in `stack_steps`.

    The first two axes are [beam_count, width]. A short beam is padded with its first derivation.
    """
    derivations = [d for beam in beams for d in (*beam, *[beam[0]] * (width - len(beam)))]
    steps, masks = [d.steps[-1] for d in derivations], [d.masks[-1] for d in derivations]
    return _to_arrays(steps, masks, (len(beams), width, -1))


def _to_arrays(
    steps: list[bytes], masks: list[bytes], shape: tuple[int, int, int]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    return (
        np.frombuffer(bytearray().join(steps), np.int64).reshape(shape),
        np.frombuffer(bytearray().join(masks), np.bool_).reshape(shape),
    )
