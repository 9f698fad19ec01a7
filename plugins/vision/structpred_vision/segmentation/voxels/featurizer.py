"""The featurizer of volumes, boundary maps and microscopy."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

import structpred as sp
from structpred.backend import Device
from structpred_vision.regions import Floats
from structpred_vision.segmentation.featurizer import Labeled, ObjectFeaturizer, View
from structpred_vision.segmentation.metrics import Overlaps, compare
from structpred_vision.segmentation.reading.axes import in_words
from structpred_vision.segmentation.reading.raster import Raster
from structpred_vision.segmentation.reading.scans import Scan

from .blocks import Flooding, Plan, VoxelGraph
from .boundaries import FILTERS, Range, boundary_chances, fit_weights
from .crops import Crop, Source, section_thickness

_CROP_CELLS = 400_000
_CROP_FRAGMENTS = 600  # where objects are small, crops shrink to about this many
_CROPS_TO_LEARN_FROM = 4
_IN_MEMORY_CELLS = 64_000_000
_COST_OF_DOUBLING = 0.01  # bits of VI that the network loses when it has twice the fragments
_USUAL_FLOODING = Flooding(smoothing=2, depth=0.015, smallest=20, in_planes=False)
_FRAGMENTS_PER_OBJECT = 5  # with fewer, a harder image has objects that no merging can part
_ZOOM, _DISTURBANCE = 0.25, 1.0  # the most, as natural logarithms


class Learned(BaseModel):
    """What the labeled images told of all images of their kind."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    axes: str  # how to read an array that several readings fit
    dimensions: Annotated[int, Field(ge=2, le=3)]
    channels: Annotated[int, Field(ge=1)]
    nominal: bool  # whether values span their type's range, as probabilities do
    thickness: Annotated[float, Field(gt=0)] = 1  # of sections, where a file does not say
    median: float | None = None  # of a boundary map's values, by which its negative is known
    weights: list[float] = []
    flooding: Flooding = _USUAL_FLOODING


