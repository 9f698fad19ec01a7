"""The figures of predictions, in memory or in files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import structpred as sp

from .featurizer import FragmentGraph, Labeled
from .metrics import Overlaps, add_images, count_image, figures_of
from .reading.folders import pair_labels
from .reading.raster import blocks_of
from .reading.scans import Scan, open_labels
from .result import Segmentation

_BLOCK_CELLS = 4_000_000


@dataclass
class SegmentationMetric(sp.Metric):
    """Of `Segmentation`s against maps of true ids, at the images' full size.

    Attributes:
        void: The true ids that count nowhere.
        dataset: Which array to read from a label file with several.
    """

    void: Collection[int] = ()
    dataset: str | None = None

    def count(
        self, predictions: Sequence[Segmentation], references: Sequence[Any]
    ) -> dict[str, Any]:
        def overlaps(pair: tuple[Segmentation, Any]) -> list[Overlaps]:
            graph, reference = pair[0].graph, pair[1]
            scan = Scan(graph.name, dataset=self.dataset)
            return overlaps_of(graph, Labeled.of(scan, reference, self.void))

        pairs = zip(predictions, references, strict=True)
        return count_cuts(predictions, sp.parallel_map(overlaps, pairs))

    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        return figures_of(counts)


def overlaps_of(graph: FragmentGraph, labeled: Labeled) -> list[Overlaps]:
    """For each person, how the fragments overlap their objects. Any cut is scored from that."""
    fragments = graph.fragments
    labeled.check(fragments.shape, graph.axes)
    return [fragments.overlaps(truth, labeled.void) for truth in labeled.truths]


def count_cuts(
    results: Sequence[Segmentation], overlaps: Sequence[Sequence[Overlaps]]
) -> dict[str, float]:
    """The counts of several images, each with its `overlaps_of`."""
    cuts = (result.leaf_ids() for result in results)
    return add_images(
        count_image([person.joined(ids) for person in people])
        for ids, people in zip(cuts, overlaps, strict=True)
    )


def score_files(
    gold: Path, predicted: Path, void: Collection[int], dataset: str | None
) -> dict[str, float]:
    """The figures of any program's label files. Both paths are files, or both are folders."""

    def count(files: tuple[list[Path], Path]) -> dict[str, float]:
        labeled = Labeled.of(Scan(files[1], dataset=dataset), files[0], void)
        guess, *others = open_labels(files[1], dataset)
        if others:
            raise sp.StructpredError(f"{files[1]} holds several segmentations, and not one")
        labeled.check(guess.shape, guess.space)
        boxes = blocks_of(guess.volume_shape, _BLOCK_CELLS)
        tables = [
            Overlaps.of(((guess.read_ids(b), truth.read_ids(b)) for b in boxes), void).table
            for truth in labeled.truths
        ]
        return count_image(tables)

    return figures_of(add_images(sp.parallel_map(count, pair_labels(gold, predicted))))
