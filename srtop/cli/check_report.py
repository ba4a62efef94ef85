"""Prints the result of `srtop data check`: the findings, and then the counts."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from srtop.data.error_report import describe_errors
from srtop.data.reading import log_skipped_rows
from srtop.terminal import escape_control_characters, print_escaped

_MAX_FINDINGS_PER_KIND = 20
_TITLES = {
    "conflict": "Utterances labelled in two ways",
    "likely_typo": "Labels one typo from a common one",
    "irregular": "Irregular trees",
    "overlap": "Utterances in two splits",
    "missing_from_training": "Labels missing from training",
    "rare_label": "Labels that are rare in training",
    "note": "Notes",
}


def print_check_report(report: dict[str, Any], as_json: bool, is_blocked: bool) -> None:
    """Print `report`, after its malformed rows on stderr: as an error if `is_blocked`."""
    if is_blocked:
        message = describe_errors(report["malformed"], report["can_skip"])
        print_escaped(f"Error: {message}\n", sys.stderr)
    else:
        log_skipped_rows(report["malformed"])
    lines = map(escape_control_characters, _format_report(report))
    print(json.dumps(report, indent=2) if as_json else "\n".join(lines))


def _format_report(report: dict[str, Any]) -> Iterator[str]:
    for kind, title in _TITLES.items():
        if findings := [finding for finding in report["findings"] if finding["kind"] == kind]:
            limit = len(findings) if kind == "note" else _MAX_FINDINGS_PER_KIND
            yield title
            for finding in findings[:limit]:
                yield from _format_finding(finding)
            if len(findings) > limit:
                yield f"  and {len(findings) - limit:,} more, which --json lists"
            yield ""
    if report["unread_files"]:
        yield from [
            "Files that are not read",
            *(f"  {name}" for name in report["unread_files"]),
            "",
        ]
    yield f"{report['rows']:,} sound rows, {len(report['malformed']):,} malformed"
    for key in ("splits", "domains", "depths", "labels"):
        if report[key]:
            yield from ["", key.capitalize()]
            yield from (f"  {count:>9,}  {name or '(none)'}" for name, count in report[key].items())


def _format_finding(finding: dict[str, Any]) -> Iterator[str]:
    location, message = finding["location"], finding["message"]
    yield f"  {location}: {message}" if location else f"  {message}"
    for row in finding["related"]:
        yield f"    {row['location']}: {row['message']}"
