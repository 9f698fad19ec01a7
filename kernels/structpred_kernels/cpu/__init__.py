"""The kernels as serial Numba loops that release the GIL. Callers run them from threads."""

from . import products as products
from .arrays import adam, add_rows
from .backprop import backpropagate
from .chart import backtrack, fill_chart, mark_spans
from .layers import (
    add_bias,
    add_bias_backward,
    compare_ends,
    compare_ends_backward,
    cross_entropy,
    dropout,
)
from .lstm import lstm_backward, lstm_forward
from .merging.search import greedy
from .pruning import prune_spans
from .reference import common_ancestors, tally

__all__ = [
    "adam",
    "add_bias",
    "add_bias_backward",
    "add_rows",
    "backpropagate",
    "backtrack",
    "common_ancestors",
    "compare_ends",
    "compare_ends_backward",
    "cross_entropy",
    "dropout",
    "fill_chart",
    "greedy",
    "lstm_backward",
    "lstm_forward",
    "mark_spans",
    "prune_spans",
    "tally",
]
