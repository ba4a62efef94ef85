"""Lists the files of a source, and determines the format and the split of each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from srtop import storage
from srtop.data import tables
from srtop.data.file_names import SPLIT_NAMES, SourceFile, infer_splits, split_name_words
from srtop.data.files import has_matching_line, is_directory
from srtop.data.readers import bio, dialogflow
from srtop.data.reading import ReadDiagnostics, RowFilter
from srtop.data.tables.columns import ColumnError, Columns
from srtop.errors import SrtopError

type Format = Literal["table", "json", "rasa", "bio", "dialogflow", "snips"]
"""`json` stands for all formats with that suffix, which differ in their content."""

DATASET_FILE = "dataset.parquet"

_WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods"}
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX", "__pycache__")
_DOCUMENTATION_STEMS = {"readme", "license", "licence", "notice", "changelog"}
_RASA_MARKDOWN_HEADING = re.compile(r"\s*##\s*(intent|synonym|regex|lookup)\s*:", re.IGNORECASE)
_SNIPS_DOCUMENT_TYPE = re.compile(r"""type:\s*["']?(intent|entity)\b""")
_MAX_SEPARATE_NOTES = 10


class FormattedFile(NamedTuple):
    file: SourceFile
    format: Format
    members: dict[str, str]
    """The locations of a Dialogflow agent's files, by their paths within the agent."""


def select_files(
    source: str, row_filter: RowFilter, diagnostics: ReadDiagnostics, other_sources: Sequence[str]
) -> list[FormattedFile]:
    """Return the files to read, and name the others in `diagnostics`.

    Args:
        source: A file or a directory.
        row_filter: Selects SPIS samples, and names the columns by which a table is recognized.
        diagnostics: Receives the files that are not read.
        other_sources: Their file names help to infer the splits.
    """
    files, agents = _group_agents(list_files(source, diagnostics))
    other_files = [file for other in other_sources for file in _group_agents(list_files(other))[0]]
    splits = infer_splits([file.name for file in [*files, *other_files]])[: len(files)]
    unmarked_names = {file.name for file, split in zip(files, splits, strict=True) if not split}
    files = [file._replace(split=s or "train") for file, s in zip(files, splits, strict=True)]
    if row_filter.spis is not None:
        return [
            FormattedFile(file, "table", {})
            for file in files
            if file.spis == row_filter.spis or file.name.endswith(DATASET_FILE)
        ]
    if not is_directory(source):
        return [FormattedFile(files[0], _detect_format(files[0]) or "table", {})]

    selected_files, unknown_files = [], []
    is_rasa_project = _is_rasa_project(files)
    bio_companions = bio.list_companions(file.name for file in files)
    for file in (file for file in files if file.name not in bio_companions):
        if file.spis or _is_documentation_or_code(file):
            diagnostics.unread_files.append(file.location)
            continue
        file_format = "dialogflow" if file.name in agents else _detect_format(file, row_filter)
        # The reports of `rasa test` have utterances with their intents too.
        if not file_format or (is_rasa_project and _is_rasa_report(file)):
            unknown_files.append(file)
            continue
        selected_files.append(FormattedFile(file, file_format, agents.get(file.name, {})))
        splits_in_name = {SPLIT_NAMES.get(word) for word in split_name_words(file.name)}
        if file.name in unmarked_names and splits_in_name & {"valid", "test"}:
            message = f"{file.name} is training data, because its name does not end in a split"
            diagnostics.add_warning(message, file.location)
    _report_unknown_files(unknown_files, diagnostics)
    return selected_files


