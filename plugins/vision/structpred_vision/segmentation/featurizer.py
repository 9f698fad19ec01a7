"""What the featurizers of photos and of voxels have in common."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import structpred as sp
from structpred.backend import Device

from .fragments import Fragments
from .metrics import Overlaps
from .reading.raster import Raster
from .reading.scans import Scan, open_labels


class Labeled(NamedTuple):
    """An image with its true objects.

    Attributes:
        scan: The image.
        truths: A map of ids from each person who segmented it.
        void: The ids that mean "not labeled".
    """

    scan: Scan
    truths: Sequence[Raster]
    void: Collection[int]

    @classmethod
    def of(cls, scan: Scan, reference: Any, void: Collection[int]) -> "Labeled":
        """From a reference that is a path, an array, or a list of those."""
        return cls(scan, truths_of(reference, scan.dataset), void)

    def raster(self, usual_axes: str | None = None) -> Raster:
        """Opens the image, whose axes its labels help to tell."""
        shape, name = self.truths[0].shape, self.truths[0].name
        wanted = f"{name} is {' x '.join(map(str, shape))}"
        raster = self.scan.raster(lambda found, _: found == shape, wanted, usual_axes)
        self.check(raster.shape, raster.space)
        return raster

    def check(self, shape: tuple[int, ...], space: str = "YX") -> None:
        """Refuses labels that do not lie over an image of this shape and order of axes."""
        for truth in self.truths:
            if truth.shape != shape:
                raise sp.StructpredError(
                    f"{truth.name} has the shape {truth.shape}, but {self.scan} has {shape}"
                )
            if truth.stored.axes.count("Z") and len(space) == 3 and truth.space != space:
                raise sp.StructpredError(
                    f"{truth.name} has the axes {truth.space}, but {self.scan} has {space}"
                )


class View(NamedTuple):
    """A training graph, with how its leaves overlap the truth, and each one's id or -1 for void."""

    graph: "FragmentGraph"
    overlaps: Overlaps
    objects: NDArray[Any]

    @classmethod
    def of(cls, graph: "FragmentGraph", overlaps: Overlaps, cells: Any) -> "View":
        """Gives each leaf, of so many `cells`, the object that it overlaps most."""
        ids = np.append(overlaps.objects.astype(np.int64), -1)
        return cls(graph, overlaps, ids[overlaps.majority(cells)])


class FragmentGraph(sp.Graph):
    """A graph whose leaves are the fragments of an image."""

    name: str  # the image's
    axes: str = "YX"  # the letters of its axes of space
    voxel_size: tuple[float, ...] | None = None  # in micrometers

    @property
    @abstractmethod
    def fragments(self) -> Fragments:
        """The leaf of each cell of the full image."""

    @abstractmethod
    def picture(self, pixels: int) -> Image.Image:
        """The image in RGB, with at most so many pixels. Of a volume, the middle plane."""

    @abstractmethod
    def leaf_map(self) -> NDArray[np.int32]:
        """The leaf at each place of `picture`, at any size."""


class ObjectFeaturizer(sp.Featurizer):
    """Cuts images into fragments, and makes many training graphs from few labeled images."""

    def learn(self, data: Sequence[Labeled], seed: int, job: sp.Job) -> None:
        """Learns what the features depend on. Fine-tuning skips it."""

    @abstractmethod
    def make_views(
        self, data: Sequence[Labeled], seed: int, job: sp.Job, device: Device
    ) -> list[View]:
        """The training graphs: several for each image, each cut up in another way."""

    @abstractmethod
    def graphs(self, scans: Sequence[Scan], job: sp.Job, device: Device) -> Sequence[FragmentGraph]:
        """A graph for each image, as it is."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Facts for `structpred info`."""

    def transform(self, items: Sequence[Any], device: Device = "auto") -> Sequence[FragmentGraph]:
        return self.graphs(list(map(Scan.of, items)), sp.Job(), device)


def truths_of(reference: Any, dataset: str | None = None) -> list[Raster]:
    """Opens a path or an array of ids, or a list of those with one for each person."""
    several = isinstance(reference, list | tuple) and all(
        isinstance(one, Raster) or np.ndim(one) != 1 for one in reference[:1]
    )
    if several and not reference:
        raise sp.StructpredError("an example needs at least one map of labels")
    return [
        truth
        for one in (reference if several else [reference])
        for truth in ([one] if isinstance(one, Raster) else open_labels(one, dataset))
    ]
