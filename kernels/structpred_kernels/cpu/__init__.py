"""The kernels as serial Numba loops that release the GIL. Callers run them from threads."""

from .arrays import adam, add_rows
from .backprop import backpropagate
from .chart import backtrack, fill_diagonal
from .greedy import greedy
from .lstm import lstm_backward, lstm_forward
from .reference import common_ancestors, tally

__all__ = [
    "adam",
    "add_rows",
    "backpropagate",
    "backtrack",
    "common_ancestors",
    "fill_diagonal",
    "greedy",
    "lstm_backward",
    "lstm_forward",
    "tally",
]
