"""Statistics of a source, and the defects in it that would distort training or scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, combinations
from typing import Any

from srtop.data.example import Example, Split, normalize_text
from srtop.data.reading import LocatedExample, ReadDiagnostics
from srtop.errors import TreeError
from srtop.text import segment_words
from srtop.tokenization import MAX_CHARACTERS, MAX_WORDS
from srtop.tree import Node, check_well_formed, read_top, to_word_spans

RARE_LABEL_THRESHOLD = 5
"""A label with fewer training examples than this is rare."""
_MAX_LABEL_ROWS = 10
_TYPO_FREQUENCY_RATIO = 3
_MAX_COMPARED_CHARACTERS = 200
_REMOVE_QUOTES = str.maketrans("", "", "\"'`\u2018\u2019\u201c\u201d")


type _Finding = dict[str, Any]


@dataclass
class _SourceStatistics:
    domains: Counter[str] = field(default_factory=Counter)
    splits: Counter[Split] = field(default_factory=Counter)
    depths: Counter[int] = field(default_factory=Counter)
    irregular_rows: list[tuple[LocatedExample, str]] = field(default_factory=list)
    labels: defaultdict[str, Counter[Split]] = field(default_factory=lambda: defaultdict(Counter))
    label_rows: defaultdict[str, list[LocatedExample]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """The first rows that have each label."""
    duplicates: defaultdict[str, list[LocatedExample]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def add_row(self, row: LocatedExample) -> None:
        example = row.example
        _, tree = read_top(example.top)
        self.domains[example.domain] += 1
        self.splits[example.split] += 1
        self.depths[tree.depth] += 1
        self.duplicates[normalize_text(example.text)].append(row)
        for label in {node.label for node in tree.walk()}:
            self.labels[label][example.split] += 1
            if len(self.label_rows[label]) < _MAX_LABEL_ROWS:
                self.label_rows[label].append(row)
        try:
            check_well_formed(tree)
            _check_words(example)
        except TreeError as error:
            self.irregular_rows.append((row, str(error)))

    def count_labels(self, split: Split | None = None) -> Counter[str]:
        """Count the rows with each label in `split`, or in all splits if the source lacks it."""
        return Counter(
            {
                label: counts[split] if split and split in self.splits else counts.total()
                for label, counts in sorted(self.labels.items())
            }
        )


def check_examples(rows: Iterable[LocatedExample], diagnostics: ReadDiagnostics) -> dict[str, Any]:
    """Return the report of `srtop data check --json`, which docs/data.md describes.

    Args:
        rows: The well-formed examples of a source.
        diagnostics: The diagnostics that reading `rows` fills.
    """
    statistics = _SourceStatistics()
    for row in rows:
        statistics.add_row(row)
    total_counts, training_counts = statistics.count_labels(), statistics.count_labels("train")
    duplicate_groups = [group for group in statistics.duplicates.values() if len(group) > 1]
    conflicts = [rows for rows in map(_select_distinct_trees, duplicate_groups) if len(rows) > 1]
    overlap = _find_split_overlap(duplicate_groups)
    report: dict[str, Any] = {
        "rows": statistics.splits.total(),
        "splits": dict(statistics.splits.most_common()),
        "domains": dict(sorted(statistics.domains.items())),
        "depths": dict(sorted(statistics.depths.items())),
        "labels": dict(total_counts),
        "malformed": diagnostics.errors,
        "can_skip": bool(statistics.splits) and not diagnostics.has_file_error,
        "irregular": dict(Counter(cause for _, cause in statistics.irregular_rows)),
        "irregular_rows": [f"{_locate(row)}: {cause}" for row, cause in statistics.irregular_rows],
        "conflicts": [
            {"text": rows[0].example.text, "trees": [row.example.top for row in rows]}
            for rows in conflicts
        ],
        "overlap": {
            splits: [rows[0].example.text for rows in pairs] for splits, pairs in overlap.items()
        },
        "rare_labels": {
            label: count
            for label, count in training_counts.items()
            if 0 < count < RARE_LABEL_THRESHOLD
        },
        "missing_from_training": sorted(total_counts.keys() - +training_counts),
        "likely_typos": _find_likely_typos(total_counts),
        "notes": dict(diagnostics.warnings),
        "unread_files": sorted(diagnostics.unread_files),
    }
    report["findings"] = [
        *(_build_finding("conflict", [(r, r.example.top) for r in rows]) for rows in conflicts),
        *(_build_finding("irregular", [row]) for row in statistics.irregular_rows),
        *(
            _build_finding("overlap", [(r, f"{r.example.split}: {r.example.text}") for r in rows])
            for rows in chain.from_iterable(overlap.values())
        ),
        *_list_label_findings(report, statistics.label_rows),
        *_list_notes(diagnostics),
    ]
    return report


def _locate(row: LocatedExample) -> str:
    return f"{row.location}:{row.line_number}"


def _build_finding(kind: str, rows: list[tuple[LocatedExample, str]]) -> _Finding:
    """Return a finding at the first of `rows`, each of which has its message."""
    first, *related = ({"location": _locate(row), "message": message} for row, message in rows)
    return {"kind": kind, **first, "related": related}


def _list_label_findings(
    report: dict[str, Any], label_rows: dict[str, list[LocatedExample]]
) -> Iterator[_Finding]:
    for label, similar_label in report["likely_typos"].items():
        message = f"{label} may be {similar_label}"
        yield _build_finding("likely_typo", [(row, message) for row in label_rows[label]])
    for label in report["missing_from_training"]:
        message = f"{label} is in no training row"
        yield _build_finding("missing_from_training", [(label_rows[label][0], message)])
    for label, count in report["rare_labels"].items():
        message = f"{label} is in {count} training {'row' if count == 1 else 'rows'}"
        yield _build_finding("rare_label", [(label_rows[label][0], message)])


def _list_notes(diagnostics: ReadDiagnostics) -> Iterator[_Finding]:
    for warning, count in diagnostics.warnings.items():
        message = warning + (f" ({count:,} times)" if count > 1 else "")
        location = diagnostics.warning_locations.get(warning)
        yield {"kind": "note", "location": location, "message": message, "related": []}


def _check_words(example: Example) -> None:
    words = segment_words(example.text)
    if len(example.text) > MAX_CHARACTERS or len(words) > MAX_WORDS:
        raise TreeError(
            f"the utterance exceeds the parser's limit of {MAX_CHARACTERS:,} characters "
            f"or {MAX_WORDS} words"
        )
    to_word_spans(example.tree, words)


def _select_distinct_trees(duplicates: list[LocatedExample]) -> list[LocatedExample]:
    """Return a row for each tree of one utterance. Differences in tokenization do not count."""
    rows: dict[tuple[tuple[str, int, int], ...], LocatedExample] = {}
    for row in duplicates:
        rows.setdefault(_get_normalized_spans(row.example.text, row.example.tree), row)
    return list(rows.values())


def _get_normalized_spans(text: str, tree: Node) -> tuple[tuple[str, int, int], ...]:
    return tuple(
        (node.label, len(normalize_text(text[: node.start])), len(normalize_text(text[: node.end])))
        for node in tree.walk()
    )


def _find_split_overlap(
    duplicate_groups: Iterable[list[LocatedExample]],
) -> dict[str, list[list[LocatedExample]]]:
    """Return, for each pair of splits, a row from each for every utterance that both have."""
    overlap = defaultdict(list)
    for duplicates in duplicate_groups:
        first_rows: dict[str, LocatedExample] = {}
        for row in duplicates:
            first_rows.setdefault(row.example.split, row)
        for pair in combinations(first_rows, 2):
            overlap[" and ".join(sorted(pair))].append([first_rows[split] for split in pair])
    return dict(sorted(overlap.items()))


def _find_likely_typos(counts: Counter[str]) -> dict[str, str]:
    """Map each label to a similar one that is much more frequent, or is the same without quotes.

    Similar means equal except for one letter, a transposition or letter case.
    """
    most_frequent_by_variant: dict[str, str] = {}
    typos = {}
    for label, count in counts.most_common():
        name = label.casefold()[:_MAX_COMPARED_CHARACTERS]
        deletions = (name[:index] + name[index + 1 :] for index in range(3, len(name)))
        for variant in [name, *deletions]:
            similar_label = most_frequent_by_variant.setdefault(variant, label)
            if counts[similar_label] >= _TYPO_FREQUENCY_RATIO * count:
                typos[label] = similar_label
        if (unquoted := label.translate(_REMOVE_QUOTES)) != label and unquoted in counts:
            typos[label] = unquoted
    return typos
