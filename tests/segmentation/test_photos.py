import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data
from skimage.measure import label
from skimage.metrics import variation_of_information

import structpred as sp
from structpred.cli import run
from structpred_vision.regions.superpixels import find_superpixels
from structpred_vision.segmentation import Scan, Segmenter
from structpred_vision.segmentation.photos.featurizer import PhotoFeatures
from structpred_vision.segmentation.photos.framing import Framing

from .conftest import SMALL
from .scenes import photo


def test_ward_superpixels_are_connected_and_as_many_as_asked():
    pixels, truth = photo(0)
    segments = find_superpixels(Image.fromarray(pixels), "ward", 25)
    assert label(segments + 1, connectivity=1).max() == segments.max() + 1 == 25
    assert variation_of_information(truth, segments)[1] < 0.15


def test_a_framing_moves_a_picture_and_its_labels_alike():
    _, truth = photo(1)
    framing = Framing((0.25, 0.125, 1, 0.875), mirrored=True)
    picture = framing.of_picture(Image.fromarray(np.uint8(truth)), (48, 36))
    assert (framing.of_map(truth, (36, 48)) == picture).all()
    assert (truth[6:42, :15:-1] == picture).all()


def test_arrays_go_in_and_labels_come_out(photo_model):
    model, (pixels, truth) = sp.load(photo_model), photo(20, (90, 50))
    [result] = model.predict([pixels])
    assert variation_of_information(truth, np.asarray(result)).sum() < 0.3
    assert [result.cut(count=7).max(), result.cut(0).max(), result.cut(1).max()] == [7, 1, 30]
    assert result._repr_png_().startswith(b"\x89PNG")
    assert (model.segment(Scan(pixels.transpose(2, 0, 1), axes="CYX")) == result.labels).all()
    assert (model.predict([Scan(pixels, truth)])[0].fragments == truth - 1).all()
    for odd in (pixels[:1, :1], pixels[:1], pixels * 0, pixels[..., 0]):
        assert model.segment(odd).shape == odd.shape[:2]


def test_a_stack_is_no_photo(photo_model, tmp_path):
    for planes in (3, 9):
        stack = np.zeros((planes, 20, 30), np.uint8)
        tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack")
        for item in (stack, tmp_path / "a.tif"):
            with pytest.raises(sp.StructpredError, match=r"stack|3-D|pages"):
                sp.load(photo_model).segment(item)


def test_the_formats_agree(photo_model, tmp_path):
    Image.fromarray(photo(21)[0]).save(tmp_path / "a.png")
    for options in ([], *(["--format", name] for name in ("labels", "json", "html"))):
        arguments = [photo_model, tmp_path / "a.png", "-o", tmp_path / "out", "--set=count=4"]
        assert not run(["predict", *map(str, arguments), *options])
    labels = tifffile.imread(tmp_path / "out/a.tif")
    tree = json.loads((tmp_path / "out/a.json").read_text())
    assert [tree["nodes"][k]["area"] for k in tree["objects"]] == np.bincount(labels.ravel())[
        1:
    ].tolist()
    assert Image.open(tmp_path / "out/a.png").size == labels.shape[::-1] == (64, 48)
    assert str(tmp_path) not in (tmp_path / "out/a.html").read_text()


def test_dev_data_sets_the_threshold_and_a_given_one_stays(photo_model):
    examples = [sp.Example(*photo(seed)) for seed in range(30, 33)]
    lumped = [sp.Example(pixels, truth * 0 + 1) for pixels, truth in map(photo, (40, 41))]
    options = {"views": 3, "epochs": 1}
    model = sp.load(photo_model, **options)
    before = model.describe()["threshold"]
    assert model.fit(examples, lumped).describe()["threshold"] < min(before, 0.15)
    fixed = sp.load(photo_model, threshold=0.7, **options).fit(examples, lumped)
    assert fixed.describe()["threshold"] == 0.7


def test_the_bundled_model_parts_a_cup_from_its_table_and_a_rocket_from_the_sky():
    cup, rocket = (r.labels for r in sp.load("regions").predict([data.coffee(), data.rocket()]))
    assert cup[40, 560] == cup[120, 560] != cup[140, 290]
    assert rocket[60, 200] == rocket[60, 440] != rocket[300, 322]
    assert cup.max() <= 40


def test_the_pretrained_preset_adds_an_encoders_patches(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(tmp_path / "net")
    (tmp_path / "net/preprocessor_config.json").write_text("{}")
    options = {"encoder": str(tmp_path / "net"), "resolution": 32, "leaves": 30, "views": 24}
    model = Segmenter.create("pretrained", SMALL, options, epochs=40)
    model.fit([sp.Example(*photo(seed)) for seed in range(6)]).save(tmp_path / "model")
    pixels, truth = photo(20)
    [result], [plain] = (
        sp.load(tmp_path / "model").predict([pixels]),
        PhotoFeatures().transform([pixels]),
    )
    assert result.graph.features.shape[1] == plain.features.shape[1] + 8
    assert variation_of_information(truth, result.labels).sum() < 0.3
