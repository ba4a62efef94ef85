"""What the path of a source's file says about its split and its SPIS sample."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from srtop.data.example import Split

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev", "development", "eval"], "valid"),
    **dict.fromkeys(["test", "tests", "testing"], "test"),
}
# Words that may follow a split's name, as in `test_data` or `valid_25spis`. Words of one or two
# letters are language codes, or parts of `v2` and `00000-of-00001`.
_QUALIFIER = re.compile(
    r"[a-z]{1,2}|(data|dataset|set|split|example|sample|row|utterance|case)s?"
    r"|nlu|stories|spis|part|shard|fold|all|full|final|new|old|copy"
)


class SourceFile(NamedTuple):
    location: str
    name: str
    """The path within the source."""
    split: Split = "train"
    """The split of rows that do not name their own."""

    @property
    def spis(self) -> int | None:
        """The size of a published sample such as `weather_train_25spis.tsv`."""
        match = re.search(r"(\d+)spis\.\w+$", self.name)
        return int(match[1]) if match else None


class _SplitWord(NamedTuple):
    """An occurrence of one of `SPLIT_NAMES` in a file or directory name."""

    split: Split
    is_first: bool
    is_last: bool
    """Whether only qualifiers follow it."""
    template: str
    """The name with this word replaced by `*`."""


def split_name_words(name: str) -> list[str]:
    """Return the runs of letters in `name`, in lower case."""
    return re.findall(r"[a-z]+", name.lower())


def infer_splits(names: Sequence[str]) -> list[Split | None]:
    """Return the split that each of the paths `names` marks, or None if it marks none.

    A split's name counts at the end of a file or directory name, and wherever another path has
    another split's name in the same position. At the start of a name, it also counts if the file
    is the only one, or if another path marks the training split.

    >>> infer_splits(["book_test_drive.yml", "test_drive.yml", "nlu_test.yml", "dev/seq.in"])
    [None, None, 'test', 'valid']
    >>> infer_splits(["a_train_b.tsv", "a_test_b.tsv", "test_hard.tsv"])
    ['train', 'test', 'test']
    """
    words_by_path = [list(_find_split_words(name)) for name in names]
    splits_by_template = defaultdict(set)
    for words in words_by_path:
        for word in words:
            splits_by_template[word.template].add(word.split)
    definite_splits = [
        [word.split for word in words if word.is_last or len(splits_by_template[word.template]) > 1]
        for words in words_by_path
    ]
    accepts_prefix = len(names) == 1 or any(splits[-1:] == ["train"] for splits in definite_splits)
    results: list[Split | None] = []
    for splits, words in zip(definite_splits, words_by_path, strict=True):
        prefix_splits = [word.split for word in words if word.is_first and accepts_prefix]
        results.append(next(reversed(splits or prefix_splits), None))
    return results


def _find_split_words(name: str) -> Iterator[_SplitWord]:
    path = PurePosixPath(name)
    for component in (*path.parent.parts, path.stem):
        words = split_name_words(component)
        for index, word in enumerate(words):
            if word in SPLIT_NAMES:
                is_last = all(map(_QUALIFIER.fullmatch, words[index + 1 :]))
                template = " ".join([*words[:index], "*", *words[index + 1 :]])
                yield _SplitWord(SPLIT_NAMES[word], index == 0, is_last, template)
