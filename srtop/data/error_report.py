"""Formats malformed rows, so that a cause that many of them have is reported once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import PurePath

_ROW_ERROR = re.compile(r"(.*?):(\d+): (.*)", re.DOTALL)
_ROW_DETAILS = re.compile(r"""(?<!\w)(?:'.*?'|".*?")(?!\w)|\b(?:IN|SL):\S+|\d+""", re.DOTALL)
_MAX_LISTED_RANGES = 50
_MAX_EQUAL_CAUSES = 2
_MAX_SIMILAR_CAUSES = 10
"""Up to so many causes that differ only in a row's words or labels are listed one by one."""


def describe_errors(errors: Sequence[str], can_skip: bool) -> str:
    """Return the message that stops a command. `can_skip` means that all `errors` are of rows."""
    if len(errors) == 1:
        hint = "\nFix that row, or add --skip-malformed to leave it out." if can_skip else ""
        return errors[0] + hint
    heading = f"Fix or remove these {len(errors):,} malformed rows"
    heading += ", or add --skip-malformed to leave them out:" if can_skip else " or files:"
    return "\n".join([heading, *format_errors(errors, _MAX_LISTED_RANGES)])


def format_errors(errors: Iterable[str], max_ranges: int | None = None) -> Iterator[str]:
    """Yield the lines that report `errors`, each of which is `FILE:LINE: CAUSE` or other text.

    >>> print(*format_errors(f"data/a.csv:{line}: no text" for line in (2, 3, 4, 9)), sep="\\n")
    data/a.csv:2: no text
      and in 3 more rows: a.csv:3-4, a.csv:9

    Args:
        errors: The messages.
        max_ranges: The number of line ranges to list for one cause. By default, all.
    """
    errors = list(errors)
    matches = [_ROW_ERROR.fullmatch(error) for error in errors]
    keys = [_ROW_DETAILS.sub("", match[3]) if match else None for match in matches]
    groups: defaultdict[str | None, list[re.Match[str]]] = defaultdict(list)
    for key, match in zip(keys, matches, strict=True):
        if match:
            groups[key].append(match)
    repeated = {key for key, group in groups.items() if _is_repeated(group)}
    for error, key in zip(errors, keys, strict=True):
        if key not in repeated:
            yield error
        elif group := groups.pop(key, None):
            ranges = list(_format_ranges(group[1:]))
            if max_ranges and len(ranges) > max_ranges:
                ranges[max_ranges:] = ["and others, which `srtop data check --json` lists"]
            yield error
            yield f"  and in {len(group) - 1:,} more rows: {', '.join(ranges)}"


def _is_repeated(group: list[re.Match[str]]) -> bool:
    is_equal = len({match[3] for match in group}) == 1
    return len(group) > (_MAX_EQUAL_CAUSES if is_equal else _MAX_SIMILAR_CAUSES)


def _format_ranges(matches: list[re.Match[str]]) -> Iterator[str]:
    """Yield each run of consecutive lines. A file has its path only if its name is ambiguous."""
    names = {location: PurePath(location).name for location in {match[1] for match in matches}}
    has_unique_names = len(set(names.values())) == len(names)
    rows = enumerate((match[1], int(match[2])) for match in matches)
    for (location, _), run in groupby(rows, lambda row: (row[1][0], row[1][1] - row[0])):
        first, *others = (line_number for _, (_, line_number) in run)
        name = names[location] if has_unique_names else location
        yield f"{name}:{first}-{others[-1]}" if others else f"{name}:{first}"
