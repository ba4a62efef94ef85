"""The input and the by-products of one pass over a source: a row filter and diagnostics."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from srtop.data.error_report import describe_errors, format_errors
from srtop.data.example import Example, Split
from srtop.data.source_schema import SchemaPart, merge_schema_part
from srtop.errors import SrtopError, TransientStorageError
from srtop.terminal import escape_control_characters

logger = logging.getLogger("srtop.data")


class LocatedExample(NamedTuple):
    example: Example
    location: str
    """The file that it was read from."""
    line_number: int


@dataclass(frozen=True)
class RowFilter:
    """Which rows and columns a reader builds examples from."""

    domains: Collection[str] = ()
    """Compared without regard to case. Empty means all domains."""
    splits: Collection[Split] = ()
    """Empty means all splits."""
    spis: int | None = None
    """Read the published samples of this size instead of the complete splits."""
    text_column: str | None = None
    tree_column: str | None = None
    skip_malformed: bool = False
    """Whether malformed rows are left out instead of raised."""

    def accepts_domain(self, domain: str) -> bool:
        return not self.domains or domain.casefold() in map(str.casefold, self.domains)

    def accepts_row(self, domain: str, split: Split) -> bool:
        return (not self.splits or split in self.splits) and self.accepts_domain(domain)


@dataclass
class ReadDiagnostics:
    """What the readers encountered, including in rows that the filter rejected."""

    errors: list[str] = field(default_factory=list)
    """Each malformed row or file, with its location and the cause."""
    has_file_error: bool = False
    warnings: Counter[str] = field(default_factory=Counter)
    """What was not used, with the number of occurrences."""
    warning_locations: dict[str, str] = field(default_factory=dict)
    unread_files: list[str] = field(default_factory=list)
    row_count: int = 0
    domain_splits: defaultdict[str, defaultdict[Split, set[str]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(set))
    )
    """The splits of each case-folded domain, with the files whose path determined the split."""
    schema: SchemaPart = field(default_factory=dict)
    """The lists, types and patterns that the source defines. See `srtop.data.source_schema`."""

    def add_schema(self, part: Mapping[str, Any]) -> None:
        """Add `part`, in the JSON form of `Schema`, to the schema of a model of this source."""
        merge_schema_part(self.schema, part)

    def record_row(self, domain: str, split: Split, file_name: str | None = None) -> None:
        """Record a row's `domain` and `split`, and `file_name` if that determined the split."""
        self.row_count += 1
        file_names = self.domain_splits[domain.casefold()][split]
        if file_name:
            file_names.add(file_name)

    def get_splits(self, domains: Collection[str] = ()) -> set[Split]:
        """Return the splits that have rows of `domains`, or of any domain if that is empty."""
        accepts_domain = RowFilter(domains).accepts_domain
        return {
            split
            for domain, splits in self.domain_splits.items()
            if accepts_domain(domain)
            for split in splits
        }

    def get_domains(self, split: Split) -> set[str]:
        """Return the case-folded domains that have rows in `split`."""
        return {domain for domain, splits in self.domain_splits.items() if split in splits}

    def add_error(self, location: str, line_number: int, cause: object) -> None:
        """Record a malformed row."""
        self.errors.append(f"{location}:{line_number}: {cause}")

    def add_file_error(self, error: SrtopError) -> None:
        """Record an error that ends a file. It cannot be skipped, since it hides unknown rows."""
        self.errors.append(str(error))
        self.has_file_error = True

    def add_warning(self, message: str, location: str = "", line_number: int | None = None) -> None:
        """Count `message`, and keep the file `location` and the line of its first occurrence."""
        self.warnings[message] += 1
        if location:
            suffix = f":{line_number}" if line_number else ""
            self.warning_locations.setdefault(message, location + suffix)

    def mark_as_read(self, location: str) -> None:
        """Withdraw the report that the file at `location` is not used: another file names it."""
        self.unread_files = [other for other in self.unread_files if other != location]
        for message, other in list(self.warning_locations.items()):
            if other == location:
                del self.warnings[message], self.warning_locations[message]

    @contextmanager
    def collect_row_error(self, location: str, line_number: int) -> Generator[None]:
        """Record an error as a malformed row, so that the other rows are still read."""
        try:
            yield
        except SrtopError as error:
            self.add_error(location, line_number, error)

    @contextmanager
    def collect_file_error(self) -> Generator[None]:
        """Record an error that ends one file, so that the other files are still read."""
        try:
            yield
        except TransientStorageError:
            raise
        except SrtopError as error:
            self.add_file_error(error)

    def rename_directory(self, old: str, new: str) -> None:
        """Report the files of the temporary directory `old` as those of `new`."""
        self.errors = [error.replace(old, new) for error in self.errors]
        self.unread_files = [location.replace(old, new) for location in self.unread_files]
        for message, location in self.warning_locations.items():
            self.warning_locations[message] = location.replace(old, new)

    def raise_errors(self, skip_malformed: bool = False) -> None:
        """Raise one error that lists all recorded errors, unless `skip_malformed` allows them."""
        if self.errors and (self.has_file_error or not skip_malformed):
            raise SrtopError(describe_errors(self.errors, not self.has_file_error))

    def log_warnings(self) -> None:
        for message, count in self.warnings.items():
            log_note(message + (f" ({count:,} times)" if count > 1 else ""))


def log_skipped_rows(errors: Collection[str]) -> None:
    """Log the count and the list of the malformed rows in `errors`, if there are any."""
    if errors:
        count = "1 malformed row is" if len(errors) == 1 else f"{len(errors):,} malformed rows are"
        lines = map(escape_control_characters, format_errors(errors))
        logger.warning("Note: %s left out:\n%s", count, "\n".join(lines))


def log_note(message: str) -> None:
    """Log `message`, which may contain text from a source, as a warning."""
    logger.warning("Note: %s.", escape_control_characters(message))
