"""Superpixels, and the graph of those that touch."""

from .graph import (
    Floats,
    RegionGraph,
    bounding_boxes,
    count_by_segment,
    histograms,
    means,
    renumber,
)

__all__ = [
    "Floats",
    "RegionGraph",
    "bounding_boxes",
    "count_by_segment",
    "histograms",
    "means",
    "renumber",
]
