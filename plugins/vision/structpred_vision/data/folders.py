"""From data folders to examples, and to pairs of masks."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import structpred as sp
from structpred.files import find_files
from structpred_vision.images import IMAGE_SUFFIXES, Photo, size_of

from . import layouts
from .annotations import Annotation, class_ids
from .class_table import read_legend
from .layouts import Layout, Sample
from .legend import Legend
from .masks import MASK_SUFFIXES, Mask, check_size, read_ade20k_mask, read_class_mask, read_mask
from .matching import NamedFiles, child
from .scene_table import read_scene_table

_SPLIT_NAME = re.compile("train|dev|val|test|held", re.IGNORECASE)
_LEGEND_FILES = ("classes.txt", "classes.csv", "classes.tsv", "labelmap.txt", "class_names.txt")

ChooseLegend = Callable[[Path, Legend], Legend]
"""Gives the legend for a data set, from its folder and the legend that its layout brings."""


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The images named, or in the folders named. Of a data folder, its images and not its masks."""
    paths = list(paths)
    found = find_files(map(layouts.image_folder, paths), IMAGE_SUFFIXES)
    named = set(paths)
    return [path for path in found if path in named or not layouts.is_map(path.stem.lower())]


def find_legend(folder: Path) -> Legend | None:
    """The class table in a data `folder`, or in the folder that holds train/ and test/."""
    table, folder = child(folder, *_LEGEND_FILES), folder.resolve()
    if table is None and _SPLIT_NAME.search(folder.name):
        table = child(folder.parent, *_LEGEND_FILES)
    return read_legend(table) if table else None


def read_folder(folder: Path, choose_legend: ChooseLegend, instances: bool) -> list[sp.Example]:
    """The examples of a data set, each a `Photo` with its `Annotation`.

    Args:
        folder: As `layouts.find_layout` takes it.
        choose_legend: Says what the masks' ids mean.
        instances: Whether to read the objects' masks too.
    """
    layout = layouts.find_layout(folder)
    if layout is None:
        raise sp.StructpredError(
            f"{folder} is not a folder with images/ and labels/ in it, nor one of Pascal VOC, "
            "Cityscapes or ADE20K"
        )
    legend, table = choose_legend(layout.root, layout.legend), child(layout.root, "scenes.csv")
    scene_types = read_scene_table(table, [s.key for s in layout.samples]) if table else {}

    def read(sample: Sample) -> sp.Example:
        size, classes, objects = size_of(sample.image), _classes(layout, sample, legend), None
        check_size(sample.mask, classes.size, sample.image, size)
        if instances:
            if sample.instances is None:
                raise sp.StructpredError(
                    f"{sample.image} has no .layers.txt, nor a mask in instances/. For objects "
                    "without classes, use the `segmentation` modality"
                )
            objects = read_mask(sample.instances)
            check_size(sample.instances, objects.size, sample.image, size)
        truth = Annotation(classes, legend, objects, scene_types.get(sample.key), str(sample.mask))
        return sp.Example(Photo(sample.image), truth, str(sample.image), split=sample.split)

    return _with_a_test_split(sp.parallel_map(read, layout.samples))


def pair_masks(
    gold: Path, predicted: Path, choose_legend: ChooseLegend
) -> list[tuple[Annotation, Annotation]]:
    """Each true mask with the predicted one of its name.

    Args:
        gold: A mask, a folder of masks or a data set. Of a data set with splits, the test split.
        predicted: A mask, or a folder of masks.
        choose_legend: Says what the masks' ids mean.
    """
    if predicted.is_file() and gold.is_file():
        legend = choose_legend(gold.parent, Legend())
        truths, files = [_annotation(gold, legend)], [predicted]
    elif predicted.is_file() or (gold.is_file() and gold.parent.name != "Segmentation"):
        raise sp.StructpredError("give two mask files, or two folders of masks")
    else:
        named = _true_masks(gold, choose_legend)
        truths, files = [truth for _, truth in named], _predicted_files(predicted, named)
    guesses = sp.parallel_map(lambda file: _annotation(file, truths[0].legend), files)
    for truth, guess in zip(truths, guesses, strict=True):
        check_size(guess.name, guess.classes.size, truth.name, truth.classes.size)
    return list(zip(truths, guesses, strict=True))


def _classes(layout: Layout, sample: Sample, legend: Legend) -> Mask:
    return (read_ade20k_mask if layout.packed else read_class_mask)(sample.mask, legend)


def _annotation(path: Path, legend: Legend) -> Annotation:
    return Annotation(read_class_mask(path, legend), legend, name=str(path))


def _with_a_test_split(examples: list[sp.Example]) -> list[sp.Example]:
    """Benchmarks withhold their test masks, or give void ones, so results are reported on val."""
    if class_ids(example.reference for example in examples if example.split == "test"):
        return examples
    kept = [example for example in examples if example.split != "test"]
    return [e._replace(split="test") if e.split == "dev" else e for e in kept]


def _true_masks(gold: Path, choose_legend: ChooseLegend) -> list[tuple[str, Annotation]]:
    """Each with the key of its image."""
    if layout := layouts.find_layout(gold):
        keys = {str(sample.image): sample.key for sample in layout.samples}
        examples = read_folder(gold, choose_legend, instances=False)
        tested = [example for example in examples if example.split == "test"] or examples
        return [(keys[example.name], example.reference) for example in tested]
    is_labels = gold.name.lower() in layouts.LABEL_FOLDERS and find_legend(gold) is None
    legend = choose_legend(gold.parent if is_labels else gold, Legend())
    masks = NamedFiles(child(gold, *layouts.LABEL_FOLDERS) or gold, MASK_SUFFIXES, [".csv"])
    marks = "|".join(re.escape(mark) for mark in layouts.CLASS_MARKS if mark)
    found = (key for key in masks.names() if not key.endswith(layouts.OTHER_MAPS))
    names = sorted({re.sub(f"({marks})$", "", key) for key in found} - {"classes"})
    files = [file for name in names if (file := masks.find(name, layouts.CLASS_MARKS))]
    if not files:
        raise sp.StructpredError(f"{gold} holds no masks")
    return list(zip(names, sp.parallel_map(lambda f: _annotation(f, legend), files), strict=True))


def _predicted_files(folder: Path, truths: Sequence[tuple[str, Annotation]]) -> list[Path]:
    guesses = NamedFiles(child(folder, *layouts.LABEL_FOLDERS) or folder, MASK_SUFFIXES)
    stems = [Path(key).name for key, _ in truths]
    is_flat = len(set(stems)) == len(stems)  # `predict` writes no subfolders
    files = []
    for (key, truth), stem in zip(truths, stems, strict=True):
        file = guesses.find(key, layouts.CLASS_MARKS)
        if file is None and is_flat:
            file = guesses.find(stem, layouts.CLASS_MARKS)
        if file is None:
            raise sp.StructpredError(f"{truth.name} has no mask in {folder} named like {stem}.png")
        files.append(file)
    return files
