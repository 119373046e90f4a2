"""The page in a real browser: no error, no request, nothing that sticks out."""

import os
import shutil
from itertools import product

import pytest
from playwright.sync_api import sync_playwright

from losswright.report.page import render_page
from tests.report.studies import EVERY_KIND

# A phone, a tablet, a desktop, and A4 within its margins.
VIEWS = [("screen", 360), ("screen", 700), ("screen", 1280), ("print", 688)]
# The page takes the reader's system font. The widest of those is the default on many Linux systems.
FONTS = ["", "DejaVu Sans"]
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
SCROLLING_TABLES = (
    "[...document.querySelectorAll('.scroll')].filter(e => e.scrollWidth > e.clientWidth + 1).length"
)
CLIPPED_LABELS = """[...document.querySelectorAll('svg text')].filter(text => {
    const inner = text.getBoundingClientRect(), outer = text.ownerSVGElement.getBoundingClientRect();
    return inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if "CI" in os.environ else pytest.skip)("chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_the_page_is_quiet_offline_and_fits(tab, tmp_path, kind):
    path = tmp_path / "report.html"
    path.write_text(render_page(*EVERY_KIND[kind]()), encoding="utf-8")
    messages, requests = [], []
    tab.on("console", lambda message: messages.append(message.text))
    tab.on("pageerror", messages.append)
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(path.as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.locator(".verdict").is_visible()
    for font, (media, width) in product(FONTS, VIEWS):
        tab.evaluate("font => document.body.style.fontFamily = font", font)
        tab.emulate_media(media=media)
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(CLIPPED_LABELS) == [], (font, media, width)
        assert tab.evaluate(OVERFLOW) == 0, (font, media, width)
        # Only tables with very long headers or very many columns may scroll within their box.
        assert kind == "awkward" or tab.evaluate(SCROLLING_TABLES) == 0, (font, media, width)
    assert messages == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
