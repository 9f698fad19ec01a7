"""The working state of the greedy search."""

from typing import Any

import numpy as np

from ..records import VOID, Graphs, Hierarchy, Links, Merges, Network, Regions


def starting_state(
    xp: Any, network: Network, graphs: Graphs, reference: Hierarchy, merges: Merges
) -> tuple[Regions, Links]:
    """What the kernel works in. It fills in all but the first three fields of each."""
    leaves, edges = len(graphs.sizes), len(graphs.edges)

    def ints(*shape: int) -> Any:
        return xp.empty(shape, np.int32)

    def floats(*shape: int) -> Any:
        return xp.empty(shape, np.float32)

    regions = Regions(
        projected=(merges.vectors[:leaves] @ network.compose).reshape(leaves, 2, -1),
        size=graphs.sizes.copy(),
        assembling=xp.where(reference.group < 0, np.int32(VOID), reference.parent[:leaves])
        if len(reference.group)
        else xp.full(leaves, VOID, np.int32),
        node=ints(leaves),
        count=ints(leaves),
        span=ints(leaves, 2),
        head=ints(leaves),
        degree=ints(leaves),
        perimeter=floats(leaves),
        log_size=floats(leaves),
        rescored_size=floats(leaves),
    )
    links = Links(
        context=graphs.context.copy(),
        boundary=graphs.boundaries.copy(),
        end=graphs.edges.flatten(),
        next=ints(2 * edges),
        bucket=ints(edges),
        collision=ints(edges),
        heap=xp.empty(2 * edges, np.int64),
        score=floats(edges),
        left_half=ints(edges),
        scored_after=ints(edges),
        pair=ints(edges),
        queue=ints(edges, 2),
    )
    return regions, links
