"""Where a data set keeps its images and masks: our own layout, Pascal VOC, Cityscapes or ADE20K."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from structpred import StructpredError
from structpred.files import read_lines, report_skipped
from structpred_vision.images import IMAGE_SUFFIXES

from . import published
from .class_table import read_legend
from .legend import Legend
from .masks import MASK_SUFFIXES
from .matching import NamedFiles, child, name_key

Split: TypeAlias = Literal["train", "dev", "test"]

CLASS_MARKS = (".regions", "", "_mask", "_label", "_l")
"""What may follow an image's name in its mask's."""
OTHER_MAPS = (".layers", ".surfaces", ".segments")
LABEL_FOLDERS = ("labels", "masks", "annotations")
IMAGE_FOLDERS = ("jpegimages", "leftimg8bit", "images")

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "train_extra"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ADE20K_MAP = re.compile(r"ade_\w+_(seg|parts_\d+)|instance_\d+_ade_\w+")


class Sample(NamedTuple):
    """The files of one example. `key` is the image's `name_key` within its folder of images."""

    key: str
    image: Path
    mask: Path
    instances: Path | None = None
    split: Split | None = None


@dataclass(frozen=True)
class Layout:
    """A data set's files.

    Attributes:
        root: The folder that holds its images, its masks and any tables.
        samples: In order of their keys.
        legend: What the layout itself says of the class ids.
        packed: Whether the masks' colors encode a class and an instance, as in the full ADE20K.
    """

    root: Path
    samples: list[Sample]
    legend: Legend = field(default_factory=Legend)
    packed: bool = False


def find_layout(path: Path) -> Layout | None:
    """The data set at `path`, if there is one.

    Args:
        path: A data set's folder, or the one that its archive unpacked to. Or a part of it: a
            folder of its images, such as `leftImg8bit/val`, or one of VOC's lists of names.
    """
    for root in (path, *_wrapped(path)):
        if layout := _layout_at(root):
            return layout
    inside = path.absolute()
    for folder in islice((inside, *inside.parents), 4):
        if folder.name.lower() in (*IMAGE_FOLDERS, "imagesets"):
            layout = _layout_at(folder.parent) or _cityscapes(folder.parent.parent)
            return layout and _part(layout, inside)
    return None


def image_folder(folder: Path) -> Path:
    """Where a data set in `folder` keeps its images; for any other folder, itself."""
    places = (child(root, *IMAGE_FOLDERS) for root in (folder, *_wrapped(folder)))
    return next((place for place in places if place and place.is_dir()), folder)


def is_map(key: str) -> bool:
    """Whether a `name_key` is that of a segment map, or of an ADE20K mask, among the images."""
    return key.endswith(".segments") or bool(_ADE20K_MAP.fullmatch(key.rpartition("/")[2]))


def _wrapped(folder: Path) -> Iterator[Path]:
    """VOC's and ADE20K's archives put a folder or two around their data."""
    inner = folder.glob("*") if folder.is_dir() else ()
    found = [p for p in inner if re.match("voc(devkit|20)|ade(challenge|20k)", p.name.lower())]
    if len(found := list(filter(Path.is_dir, found))) == 1:
        yield found[0]
        yield from _wrapped(found[0])


def _layout_at(root: Path) -> Layout | None:
    return _pascal_voc(root) or _cityscapes(root) or _images_and_labels(root) or _full_ade20k(root)


def _part(layout: Layout, path: Path) -> Layout | None:
    if path.is_file():
        keys = _listed_keys(path, layout.samples)
        samples = [sample for sample in layout.samples if sample.key in keys]
    else:
        samples = [sample for sample in layout.samples if sample.image.is_relative_to(path)]
    samples = [sample._replace(split=None) for sample in samples]
    return replace(layout, samples=samples) if samples else None


def _images_and_labels(root: Path) -> Layout | None:
    image_root, label_root = child(root, "images"), child(root, *LABEL_FOLDERS)
    if image_root is None or label_root is None:
        return None
    images, labels = NamedFiles(image_root, IMAGE_SUFFIXES), NamedFiles(label_root, MASK_SUFFIXES)
    objects = _optional_masks(root, "instances")
    keys = [key for key in images.names() if not is_map(key)]
    masks = {key: labels.find(key, CLASS_MARKS) for key in keys}
    if any(masks.values()) and not any(masks[key] for key in keys if _split_of(key) == "test"):
        keys = [key for key in keys if _split_of(key) != "test"]  # a benchmark withholds them
    samples = []
    for key in keys:
        mask = masks[key] or _no_mask(images[key], f"{Path(key).name}.png")
        samples.append(
            Sample(key, images[key], mask, labels.find(key, [".layers"]) or objects.find(key))
        )
    unused = {labels[key] for key in labels.names() if not key.endswith(OTHER_MAPS)}
    report_skipped(sorted(unused - set(masks.values())), "no image goes with these masks")
    legend = Legend()
    if table := child(root, "objectinfo150.txt"):
        names = {k: name.partition(",")[0] for k, name in read_legend(table).names.items()}
        legend = Legend(names=names, void=(0,))
    elif all(Path(key).name.startswith("ade_") for key in keys):
        legend = Legend(void=(0,))
    elif all(labels.find(key, [".regions"]) for key in keys):
        legend = published.STANFORD
    return Layout(root, _split_by_folder(samples), legend)


