"""Made-up data in the folders of Pascal VOC, Cityscapes and ADE20K."""

import numpy as np
import pytest
from PIL import Image

import structpred as sp
from structpred_vision.data.folders import find_images
from structpred_vision.modality import Vision

from .pictures import scene

PIXELS, MASK = scene(0)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path)


def numbered(*ids, kind=np.uint8):
    return np.array(ids, kind)[MASK]


def voc(folder):
    root, mask = folder / "VOCdevkit/VOC2012", Image.fromarray(numbered(0, 7, 255))
    mask.putpalette([0, 0, 0, 128, 0, 0, *[128] * 759, 224, 224, 192])
    for name in ("2007_000001", "2007_000002", "2008_000003"):
        put(root / f"JPEGImages/{name}.jpg", PIXELS)
    for name, split in (("2007_000001", "train"), ("2007_000002", "val")):
        put(root / f"SegmentationClass/{name}.png", mask)
        put(root / f"SegmentationObject/{name}.png", mask)
        put(root / f"Annotations/{name}.xml", "<annotation/>")
        put(root / f"ImageSets/Segmentation/{split}.txt", f"{name}\r\n")
    return root / "ImageSets/Segmentation/val.txt", [0, 7, -1], {0: "background", 7: "car"}


def cityscapes(folder):
    for split, ids in (("train", (23, 7, 4)), ("val", (23, 7, 4)), ("test", (0, 1, 3))):
        frame = f"{split}/ulm/ulm_{split}_000019"
        put(folder / f"leftImg8bit/{frame}_leftImg8bit.png", PIXELS)
        put(folder / f"gtFine/{frame}_gtFine_labelIds.png", numbered(*ids))
        put(folder / f"gtFine/{frame}_gtFine_instanceIds.png", numbered(*ids, kind=np.uint16))
        put(folder / f"gtFine/{frame}_gtFine_color.png", PIXELS)
        put(folder / f"gtFine/{frame}_gtFine_polygons.json", "{}")
    return folder / "leftImg8bit/val", [23, 7, -1], {23: "sky", 7: "road"}


def ade20k(folder):
    root = folder / "ADEChallengeData2016"
    for split in ("training", "validation"):
        put(root / f"images/{split}/ADE_{split}_1.jpg", PIXELS)
        put(root / f"annotations/{split}/ADE_{split}_1.png", numbered(2, 1, 0))
    info = "Idx\tRatio\tTrain\tVal\tName\n1\t0.2\t9\t1\tearth, ground\n2\t0.1\t9\t1\tsky\n"
    put(root / "objectInfo150.txt", info)
    return root / "images/validation", [2, 1, -1], {1: "earth", 2: "sky"}


def full_ade20k(folder):
    for split in ("training", "validation"):
        stem = f"images/ADE/{split}/nature/field/ADE_{split}_1"
        put(folder / f"{stem}.jpg", PIXELS)
        put(folder / f"{stem}.json", "{}")
        put(folder / f"{stem}_seg.png", numbered((90, 116, 1), (0, 33, 2), (0, 0, 0)))
        put(folder / f"{stem}_parts_1.png", PIXELS)
        put(folder / f"{stem}/instance_000_ADE_{split}_1.png", MASK)
    return folder / "images/ADE/validation", [2420, 33, -1], {}


@pytest.mark.parametrize("write", [voc, cityscapes, ade20k, full_ade20k])
@pytest.mark.filterwarnings("error::UserWarning")  # its own files are not "skipped"
def test_a_published_layout_gives_its_classes_and_splits(tmp_path, write):
    part, ids, names = write(tmp_path)
    examples = Vision.create().read_examples([tmp_path])
    assert [example.split for example in examples] == ["train", "test"]
    for example in examples:
        assert (example.reference.classes.array() == numbered(*ids, kind=int)).all()
        assert example.reference.legend.names.items() >= names.items()
    [alone] = Vision.create().read_examples([part])
    assert (alone.name, alone.split) == (examples[1].name, None)


@pytest.mark.parametrize("write", [voc, cityscapes, ade20k, full_ade20k])
@pytest.mark.filterwarnings("ignore:skipped .*json")
def test_predict_takes_the_images_and_score_the_masks(tmp_path, write):
    _, ids, _ = write(tmp_path / "data")
    images = find_images([tmp_path / "data"])
    assert len(images) == (3 if write in (voc, cityscapes) else 2)
    for image in images:
        put(tmp_path / f"out/{image.stem}.png", numbered(*ids[:2], ids[0], kind=np.uint16))
    assert Vision.create().score(tmp_path / "data", tmp_path / "out")["mean_iou"] == 1


@pytest.mark.parametrize("write", [voc, cityscapes, full_ade20k])
def test_a_published_layout_gives_its_instances(tmp_path, write):
    write(tmp_path)
    [example, _] = Vision.create(instances=True).read_examples([tmp_path])
    assert len(example.reference.instances.distinct) == 3


def test_other_data_in_vocs_layout_keeps_its_own_classes(tmp_path):
    put(tmp_path / "JPEGImages/shelf.jpg", PIXELS)
    put(tmp_path / "SegmentationClass/shelf.png", MASK)
    assert not Vision.create().read_examples([tmp_path])[0].reference.legend.names
    put(tmp_path / "labelmap.txt", "a:0,0,0::\nb:1,2,3::\nc:4,5,6::")
    assert Vision.create().read_examples([tmp_path])[0].reference.legend.name(1) == "b"
    put(tmp_path / "ImageSets/Segmentation/train.txt", "shelf\ndesk")
    with pytest.raises(sp.StructpredError, match="names 'desk', which has no mask"):
        Vision.create().read_examples([tmp_path])


def test_subfolders_that_are_named_as_splits_are_kept_apart(tmp_path):
    for split in ("test", "train", "val"):
        put(tmp_path / f"images/{split}/a.png", PIXELS)
        put(tmp_path / f"labels/{split}/a.png", MASK)
    examples = Vision.create().read_examples([tmp_path])
    assert [example.split for example in examples] == ["test", "train", "dev"]
