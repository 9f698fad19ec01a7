"""A matrix of weights, as the kernels that multiply by one take it."""

from typing import Any, NamedTuple

import numpy as np

from .records import Floats


class Matrix(NamedTuple):
    """Where `cpu.products.quantized` has filled `panels`, the CPU uses them and not `values`."""

    values: Floats  # [k, n]
    panels: Any = np.empty((0, 0, 0, 2), np.int16)  # [n / PANEL, k / 2, PANEL, 2]
    scales: Floats = np.empty(0, np.float32)  # [n]: what 1 stands for in each column
