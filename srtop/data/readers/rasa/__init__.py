"""A Rasa project, or any of its NLU files in YAML, JSON or Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from srtop import storage
from srtop.data.example import Example, Split
from srtop.data.file_names import SourceFile, infer_splits, split_name_words
from srtop.data.readers.rasa.definitions import RasaDefinitions
from srtop.data.readers.rasa.entries import RasaEntry, read_rasa_text
from srtop.data.readers.rasa.json_format import read_json_entries
from srtop.data.readers.rasa.markdown_format import read_markdown_entries
from srtop.data.readers.rasa.markup import read_markup
from srtop.data.readers.rasa.project import RasaProject
from srtop.data.readers.rasa.yaml_format import YamlFileReader
from srtop.data.readers.spans import build_example, read_entity_spans
from srtop.data.reading import LocatedExample, ReadDiagnostics, RowFilter


def read_rasa_files(
    files: Sequence[SourceFile], row_filter: RowFilter, diagnostics: ReadDiagnostics
) -> list[LocatedExample]:
    """Read the rows of a project's `files` that `row_filter` accepts.

    The files are read together, since one may hold the synonyms for another. Synonym lists belong
    to no utterance, so all of them are attached to the first training example.
    """
    rows: list[LocatedExample] = []
    project, definitions = RasaProject(files, diagnostics), RasaDefinitions()
    for file in sorted(files, key=lambda file: not project.is_config(file)):
        with diagnostics.collect_file_error():
            entries = list(_read_entries(file, project, diagnostics))
            split = _get_split(file, {entry.name for entry in entries if entry.kind == "intent"})
            for entry in entries:
                with diagnostics.collect_row_error(file.location, entry.line_number):
                    definitions.add_entry(entry, file.location, diagnostics)
                    if entry.kind != "intent":
                        continue
                    diagnostics.record_row("", split, file.name)
                    if row_filter.accepts_row("", split):
                        example = replace(_build_example(entry, file, diagnostics), split=split)
                        rows.append(LocatedExample(example, file.location, entry.line_number))
    definitions.contribute_schema([row.example for row in rows], project, diagnostics)
    if rows:
        index = next((index for index, row in enumerate(rows) if row.example.split == "train"), 0)
        example = rows[index].example
        example = replace(example, synonyms=(*example.synonyms, *definitions.synonyms))
        rows[index] = rows[index]._replace(example=example)
    return rows


def _read_entries(
    file: SourceFile, project: RasaProject, diagnostics: ReadDiagnostics
) -> Iterator[RasaEntry]:
    if project.is_foreign(file):
        message = f"{file.name} is outside the Rasa project's data directory, and is not used"
        diagnostics.add_warning(message, file.location)
        diagnostics.unread_files.append(file.location)
        return
    match PurePosixPath(file.name).suffix.lower():
        case ".json":
            entries = read_json_entries(file.location, diagnostics)
        case ".md" | ".markdown":
            entries = read_markdown_entries(file.location, diagnostics)
        case _:
            entries = YamlFileReader(file, diagnostics).read_entries(project)
    for entry in entries:
        if entry.kind == "lookup file":
            yield from _read_lookup_file(entry, file, diagnostics)
        else:
            yield entry


def _read_lookup_file(
    entry: RasaEntry, file: SourceFile, diagnostics: ReadDiagnostics
) -> Iterator[RasaEntry]:
    """The path is relative to Rasa's working directory, so the source has some suffix of it."""
    parts = PurePosixPath(entry.text).parts
    paths = ["/".join(parts[index:]) for index in range(len(parts))]
    directory = file.location.removesuffix(PurePosixPath(file.name).name)
    roots = [file.location.removesuffix(file.name), directory]
    is_allowed = entry.text.endswith(".txt") and not any(part.startswith(".") for part in parts)
    candidates = (root + path for path in paths for root in roots if not path.startswith("/"))
    if not is_allowed or not (location := next(filter(storage.exists, candidates), None)):
        cause = f"the lookup table {entry.text!r:.80} is not a .txt file in the source"
        diagnostics.add_error(file.location, entry.line_number, cause)
        return
    diagnostics.mark_as_read(location)
    for line in read_rasa_text(location).split("\n"):
        yield entry._replace(kind="lookup", text=line.strip())


def _build_example(entry: RasaEntry, file: SourceFile, diagnostics: ReadDiagnostics) -> Example:
    if entry.fields is not None:
        return build_example(entry.text, entry.name, read_entity_spans(entry.fields, entry.text))
    warn = partial(diagnostics.add_warning, location=file.location, line_number=entry.line_number)
    return read_markup(entry.name, entry.text, warn)


def _get_split(file: SourceFile, intents: set[str]) -> Split:
    """The name of a file that is named after its intent, like `covid_test.yml`, marks no split."""
    path = PurePosixPath(file.name)
    words = split_name_words(path.stem)
    if len(words) > 1 and words in map(split_name_words, intents):
        return infer_splits([str(path.with_stem("nlu"))])[0] or "train"
    return file.split
