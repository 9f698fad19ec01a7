"""Each plugin's models of format 1, saved by release 0.1.0 with what it predicted, still do so."""

import json
from pathlib import Path

import numpy as np
import pytest

import structpred as sp
from caption.toy import ToyPatches, square
from structpred import registry

FIXTURES = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.fixture(params=["as released", "saved again"])
def opened(request, tmp_path):
    def opened(name):
        model = sp.load(FIXTURES / f"{name}.safetensors", "cpu")
        if request.param == "as released":
            return model
        model.save(tmp_path / name)
        return sp.load(tmp_path / name, "cpu")

    return opened


@pytest.mark.parametrize("name", ["language-fast", "language-paper"])
def test_a_parser(opened, name):
    [parse] = opened(name).predict([["the", "old", "cat", "sees", "a", "door", "."]])
    assert str(parse) == EXPECTED[name]["bracket"]
    np.testing.assert_allclose(np.sort(parse.scores), EXPECTED[name]["scores"], atol=2e-3)


@pytest.mark.parametrize("name", ["vision-fast", "vision-paper"])
def test_a_scene_labeler(opened, name):
    [scene] = opened(name).predict([np.load(FIXTURES / "picture.npy")])
    tree, expected = scene.tree, EXPECTED[name]
    assert tree.labels[: tree.n_leaves].tolist() == expected["labels"]
    assert scene.scene_type == expected["scene_type"]
    np.testing.assert_allclose(np.sort(tree.scores), expected["scores"], atol=2e-3)


def test_a_captioner(opened, monkeypatch):
    toy = registry.Plugin("toy", "toy", {"featurizer": {"toy-patches": ToyPatches}})
    installed = [*registry.plugins(), toy]
    monkeypatch.setattr(registry.discovery, "plugins", lambda: installed)
    captions = opened("caption").predict([square(color, 9, 20) for color in EXPECTED["caption"]])
    assert [caption.text for caption in captions] == list(EXPECTED["caption"].values())