def list_files(source: str, diagnostics: ReadDiagnostics | None = None) -> list[SourceFile]:
    """Return `source` itself, or the files below it. Hidden ones go to `diagnostics` instead."""
    if not storage.exists(source):
        raise SrtopError(f"{source} does not exist. Check the path.")
    path = PurePath(storage.resolve_path(source))
    if not is_directory(source):
        if tables.get_suffix(source) in _WORKBOOK_SUFFIXES:
            raise SrtopError(f"{source} is a workbook. Save the sheet as CSV UTF-8.")
        return [SourceFile(source, _get_split_prefix(path.parent) + path.name)]
    files, hidden_locations = [], dict[str, None]()
    for name in storage.list_files(source):
        parts = [source.rstrip("/"), *name.split("/")]
        hidden = (i for i, part in enumerate(parts) if i and part.startswith(_HIDDEN_PREFIXES))
        if index := next(hidden, 0):
            hidden_locations["/".join(parts[: index + 1])] = None
        else:
            files.append(SourceFile("/".join(parts), _get_split_prefix(path) + name))
    if diagnostics:
        diagnostics.unread_files += hidden_locations
    return files


def _get_split_prefix(directory: PurePath) -> str:
    """The directory of a source's files is part of their names only if it is named for a split."""
    return directory.name + "/" if directory.name.lower() in SPLIT_NAMES else ""


def _group_agents(files: list[SourceFile]) -> tuple[list[SourceFile], dict[str, dict[str, str]]]:
    """Replace each Dialogflow agent's files by one, since an intent's name marks no split."""
    members: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        if agent_path := dialogflow.split_agent_path(file.name):
            members[agent_path[0] + "agent.json"][agent_path[1]] = file.location
    agents = {name: paths for name, paths in members.items() if dialogflow.is_agent(paths)}
    grouped = {location for paths in agents.values() for location in paths.values()}
    agent_files = [SourceFile(min(paths.values()), name) for name, paths in agents.items()]
    return agent_files + [file for file in files if file.location not in grouped], agents


def _detect_format(file: SourceFile, row_filter: RowFilter | None = None) -> Format | None:
    """With a `row_filter`, a `.txt` file is read to tell MTOP's tables from plain text."""
    if PurePath(file.name).name == bio.WORDS_FILE:
        return "bio"
    match tables.get_suffix(file.name):
        case ".json":
            return "json"
        case ".yml" | ".yaml":
            return "snips" if has_matching_line(file.location, _SNIPS_DOCUMENT_TYPE) else "rasa"
        case ".md" | ".markdown" if has_matching_line(file.location, _RASA_MARKDOWN_HEADING):
            return "rasa"
        case ".txt" if row_filter and _has_table_header(file, row_filter):
            return "table"
        case suffix:
            return "table" if suffix in tables.SUFFIXES else None


def _has_table_header(file: SourceFile, row_filter: RowFilter) -> bool:
    columns = Columns(row_filter.text_column, row_filter.tree_column)
    try:
        next(tables.read_rows(file.location, columns), None)
    except SrtopError as error:
        return not isinstance(error, ColumnError)
    return True


def _is_documentation_or_code(file: SourceFile) -> bool:
    path = PurePath(file.name.lower())
    is_text = path.suffix in ("", ".md", ".txt", ".rst")
    return path.suffix == ".py" or (is_text and path.stem.split("-")[0] in _DOCUMENTATION_STEMS)


def _is_rasa_project(files: list[SourceFile]) -> bool:
    names = {file.name for file in files}
    has_data_directory = any(name.startswith("data/") for name in names)
    return has_data_directory and not names.isdisjoint(["config.yml", "domain.yml"])


def _is_rasa_report(file: SourceFile) -> bool:
    is_json = tables.get_suffix(file.name) == ".json"
    return is_json and not file.name.startswith(("data/", "tests/"))


def _report_unknown_files(files: list[SourceFile], diagnostics: ReadDiagnostics) -> None:
    diagnostics.unread_files += [file.location for file in files]
    for file in files[:_MAX_SEPARATE_NOTES]:
        cause = "is not in a known format"
        if tables.get_suffix(file.name) == ".json":
            cause = "is outside the Rasa project's data directory"
        elif tables.get_suffix(file.name) == ".zip":
            cause = "is a zip file inside the source"
        diagnostics.add_warning(f"{file.name} {cause}, and is not used", file.location)
    if (count := len(files) - _MAX_SEPARATE_NOTES) > 0:
        diagnostics.add_warning(f"{count:,} more files are not used; `srtop data check` names them")
