import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import structpred as sp
from structpred import storage

FIXTURES = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("kind", ["graph", "chain"])
def test_models_of_format_1_predict_as_they_did(kind):
    saved = json.loads((FIXTURES / f"{kind}.json").read_text())
    item = (sp.Graph if kind == "graph" else sp.Chain)(**saved["input"])
    [tree] = sp.load(FIXTURES / f"{kind}.safetensors").predict([item])
    assert (tree.children.tolist(), tree.labels.tolist()) == (saved["children"], saved["labels"])
    np.testing.assert_allclose(tree.scores, saved["scores"], atol=1e-3)


def test_a_state_comes_back_whole(tmp_path):
    state = {"a": [1, {"b": np.arange(6).reshape(2, 3).T}], "é": "<\n", "none": np.empty((2, 0))}
    storage.write_state(tmp_path / "file", state)
    np.testing.assert_equal(storage.read_state(tmp_path / "file"), state)


def test_half_precision_halves_the_file_and_changes_nothing_on_saving(tmp_path):
    graph, correct = sp.Graph([0.0, 1, 5], [[0, 1], [1, 2]]), sp.CorrectTrees.from_groups([0, 0, 1])
    for precision in ("float16", "float32"):
        model = sp.Model(epochs=1, precision=precision, device="cpu").fit(graph, correct)
        model.save(tmp_path / precision)
        reopened = sp.load(tmp_path / precision, "cpu")
        assert (reopened.predict(graph).vectors == model.predict(graph).vectors).all()
    assert (tmp_path / "float16").stat().st_size < 0.6 * (tmp_path / "float32").stat().st_size


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "has changed"),
        (lambda data: data.replace(b"tanh", b"tanx"), "has changed"),
        (lambda data: data.replace(b'"structpred":"1', b'"structpred":"9'), "upgrade structpred"),
        (lambda data: safetensors.numpy.save({"x": np.zeros(1)}), "not a structpred model"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    (tmp_path / "m").write_bytes(damage((FIXTURES / "graph.safetensors").read_bytes()))
    with pytest.raises(sp.StructpredError, match=message):
        sp.load(tmp_path / "m")


@pytest.mark.parametrize(
    "forge",
    [
        lambda s: s["settings"].update(width=4096),
        lambda s: s["settings"].update(layers=10**9),
        lambda s: s["settings"].update(decoder={"name": "os:system"}),
        lambda s: s["state"]["weights"].update(compose=np.zeros((2, 2), np.float32)),
        lambda s: s["state"]["weights"]["score"].fill(np.nan),
        lambda s: s["state"]["classes"].pop(),
        lambda s: s["state"].update(ids=10**6),
        lambda s: s["state"]["layout"].update(lookups=-1),
        lambda s: s["state"].update(scaling=None),
        lambda s: s.update(modality="os:system"),
        lambda s: s.clear(),
    ],
)
def test_a_forged_file_with_a_valid_checksum_is_refused(tmp_path, forge):
    state = storage.read_state(FIXTURES / "chain.safetensors")
    forge(state)
    storage.write_state(tmp_path / "m", state)
    with pytest.raises(sp.StructpredError):
        sp.load(tmp_path / "m")
