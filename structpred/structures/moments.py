"""The mean and the spread of each feature, safe from a few wild values."""

from collections.abc import Iterator, Sequence

import numpy as np

from structpred.backend import Array, to_numpy

from .arrays import stack

_BLOCK_VALUES = 1 << 22
_SAMPLE_ROWS = 10_000
_FENCE = 10  # times the range of the ordinary values


def moments(tables: Sequence[Array]) -> Array:
    """[2, columns]: the means and the inverse standard deviations of tables' rows.

    Values far from all others, such as a code of -999999 for "missing", are left out. They would
    otherwise squeeze the ordinary ones into a single value.
    """
    rows, columns = sum(map(len, tables)), tables[0].shape[1]
    if not rows or not columns:
        return np.zeros((2, columns))
    share, random = _SAMPLE_ROWS / rows, np.random.default_rng(0)
    low, high = _fences(np.concatenate([b[random.random(len(b)) < share] for b in _blocks(tables)]))

    def sums(center: Array, power: int) -> tuple[Array, Array]:
        count, total = np.zeros(columns), np.zeros(columns)
        for block in _blocks(tables):
            ordinary = (low <= block) & (block <= high)
            count += ordinary.sum(axis=0)
            total += ((block - center) ** power).sum(axis=0, where=ordinary)
        return total, count

    mean = np.divide(*sums(np.zeros(columns), 1))
    deviation = np.sqrt(np.divide(*sums(mean, 2)))
    varies = deviation > 1e-12 * np.abs(mean)
    return np.stack([mean, np.divide(1, deviation, out=np.zeros_like(mean), where=varies)])


def _fences(sample: Array) -> Array:
    """[2, columns]: the bounds of the ordinary values.

    Each value counts once however often it occurs. So a code stays wild when it is common, and
    the few values of a sparse feature stay ordinary among its zeros.
    """
    fences = np.array([[-np.inf], [np.inf]]).repeat(sample.shape[1], axis=1)
    for column, values in enumerate(sample.T):
        distinct = np.unique(values).astype(np.float64)
        if len(distinct) < 3:
            continue
        trimmed = max(len(distinct) // 100, 1)
        low, high = distinct[trimmed], distinct[-1 - trimmed]
        spread = high - low if len(distinct) > 3 else np.diff(distinct).min()
        # Among a few values, a gap must be far wider to be more than chance.
        reach = spread * _FENCE * max(100 / len(distinct), 1)
        fences[:, column] = low - reach, high + reach
    return fences


def _blocks(tables: Sequence[Array]) -> Iterator[Array]:
    """All rows, on the host, in blocks that are neither tiny nor huge."""
    step, waiting, size = max(_BLOCK_VALUES // tables[0].shape[1], 1), [], 0
    for table in tables:
        for start in range(0, len(table), step):
            waiting.append(table[start : start + step])
            size += len(waiting[-1])
            if size >= step:
                yield to_numpy(stack(waiting))
                waiting, size = [], 0
    if waiting:
        yield to_numpy(stack(waiting))