class VoxelFeatures(ObjectFeaturizer):
    """Watershed fragments at full size, with statistics of their values, boundaries and shapes.

    Attributes:
        views: How many training graphs to make; by default 120, and more for much data.
        block_cells: How many cells to work on at a time, on each core.
        invert: Whether an image is the negative of those that the model was trained on. By
            default, a boundary map is inverted, with a warning, if it is mostly boundary.
    """

    views: sp.Changeable[Annotated[int, Field(ge=1)] | None] = None
    block_cells: sp.Changeable[Annotated[int, Field(ge=4096)]] = 128**3
    invert: sp.Changeable[bool | None] = None

    _learned: Learned | None = None

    @property
    def learned(self) -> Learned:
        """What `learn` found."""
        if self._learned is None:
            raise sp.StructpredError("this model is not fitted yet: call fit first")
        return self._learned

    def learn(self, data: Sequence[Labeled], seed: int, job: sp.Job) -> None:
        rasters = [labeled.raster() for labeled in data]
        widest = max(rasters, key=lambda raster: raster.channels)
        nominal = all(Range.of(raster, False).spans_its_type for raster in rasters[:20])
        self._learned = Learned(
            axes=widest.axes,
            dimensions=len(widest.shape),
            channels=widest.channels,
            nominal=nominal,
        )
        sources, random = self._sources(data), np.random.default_rng(seed)
        cells = min(_CROP_CELLS, max(source.cells for source in sources))
        count = min(
            _CROPS_TO_LEARN_FROM * _CROP_CELLS // cells, 40, _CROPS_TO_LEARN_FROM * len(data)
        )
        picked = [sources[k] for k in np.resize(random.permutation(len(sources)), count)]
        crops = [source.crop(cells, random) for source in picked]
        if "Z" in widest.space and self.learned.dimensions == 3:
            depth = widest.space.index("Z")
            thickness = _spacing(widest, 1)[depth] / min(np.delete(_spacing(widest, 1), depth))
            self._update(
                thickness=thickness if widest.voxel_size else section_thickness(crops, depth)
            )
            spacings = (_spacing(source.image, self.learned.thickness) for source in picked)
            crops = [c._replace(spacing=s) for c, s in zip(crops, spacings, strict=True)]
        weights, contrast = fit_weights([(c.values, c.ids, c.spacing) for c in crops], seed)
        medians = np.array([source.range.median for source in sources])
        is_map = abs(contrast) > 0.3 and ((0.5 - medians) * np.sign(contrast) > 0.15).all()
        self._update(
            weights=weights.tolist(),
            median=float(medians.mean()) if is_map and nominal else None,
            flooding=_best_flooding(
                [crop.disturbed(_DISTURBANCE / 2, random) for crop in crops], weights
            ),
        )

    def make_views(
        self, data: Sequence[Labeled], seed: int, job: sp.Job, device: Device
    ) -> list[View]:
        sources = self._sources(data)
        cells = sum(source.cells for source in sources)
        size = self._crop_size(sources[0], np.random.default_rng(seed))
        count = self.views or min(max(120, 3 * cells // size, 2 * len(data)), 1200)
        # Each image's share of the views is its share of the cells.
        ends = np.cumsum([source.cells for source in sources])
        chosen = np.searchsorted(ends, (np.arange(count) + 0.5) * cells / count).tolist()

        def view(_: None, number: int) -> View:
            return self._view(sources[chosen[number]], size, np.random.default_rng([seed, number]))

        local = replace(job, client=None)
        return list(local.map(view, None, range(count), "making training graphs", "graph"))

    def graphs(self, scans: Sequence[Scan], job: sp.Job, device: Device) -> list[VoxelGraph]:
        def graph(scan: Scan) -> VoxelGraph:
            image = self._open(scan)
            spacing = _spacing(image, self.learned.thickness)
            plan = Plan(
                image, scan.segment_map(image.shape), self._range(image), spacing, *self._recipe()
            )
            return plan.graph(self.block_cells, job)

        return sp.parallel_map(graph, scans)

    def describe(self) -> dict[str, Any]:
        learned = self.learned
        images = in_words(learned.dimensions, learned.channels)
        return {"images": images, "watershed": learned.flooding._asdict()}

    def state(self) -> dict[str, Any]:
        return self.learned.model_dump(mode="json")

    def restore(self, state: dict[str, Any]) -> None:
        self._learned = Learned(**state)
        if len(self.learned.weights) != FILTERS * self.learned.channels + 1:
            raise sp.StructpredError("its boundary filters do not match its channels")

    def _update(self, **found: Any) -> None:
        self._learned = self.learned.model_copy(update=found)

    def _recipe(self) -> tuple[Floats, Flooding]:
        return np.array(self.learned.weights, np.float32), self.learned.flooding

    def _open(self, scan: Scan) -> Raster:
        kind = self.learned.dimensions, self.learned.channels
        wanted = f"this model is for images that are {in_words(*kind)}"
        return scan.raster(lambda shape, n: (len(shape), n) == kind, wanted, self.learned.axes)

    def _range(self, image: Raster) -> Range:
        found, usual = Range.of(image, self.learned.nominal), self.learned.median
        is_negative = usual is not None and (found.median - 0.5) * np.sign(0.5 - usual) > 0.15
        if self.invert is None and is_negative:
            sp.warn(
                f"{image.name} is read as a negative, since it would otherwise be mostly boundary "
                "to this model: say --set invert=true or invert=false to decide it yourself"
            )
            return found.inverted()
        return found.inverted() if self.invert else found

    def _sources(self, data: Sequence[Labeled]) -> list[Source]:
        fit_in_memory = sum(math.prod(each.truths[0].shape) for each in data) < _IN_MEMORY_CELLS

        def kept(raster: Any) -> Any:
            return raster.in_memory() if raster and fit_in_memory else raster

        def source(labeled: Labeled) -> Source:
            image = kept(self._open(labeled.scan))
            labeled.check(image.shape, image.space)
            truths = map(kept, labeled.truths)
            segments = kept(labeled.scan.segment_map(image.shape))
            spacing = _spacing(image, self.learned.thickness)
            return Source(
                image, list(truths), segments, list(labeled.void), self._range(image), spacing
            )

        return sp.parallel_map(source, data)

    def _crop_size(self, source: Source, random: np.random.Generator) -> int:
        graph = self._view(source, _CROP_CELLS, random).graph
        cells = math.prod(graph.fragments.shape) * _CROP_FRAGMENTS // len(graph)
        return min(max(cells, 4096), _CROP_CELLS)

    def _view(self, source: Source, cells: int, random: np.random.Generator) -> View:
        """A crop, zoomed and disturbed, in the given fragments or those of a varied watershed."""
        crop = source.crop(min(cells, source.cells) * random.uniform(0.5, 1.2), random, 0.3)
        crop = crop.zoomed(math.exp(random.uniform(-_ZOOM, _ZOOM)))
        crop = crop.disturbed(random.uniform(0, _DISTURBANCE), random)
        weights, flooding = self._recipe()
        smoothing, depth, smallest = np.exp(random.uniform(-1, 1, 3) * [0.3, 1, 1]) * flooding[:3]
        flooding = flooding._replace(smoothing=smoothing, depth=depth, smallest=round(smallest))
        is_given = crop.segments is not None and random.random() < 0.5
        segments = Raster.of(np.array([crop.segments])) if is_given else None
        plan = Plan(
            Raster.of(crop.values),
            segments,
            Range.unit(len(crop.values)),
            crop.spacing,
            weights,
            flooding,
        )
        # Some are made in blocks, so that the network knows fragments that a seam has cut.
        in_blocks = not is_given and random.random() < 0.25
        graph = plan.graph(crop.ids.size // 2 + 1 if in_blocks else 2 * crop.ids.size, sp.Job())
        return View.of(graph, graph.fragments.overlaps(Raster.of(crop.ids[None]), ()), graph.sizes)


def _spacing(image: Raster, thickness: float) -> tuple[float, ...]:
    """The cells' lengths along three axes, the least being 1."""
    sizes = image.voxel_size or [thickness if axis == "Z" else 1 for axis in image.space]
    return (1.0, *(size / min(sizes) for size in sizes))[-3:]


def _best_flooding(crops: Sequence[Crop], weights: Floats) -> Flooding:
    """The watershed whose fragments, though few, can be merged into the best segmentation."""
    chances = sp.parallel_map(lambda c: boundary_chances(c.values, c.spacing, weights), crops)

    objects = sum(np.count_nonzero(np.unique_counts(c.ids[c.ids >= 0]).counts > 20) for c in crops)

    def cost(flooding: Flooding) -> float:
        total = count = 0.0
        for crop, landscape in zip(crops, chances, strict=True):
            fragments = flooding.fragments(crop.values, landscape, crop.spacing)
            overlaps = Overlaps.of([(fragments, crop.ids)], (), int(fragments.max()) + 1)
            count += overlaps.table.shape[0]
            if overlaps.table.nnz:
                total += compare(overlaps.joined(overlaps.majority() + 1))["vi"]
        shortfall = math.log2(max(_FRAGMENTS_PER_OBJECT * objects / count, 1))
        return total / len(crops) + _COST_OF_DOUBLING * (math.log2(count) + 10 * shortfall)

    best = _USUAL_FLOODING
    choices: dict[str, Sequence[Any]] = {
        "in_planes": [False, True] if max(crops[0].spacing) > 1.7 else [False],
        "smoothing": [1, 2, 4, 8] if len(crops[0].ids) == 1 else [1, 2, 4],
        "direct": [0, 0.8, -0.8],
        "depth": [0.003, 0.015, 0.05, 0.15],
        "smallest": [5, 20, 80, 320],
    }
    costs: dict[Flooding, float] = {}
    for name, values in choices.items():  # one at a time: they hardly depend on each other
        trials = [trial for v in values if (trial := best._replace(**{name: v})) not in costs]
        costs |= zip(trials, sp.parallel_map(cost, trials), strict=True)
        best = min(costs, key=costs.__getitem__)
    return best
