"""The augmentations that a schema adds: new list entries, unreliable marks and joined commands."""

from collections.abc import Collection, Iterator, Sequence
from random import Random

from srtop.schema.definition import SlotDefinition
from srtop.schema.lists import ListMatch
from srtop.schema.marks import ListMarker
from srtop.schema.resolver import SlotResolver
from srtop.tokenization import SubwordTokenizer
from srtop.training.dataset import TrainingExample
from srtop.training.noise import Phrase, locate_words, map_edges, remove_final_punctuation
from srtop.transitions.grammar import COMMAND_SEPARATOR
from srtop.tree import Node

NEW_ENTRY_RATE = 0.2
"""The fraction of free-text slots that get random words, so that context decides the slot."""
NEW_CLOSED_ENTRY_RATE = 0.05
"""The same for a slot that is closed to a stored list, which a request rarely extends."""
UNLISTED_MARK_RATE = 0.5
"""The fraction of unlisted slot texts that are marked, as if a request's list had them."""
MARK_DROPOUT = 0.25
FALSE_MARK_RATE = 0.15
"""The fraction of rows in which a random word is marked, since entries have other meanings too."""
JOIN_RATE = 0.15
"""The fraction of rows that get another command, if the schema allows several."""
SEPARATORS = (
    *[" and"] * 7, *[", then", " then", " and then", ", and"] * 2, ", and then", " and also",
    ", also", ". Also", ". Then", " plus", " but", ", after that", " and after that", ",", ".", ";",
)  # fmt: skip

_ENTRY_FORMS = (*["{}"] * 4, *["{} {}"] * 4, "{} {} {}", "{}'s {}", "{} 2")
_RANDOM_WORD_COUNT = 5000


class SchemaAugmenter:
    """Varies examples by what `resolver`'s schema says about their slots.

    Args:
        resolver: The schema, with the index of its lists.
        tokenizer: Its vocabulary gives the random words.
        utterances: The words of the training utterances, which are never used as random words.
    """

    def __init__(
        self,
        resolver: SlotResolver,
        tokenizer: SubwordTokenizer,
        utterances: Collection[Sequence[str]],
    ) -> None:
        self.schema, self.marker = resolver.schema, ListMarker(resolver.matcher)
        self._get_definitions = resolver.call_builder.get_definitions
        known_words = {word.strip().casefold() for words in utterances for word in words}
        token_ids = range(tokenizer.backend.get_vocab_size())
        sample = Random(0).sample(token_ids, min(len(token_ids), _RANDOM_WORD_COUNT))
        tokens = map(str.strip, tokenizer.backend.decode_batch([[id] for id in sample]))
        self._random_words = [
            token
            for token in tokens
            if token.isalpha() and len(token) > 3 and token.casefold() not in known_words
        ]

    def replace_entries(self, words: Sequence[str], tree: Node, random: Random) -> Phrase:
        """Give some free-text slots random words."""
        slots = list(self._walk_slots(tree))
        for intent, slot, definition in reversed(slots) if self._random_words else ():
            if random.random() < self._get_new_entry_rate(intent, definition):
                entry = random.choice(_ENTRY_FORMS).format(*random.choices(self._random_words, k=3))
                words, tree = _replace_words(words, tree, slot, entry)
        return words, tree

    def vary_marks(self, example: TrainingExample, random: Random) -> TrainingExample:
        """Mark some slots that are in no list, and some other words. Drop some true marks."""
        list_names = self.marker.matcher.list_names
        if not list_names:
            return example
        spans = locate_words(example.words)
        matches = self.marker.matcher.find_matches("".join(example.words), spans)
        for _, slot, definition in self._walk_slots(example.tree):
            if definition.list:
                entry = ListMatch(definition.list, slot.start, slot.end, True)
                others = [match for match in matches if match[:3] != entry[:3]]
                rate = UNLISTED_MARK_RATE if len(others) == len(matches) else 1 - MARK_DROPOUT
                matches = [*others, entry] if random.random() < rate else others
        if random.random() < FALSE_MARK_RATE:
            index = random.randrange(len(spans))
            matches.append(ListMatch(random.choice(list_names), index, index + 1, True))
        return example._replace(tokens=self.marker.mark_tokens(example.tokens, matches))

    def _walk_slots(self, tree: Node) -> Iterator[tuple[Node, Node, SlotDefinition]]:
        """Yield the defined slots that hold no intent, in order, each with its intent."""
        definitions = self._get_definitions(tree.name)
        if any(slot.label == COMMAND_SEPARATOR for slot in tree.children):
            return  # Only the separators of joined commands are used, and their intents differ.
        for slot in tree.children:
            if slot.children:
                yield from self._walk_slots(slot.children[0])
            elif slot.name in definitions:
                yield tree, slot, definitions[slot.name]

    def _get_new_entry_rate(self, intent: Node, slot: SlotDefinition) -> float:
        if slot.type != "text" or slot.pattern is not None:
            return 0
        if slot.list:
            is_fixed = slot.closed and self.schema.lists[slot.list]
            return NEW_CLOSED_ENTRY_RATE if is_fixed else NEW_ENTRY_RATE
        definition = self.schema.intents.get(intent.name)
        return NEW_ENTRY_RATE if definition and definition.templates else 0


def join_commands(first: Phrase, second: Phrase, random: Random) -> Phrase:
    """Append a separator and the `second` command to the `first`, under the first one's intent."""
    words, tree = remove_final_punctuation(*first)
    offset = len(words) + 1
    separator = Node(COMMAND_SEPARATOR, len(words), offset)
    slots = [map_edges(slot, lambda edge: edge + offset) for slot in second[1].children]
    all_words = [*words, random.choice(SEPARATORS), *second[0]]
    return all_words, Node(tree.label, 0, len(all_words), (*tree.children, separator, *slots))


def _replace_words(words: Sequence[str], tree: Node, slot: Node, text: str) -> Phrase:
    """Replace the words of `slot` by `text`, as one item."""
    if not words[slot.start].startswith(" ") or "".join(words[slot.end :][:1])[:1].isalnum():
        return words, tree  # The text would merge with its neighbour into one word.
    removed_count = slot.end - slot.start - 1
    tree = map_edges(tree, lambda edge: edge - removed_count * (edge >= slot.end))
    return [*words[: slot.start], " " + text, *words[slot.end :]], tree
