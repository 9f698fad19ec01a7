"""The featurizer of photos."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

import structpred as sp
from structpred.backend import Device
from structpred_vision.features.appearance import Pyramid
from structpred_vision.features.descriptors import describe
from structpred_vision.features.featurizers import MAX_SEGMENTS
from structpred_vision.images import Photo, Size, fit_within
from structpred_vision.regions import Floats, RegionGraph, loops, renumber
from structpred_vision.regions.superpixels import Method, find_superpixels
from structpred_vision.segmentation.featurizer import FragmentGraph, Labeled, ObjectFeaturizer, View
from structpred_vision.segmentation.fragments import Fragments
from structpred_vision.segmentation.metrics import Overlaps
from structpred_vision.segmentation.reading.scans import Scan

from . import grouping
from .framing import Framing

_VIEWS, _MOST_VIEWS_EACH = 1200, 24
_PEOPLE_FOR_A_VIEW = 2
_PHOTOS_AT_ONCE = 32
_LARGE_OBJECT = 0.02  # as a share of its picture; cells and grains are smaller


class PhotoGraph(FragmentGraph):
    """The superpixels of a photo. Sizes and boundaries are relative to the whole of it."""

    def __init__(
        self, photo: Photo, size: Size, regions: RegionGraph, features: Sequence[Floats]
    ) -> None:
        cells = regions.segments.size
        super().__init__(
            features[0],
            regions.edges,
            edge_features=features[1],
            sizes=regions.sizes / cells,
            boundaries=regions.boundaries / np.sqrt(cells),
        )
        self._photo, self._size, self._segments = photo, size, regions.segments
        self.name = str(photo)

    @cached_property
    def fragments(self) -> Fragments:
        leaves = np.empty(self._size[::-1], np.int32)
        loops.enlarge_labels(self._segments, leaves)
        return Fragments.of(leaves, len(self))

    def picture(self, pixels: int) -> Image.Image:
        return self._photo.read(pixels)[0]

    def leaf_map(self) -> NDArray[np.int32]:
        return self._segments


class PhotoFeatures(ObjectFeaturizer):
    """Superpixels with their color, texture, place and shape, and cues to how they group.

    Attributes:
        superpixels: `ward`, `felzenszwalb`, `slic` or `quickshift`.
        leaves: About how many superpixels to make.
        working_pixels: Larger photos are reduced to this, for all but the output.
        views: How many training graphs to make; by default 1,200, and at least two for each photo.
    """

    superpixels: sp.Changeable[Method] = "ward"
    leaves: sp.Changeable[Annotated[int, Field(ge=2, le=10_000)]] = 320
    working_pixels: Annotated[int, Field(ge=256, le=4_000_000)] = 80_000
    views: sp.Changeable[Annotated[int, Field(ge=1)] | None] = None

    def graphs(self, scans: Sequence[Scan], job: sp.Job, device: Device) -> list[PhotoGraph]:
        def graph(scan: Scan, photo: Photo, encoded: Any) -> PhotoGraph:
            picture, size = photo.read(self.working_pixels)
            segments = _given_segments(scan, size)
            if segments is None:
                segments = find_superpixels(picture, self.superpixels, self.leaves)
            regions = RegionGraph(segments)
            made = PhotoGraph(
                photo, size, regions, self.features(picture, regions, encoded, Framing())
            )
            made.name = str(scan)
            return made

        return list(self._for_each(graph, scans, scans, device))

    def make_views(
        self, data: Sequence[Labeled], seed: int, job: sp.Job, device: Device
    ) -> list[View]:
        each = -(-(self.views or _VIEWS) // len(data))
        each = each if self.views else min(max(each, 2), _MOST_VIEWS_EACH)

        def views(number: int, photo: Photo, encoded: Any) -> list[View]:
            return self._views(
                data[number], photo, encoded, each, np.random.default_rng([seed, number])
            )

        found: list[View] = []
        with job.bar("making training graphs", len(data), "photo") as bar:
            for some in self._for_each(views, range(len(data)), [d.scan for d in data], device):
                found += some
                bar.update()
        return found

    def describe(self) -> dict[str, Any]:
        return {"images": "photos"}

    def encode(self, photos: Sequence[Photo], device: Device) -> Sequence[Any]:
        """What a subclass works out for whole photos at a time, and `features` is then given."""
        return [None] * len(photos)

    def features(
        self, picture: Image.Image, regions: RegionGraph, encoded: Any, framing: Framing
    ) -> tuple[Floats, Floats]:
        """Those of the regions and of the edges, for a `picture` that is a `framing` of a photo."""
        described = describe(Pyramid(picture), regions, np.empty(0, np.float32), scales=1)
        edges = np.column_stack([described.edges, *grouping.cues(regions, described)])
        return described.regions, edges.astype(np.float32)

    def _for_each(
        self, work: Any, keys: Sequence[Any], scans: Sequence[Scan], device: Device
    ) -> Iterator[Any]:
        for start in range(0, len(scans), _PHOTOS_AT_ONCE):
            part = slice(start, start + _PHOTOS_AT_ONCE)
            photos = list(map(_photo_of, scans[part]))
            jobs = zip(keys[part], photos, self.encode(photos, device), strict=True)
            yield from sp.parallel_map(lambda arguments: work(*arguments), jobs)

    def _views(
        self, labeled: Labeled, photo: Photo, encoded: Any, count: int, random: np.random.Generator
    ) -> list[View]:
        whole, size = photo.read(2 * self.working_pixels)
        labeled.check(size[::-1])
        given, found = _given_segments(labeled.scan, size), []
        truths = [truth.read_ids()[0] for truth in labeled.truths]
        first = random.integers(len(truths))
        for number in range(count):
            framing = Framing.number(number, random)
            picture = framing.of_picture(whole, fit_within(size, self.working_pixels))
            if given is None:
                leaves = max(2, round(self.leaves * random.uniform(0.8, 1.15)))
                regions = RegionGraph(find_superpixels(picture, self.superpixels, leaves))
            else:
                regions = RegionGraph(framing.of_map(given, picture.size[::-1]))
            graph = PhotoGraph(
                photo, size, regions, self.features(picture, regions, encoded, framing)
            )
            for turn in range(min(len(truths), _PEOPLE_FOR_A_VIEW)):
                person = (first + number * _PEOPLE_FOR_A_VIEW + turn) % len(truths)
                truth = framing.of_map(truths[person], regions.segments.shape)
                overlaps = Overlaps.of([(regions.segments, truth)], labeled.void, len(regions))
                found.append(View.of(graph, overlaps, regions.sizes))
        return found


def are_photos(data: Sequence[Labeled]) -> bool:
    """Whether labeled images are in color, 2-D, and show objects that are large."""
    colored, shares = 0, []
    for labeled in (sample := data[:: -(-len(data) // 12)]):
        image = labeled.raster()
        if len(image.shape) != 2:
            return False
        is_rgb = "S" in image.stored.axes or (not image.stored.axes and image.axes == "YXC")
        colored += is_rgb and image.channels in (3, 4)
        ids, areas = np.unique(labeled.truths[0].read_ids(), return_counts=True)
        objects = areas[(ids > 0) & ~np.isin(ids, list(labeled.void))]
        shares.append(objects @ objects / max(objects.sum(), 1) / areas.sum())
    return bool(2 * colored >= len(sample) and np.median(shares) >= _LARGE_OBJECT)


def _photo_of(scan: Scan) -> Photo:
    """Pillow reads what it can. Other arrays are opened here, and must be laid out as pictures."""
    source = scan.source
    if isinstance(source, np.ndarray):
        is_plain = source.ndim == 2 or (source.ndim == 3 and source.shape[2] <= 4)
    else:
        is_plain = scan.is_tiff
    if scan.is_picture or (is_plain and scan.axes is None):
        return Photo(source)
    wanted = "this model is for photos, which are 2-D with 1, 3 or 4 channels"
    image = scan.raster(lambda shape, n: len(shape) == 2 and n in (1, 3, 4), wanted, "YXC")
    if image.axes[0] == "C" and not (scan.axes or "C" in image.stored.axes):
        raise sp.StructpredError(f"{scan} may be a stack, and {wanted}: if it is one, say axes=CYX")
    return Photo(image.read()[:, 0].transpose(1, 2, 0))


def _given_segments(scan: Scan, size: Size) -> NDArray[np.int32] | None:
    given = scan.segment_map(size[::-1])
    if given is None:
        return None
    segments = renumber(given.read_fragments()[0])
    if segments.max() >= MAX_SEGMENTS:
        raise sp.StructpredError(f"{scan} can have {MAX_SEGMENTS:,} segments at most")
    return segments
