"""A real browser for the tests of pages: the system's Chromium, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest

PHONE = {"width": 320, "height": 568}


@contextmanager
def browser_tab():
    """A tab that fails on any script error, or any request for something other than a file."""
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not os.environ.get("CI"):
        pytest.importorskip("playwright")
        if program is None:
            pytest.skip("there is no Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        tab = browser.new_page(viewport={"width": 900, "height": 700}, offline=True)
        faults = []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        yield tab
        browser.close()
    assert not faults


def go_away_and_back(tab, folder):
    (folder / "elsewhere.html").write_text("<p>Elsewhere</p>")
    tab.goto((folder / "elsewhere.html").as_uri())
    tab.go_back()


def scrolls_sideways(tab):
    return tab.evaluate("document.documentElement.scrollWidth > innerWidth")