def _pascal_voc(root: Path) -> Layout | None:
    image_root, label_root = child(root, "jpegimages"), child(root, "segmentationclass")
    if image_root is None or label_root is None:
        return None
    images, labels = NamedFiles(image_root, IMAGE_SUFFIXES), NamedFiles(label_root, MASK_SUFFIXES)
    objects = _optional_masks(root, "segmentationobject")
    samples = []
    for key in labels.names():  # most of VOC's images are for its other tasks, and have no mask
        if (image := images.find(key)) is None:
            raise StructpredError(f"{labels[key]} has no image in {image_root}")
        samples.append(Sample(key, image, labels[key], objects.find(key)))
    lists = child(child(root, "imagesets") or root, "segmentation") or root / "none"
    splits: dict[str, Split] = {}
    for name, split in _SPLITS.items():
        if listing := child(lists, f"{name}.txt"):
            keys = _listed_keys(listing, None if split == "test" else samples)
            splits |= dict.fromkeys(keys, split)  # a name in two lists is not trained on
    if splits:
        report_skipped(
            [s.mask for s in samples if s.key not in splits], f"no list in {lists} names them"
        )
        samples = [s._replace(split=splits[s.key]) for s in samples if s.key in splits]
    # Other people's data in this layout has classes of its own.
    is_voc = all(re.fullmatch(r"20\d\d_\d{6}", sample.key) for sample in samples)
    return Layout(root, samples, published.PASCAL_VOC if is_voc else Legend())


def _listed_keys(listing: Path, samples: list[Sample] | None) -> set[str]:
    """The names in one of VOC's lists. Each must be among the `samples`, if those are given."""
    keys = {name_key(line.strip()) for line in read_lines(listing) if line.strip()}
    if samples is not None and (missing := keys - {sample.key for sample in samples}):
        raise StructpredError(f"{listing} names {min(missing)!r}, which has no mask")
    return keys


def _cityscapes(root: Path) -> Layout | None:
    def unpacked(name: str) -> Path | None:
        return child(child(root, f"{name}_trainvaltest") or root, name)

    image_root, label_root = unpacked("leftimg8bit"), unpacked("gtfine") or unpacked("gtcoarse")
    if image_root is None or label_root is None:
        return None
    images = NamedFiles(image_root, IMAGE_SUFFIXES)
    labels, kind = NamedFiles(label_root, MASK_SUFFIXES, [".json"]), label_root.name.lower()
    has_label_ids = any(key.endswith("_labelids") for key in labels.names())
    ending = f"_{label_root.name}_{'labelIds' if has_label_ids else 'labelTrainIds'}"
    samples = []
    for key in images.names():
        frame = key.removesuffix("_leftimg8bit")
        mask = labels.find(frame + ending.lower())
        if mask or _split_of(key) != "test":
            mask = mask or _no_mask(images[key], f"{Path(frame).name}{ending}.png")
            samples.append(
                Sample(key, images[key], mask, labels.find(f"{frame}_{kind}_instanceids"))
            )
    legend = published.CITYSCAPES if has_label_ids else published.CITYSCAPES_TRAIN_IDS
    return Layout(root, _split_by_folder(samples), legend)


def _full_ade20k(root: Path) -> Layout | None:
    image_root = child(root, "images")
    if image_root is None or not any(image_root.rglob("ADE_*_seg.png")):
        return None
    files, samples = NamedFiles(image_root, IMAGE_SUFFIXES, [".json", ".txt"]), []
    for key in files.names():
        if not is_map(key):
            mask = files.find(key, ["_seg"]) or _no_mask(files[key], f"{files[key].stem}_seg.png")
            samples.append(Sample(key.removeprefix("ade/"), files[key], mask, mask))
    return Layout(root, _split_by_folder(samples), Legend(void=(0,)), packed=True)


def _optional_masks(root: Path, name: str) -> NamedFiles:
    folder = child(root, name)
    return NamedFiles(folder if folder and any(folder.glob("[!.]*")) else None, MASK_SUFFIXES)


def _no_mask(image: Path, expected: str) -> Path:
    raise StructpredError(f"{image} has no mask: expected one named like {expected}")


def _split_of(key: str) -> Split | None:
    folder, slash, _ = key.partition("/")
    return _SPLITS.get(folder) if slash else None


def _split_by_folder(samples: list[Sample]) -> list[Sample]:
    splits = [_split_of(sample.key) for sample in samples]
    if None in splits or len(set(splits)) == 1:
        return samples
    return [sample._replace(split=split) for sample, split in zip(samples, splits, strict=True)]
