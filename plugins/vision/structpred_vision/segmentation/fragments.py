"""Which leaf each cell of an image belongs to."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import structpred as sp

from .metrics import Overlaps
from .reading.raster import Raster
from .reading.stored import Box


class Block(NamedTuple):
    """The fragments in one box of a volume.

    Attributes:
        box: Three slices.
        cells: The fragment of each cell, numbered within the block; or those numbers compressed.
        leaves: The leaf that each of those numbers stands for.
    """

    box: Box
    cells: NDArray[np.int32] | bytes
    leaves: NDArray[Any]

    def compressed(self) -> "Block":
        """The same in about a fortieth of the memory."""
        assert not isinstance(self.cells, bytes)
        return self._replace(cells=zlib.compress(self.cells.astype(self._dtype).data, 1))

    def paint(self, values: NDArray[Any]) -> NDArray[Any]:
        """The block's cells, each with its leaf's value."""
        cells = self.cells
        if isinstance(cells, bytes):
            cells = np.frombuffer(zlib.decompress(cells), self._dtype)
        painted: NDArray[Any] = values[self.leaves].take(cells)
        return painted.reshape([span.stop - span.start for span in self.box])

    @property
    def _dtype(self) -> Any:
        return np.min_scalar_type(len(self.leaves))


@dataclass(eq=False, repr=False)
class Fragments:
    """The map of an image's leaves, at full size.

    Attributes:
        shape: The image's, in space.
        blocks: They tile it, slab by slab.
        n_leaves: How many fragments there are.
    """

    shape: tuple[int, ...]
    blocks: Sequence[Block]
    n_leaves: int

    @classmethod
    def of(cls, leaves: NDArray[np.int32], n_leaves: int) -> "Fragments":
        """From a whole map."""
        box = tuple(slice(0, length) for length in (1, *leaves.shape)[-3:])
        return cls(leaves.shape, [Block(box, leaves, np.arange(n_leaves))], n_leaves)

    def paint(self, values: NDArray[Any]) -> NDArray[Any]:
        """An array of the image's shape, in which each cell has its leaf's value."""
        if len(self.blocks) == 1:
            return self.blocks[0].paint(values).reshape(self.shape)
        painted = np.empty(self.shape, values.dtype)
        _paint_into(painted.reshape(-1, *self.shape[-2:]), self.blocks, values)
        return painted

    def planes(self, values: NDArray[Any], wanted: int | None = None) -> Iterator[NDArray[Any]]:
        """As `paint`, but plane by plane, with one slab in memory. Or only the `wanted` plane."""
        for span, blocks in groupby(self.blocks, lambda block: block.box[0]):
            if wanted is None or span.start <= wanted < span.stop:
                slab = np.empty((span.stop - span.start, *self.shape[-2:]), values.dtype)
                moved = [b._replace(box=(slice(0, len(slab)), *b.box[1:])) for b in blocks]
                _paint_into(slab, moved, values)
                yield from slab if wanted is None else [slab[wanted - span.start]]

    def overlaps(self, truth: Raster, void: Collection[int]) -> Overlaps:
        """How much of each leaf lies in each true object."""
        leaves = np.arange(self.n_leaves, dtype=np.int32)
        pairs = ((block.paint(leaves), truth.read_ids(block.box)) for block in self.blocks)
        return Overlaps.of(pairs, void, self.n_leaves)


def _paint_into(out: NDArray[Any], blocks: Sequence[Block], values: NDArray[Any]) -> None:
    sp.parallel_map(lambda block: np.copyto(out[block.box], block.paint(values)), blocks)
