"""Which examples of a source a run is trained, validated and scored on."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from srtop.data.example import Example, Split
from srtop.data.reading import ReadDiagnostics, RowFilter, log_note, log_skipped_rows
from srtop.data.sampling import sample_spis
from srtop.data.source_schema import SchemaPart
from srtop.data.sources import EmptySourceError, read_examples
from srtop.data.splits import SplitReader
from srtop.data.training_record import TrainingRecord
from srtop.errors import SrtopError


class SelectedData(NamedTuple):
    splits: list[list[Example]]
    schema: SchemaPart
    """The lists, types and patterns that the source defines."""


@dataclass(frozen=True)
class DataSelection:
    source: str
    """A file, a directory or an S3 URI, in any supported format."""
    domains: tuple[str, ...] = ()
    """The domains to keep, in any letter case. Empty means all."""
    spis: int | None = None
    """Samples per intent and slot, for training and validation: published, or else drawn."""
    drop_unsupported: bool = False
    """Whether to exclude the rows with an `IN:UNSUPPORTED...` intent anywhere in the tree."""
    seed: int = 0
    """The seed of a drawn sample, and of the hold-out where there are no validation rows."""
    source_domains: tuple[str, ...] = ()
    """Additional domains, whose complete training split is added to the training examples."""
    text_column: str | None = None
    tree_column: str | None = None
    skip_malformed: bool = False
    """Whether malformed rows are left out, with a note, instead of raised."""

    def load_data(self, *splits: Split) -> SelectedData:
        """Return the examples of each of `splits` and the schema parts, from one pass."""
        loader = _SelectionLoader(self, splits)
        with loader.report_skipped_rows():
            results = [loader.load_split(split, TrainingRecord(self.seed)) for split in splits]
        if "train" in splits:
            loader.reader.log_training_notes()
        return SelectedData(results, loader.reader.get_schema())

    def load_splits(self, *splits: Split) -> list[list[Example]]:
        """Return the examples of each of `splits`, from one pass over the source."""
        return self.load_data(*splits).splits

    def load_split(self, split: Split) -> list[Example]:
        """Return one `split` of a training run. Missing validation rows are held out."""
        return self.load_splits(split)[0]

    def load_training_splits(self) -> tuple[list[Example], list[Example]]:
        """Return the training examples and the validation examples."""
        training_examples, validation_examples = self.load_splits("train", "valid")
        return training_examples, validation_examples

    def holds_out_validation(self) -> bool:
        """Return whether all validation rows are held out from the source's training rows."""
        if self.spis:
            return False
        reader = _SelectionLoader(self, ["valid"]).reader
        reader.read_split("valid")
        return not reader.validated_domains

    def load_scoring_split(self, split: Split) -> list[Example]:
        """Return the `split` on which to score a model that was trained with this seed."""
        return self.load_scoring_splits(split, [TrainingRecord(self.seed)])[0]

    def load_scoring_splits(
        self, split: Split, records: Sequence[TrainingRecord]
    ) -> list[list[Example]]:
        """Return the examples to score each of several models on.

        A source with only one split is scored completely. The exception is the validation split
        of training data, which is what each model's training held out.

        Args:
            split: The split to score.
            records: One for each model.
        """
        loader = _SelectionLoader(replace(self, source_domains=()), [split])
        with loader.report_skipped_rows():
            return loader.load_scoring_splits(split, records)


