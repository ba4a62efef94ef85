"""Writes the results as a page of Markdown tables, with a plot."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import ceil, floor, log10
from pathlib import Path

from jinja2 import Template

from benchmarks.findings import Results, Rows, Table, Target
from benchmarks.sections.peers import ACCURACY, LATENCY, OVERVIEW

PAGE, PLOT = "results.md", "accuracy-latency.svg"
_PREFACE = """# Measured speed

`python -m benchmarks` wrote this page. [Speed](../speed.md) gives the method.
A dash is a figure that does not apply or was not measured.
† marks a model that was trained only briefly, to be timed."""


def write_report(results: Results, folder: Path) -> None:
    parts = [_PREFACE, "## Targets", _targets(results)]
    tables: dict[str, dict[str, Rows]] = defaultdict(lambda: defaultdict(dict))
    for domain, table in _findings(results, Table):
        tables[table.title][domain] |= table.rows
    for title, by_domain in tables.items():
        parts += [f"## {title}", _table(by_domain)]
        if title == OVERVIEW and (plot := _plot(by_domain)):
            (folder / PLOT).write_text(plot)
            parts.append(f"![Flat accuracy against the latency of one utterance]({PLOT})")
    conditions = [[f"`{name}`", each.conditions] for name, each in results.sections.items()]
    parts += ["## Conditions", _markdown(["Section", "Run"], conditions, labels=2)]
    (folder / PAGE).write_text("\n\n".join(parts) + "\n")


def _findings[Kind: (Table, Target)](
    results: Results, kind: type[Kind]
) -> Iterator[tuple[str, Kind]]:
    for section in results.sections.values():
        for domain, findings in section.findings.items():
            yield from ((domain, finding) for finding in findings if isinstance(finding, kind))


def _targets(results: Results) -> str:
    cells: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for domain, target in _findings(results, Target):
        missed = target.value is not None and not target.is_met
        key = (target.title, f"{target.comparison} {target.bound:,.5g}".replace("0.33333", "⅓"))
        cells[key][domain] = _number(target.value) + " **missed**" * missed
    domains = _union(cells.values())
    lines = [[*key, *(row.get(domain, "-") for domain in domains)] for key, row in cells.items()]
    return _markdown(["", "Target", *domains], lines, labels=1)


def _table(by_domain: dict[str, Rows]) -> str:
    columns = _union(row for rows in by_domain.values() for row in rows.values())
    lines = [
        [domain, name, *(_number(row.get(column)) for column in columns)]
        for domain, rows in by_domain.items()
        for name, row in rows.items()
    ]
    return _markdown(["Domain", "", *columns], lines, labels=2)


def _union(rows: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _markdown(header: list[str], lines: list[list[str]], labels: int) -> str:
    rule = ["---"] * labels + ["---:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *lines])


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    decimals = 0 if isinstance(value, int) or abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{decimals}f}"


def _plot(by_domain: dict[str, Rows]) -> str | None:
    panels = {
        domain: [
            (name, log10(row[LATENCY]), row[ACCURACY])
            for name, row in rows.items()
            if row[ACCURACY]
        ]
        for domain, rows in by_domain.items()
    }
    if not (points := [point for panel in panels.values() for point in panel]):
        return None
    _, powers, accuracies = zip(*points, strict=True)
    template = Path(__file__).with_name("plot.svg.jinja").read_text()
    return Template(template, trim_blocks=True, lstrip_blocks=True).render(
        panels=panels,
        powers=range(floor(min(powers)), ceil(max(powers) + 0.5) + 1),
        accuracies=range(5 * floor(min(accuracies) / 5), 5 * floor(max(accuracies) / 5) + 6, 5),
    )
