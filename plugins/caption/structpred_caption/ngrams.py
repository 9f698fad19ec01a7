"""N-grams as 64-bit hashes, and sentences as sparse rows of n-gram counts."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from structpred.backend import Array, namespace

from .words import END, Ids

ORDERS = 4
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

Keys = NDArray[np.uint64]


def extend_hash(keys: Array, ids: Array) -> Array:
    """The hashes of word sequences, each one word longer."""
    mixed = (keys + ids.astype(np.uint64) + np.uint64(1)) * _ODD_MULTIPLIER
    return mixed ^ (mixed >> np.uint64(29))


def sentence_hashes(ids: Ids) -> Keys:
    """One hash for each sentence, however much padding follows it."""
    hashes = np.zeros(len(ids), np.uint64)
    for words in ids.T:
        hashes = np.where(words == END, hashes, extend_hash(hashes, words))
    return hashes


def locate(table: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key is in a sorted, non-empty table, and whether it is there at all."""
    places = table.searchsorted(keys).clip(max=len(table) - 1)
    return places, table[places] == keys


def lengths_of(ids: Array) -> Array:
    """[sentences]: the number of words in each row of `ids`."""
    return (ids != END).sum(axis=1)


@dataclass(frozen=True)
class NgramCounts:
    """How often each sentence holds each n-gram of one to four words."""

    counts: sparse.csr_array
    keys: Keys
    """The hash of each column's n-gram, ascending."""
    orders: NDArray[np.int8]
    """Each column's number of words, less one."""

    @classmethod
    def of(cls, ids: Ids) -> "NgramCounts":
        """Counts the n-grams of [sentences, places] `ids`."""
        rows, keys, orders = [], [], []
        hashes = np.zeros(ids.shape, dtype=np.uint64)
        for order in range(ORDERS):
            last_words = ids[:, order:]
            hashes = extend_hash(hashes[:, : last_words.shape[1]], last_words)
            whole = last_words != END
            rows.append(whole.nonzero()[0])
            keys.append(hashes[whole])
            orders.append(np.full(len(rows[-1]), order, dtype=np.int8))
        distinct, columns = np.unique(np.concatenate(keys), return_inverse=True)
        column_orders = np.empty(len(distinct), dtype=np.int8)
        column_orders[columns] = np.concatenate(orders)
        entries = (np.ones(len(columns)), (np.concatenate(rows), columns))
        return cls(sparse.csr_array(entries, (len(ids), len(distinct))), distinct, column_orders)

    def sum_by_order(self, values: sparse.csr_array) -> NDArray[np.float64]:
        """Each row's total over the n-grams of each length."""
        cells = rows_of(values) * ORDERS + self.orders[values.indices]
        totals = np.bincount(cells, values.data, minlength=values.shape[0] * ORDERS)
        return totals.astype(np.float64).reshape(-1, ORDERS)

    def unit_weighted(self, idf: NDArray[Any]) -> sparse.csr_array:
        """Tf-idf rows, of unit length within each order."""
        weighted = self.counts.copy()
        weighted.data *= idf[weighted.indices]
        norms = np.sqrt(self.sum_by_order(weighted.power(2))).clip(min=1e-30)
        weighted.data /= norms[rows_of(weighted), self.orders[weighted.indices]]
        return weighted


def rows_of(matrix: sparse.csr_array) -> NDArray[np.int64]:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def owners_of(groups: Sequence[Sized]) -> NDArray[np.int64]:
    """The group of each member, with the groups laid end to end."""
    return np.repeat(np.arange(len(groups)), [len(group) for group in groups])


def group_means(owners: NDArray[Any], groups: int) -> sparse.csr_array:
    """A matrix that averages the rows of each owner."""
    shares = 1 / np.bincount(owners)[owners]
    return sparse.csr_array((shares, (owners, np.arange(len(owners)))), (groups, len(owners)))


def image_frequencies(counts: sparse.csr_array, owners: NDArray[Any]) -> NDArray[np.int64]:
    """In how many images' captions each n-gram occurs."""
    by_image = group_means(owners, int(owners.max()) + 1) @ counts
    return np.bincount(by_image.indices, minlength=counts.shape[1])


def ragged_ranges(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """The numbers in ranges that are not empty: which range each is from, and the number."""
    xp, stops = namespace(starts), sizes.cumsum()
    # CuPy's `repeat` takes no array of counts before version 14.3.
    boundaries = xp.zeros(int(sizes.sum()), np.int32)
    boundaries[stops[:-1]] = 1
    ranges = boundaries.cumsum()
    return ranges, (starts + sizes - stops).take(ranges) + xp.arange(len(ranges))
