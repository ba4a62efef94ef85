import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.web import NESTED_TEXT, TOKEN

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, client):
    """A phone-sized page that must neither raise an error nor contact another host."""
    page = browser.new_page(base_url=str(client.base_url), viewport={"width": 360, "height": 740})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.route(
        lambda url: not url.startswith("http://127.0.0.1:"),
        lambda route: (errors.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert not errors


def submit_utterance(page, text):
    page.get_by_label("Utterance").fill(text)
    expect(page.locator("#best .word")).to_have_text(text.split())
    return json.loads(page.locator("#json").text_content())


def test_tree_is_drawn_over_the_words(page, parser):
    page.goto("/")
    result = submit_utterance(page, NESTED_TEXT)
    expected = parser.parse(NESTED_TEXT, top_k=3)
    assert result == expected.to_dict()
    names = [node.name for node in expected.intent.to_tree().walk()]
    expect(page.locator("#best .label")).to_contain_text(names)
    expect(page.locator("#best .slot .intent .slot .word").first).to_have_text("Eagles")
    expect(page.locator("#best .score")).to_contain_text(f"{expected.confidence:.0%}")
    expect(page.locator("#alternativeParses .parse")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_examples_follow_the_selected_model(page, client):
    example = client.get("/models").json()[1]["examples"][0]
    page.goto("/")
    page.get_by_label("Model").select_option("sky")
    page.get_by_role("button", name=example, exact=True).click()
    expect(page.get_by_label("Utterance")).to_have_value(example)
    expect(page.locator("#best .intent").first).to_be_visible()


def test_markup_stays_text_and_emoji_shift_nothing(page):
    page.goto("/")
    text = "🌈🌈 <img src=x onerror=alert(1)> weather in Oslo"
    page.get_by_label("Utterance").fill(text)
    expect(page.locator("#best .word").last).to_have_text("Oslo")
    assert "".join(page.locator("#best .word").all_text_contents()) == text.replace(" ", "")
    expect(page.locator("img")).to_have_count(0)


def test_refusal_is_shown(page):
    page.goto("/")
    page.get_by_label("Utterance").fill("rain " * 200)
    expect(page.get_by_role("alert")).to_contain_text("words")


def test_token_is_requested(page, token_client):
    page.goto(str(token_client.base_url))
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    assert submit_utterance(page, "weather in Oslo")["intent"]["name"] == "GET_WEATHER"


def test_api_page_lists_the_routes(page):
    page.goto("/docs")
    expect(page.get_by_text("/model/parse")).to_be_visible()


def test_calls_are_shown_as_text(page, schema_client):
    page.goto(str(schema_client.base_url))
    page.get_by_label("Utterance").fill("remind me in 5 minutes and remind me")
    expected = ["set_timer(duration=300)", "set_timer()  missing: duration"]
    expect(page.get_by_label("Calls").get_by_role("listitem")).to_have_text(expected)
