"""Reads a source (a file, a directory, a zip file or an S3 URI) with the reader of each file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from srtop import storage
from srtop.data import tables
from srtop.data.archives import extract_archive
from srtop.data.example import Example, Split
from srtop.data.file_names import SourceFile
from srtop.data.files import has_matching_line, is_directory
from srtop.data.json_files import JsonObject, is_json_table, read_json_document
from srtop.data.readers import bio, dialogflow, rasa, snips, snips_yaml, table
from srtop.data.reading import LocatedExample, ReadDiagnostics, RowFilter
from srtop.data.source_files import FormattedFile, list_files, select_files
from srtop.data.tables.columns import ColumnError, UnrelatedTableError
from srtop.errors import SrtopError, TransientStorageError

_FORMATS = (
    "TSV, CSV, JSON, JSON Lines, Parquet, a BIO directory, and the files of Rasa, "
    "Dialogflow ES, LUIS and Snips"
)
_EXAMPLE_KEY = re.compile(r'(?i).*?"(rasa_nlu_data|luis_\w+|utterances?|intents?|text|tree)"\s*:')


class EmptySourceError(SrtopError):
    """A source has no examples, or only those of SPIS samples."""


def read_examples(
    source: str, row_filter: RowFilter | None = None, diagnostics: ReadDiagnostics | None = None
) -> Iterator[Example]:
    """Stream a source's examples, and then raise one error that lists every malformed row.

    Args:
        source: A file, a directory or an S3 URI.
        row_filter: The rows to read. By default, all.
        diagnostics: Receives the warnings, the skipped rows, and the source's domains and splits.
    """
    row_filter, diagnostics = row_filter or RowFilter(), diagnostics or ReadDiagnostics()
    has_examples = False
    for located in read_located_examples(source, row_filter, diagnostics):
        has_examples = True
        yield located.example
    is_filtered = bool(row_filter.splits or row_filter.spis)
    diagnostics.raise_errors(row_filter.skip_malformed and (has_examples or is_filtered))
    if row_filter.spis is None:
        check_domains(source, row_filter.domains, diagnostics)


def check_domains(source: str, domains: Iterable[str], diagnostics: ReadDiagnostics) -> None:
    """Raise if one of `domains` is not in the `diagnostics` of a pass over `source`."""
    for domain in domains:
        if domain.casefold() not in diagnostics.domain_splits:
            names = ", ".join(sorted(diagnostics.domain_splits.keys() - {""}))
            hint = f"Its domains are {names}." if names else "It has no domains: omit --domain."
            raise SrtopError(f"{source} has no domain {domain!r}. {hint}")


def read_located_examples(
    source: str,
    row_filter: RowFilter,
    diagnostics: ReadDiagnostics,
    other_sources: Sequence[str] = (),
) -> Iterator[LocatedExample]:
    """Stream the well-formed examples of a source, each with its file and line.

    Args:
        source: A file, a directory or an S3 URI.
        row_filter: The rows to read.
        diagnostics: Receives the warnings and the malformed rows.
        other_sources: Sources that are read together with this one. Their file names help to
            infer the splits.
    """
    reader = _SourceReader(row_filter, diagnostics)
    if not _is_archive(source):
        yield from reader.read_source(source, other_sources)
        return
    with extract_archive(source) as directory:
        try:
            for row in reader.read_source(directory, other_sources):
                yield row._replace(location=row.location.replace(directory, source, 1))
        except SrtopError as error:
            raise type(error)(str(error).replace(directory, source)) from None
    diagnostics.rename_directory(directory, source)


def list_published_sizes(source: str) -> list[int]:
    """Return the sizes of the SPIS samples that `source` has files for, if it is a directory."""
    if _is_archive(source):
        with extract_archive(source) as directory:
            return list_published_sizes(directory)
    files = list_files(source) if is_directory(source) else []
    return sorted({file.spis for file in files if file.spis})


def _is_archive(source: str) -> bool:
    is_named_zip = tables.get_suffix(source) == ".zip"
    return is_named_zip and storage.exists(source) and not is_directory(source)


def _is_luis_app(document: JsonObject) -> bool:
    has_lists = all(isinstance(document.get(key), list) for key in ("intents", "utterances"))
    return has_lists or "luis_schema_version" in document


class _SourceReader:
    """One pass over the files of a source."""

    def __init__(self, row_filter: RowFilter, diagnostics: ReadDiagnostics) -> None:
        self._row_filter, self._diagnostics = row_filter, diagnostics
        self._rasa_files: list[SourceFile] = []
        self._snips_files: defaultdict[Split, list[SourceFile]] = defaultdict(list)
        self._skipped_files: dict[SourceFile, tuple[str, SrtopError]] = {}
        """The files that seem to hold no examples, each with the cause and its reader's error."""
        self._has_tables = False

    def read_source(self, source: str, other_sources: Sequence[str]) -> Iterator[LocatedExample]:
        row_filter, diagnostics = self._row_filter, self._diagnostics
        files = select_files(source, row_filter, diagnostics, other_sources)
        diagnostics.domain_splits.clear()
        for formatted in files:
            counts = diagnostics.row_count, len(diagnostics.errors)
            with diagnostics.collect_file_error():
                yield from self._read_file(formatted)
            if diagnostics.row_count == counts[0] and len(diagnostics.errors) > counts[1]:
                # Without its split, a run that skips these rows would train on another one.
                diagnostics.record_row("", formatted.file.split, formatted.file.name)
        for group in self._snips_files.values():
            read_group = partial(snips_yaml.read_snips_yaml, [file.location for file in group])
            with diagnostics.collect_file_error():
                yield from self._read_export(group[0], read_group)
        yield from rasa.read_rasa_files(self._rasa_files, row_filter, diagnostics)

        for file, (cause, error) in self._skipped_files.items():
            if diagnostics.domain_splits:
                diagnostics.add_warning(f"{file.name} {cause}, and is not used", file.location)
                diagnostics.unread_files.append(file.location)
            else:
                diagnostics.add_file_error(error)
        if not diagnostics.domain_splits and not diagnostics.errors and row_filter.spis is None:
            raise EmptySourceError(self._describe_empty_source(source))
        if (row_filter.text_column or row_filter.tree_column) and files and not self._has_tables:
            diagnostics.add_warning(
                "--text-column and --tree-column have no effect without a table"
            )

    def _describe_empty_source(self, source: str) -> str:
        if sizes := list_published_sizes(source):
            return f"{source} has only SPIS samples. Name one file, or add --spis {sizes[0]}."
        notes = [f"Note: {message}." for message in self._diagnostics.warnings]
        return "\n".join([f"{source} holds no examples. The formats are {_FORMATS}.", *notes])

    def _read_file(self, formatted: FormattedFile) -> Iterator[LocatedExample]:
        file = formatted.file
        match formatted.format:
            case "bio":
                yield from bio.read_bio_directory(file, self._row_filter, self._diagnostics)
            case "dialogflow":
                read_agent = partial(dialogflow.read_agent, formatted.members, self._row_filter)
                yield from self._read_export(file, read_agent)
            case "rasa":
                self._rasa_files.append(file)  # One file may have the synonyms for another.
            case "snips":
                self._snips_files[file.split].append(file)
            case "json":
                yield from self._read_optional_json(file)
            case "table":
                yield from self._read_table(file)

    def _read_table(self, file: SourceFile) -> Iterator[LocatedExample]:
        self._has_tables = True
        try:
            yield from table.read_table(file, self._row_filter, self._diagnostics)
        except UnrelatedTableError as error:
            self._skipped_files[file] = "has no text or tree column", error

    def _read_optional_json(self, file: SourceFile) -> Iterator[LocatedExample]:
        """Projects have JSON files for many purposes, so one that has no examples is no error."""
        if dialogflow.is_language_file(file.name):
            cause = "is only a part of a Dialogflow agent"
            message = f"{file.location} {cause}. Pass the directory that contains intents/."
            self._skipped_files[file] = cause, SrtopError(message)
            return
        try:
            yield from self._read_json(file)
        except ColumnError as error:
            self._skipped_files[file] = "has no labelled utterances", error
        except SrtopError as error:
            is_transient = isinstance(error, TransientStorageError)
            if is_transient or has_matching_line(file.location, _EXAMPLE_KEY):
                raise
            self._skipped_files[file] = "cannot be read as JSON", error

    def _read_json(self, file: SourceFile) -> Iterator[LocatedExample]:
        location = file.location
        document = None if is_json_table(location) else read_json_document(location)
        if not isinstance(document, JsonObject):
            yield from self._read_table(file)
        elif "rasa_nlu_data" in document:
            self._rasa_files.append(file)
        elif _is_luis_app(document):
            from srtop.data.readers.luis import read_luis_app  # Its matcher is slow to import.

            yield from self._read_export(file, partial(read_luis_app, document, location))
        elif snips.is_snips_dataset(document):
            read_dataset = partial(snips.read_snips_dataset, document, location)
            yield from self._read_export(file, read_dataset)
        else:
            yield from self._read_table(file)

    def _read_export(
        self, file: SourceFile, read_export: Callable[[ReadDiagnostics], Iterator[LocatedExample]]
    ) -> Iterator[LocatedExample]:
        """Give an export's rows the split of `file`, and filter them."""
        is_selected = not self._row_filter.splits or file.split in self._row_filter.splits
        # The errors and the lists of another split's file do not count.
        for row in read_export(self._diagnostics if is_selected else ReadDiagnostics()):
            self._diagnostics.record_row(row.example.domain, file.split, file.name)
            if self._row_filter.accepts_row(row.example.domain, file.split):
                yield row._replace(example=replace(row.example, split=file.split))
