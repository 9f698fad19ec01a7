"""The caption page, in a browser."""

import pytest
from PIL import Image

from browser import PHONE, browser_tab, go_away_and_back, scrolls_sideways
from caption.toy import COLORS, square
from structpred.cli import run

LIT = """() => [...document.querySelectorAll("svg")]
    .filter((svg) => getComputedStyle(svg).display != "none")
    .map((svg) => [svg, svg.closest("figure").querySelector("img"), svg.previousSibling]
        .map((element) => element.getBoundingClientRect().toJSON()))"""


@pytest.fixture(scope="module")
def page_file(model_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    for color in COLORS:
        Image.fromarray(square(color, 0, 32)).save(folder / f"{color}.png")
    (folder / "torn <b>.jpg").write_text("not an image")
    page = tmp_path_factory.mktemp("out") / "captions.html"
    assert run(["predict", str(model_file), str(folder), "--format=html", f"-o{page}"]) == 1
    return page


@pytest.fixture(scope="module")
def tab(page_file):
    with browser_tab() as opened:
        opened.goto(page_file.as_uri())
        yield opened


def test_the_page_explains_itself_and_names_files_but_no_folders(page_file):
    text = page_file.read_text(encoding="utf-8")
    assert "private" not in text and "<small>blue.png</small>" in text
    assert "torn &lt;b&gt;.jpg could not be read" in text and "Point at a word" in text


def test_pointing_at_a_word_lights_its_region_on_its_picture(tab):
    assert not tab.evaluate(LIT)
    tab.hover(".word:text('blue')")
    [(highlight, picture, _)] = tab.evaluate(LIT)
    assert highlight == pytest.approx(picture, abs=1)
    assert tab.get_attribute(".word:text('blue') + svg .edge", "d") == "M0,32 16,32 16,48 0,48Z"
    tab.mouse.move(0, 0)


def test_tab_in_either_direction_keeps_the_lit_picture_in_view(tab, tmp_path):
    tab.set_viewport_size(PHONE)
    go_away_and_back(tab, tmp_path)
    words = tab.locator(".word").count()
    for key in ["Tab"] * words + ["Shift+Tab"] * (words - 1):
        tab.keyboard.press(key)
        [(_, picture, word)] = tab.evaluate(LIT)
        assert picture["top"] > -1 and word["bottom"] < PHONE["height"] + 1
    assert not scrolls_sideways(tab)
