"""From a volume to its graph, one block at a time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import structpred as sp
from structpred_vision.images import fit_within
from structpred_vision.regions import Floats, renumber
from structpred_vision.regions.adjacency import number_pairs
from structpred_vision.regions.smoothing import blur
from structpred_vision.regions.watershed import watershed
from structpred_vision.segmentation.featurizer import FragmentGraph
from structpred_vision.segmentation.fragments import Block, Fragments
from structpred_vision.segmentation.reading.raster import Raster, blocks_of
from structpred_vision.segmentation.reading.stored import Box

from .boundaries import Range, boundary_chances
from .descriptors import describe
from .tallies import Face, Tally, summed, tally_seam, to_levels

_MARGIN = 6  # cells read around a block, so that its filters and basins see past its sides
_CONTEXT = 2.0  # the standard deviation of the map that tells how thick a boundary is
_COMPRESSED_ABOVE = 20_000_000  # cells


class Flooding(NamedTuple):
    """How a watershed makes fragments."""

    smoothing: float  # of the part of the landscape that closes gaps in boundaries
    depth: float
    smallest: int
    in_planes: bool  # whether thick sections are cut up one by one
    direct: float = 0  # the share of the image itself in the landscape; negative for its negative

    def fragments(
        self, values: Floats, chances: Floats, spacing: Sequence[float]
    ) -> NDArray[np.int32]:
        """The fragments of scaled `values`, channels first, with these boundary probabilities."""
        if self.direct:  # a boundary map is sharper than anything that is filtered from it
            share = np.float32(abs(self.direct))
            mean = values.mean(axis=0)
            chances = (1 - share) * chances + share * (mean if self.direct > 0 else 1 - mean)
        thickest = int(np.argmax(spacing)) if self.in_planes else 0
        sigmas = [self.smoothing / step for step in spacing]
        sigmas[thickest] *= not self.in_planes
        heights = (blur(chances, sigmas) + chances) / 2
        basins = watershed(heights.swapaxes(0, thickest), self.depth, self.smallest, self.in_planes)
        return basins.swapaxes(0, thickest)


class VoxelGraph(FragmentGraph):
    """The fragments of an image at full size. Sizes are in cells."""

    def __init__(self, plan: "Plan", tally: Tally, blocks: Sequence[Block]) -> None:
        features, edge_features, areas = describe(tally, plan.spacing)
        sizes = tally.regions[:, 0].copy()
        super().__init__(
            features, tally.pairs, edge_features=edge_features, sizes=sizes, boundaries=areas
        )
        self._image, self._range, self._blocks = plan.image, plan.range, blocks
        self.name, self.axes = plan.image.name, plan.image.space
        self.voxel_size = plan.image.voxel_size if plan.image.stored.in_micrometers else None

    @property
    def fragments(self) -> Fragments:
        return Fragments(self._image.shape, self._blocks, len(self))

    def picture(self, pixels: int) -> Image.Image:
        planes, rows, columns = self._image.volume_shape
        middle = slice(planes // 2, planes // 2 + 1), slice(0, rows), slice(0, columns)
        values = self._range.scaled(self._image.read(middle))[:, 0]
        shown = values.transpose(1, 2, 0) if len(values) == 3 else values.mean(axis=0)
        picture = Image.fromarray((shown * 255).astype(np.uint8)).convert("RGB")
        return picture.resize(fit_within(picture.size, pixels))

    def leaf_map(self) -> NDArray[np.int32]:
        leaves = np.arange(len(self), dtype=np.int32)
        return next(self.fragments.planes(leaves, self._image.volume_shape[0] // 2))


@dataclass(frozen=True, eq=False)
class Plan:
    """All that is needed to work on any block of one image, on any machine."""

    image: Raster
    segments: Raster | None
    range: Range
    spacing: tuple[float, ...]  # of the cells along three axes, the finest being 1
    weights: Floats
    flooding: Flooding

    def graph(self, block_cells: int, job: sp.Job) -> VoxelGraph:
        """Works through blocks of about so many cells, and joins them into one graph."""
        boxes = blocks_of(self.image.volume_shape, block_cells)
        parts: Iterable[_Part] = (
            job.map(_work, self, boxes, "finding fragments", "block")
            if len(boxes) > 1
            else [_work(self, boxes[0])]
        )
        return VoxelGraph(self, *_joined(parts, self.segments is not None))


class _Part(NamedTuple):
    block: Block  # its `leaves` are the fragments' ids in the given map, or count from 0
    tally: Tally
    faces: list[tuple[Face, Face]]  # for each axis, the first and the last


def _work(plan: Plan, box: Box) -> _Part:
    shape = plan.image.volume_shape
    outer, inner = zip(*map(_with_margin, box, shape, plan.spacing), strict=True)
    values = plan.range.scaled(plan.image.read(outer), plan.image.name)
    chances = boundary_chances(values, plan.spacing, plan.weights)
    if plan.segments is None:
        fragments = renumber(plan.flooding.fragments(values, chances, plan.spacing)[inner])
        ids = np.arange(fragments.max() + 1)
    else:
        given = plan.segments.read_fragments(box)
        fragments = renumber(given)
        ids = np.empty(fragments.max() + 1, given.dtype)
        ids[fragments] = given
    context = blur(chances, [_CONTEXT / step for step in plan.spacing])
    maps = np.empty((len(values) + 2, *fragments.shape), np.uint8)
    for source, target in zip([*values, chances, context], maps, strict=True):
        to_levels(source[inner], target)
    faces = [
        (_face(fragments, maps, axis, 0), _face(fragments, maps, axis, -1))
        for axis in range(3 * (fragments.shape != shape))
    ]
    block = Block(box, fragments, ids)
    tally = Tally.of(fragments, maps, [span.start for span in box])
    return _Part(
        block.compressed() if math.prod(shape) > _COMPRESSED_ABOVE else block, tally, faces
    )


def _with_margin(span: slice, length: int, step: float) -> tuple[slice, slice]:
    """A wider span, and where the span lies in it."""
    margin = math.ceil(_MARGIN / step)
    start = max(span.start - margin, 0)
    return slice(start, min(span.stop + margin, length)), slice(
        span.start - start, span.stop - start
    )


def _face(fragments: NDArray[Any], maps: NDArray[Any], axis: int, side: int) -> Face:
    return Face(
        np.moveaxis(fragments, axis, 0)[side].copy(), np.moveaxis(maps, axis + 1, 0)[side].copy()
    )


def _joined(parts: Iterable[_Part], ids_are_global: bool) -> tuple[Tally, list[Block]]:
    """One tally of all the blocks and the seams between them, and the blocks with their leaves."""
    blocks, regions, pairs, edges, count = [], [], [], [], 0
    waiting: dict[tuple[int, ...], Face] = {}  # by axis, and the corner of the block beyond
    for block, tally, faces in parts:
        ids = block.leaves if ids_are_global else block.leaves + count
        count += len(ids)
        blocks.append(block._replace(leaves=ids))
        regions.append(tally.regions)
        found = [(ids[tally.pairs], tally.edges)]
        for axis, (first, last) in enumerate(faces):
            corner = [span.start for span in block.box]
            if before := waiting.pop((axis, *corner), None):
                found.append(tally_seam(before, Face(ids[first.fragments], first.maps), axis))
            corner[axis] = block.box[axis].stop
            waiting[(axis, *corner)] = Face(ids[last.fragments], last.maps)
        for some_pairs, sums in found:
            pairs.append(some_pairs)
            edges.append(sums)
    names = np.unique(np.concatenate([block.leaves for block in blocks]))
    blocks = [block._replace(leaves=np.searchsorted(names, block.leaves)) for block in blocks]
    ends = np.searchsorted(names, np.concatenate(pairs).T).astype(np.int32, order="C")
    distinct, edge_of, _ = number_pairs(ends[0], ends[1])
    edge_rows = np.split(edge_of, np.cumsum([len(some) for some in pairs])[:-1])
    region_sums = summed([block.leaves for block in blocks], regions, len(names))
    return Tally(region_sums, distinct, summed(edge_rows, edges, len(distinct))), blocks
