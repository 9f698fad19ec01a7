"""Searching for the threshold of the cut."""

import functools
import math
from collections.abc import Callable, Iterable


def search(score_at: Callable[[float], float], current: float) -> float | None:
    """The threshold with the highest score, to within 0.02, in at most 18 trials.

    Of equal ones it takes the nearest to `current`. It is None if the score ignores the cut.
    """
    score_at = functools.cache(score_at)
    probes = {score_at(value) for value in (0.1, 0.5, 0.9)}
    if len(probes) == 1 or any(map(math.isnan, probes)):
        return None

    def best_of(values: Iterable[float]) -> float:
        return max(values, key=lambda value: (score_at(value), -abs(value - current)))

    coarse = best_of(tenths / 10 for tenths in range(1, 10))
    return best_of([current, *(round(coarse + step / 50, 2) for step in range(-4, 5))])
