import shutil
from math import nan
from xml.etree import ElementTree

import pytest

from benchmarks.__main__ import main
from benchmarks.engines import FlatParse
from benchmarks.flat import compute_flat_accuracy
from benchmarks.measurements import BenchmarkResults, KeyFigure, MeasurementTable, SectionResults
from benchmarks.report import write_report
from benchmarks.sections.peers import ACCURACY, LATENCY, OVERVIEW
from benchmarks.workspace import ROOT
from srtop.data.example import Example
from srtop.data.sample import SAMPLE

NESTED = Example("call at 5 p.m.", "[IN:CALL call [SL:TIME [IN:GET at [SL:HOUR 5 ] p.m. ] ] ]")


@pytest.mark.parametrize(
    ("predicted", "accuracy"),
    [
        (FlatParse("CALL", [("TIME", 5, 14)]), 1),
        (FlatParse("CALL", [("TIME", 5, 13)]), 1),
        (FlatParse("CALL", [("TIME", 8, 14)]), 0),
        (FlatParse("CALL", [("HOUR", 5, 14)]), 0),
        (FlatParse("CALL", []), 0),
        (FlatParse("GET", [("TIME", 5, 14)]), 0),
    ],
)
def test_flat_accuracy_ignores_only_nesting_and_edge_punctuation(predicted, accuracy):
    assert compute_flat_accuracy([NESTED], [predicted]) == accuracy


def test_the_report_has_a_column_and_a_plot_panel_for_each_domain(tmp_path):
    overview = MeasurementTable(OVERVIEW, {"srtop": {ACCURACY: 85.0, LATENCY: 1.5}})
    measurements = {
        domain: [overview, KeyFigure("Speedup", value)]
        for domain, value in {"measured": 2.5, "missing": nan}.items()
    }
    section = SectionResults(conditions="", measurements=measurements)
    stored = BenchmarkResults(sections={"peers": section}).model_dump_json()
    page, plot_file = tmp_path / "results.md", tmp_path / "plot.svg"
    write_report(BenchmarkResults.model_validate_json(stored), page, plot_file)
    assert "| Speedup | 2.50 | - |" in page.read_text(encoding="utf-8")
    assert len(ElementTree.parse(plot_file).findall(".//{*}circle")) == 2


def test_the_speed_page_shows_the_stored_results_and_keeps_its_text_when_regenerated(tmp_path):
    page = shutil.copy(ROOT / "docs/speed.md", tmp_path / "speed.md")
    (tmp_path / "speed").mkdir()
    results = BenchmarkResults.model_validate_json((ROOT / "docs/speed/results.json").read_bytes())
    write_report(results, page, tmp_path / "speed/accuracy-latency.svg")
    assert page.read_bytes() == (ROOT / "docs/speed.md").read_bytes()


def test_a_section_measures_the_models_that_exist(tiny_model, tmp_path):
    shutil.copytree(tiny_model, tmp_path / "models/weather/fast")
    main(SAMPLE, tmp_path, ["peers"], domain=["weather"], scale=0.01, output_directory=tmp_path)
    results = BenchmarkResults.model_validate_json((tmp_path / "results.json").read_bytes())
    rows = results.sections["peers"].measurements["weather"][0].rows
    assert rows["srtop fast"][ACCURACY] > 0
    assert rows["The encoder of fast, alone"][LATENCY] > 0
    assert rows["spaCy"][LATENCY] is None
    assert "| weather | srtop fast |" in (tmp_path / "results.md").read_text(encoding="utf-8")


def test_the_overhead_section_compares_a_given_model_with_a_baseline(tiny_model, tmp_path):
    options = {"model": [f"fast={tiny_model}"], "baseline": ROOT, "output_directory": tmp_path}
    main(SAMPLE, tmp_path, ["overhead"], domain=["weather"], scale=0.01, **options)
    results = BenchmarkResults.model_validate_json((tmp_path / "results.json").read_bytes())
    table, _, agreement = results.sections["overhead"].measurements["weather"]
    assert list(table.rows) == ["srtop fast", "srtop fast, baseline"]
    assert all(value > 0 for row in table.rows.values() for value in row.values())
    assert agreement.value == 100
