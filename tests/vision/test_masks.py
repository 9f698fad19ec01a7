"""What the values in a data set's masks mean."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter

import structpred as sp
from structpred_vision.modality import Vision

from .pictures import SMALL, scene, write_folder


def saved(tmp_path, ids, suffix="png", change=lambda image: image, names=None):
    """A data folder whose sky, ground and box have these ids."""
    folder = write_folder(tmp_path / "data", range(3))
    (folder / "classes.txt").unlink()
    if names:
        (folder / "classes.txt").write_text(names)
    for seed in range(3):
        (folder / f"labels/{seed}.png").unlink()
        mask = np.array(ids, np.uint8 if max(ids) < 256 else np.uint16)[scene(seed)[1]]
        change(Image.fromarray(mask)).save(folder / f"labels/{seed}.{suffix}")
    return folder


def first(folder, model=None, **settings):
    return (model or Vision.create(**settings)).read_examples([folder])[0].reference


def ids_of(truth):
    mask = scene(0)[1]
    return [int(*np.unique(truth.classes.array()[mask == k])) for k in range(3)]


def as_jpeg_and_back(image):
    image.save(buffer := io.BytesIO(), "JPEG")
    return Image.open(buffer)


@pytest.mark.parametrize("suffix", ["gif", "bmp", "tif"])
@pytest.mark.parametrize("ids", [[0, 3, 7], [9, 4, 2], [0, 1, 2], [0, 0, 255]])
def test_a_gray_mask_keeps_its_ids_in_any_format(tmp_path, ids, suffix):
    assert ids_of(first(saved(tmp_path, ids, suffix))) == ids


@pytest.mark.parametrize("kind", ["i8", "u4", "f8"])
def test_a_tiff_mask_may_have_any_type(tmp_path, kind):
    folder = saved(tmp_path, [0, 1, 2], "tif")
    tifffile.imwrite(folder / "labels/0.tif", scene(0)[1].astype(kind))
    assert ids_of(first(folder)) == [0, 1, 2]


def test_a_gray_palette_is_settled_by_the_names_or_refused(tmp_path):
    def with_grays(image):
        image.putpalette([7] * 3 + [3] * 3 + [0] * 3)
        return image

    folder = saved(tmp_path, [2, 1, 0], change=with_grays)
    with pytest.raises(sp.StructpredError, match=r"0\.png: .* indices 0 to .* or the gray levels"):
        first(folder)
    assert ids_of(first(folder, classes="0 sky,3 ground,7 box")) == [0, 3, 7]


def test_a_palette_that_differs_between_files_is_refused(tmp_path):
    def colored(image):
        image.putpalette([10, 0, 0, 0, 20, 0, 0, 0, 30, 5, 5, 9])
        return image

    folder = saved(tmp_path, [0, 1, 2], "gif", colored)
    colored(Image.fromarray(scene(1)[1] // 2 * 2)).save(folder / "labels/1.gif")
    with pytest.raises(sp.StructpredError, match=r"#00001e is id 2 in .*0\.gif but 1 in .*1\.gif"):
        first(folder)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([0, 2, 255], [0, 2, -1]),
        ([4, 9, 255], [4, 9, -1]),
        ([0, 254, 255], [0, 254, -1]),
        ([0, 300, 255], [0, 300, -1]),
        ([0, 2, 65_535], [0, 2, -1]),
        ([0, 255, 65_535], [0, 255, -1]),
        ([254, 255, 256], [254, 255, 256]),
        ([0, 0, 255], [0, 0, 255]),
        ([0, 0, 65_535], [0, 0, 65_535]),
    ],
)
@pytest.mark.filterwarnings("ignore:255 in the masks")
def test_white_is_void_unless_the_masks_are_black_and_white(tmp_path, ids, expected):
    assert ids_of(first(saved(tmp_path, ids))) == expected


def test_white_among_gray_levels_is_void_aloud_unless_it_is_named(tmp_path):
    folder = saved(tmp_path, [0, 128, 255])
    with pytest.warns(UserWarning, match="255 in the masks is read as void"):
        first(folder)
    assert ids_of(first(folder, classes="0 a,128 b,255 c")) == [0, 128, 255]
    with pytest.raises(sp.StructpredError, match="class 128, which has no name"):
        first(folder, classes="a,b,c")


def test_white_as_1_and_as_255_in_one_data_set_is_refused(tmp_path):
    folder = saved(tmp_path, [0, 0, 255])
    Image.fromarray(scene(1)[1] == 2).save(folder / "labels/1.png")
    with pytest.raises(sp.StructpredError, match="If 255 is void"):
        first(folder)


def test_a_black_and_white_model_takes_any_white(tmp_path):
    names = "background\nbox\n"
    folders = [saved(tmp_path / str(k), [0, 0, k], names=names) for k in (65_535, 255, 1)]
    model = Vision.create("fast", SMALL, epochs=40, learning_rate=0.01)
    model.fit(model.read_examples(folders[:1])).save(tmp_path / "model")
    model = sp.load(tmp_path / "model")
    assert model.describe()["classes"] == {"0": "background", "65535": "box"}
    figures = [model.evaluate(model.read_examples([folder])) for folder in folders]
    assert figures[0]["mean_iou"] > 0.9
    assert figures[0] == figures[1] == figures[2]
    assert model.score(folders[1], folders[2] / "labels")["mean_iou"] == 1


@pytest.mark.parametrize("ids", [[1, 1, 1], [1, 1, 255]])
def test_one_class_is_refused(tmp_path, ids):
    model = Vision.create()
    with pytest.raises(sp.StructpredError, match=r"only one class, 1, in .*0\.png"):
        model.fit(model.read_examples([saved(tmp_path, ids)]))


@pytest.mark.parametrize(
    ("ids", "change"),
    [
        ([0, 0, 255], lambda image: image.filter(ImageFilter.GaussianBlur(1))),
        ([0, 0, 255], lambda image: image.filter(ImageFilter.GaussianBlur(3))),
        ([0, 0, 255], as_jpeg_and_back),
        ([0, 6, 15], lambda image: image.resize((70, 50)).resize(image.size)),
    ],
)
def test_smoothed_masks_are_refused(tmp_path, ids, change):
    with pytest.raises(sp.StructpredError, match=r"labels/\d\.png looks smoothed"):
        first(saved(tmp_path, ids, change=change))


def test_a_thin_class_is_not_taken_for_smoothing(tmp_path):
    def with_wires(image):
        image.paste(3, (0, 2, 48, 3))
        image.paste(4, (0, 5, 48, 6))
        return image

    assert first(saved(tmp_path, [0, 1, 2], change=with_wires)).classes.distinct == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("ids", [[10, 11, 12], [0, 11, 12]])
def test_ids_that_the_model_does_not_know_are_refused(model, tmp_path, ids):
    with pytest.raises(sp.StructpredError, match="11, 12, and the model knows none of these ids"):
        model.evaluate(model.read_examples([saved(tmp_path, ids)]))


def test_one_unknown_id_is_named(model, tmp_path):
    with pytest.warns(UserWarning, match="the model lacks the masks' ids 3"):
        model.evaluate(model.read_examples([saved(tmp_path, [1, 2, 3])]))


def test_score_refuses_predictions_in_other_ids(tmp_path):
    gold, other = saved(tmp_path / "a", [0, 1, 2]), saved(tmp_path / "b", [5, 6, 7])
    with pytest.raises(sp.StructpredError, match="knows none of these ids"):
        Vision.create().score(gold, other)


def test_arrays_follow_the_rules_for_files(model):
    pixels, mask = scene(30)
    with_white, with_void = (np.where(mask == 2, k, mask.astype(int)) for k in (255, -1))
    figures = [model.evaluate([sp.Example(pixels, ids)]) for ids in (with_white, with_void)]
    assert figures[0] == figures[1]
