"""The complete splits of a source, with a hold-out for each domain that has no validation rows.

The hold-out is drawn from the unfiltered source. It therefore does not depend on the filters of a
training run or an evaluation, and no combination of them can move a row between the splits.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from srtop.data.example import Example, Split, normalize_text
from srtop.data.reading import ReadDiagnostics, RowFilter, log_note
from srtop.data.sampling import draw_hold_out
from srtop.data.source_schema import SchemaPart
from srtop.data.sources import (
    check_domains,
    list_published_sizes,
    read_examples,
    read_located_examples,
)
from srtop.data.training_record import TrainingRecord, infer_format_1_hold_out
from srtop.errors import SrtopError


class SplitReader:
    """Reads a source on demand, and builds each example at most once.

    Args:
        source: A file, a directory or an S3 URI.
        row_filter: The domains to read, and the splits to read in the first pass.
    """

    def __init__(self, source: str, row_filter: RowFilter) -> None:
        self._source, self._row_filter = source, row_filter
        self._diagnostics = ReadDiagnostics()
        self._examples: dict[Split, list[Example]] = {}
        self._skipped_rows: dict[str, None] = {}
        self._hold_outs: dict[int, set[str]] = {}

    def read_split(self, split: Split) -> list[Example]:
        """Return the rows that the source itself assigns to `split`."""
        if split not in self._examples:
            splits = {split, *self._row_filter.splits} - self._examples.keys()
            row_filter, diagnostics = replace(self._row_filter, splits=splits), ReadDiagnostics()
            examples = list(read_examples(self._source, row_filter, diagnostics))
            for name in splits:
                self._examples[name] = [example for example in examples if example.split == name]
            self._diagnostics = diagnostics
            self._skipped_rows |= dict.fromkeys(diagnostics.errors)
        return self._examples[split]

    def get_splits(self) -> set[Split]:
        """Return the splits of the selected domains. A split must have been read."""
        return self._diagnostics.get_splits(self._row_filter.domains)

    def get_schema(self) -> SchemaPart:
        """Return the schema parts that the source defines. A split must have been read."""
        return self._diagnostics.schema

    def get_skipped_rows(self) -> list[str]:
        """Return the errors of the malformed rows that all passes so far left out."""
        return list(self._skipped_rows)

    def check_domains(self, domains: Iterable[str]) -> None:
        """Raise if the source lacks one of `domains`. A split must have been read."""
        check_domains(self._source, domains, self._diagnostics)

    def load_split(
        self, split: Split, record: TrainingRecord, spis: int | None = None
    ) -> list[Example]:
        """Return a split as a training run sees it.

        Args:
            split: The split to return.
            record: The model whose hold-out applies.
            spis: The sample size that the caller will apply, if any.
        """
        examples = self.read_split(split)
        if split == "test":
            self._check_split(split)
            return examples
        pool_split = self._pool_split
        if split == "valid" and pool_split == "train" and examples and not self._needs_hold_out:
            return examples
        self._check_split(pool_split)
        pool = self.read_split(pool_split)
        if not self._needs_hold_out:
            return pool if split == "train" else examples
        held_out_texts = self._get_held_out_texts(record, spis)
        selected = [
            replace(example, split=split)
            for example in pool
            if (normalize_text(example.text) in held_out_texts) == (split == "valid")
        ]
        return examples + selected if (split, pool_split) == ("valid", "train") else selected

    def log_training_notes(self) -> None:
        """Log the readers' warnings, and the files that their names exclude from training."""
        self._diagnostics.log_warnings()
        excluded_files = {
            f"{name} ({split})"
            for domain, splits in self._diagnostics.domain_splits.items()
            for split, names in splits.items()
            if split != self._pool_split and self._row_filter.accepts_domain(domain)
            for name in names
        }
        if excluded_files:
            log_note(
                "these files are left out of training, because their paths name another split: "
                + ", ".join(sorted(excluded_files))
            )

    @property
    def _pool_split(self) -> Split:
        """The split to train on. A source with only one split is trained on, whatever its name."""
        splits = self._diagnostics.get_splits()
        return splits.pop() if len(splits) == 1 else "train"

    @property
    def validated_domains(self) -> set[str]:
        return self._diagnostics.get_domains("valid") if self._pool_split == "train" else set()

    @property
    def _needs_hold_out(self) -> bool:
        domains = self._diagnostics.get_domains(self._pool_split) - self.validated_domains
        return any(map(self._row_filter.accepts_domain, domains))

    @cached_property
    def _unfiltered_pool(self) -> list[Example]:
        """The training rows of all domains. Malformed rows of unselected domains are skipped."""
        if all(map(self._row_filter.accepts_domain, self._diagnostics.domain_splits)):
            return self.read_split(self._pool_split)
        return self._read_all_domains(self._pool_split)

    def _read_all_domains(self, split: Split, spis: int | None = None) -> list[Example]:
        row_filter = replace(self._row_filter, domains=(), splits=[split], spis=spis)
        rows = read_located_examples(self._source, row_filter, ReadDiagnostics())
        return [row.example for row in rows]

    def _get_held_out_texts(self, record: TrainingRecord, spis: int | None) -> set[str]:
        if record.seed not in self._hold_outs:
            self._hold_outs[record.seed] = self._draw_hold_out(record.seed)
        if record.format_version != 1:
            return self._hold_outs[record.seed]
        pool, validated_domains = self._unfiltered_pool, self.validated_domains
        domains = filter(self._row_filter.accepts_domain, self._diagnostics.domain_splits)
        return infer_format_1_hold_out(
            record, pool, validated_domains, frozenset(domains), spis, self._hold_outs[record.seed]
        )

    def _draw_hold_out(self, seed: int) -> set[str]:
        validated_domains = self.validated_domains
        candidates: list[Example] = []
        ineligible: list[Example] = []
        for example in self._unfiltered_pool:
            is_validated = example.domain.casefold() in validated_domains
            (ineligible if is_validated else candidates).append(example)
        for size in list_published_sizes(self._source):  # `--spis` trains on these rows.
            if self._read_all_domains("valid", size):
                ineligible += self._read_all_domains("train", size)
        return draw_hold_out(candidates, seed, {normalize_text(row.text) for row in ineligible})

    def _check_split(self, split: Split) -> None:
        if split not in (splits := self.get_splits()):
            raise SrtopError(
                f"{self._source} has no {split} split, only {' and '.join(sorted(splits))}. "
                f"Add a file whose name ends in {split!r}, or pass a single file."
            )
