"""Ruling spans out before the chart search, by a search over cheap estimates of their scores.

Scores are integers, so the spans of one tree tie exactly: a cut-off that keeps a span keeps a
whole tree through it. Tables are indexed by a span's width less one, and its first leaf.
"""

from typing import Any

from numpy import float32, int32

from ..jit import helper, kernel
from ..records import ESTIMATE_LIMIT, Estimates, Floats, Ints, Spans
from .arithmetic import ONE, ZERO

_LOWEST = int32(-(2**30))


@helper
def _rounded(score: Any) -> Any:
    limit = float32(ESTIMATE_LIMIT)
    return int32(min(score, limit) if score > -limit else -limit)  # NaN fails the comparison


@helper
def _estimate(estimates: Estimates, tree: int, begin: int, end: int) -> None:
    """What each span adds to a tree's score as a left child, and as a right child."""
    left_weights, right_weights = estimates.readout[tree, 0], estimates.readout[tree, 1]
    for first in range(begin, end):
        before = estimates.ends[first, 0]
        for last in range(first, end):
            after, left, right = estimates.ends[last, 1], ZERO, ZERO
            if first == last:
                leaf: Floats = estimates.vectors[first]
                for d in range(len(leaf)):
                    left += left_weights[d] * leaf[d]
                    right += right_weights[d] * leaf[d]
            else:
                for d in range(len(before)):
                    value = min(max(before[d] + after[d], -ONE), ONE)
                    left += left_weights[d] * value
                    right += right_weights[d] * value
            estimates.as_left[last - first, first] = _rounded(left)
            estimates.as_right[last - first, first] = _rounded(right)


@helper
def _inside(estimates: Estimates, begin: int, end: int) -> None:
    """The best score below each span, which is also added to `as_left` and `as_right`."""
    for row in range(1, end - begin):
        best = estimates.inside[row, begin : end - row]
        for i in range(len(best)):
            best[i] = _LOWEST
        for part in range(row):
            left = estimates.as_left[part, begin:]
            right = estimates.as_right[row - part - 1, begin + part + 1 :]
            for i in range(len(best)):
                best[i] = max(best[i], int32(left[i] + right[i]))
        left, right = estimates.as_left[row, begin:], estimates.as_right[row, begin:]
        for i in range(len(best)):
            left[i] += best[i]
            right[i] += best[i]


@helper
def _max_marginals(estimates: Estimates, begin: int, end: int, through: Ints) -> None:
    """The score of the best tree through each span. `inside` is left with the outside scores."""
    top = end - begin - 1
    for row in range(1, top):
        scores = through[row, begin : end - row]
        for i in range(len(scores)):
            scores[i] = _LOWEST
    through[top, begin] = estimates.inside[top, begin]
    for row in range(top, 1, -1):
        outside, scores = estimates.inside[row, begin : end - row], through[row, begin:]
        for i in range(len(outside)):
            outside[i] = scores[i] - outside[i]
        for part in range(row):
            other, start = row - part - 1, begin + part + 1
            left, right = estimates.as_left[part, begin:], estimates.as_right[other, start:]
            for side in range(2):
                if other if side else part:  # leaves are always kept
                    child = through[other, start:] if side else through[part, begin:]
                    for i in range(len(outside)):
                        child[i] = max(child[i], int32(outside[i] + left[i] + right[i]))


@helper
def _count(through: Ints, begin: int, end: int, cutoff: Any) -> Any:
    count = int32(0)
    for row in range(1, end - begin):
        scores = through[row, begin : end - row]
        for i in range(len(scores)):
            count = int32(count + (scores[i] >= cutoff))
    return count


@kernel
def prune_spans(spans: Spans, estimates: Estimates, kept: Ints) -> None:
    """Leaves a 1 in `kept` at each chain's best `budget` spans, and at those that tie with them."""
    for tree in range(len(estimates.budget)):
        begin, end = spans.leaf_offsets[tree] + 0, spans.leaf_offsets[tree + 1] + 0
        length, budget = end - begin, estimates.budget[tree]
        if budget >= length * (length - 1) // 2:
            continue
        _estimate(estimates, tree, begin, end)
        _inside(estimates, begin, end)
        _max_marginals(estimates, begin, end, kept)
        best = kept[length - 1, begin] + 0
        low, high = best - 4 * ESTIMATE_LIMIT * length, best + 1
        while high - low > 1:
            middle = (low + high) // 2
            count = _count(kept, begin, end, int32(middle))
            low, high = (middle, high) if count >= budget else (low, middle)
        for row in range(1, length):
            scores = kept[row, begin : end - row]
            for i in range(len(scores)):
                scores[i] = scores[i] >= low
