"""How well two partitions of an image agree."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import structpred as sp

_MEANS = ("rand_index", "vi", "vi_split", "vi_merge", "adapted_rand_error")


class Overlaps(NamedTuple):
    """How many cells each part of an image shares with each true object.

    Attributes:
        table: [parts, objects]. Void cells are left out.
        objects: The id of each column's object.
    """

    table: sparse.csr_array
    objects: NDArray[Any]

    @classmethod
    def of(
        cls,
        blocks: Iterable[tuple[NDArray[Any], NDArray[Any]]],
        void: Collection[int] = (),
        n_parts: int | None = None,
    ) -> "Overlaps":
        """Counts over the blocks of an image.

        Args:
            blocks: Pairs of maps of one shape: the parts, and the true ids.
            void: True ids that count nowhere, as negative ones do not.
            n_parts: If given, parts are numbered below it, and each has a row.
        """
        found = [_distinct(*_runs(parts.ravel(), truth.ravel())) for parts, truth in blocks]
        parts, ids, cells = map(np.concatenate, zip(*found, strict=True))
        counted = (ids >= 0) & ~np.isin(ids, list(void))
        if n_parts is None:
            names, parts = np.unique(parts, return_inverse=True)
            n_parts = len(names)
        objects, columns = np.unique(ids[counted], return_inverse=True)
        entries = cells[counted].astype(float), (parts[counted], columns)
        return cls(sparse.csr_array(entries, shape=(n_parts, len(objects))), objects)

    def joined(self, groups: NDArray[Any]) -> sparse.csr_array:
        """The table after the parts with one number in `groups` are made one."""
        table = self.table
        rows = groups.repeat(np.diff(table.indptr))
        shape = int(groups.max()) + 1, table.shape[1]
        return sparse.csr_array((table.data, (rows, table.indices)), shape=shape)

    def majority(self, sizes: Any = 0) -> NDArray[Any]:
        """Each part's commonest column, or -1 if most of its `sizes` cells are void."""
        table = self.table
        rows = np.arange(table.shape[0]).repeat(np.diff(table.indptr))
        columns, by_size = np.full(table.shape[0], -1), np.argsort(table.data, kind="stable")
        columns[rows[by_size]] = table.indices[by_size]  # the largest is written last
        return np.where(2 * table.sum(axis=1) >= sizes, columns, -1)


def compare(table: sparse.csr_array) -> dict[str, float]:
    """The figures of one [predicted, true] table of cells, and the sums that covering needs."""
    shared, columns = table.data, table.indices
    rows = np.arange(table.shape[0]).repeat(np.diff(table.indptr))
    predicted, true, cells = np.bincount(rows, shared), np.bincount(columns, shared), shared.sum()
    split = float(shared @ np.log2(true[columns] / shared) / cells)
    merge = float(shared @ np.log2(predicted[rows] / shared) / cells)
    both, in_predicted, in_true = (float(n @ n - cells) for n in (shared, predicted, true))
    either = in_predicted + in_true
    best_match = np.zeros(len(true))
    np.maximum.at(best_match, columns, shared / (predicted[rows] + true[columns] - shared))
    return {
        "rand_index": 1 - (either - 2 * both) / max(float(cells * (cells - 1)), 1),
        "vi": split + merge,
        "vi_split": split,
        "vi_merge": merge,
        "adapted_rand_error": 1 - 2 * both / either if either else 0.0,
        "covered": float(true @ best_match),
        "cells": float(cells),
    }


def count_image(tables: Sequence[sparse.csr_array]) -> dict[str, float]:
    """One image's counts, from a table for each person who segmented it."""
    people = [compare(table) for table in tables if table.nnz]
    if not people:
        return {}
    totals = {name: sum(person[name] for person in people) for name in people[0]}
    return totals | {name: totals[name] / len(people) for name in _MEANS} | {"images": 1}


def add_images(images: Iterable[dict[str, float]]) -> dict[str, float]:
    """The sum of several images' counts."""
    counted = [image for image in images if image]
    return {name: sum(image[name] for image in counted) for name in (counted or [{}])[0]}


def figures_of(counts: dict[str, Any]) -> dict[str, float]:
    """Means over the images, but for covering, which pools all cells as the BSDS benchmark does."""
    if not counts:
        raise sp.StructpredError("every cell of the labels is void")
    means = {name: counts[name] / counts["images"] for name in _MEANS}
    return {"covering": counts["covered"] / counts["cells"], **means}


def _runs(first: NDArray[Any], second: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The stretches over which neither map changes: both values, and the length."""
    changes = (first[1:] != first[:-1]) | (second[1:] != second[:-1])
    starts = np.append(0, np.flatnonzero(changes) + 1)
    return first[starts], second[starts], np.diff(starts, append=len(first))


def _distinct(*runs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    first, second, lengths = runs
    (rows, row), (columns, column) = (np.unique(v, return_inverse=True) for v in (first, second))
    table = sparse.csr_array((lengths, (row, column))).tocoo()
    return rows[table.row], columns[table.col], table.data
