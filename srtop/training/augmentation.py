"""New training examples from the given ones, drawn again in each epoch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from random import Random

from srtop.config import TrainingConfig
from srtop.errors import TreeError, UtteranceError
from srtop.schema.resolver import SlotResolver
from srtop.tokenization import SubwordTokenizer
from srtop.training.dataset import TrainingExample, build_training_example
from srtop.training.noise import (
    NoiseGenerator,
    Phrase,
    locate_words,
    map_edges,
    remove_final_punctuation,
)
from srtop.training.schema_augmentation import JOIN_RATE, SchemaAugmenter, join_commands
from srtop.transitions.system import get_stack_items
from srtop.tree import Node, to_character_spans


class SlotSwapper:
    """Replaces a slot's subtree with another that `phrases` have under the same intent and slot."""

    def __init__(self, phrases: Iterable[Phrase], swap_rate: float) -> None:
        self.swap_rate = swap_rate
        self.subtrees: dict[tuple[str, str], list[Phrase]] = defaultdict(list)
        for words, tree in phrases:
            for node in tree.walk():
                for slot in node.children if node.is_intent else ():
                    self.subtrees[node.label, slot.label].append((words, slot))

    def swap_slots(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        """Swap each slot with probability `swap_rate`."""
        new_words: list[str] = []

        def copy_node(words: Sequence[str], node: Node, swap_rate: float) -> Node:
            start, position, children = len(new_words), node.start, []
            for child in node.children:
                new_words.extend(words[position : child.start])
                position = child.end
                if node.is_intent and random.random() < swap_rate:
                    slot = copy_node(*random.choice(self.subtrees[node.label, child.label]), 0)
                    space = " " * words[child.start].startswith(" ")
                    new_words[slot.start] = space + new_words[slot.start].lstrip()
                    children.append(slot)
                else:
                    children.append(copy_node(words, child, swap_rate))
            new_words.extend(words[position : node.end])
            return Node(node.label, start, len(new_words), tuple(children))

        return new_words, copy_node(words, tree, self.swap_rate)


class Augmenter:
    """Applies the augmentations that `config` sets.

    Args:
        config: Gives the rate of each augmentation.
        examples: The training examples.
        tokenizer: Tokenizes the augmented text.
        max_arity: The model's limit on the number of children of a node below the root.
        resolver: The model's schema, if it has one.
    """

    def __init__(
        self,
        config: TrainingConfig,
        examples: Sequence[TrainingExample],
        tokenizer: SubwordTokenizer,
        max_arity: int,
        resolver: SlotResolver | None = None,
    ) -> None:
        self.examples = examples
        self.config, self.tokenizer, self.max_arity = config, tokenizer, max_arity
        self.swapper = SlotSwapper(((words, tree) for words, _, tree in examples), config.swap_rate)
        utterances = [example.words for example in examples]
        self.noise = NoiseGenerator(utterances)
        self.schema_augmenter = (
            SchemaAugmenter(resolver, tokenizer, utterances) if resolver else None
        )
        self.join_rate = JOIN_RATE if resolver and resolver.schema.multiple_commands else 0
        self.bare_slot_roots: defaultdict[str, set[str]] = defaultdict(set)
        """For each slot label, the roots of the examples that consist of only such a slot."""
        for _, _, tree in examples:
            if tree.children and tree.children[0][1:3] == (0, tree.end):
                self.bare_slot_roots[tree.children[0].label].add(tree.label)

    def augment_example(self, example: TrainingExample, random: Random) -> TrainingExample:
        """Return a variation of `example`, or `example` if the model could not derive that."""
        variation = self._build_variation(example, *self._edit_example(example, random))
        if self.schema_augmenter:
            return self.schema_augmenter.vary_marks(variation, random)
        return variation

    def _edit_example(self, example: TrainingExample, random: Random) -> Phrase:
        config = self.config
        words, tree = self._vary_slots(example, random)
        command_count = 1
        while self.join_rate and random.random() < self.join_rate:
            command = self._vary_slots(random.choice(self.examples), random)
            words, tree = join_commands((words, tree), command, random)
            command_count += 1
        if random.random() < config.unpunctuated_rate:
            words, tree = remove_final_punctuation(words, tree)
        if random.random() < config.fragment_rate and command_count == 1:
            words, tree = self._take_fragment(words, tree, random)
        elif random.random() < config.typo_rate:
            words, tree = self.noise.add_typo(words, tree, random)
        if random.random() < config.noise_rate:
            words, tree = self.noise.add_noise(words, tree, random)
        if random.random() < config.lowercased_rate:
            words = [word.lower() for word in words]
        return words, tree

    def _vary_slots(self, example: TrainingExample, random: Random) -> Phrase:
        phrase = self.swapper.swap_slots(example.words, example.tree, random)
        if self.schema_augmenter:
            return self.schema_augmenter.replace_entries(*phrase, random)
        return phrase

    def _build_variation(
        self, example: TrainingExample, words: Sequence[str], tree: Node
    ) -> TrainingExample:
        if list(words) == example.words and tree == example.tree:
            return example
        with suppress(TreeError, UtteranceError):
            text, tree = "".join(words), to_character_spans(tree, locate_words(words))
            variation = build_training_example(text, tree, self.tokenizer)
            _, *inner_nodes = variation.tree.walk()
            if all(len(get_stack_items(node)) < self.max_arity for node in inner_nodes):
                return variation
        return example

    def _take_fragment(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        """Keep one slot, or the words from one slot on, as in a short answer or a keyword query."""
        if not tree.children:
            return words, tree
        first_slot = random.choice(tree.children)
        if self.bare_slot_roots.get(first_slot.label, {tree.label}) != {tree.label}:
            return words, tree  # The training data gives such an answer another intent.
        start, end = first_slot.start, random.choice([first_slot.end, tree.end])
        slots = [
            map_edges(slot, lambda edge: edge - start)
            for slot in tree.children
            if start <= slot.start < end
        ]
        return words[start:end], Node(tree.label, 0, end - start, tuple(slots))
