"""Cutting a graph into compact parts. It runs on the CPU whatever the device."""

import numpy as np

from .jit import allocating_kernel
from .records import Ints


@allocating_kernel
def grow_patches(starts: Ints, neighbors: Ints, budget: int) -> Ints:
    """A patch number for each leaf of a graph in CSR form.

    A patch grows breadth first until its leaves and inner edges add up to `budget`. One that runs
    out of neighbors goes on from the first free leaf, so that no scraps are left over.
    """
    leaves = len(starts) - 1
    patch, queued_by = np.full(leaves, -1, np.int32), np.full(leaves, -1, np.int32)
    queue = np.empty(leaves, np.int32)
    current = cost = head = tail = first_free = 0
    for _ in range(leaves):
        if cost >= budget:
            current, cost, head, tail = current + 1, 0, 0, 0
        if head == tail:
            while patch[first_free] >= 0:
                first_free += 1
            queue[tail], tail = first_free, tail + 1
        leaf, head = queue[head], head + 1
        patch[leaf], cost = current, cost + 1
        for other in neighbors[starts[leaf] : starts[leaf + 1]]:
            cost += patch[other] == current
            if patch[other] < 0 and queued_by[other] != current:
                queue[tail], queued_by[other], tail = other, current, tail + 1
    return patch