class _SelectionLoader:
    """Applies a selection's filters and sampling to the splits of its source."""

    def __init__(self, selection: DataSelection, splits: Sequence[Split]) -> None:
        self.selection = selection
        self.domains = {domain.casefold() for domain in selection.domains}
        self.source_domains = {domain.casefold() for domain in selection.source_domains}
        if redundant_domains := ", ".join(sorted(self.source_domains & self.domains)):
            log_note(f"--source-domain has no effect on {redundant_domains}, which is a --domain")
        self.source_domains -= self.domains
        self.row_filter = RowFilter(
            selection.domains and selection.domains + selection.source_domains,
            # Training reads the validation rows too, so that one run lists all malformed rows.
            {*splits, "valid"} if "train" in splits else set(splits),
            text_column=selection.text_column,
            tree_column=selection.tree_column,
            skip_malformed=selection.skip_malformed,
        )
        self._skipped_sample_rows: list[str] = []
        reader_filter = self.row_filter
        if self.source_domains and "test" not in splits and self._is_published():
            reader_filter = replace(reader_filter, domains=selection.source_domains)
        self.reader = SplitReader(selection.source, reader_filter)

    @contextmanager
    def report_skipped_rows(self) -> Generator[None]:
        """Log them after an error too, since they may be why a split has too few rows."""
        try:
            yield
        finally:
            errors = self._skipped_sample_rows + self.reader.get_skipped_rows()
            log_skipped_rows(dict.fromkeys(errors))

    def load_scoring_splits(
        self, split: Split, records: Sequence[TrainingRecord]
    ) -> list[list[Example]]:
        if split == "valid" and self.selection.spis:
            return [self.load_split(split, record) for record in records]
        examples = self.apply_filters(self.reader.read_split(split))
        available_splits = self.reader.get_splits()
        if (split == "valid" and "train" in available_splits) or (
            not examples and (len(available_splits) > 1 or split in available_splits)
        ):
            return [self.load_split(split, record) for record in records]
        if not examples:
            log_note(f"{self.selection.source} has no {split} split, so all of it is scored")
            examples = self.apply_filters(self.reader.read_split(*available_splits))
            self._check_not_empty(examples, split)
        return [examples] * len(records)

    def load_split(self, split: Split, record: TrainingRecord) -> list[Example]:
        if self.selection.spis and split != "test":
            examples = self._sample_split(split, record, self.selection.spis)
        else:
            examples = self.apply_filters(self.reader.load_split(split, record))
        if split == "train" and self.source_domains:
            examples = [
                example
                for example in examples
                if example.domain.casefold() not in self.source_domains
            ]
            complete_split = self.reader.load_split(split, record)
            self.reader.check_domains(self.selection.source_domains)
            examples += self.apply_filters(complete_split, self.source_domains)
        self._check_not_empty(examples, split)
        return examples

    def _check_not_empty(self, examples: list[Example], split: Split) -> None:
        if not examples:
            raise SrtopError(
                f"{self.selection.source} has too few utterances for a {split} split. Add more."
            )

    def apply_filters(
        self, examples: Iterable[Example], domains: set[str] | None = None
    ) -> list[Example]:
        """Apply `drop_unsupported`, and keep `domains`, which default to the selection's."""
        domains = domains or self.domains
        return [
            example
            for example in examples
            if (not domains or example.domain.casefold() in domains)
            and not (self.selection.drop_unsupported and example.is_unsupported)
        ]

    def _sample_split(self, split: Split, record: TrainingRecord, spis: int) -> list[Example]:
        """Take the published sample of each domain that has one, and draw the others."""
        samples, published_domains = self._published_samples
        published = [
            example
            for example in self.apply_filters(samples)
            if example.split == split and example.domain.casefold() in published_domains
        ]
        if self._is_published():
            return published
        try:
            population = self.apply_filters(self.reader.load_split(split, record, spis))
        except EmptySourceError:
            if self.domains or not published:
                raise
            return published
        population = [
            example for example in population if example.domain.casefold() not in published_domains
        ]
        return published + sample_spis(population, spis, self.selection.seed)

    def _is_published(self) -> bool:
        """Return whether domains are selected, and all of them have a published sample."""
        has_filters = bool(self.selection.spis and self.domains)
        return has_filters and self.domains <= self._published_samples[1]

    @cached_property
    def _published_samples(self) -> tuple[list[Example], set[str]]:
        """The published rows, and the domains that have both a training and a validation sample."""
        row_filter = replace(
            self.row_filter, domains=self.selection.domains, spis=self.selection.spis
        )
        diagnostics = ReadDiagnostics()
        examples = list(read_examples(self.selection.source, row_filter, diagnostics))
        self._skipped_sample_rows = diagnostics.errors
        return examples, diagnostics.get_domains("train") & diagnostics.get_domains("valid")
