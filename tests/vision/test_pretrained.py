import json
import shutil

import numpy as np
import pytest

import structpred as sp
from structpred import encoders
from structpred_vision.features.pretrained import PretrainedRegionFeatures
from structpred_vision.images import Photo
from structpred_vision.modality import Vision

from .pictures import SMALL, scene

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

LAYERS = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}


def save_encoder(folder, config):
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.4, 0.5, 0.6]}))
    return str(folder)


def patches_of(encoder, items):
    featurizer = sp.registry.get("featurizer", "image-patches")(encoder=encoder, resolution=32)
    return featurizer.transform(items, "cpu")


@pytest.fixture
def encoder(tmp_path):
    return save_encoder(tmp_path / "encoder", transformers.Dinov2Config(**LAYERS))


def test_patches_are_the_encoders_own(encoder):
    pixels, _ = scene(0, size=(32, 32))
    [graph] = patches_of(encoder, [pixels])
    x = torch.tensor((pixels / 255 - [0.4, 0.5, 0.6]) / 0.5).permute(2, 0, 1)[None].float()
    expected = transformers.AutoModel.from_pretrained(encoder)(x).last_hidden_state[0].detach()
    assert (graph.grid, graph.size, len(graph.edges)) == ((4, 4), (32, 32), 24)
    np.testing.assert_allclose(np.vstack([graph.summary, graph.features]), expected, atol=0.1)


@pytest.mark.parametrize(
    ("kind", "settings", "grid"),
    [
        ("vit", {**LAYERS, "intermediate_size": 8}, (4, 4)),
        ("resnet", {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]}, (8, 8)),
    ],
)
def test_other_kinds_of_encoder(tmp_path, kind, settings, grid):
    folder = save_encoder(tmp_path, transformers.AutoConfig.for_model(kind, **settings))
    [graph] = patches_of(folder, [scene(0)[0]])
    assert (graph.grid, graph.summary.shape) == (grid, (8,))


def test_patches_are_pooled_to_segments(encoder, device):
    pixels, halves = scene(0, size=(32, 32))[0], np.arange(2).repeat(16 * 32).reshape(32, 32)
    featurizer = PretrainedRegionFeatures(encoder=encoder, resolution=32, textons=0)
    [graph] = featurizer.transform([Photo(pixels, halves)], device)
    expected = patches_of(encoder, [pixels])[0].features.reshape(2, 8, -1).mean(axis=1)
    np.testing.assert_allclose(
        sp.get_backend("cpu").put(graph.features)[:, -8:], expected, atol=0.1
    )


def test_the_preset_pins_its_encoder_which_may_move(encoder, train_folder, test_folder, tmp_path):
    model = Vision.create("pretrained", SMALL, encoder=encoder, resolution=32, epochs=20)
    model.fit(model.read_examples([train_folder])).save(tmp_path / "model")
    examples, revision = model.read_examples([test_folder]), model.describe()["encoder"]["revision"]
    assert model.evaluate(examples)["pixel_accuracy"] > 0.85
    moved = shutil.copytree(encoder, tmp_path / "moved")
    loaded = sp.load(tmp_path / "model", encoder=str(moved))
    assert loaded.evaluate(examples) == model.evaluate(examples)
    assert loaded.describe()["encoder"] == {"name": str(moved), "revision": revision}
    other = save_encoder(tmp_path / "other", transformers.Dinov2Config(**LAYERS, mlp_ratio=2))
    with pytest.raises(sp.StructpredError, match="has other weights"):
        sp.load(tmp_path / "model", encoder=other).evaluate(examples)


def test_an_encoder_that_is_not_to_be_had_gives_one_line(tmp_path, monkeypatch):
    def unreachable(*arguments, **options):
        raise OSError("no route\nmore details")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(sp.StructpredError, match=r"^[^\n]*or give a folder[^\n]*no route\)$"):
        encoders.load_encoder("some/encoder")
    with pytest.raises(sp.StructpredError, match="does not exist"):
        encoders.load_encoder(str(tmp_path / "absent"))
    monkeypatch.setattr(encoders, "find_spec", lambda name: None)
    with pytest.raises(sp.StructpredError, match=r"structpred\[pretrained\]"):
        encoders.load_encoder("some/encoder")


def test_an_encoders_own_code_is_not_run(tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(sp.StructpredError, match=r"custom code|requires you to execute"):
        encoders.load_encoder(str(tmp_path))
    assert not (tmp_path / "ran").exists()
