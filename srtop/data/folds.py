"""The folds of cross-validation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from srtop.data.example import Example, Split, normalize_text
from srtop.data.sampling import draw_hold_out
from srtop.data.selection import DataSelection, SelectedData
from srtop.errors import SrtopError


@dataclass(frozen=True)
class FoldSelection(DataSelection):
    """One fold of a source's training and validation rows, as the test split of the other folds.

    The source's own test split is never read.
    """

    fold_index: int = 0
    fold_count: int = 5

    def load_data(self, *splits: Split) -> SelectedData:
        (train, valid), schema = super().load_data("train", "valid")
        examples = train + valid
        fold_indices = assign_folds(examples, self.fold_count, self.seed)
        is_test = {text: index == self.fold_index for text, index in fold_indices.items()}
        others = [example for example in examples if not is_test[normalize_text(example.text)]]
        if not (held_out_texts := draw_hold_out(others, self.seed)):
            raise SrtopError(
                f"{self.source} has too few utterances for {self.fold_count} folds. Add more."
            )
        rows: dict[Split, list[Example]] = {"train": [], "valid": [], "test": []}
        for example in examples:
            text = normalize_text(example.text)
            split: Split = (
                "test" if is_test[text] else "valid" if text in held_out_texts else "train"
            )
            rows[split].append(replace(example, split=split))
        return SelectedData([rows[split] for split in splits], schema)

    def load_scoring_split(self, split: Split) -> list[Example]:
        return self.load_split(split)

    def holds_out_validation(self) -> bool:
        return True


def assign_folds(examples: Sequence[Example], fold_count: int, seed: int) -> dict[str, int]:
    """Return the fold index of each normalized text, so that duplicates are in one fold.

    Each root intent is spread evenly over the folds.
    """
    intents = {normalize_text(example.text): example.tree.label for example in examples}
    if len(intents) < fold_count:
        raise SrtopError(
            f"{fold_count} folds need at least as many distinct utterances, "
            f"but there are {len(intents)}. Lower --folds."
        )
    texts_by_intent = defaultdict(list)
    for text in Random(seed).sample(sorted(intents), len(intents)):
        texts_by_intent[intents[text]].append(text)
    ordered_texts = (text for texts in texts_by_intent.values() for text in texts)
    return {text: index % fold_count for index, text in enumerate(ordered_texts)}
