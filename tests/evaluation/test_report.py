import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from srtop.evaluation.evaluate import Evaluation, ScoredExample
from srtop.evaluation.report import render_report
from srtop.inference.result import Refusal

MARKUP = "<img src=x onerror=alert(1)> </script> {{7*7}} &amp;"
RAIN = "[IN:WEATHER rain in [SL:CITY Oslo ] ]"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, timeout=120_000)


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a report offline, and check at the end that it made no request and logged no error."""
    page = browser.new_page(offline=True)
    path, requests, errors = tmp_path / "report.html", [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda error: errors.append(error))

    def open_report(evaluations):
        path.write_text(render_report(evaluations), encoding="utf-8")
        page.goto(path.as_uri(), timeout=120_000)
        return page

    yield open_report
    page.close()
    assert (requests, errors) == ([path.as_uri()], [])


def test_two_models_are_compared_and_their_errors_searched(open_report, score_prediction):
    sunrise = "[IN:SUNRISE dawn [SL:DAY today ] ]"
    correct = score_prediction(sunrise, sunrise)
    first = [score_prediction(RAIN, RAIN.replace("CITY", "DAY"))] * 60 + [correct]
    second = [score_prediction(RAIN, RAIN)] * 60 + [
        ScoredExample.from_result(correct.example, Refusal("It is too long."))
    ]
    page = open_report({"first": Evaluation(first), "second": Evaluation(second)})
    expect(page.locator("#structure svg")).to_have_count(6)
    expect(page.locator("#calibration polyline")).to_have_count(2)
    expect(page.locator(".main-scores td:first-of-type")).to_have_text(["1.64", "98.36"])
    expect(page.get_by_title("SUNRISE predicted as nothing")).to_have_text("1")

    visible_cases = page.locator("article:visible")
    expect(visible_cases).to_have_count(50)
    expect(visible_cases.first.locator(".differs")).to_have_text(["SL:CITY", "SL:DAY"])
    gold, predicted = (visible_cases.first.locator(".tree").nth(i).bounding_box() for i in (0, 1))
    assert gold["y"] == predicted["y"] and gold["x"] < predicted["x"]
    page.get_by_text("Show more").click()
    expect(visible_cases).to_have_count(61)
    page.get_by_role("searchbox").fill("Dawn sl:day")
    expect(visible_cases).to_contain_text(["It is too long."])
    expect(page.locator("output")).to_have_text("1 of 61")
    page.get_by_role("combobox").select_option(label="Wrong in first")
    expect(visible_cases).to_have_count(0)


def test_markup_stays_text(open_report, score_prediction):
    incorrect = score_prediction(
        f'[IN:"><img> [SL:<img> {MARKUP} ] ]', f"[IN:B {MARKUP} ]", domain=MARKUP
    )
    page = open_report({MARKUP: Evaluation([incorrect])})
    expect(page.locator("article bdi")).to_have_text([MARKUP, MARKUP])
    expect(page.locator("img")).to_have_count(0)


def test_a_model_with_no_errors(open_report, score_prediction):
    page = open_report({"perfect": Evaluation([score_prediction(RAIN, RAIN)])})
    expect(page.locator("output")).to_have_text("0 of 0")
