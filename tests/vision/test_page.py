"""The merge page, in a browser."""

import pytest
from PIL import Image

from browser import PHONE, browser_tab, go_away_and_back, scrolls_sideways
from structpred_vision.outputs.formats import page
from structpred_vision.outputs.page import merge_page

from .pictures import scene


@pytest.fixture(scope="module")
def tab():
    with browser_tab() as opened:
        yield opened


@pytest.fixture(scope="module")
def parsed(model):
    return model.predict([scene(30, size=(96, 72))[0]])[0]


@pytest.fixture(autouse=True)
def shown(tab, parsed, tmp_path):
    (tmp_path / "page.html").write_text(page(parsed), encoding="utf-8")
    tab.goto((tmp_path / "page.html").as_uri())


def state(tab):
    picture = tab.evaluate("document.querySelector('canvas').toDataURL()")
    return tab.input_value("input"), tab.inner_text("output"), picture


def test_it_opens_at_the_models_cut_and_names_the_region_pointed_at(tab, parsed):
    assert tab.inner_text("output") == f"{parsed.tree.cut().max() + 1} regions"
    tab.hover("canvas", position={"x": 9, "y": 9})
    assert tab.inner_text("#region").startswith("sky ")
    tab.mouse.move(0, 0)


def test_the_keyboard_reaches_every_region_and_the_slider(tab):
    tab.keyboard.press("Tab")
    count, seen = int(tab.inner_text("output").split()[0]), {}
    for _ in range(count):
        seen[tab.inner_text("#region")] = state(tab)
        tab.keyboard.press("ArrowRight")
    assert len(set(seen.values())) == count
    assert {text.split()[0] for text in seen} == {"sky", "ground", "box"}
    for key in ("Tab", "End"):
        tab.keyboard.press(key)
    assert tab.inner_text("output") == "1 region"
    assert "100.0% of the picture" in tab.inner_text("#region")


def test_after_back_the_slider_and_the_picture_are_as_they_were_left(tab, tmp_path):
    opening = state(tab)
    tab.press("input", "Home")
    left = state(tab)
    go_away_and_back(tab, tmp_path)
    assert state(tab) == left != opening


def test_without_classes_regions_have_colors_of_their_own(tab, parsed, tmp_path):
    picture = Image.new("RGB", (96, 72))
    text = merge_page(picture, parsed.tree, parsed.segments, title="<b>cells</b>", n_regions=5)
    (tmp_path / "plain.html").write_text(text, encoding="utf-8")
    tab.goto((tmp_path / "plain.html").as_uri())
    colors = "new Set(new Uint32Array(pixels.data.buffer)).size"
    assert tab.evaluate(colors) > 3
    tab.keyboard.press("Tab")
    assert (tab.inner_text("h1"), tab.inner_text("output")) == ("<b>cells</b>", "5 regions")
    assert tab.inner_text("#region").startswith(("merge score", "a superpixel"))


def test_on_a_phone_the_slider_spans_the_page(tab):
    tab.set_viewport_size(PHONE)
    assert tab.locator("input").bounding_box()["width"] > 0.85 * PHONE["width"]
    assert not scrolls_sideways(tab)
