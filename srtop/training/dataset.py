"""From labelled text to the tokenized examples that a network trains and is validated on."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from srtop.compounds import get_node_edges
from srtop.errors import SrtopError, TreeError, UtteranceError
from srtop.tokenization import SubwordTokenizer, TokenizedWords, extract_words, tokenize_utterance
from srtop.transitions.derivation import ActionVocabulary
from srtop.transitions.system import State, get_stack_items
from srtop.tree import Node, check_well_formed, to_word_spans

type LabelledText = tuple[str, Node]
"""An utterance, and a tree over its characters."""

MAX_ACTION_CHUNKS = 1024
"""The number of the draft head's classes. Rarer chunks are left to the decoder."""

logger = logging.getLogger(__name__)


class TrainingExample(NamedTuple):
    """A training utterance, with a well-formed tree over its words."""

    words: Sequence[str]
    """As `extract_words` returns them, so that they join into the utterance."""
    tokens: TokenizedWords
    tree: Node


class ValidationExample(NamedTuple):
    """A validation utterance. Its tree is None if a gold edge is inside a word."""

    words: Sequence[str]
    tokens: TokenizedWords
    tree: Node | None
    text: str


def build_training_example(text: str, tree: Node, tokenizer: SubwordTokenizer) -> TrainingExample:
    """Tokenize `text`. Raise `TreeError` or `UtteranceError` if no parse can equal `tree`."""
    _, spans, tokens = tokenize_utterance(text, tokenizer)
    tree = to_word_spans(tree, spans)
    check_well_formed(tree)
    if sum(node.is_intent for node in tree.walk()) > State.create_initial(tree.end).intent_budget:
        raise TreeError("the tree has more intents than the parser builds")
    return TrainingExample(extract_words(text, spans), tokens, tree)


def build_training_examples(
    texts: Iterable[LabelledText], tokenizer: SubwordTokenizer
) -> tuple[list[TrainingExample], dict[str, int]]:
    """Drop empty slots and skip trees that no system derives. Return the examples and counts."""
    examples, repaired_count = [], 0
    skip_causes: Counter[str] = Counter()
    for text, tree in texts:
        repaired_tree = _remove_empty_nodes(tree)
        try:
            examples.append(build_training_example(text, repaired_tree, tokenizer))
            repaired_count += repaired_tree != tree
        except TreeError as error:
            skip_causes[str(error)] += 1
        except UtteranceError:
            skip_causes["the utterance is past the parser's limits"] += 1
    if repaired_count:
        logger.warning("Note: %d training rows lost an empty slot.", repaired_count)
    for cause, count in skip_causes.most_common():
        logger.warning("Note: %d training rows are left out, because %s.", count, cause)
    if skip_causes and not examples:
        causes = ", ".join(skip_causes)
        raise SrtopError(f"No row can be trained on: {causes}. Run `srtop data check`.")
    counts = {"rows_repaired": repaired_count, "rows_left_out": skip_causes.total()}
    return examples, {"rows": len(examples)} | counts


def build_derivable_examples(
    texts: Iterable[LabelledText], tokenizer: SubwordTokenizer
) -> list[TrainingExample]:
    """Return the examples of `build_training_examples`, without reporting or requiring any."""
    examples = []
    for text, tree in texts:
        with suppress(TreeError, UtteranceError):
            examples.append(build_training_example(text, _remove_empty_nodes(tree), tokenizer))
    return examples


def _remove_empty_nodes(node: Node) -> Node:
    children = [child for child in node.children if child.start < child.end]
    return node._replace(children=tuple(map(_remove_empty_nodes, children)))


def build_validation_examples(
    texts: Iterable[LabelledText], tokenizer: SubwordTokenizer
) -> list[ValidationExample]:
    """Tokenize every text that the parser accepts. No tree is repaired."""
    examples = []
    for text, tree in texts:
        with suppress(UtteranceError):
            _, spans, tokens = tokenize_utterance(text, tokenizer)
            word_tree = None
            with suppress(TreeError):
                word_tree = to_word_spans(tree, spans)
            if spans:
                examples.append(
                    ValidationExample(extract_words(text, spans), tokens, word_tree, text)
                )
    if not examples:
        raise SrtopError("No validation row can be parsed. Run `srtop data check`.")
    return examples


def find_word_splits(
    texts: Iterable[LabelledText], tokenizer: SubwordTokenizer
) -> dict[str, list[int]]:
    """Return the words that have a slot edge inside them, as `TokenizationRules.word_splits`."""
    offsets_by_word: defaultdict[str, set[int]] = defaultdict(set)
    for text, tree in texts:
        with suppress(UtteranceError):
            edges = get_node_edges(tree)
            for start, end in tokenize_utterance(text, tokenizer).spans:
                if offsets := {edge - start for edge in edges if start < edge < end}:
                    offsets_by_word[text[start:end].casefold()] |= offsets
    return {word: sorted(offsets) for word, offsets in offsets_by_word.items()}


def compute_unknown_fraction(examples: Iterable[TrainingExample], unknown_id: int) -> float:
    """Return the fraction of alphabetic words that are unknown, or split into 3 or more tokens."""
    word_count = unknown_count = 0
    for words, (input_ids, word_ids, _), _ in examples:
        token_counts = Counter(word_ids)
        pairs = zip(word_ids, input_ids, strict=True)
        unknown_positions = {position for position, input_id in pairs if input_id == unknown_id}
        for position, word in enumerate(words, start=1):
            if word.lstrip()[0].isalpha():
                word_count += 1
                unknown_count += position in unknown_positions or token_counts[position] >= 3
    return unknown_count / max(word_count, 1)


def collect_labels(examples: Iterable[TrainingExample]) -> set[str]:
    return {node.label for example in examples for node in example.tree.walk()}


def get_max_arity(examples: Iterable[TrainingExample]) -> int:
    return max(len(get_stack_items(node)) for example in examples for node in example.tree.walk())


def get_oracle_action_ids(vocabulary: ActionVocabulary, tree: Node) -> list[int]:
    return [vocabulary.ids[action] for action in vocabulary.system.get_oracle_actions(tree)]


def select_common_chunks(
    vocabulary: ActionVocabulary, examples: Iterable[TrainingExample]
) -> list[list[int]]:
    """Return the most frequent action chunks of the oracle derivations of `examples`."""
    derivations = (get_oracle_action_ids(vocabulary, example.tree) for example in examples)
    counts = Counter(chunk for ids in derivations for chunk in vocabulary.split_into_chunks(ids))
    return [list(chunk) for chunk, _ in counts.most_common(MAX_ACTION_CHUNKS)]
