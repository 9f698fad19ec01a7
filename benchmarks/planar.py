"""Random planar graphs with planted regions, as segmentation users bring them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, KDTree

import structpred as sp


class Planar(NamedTuple):
    features: np.ndarray
    edges: np.ndarray
    strength: np.ndarray  # a noisy sign of a region's boundary, for each edge
    regions: np.ndarray

    def graph(self):
        return sp.Graph(self.features, self.edges, edge_features=self.strength)

    def correct(self):
        return sp.CorrectTrees.from_groups(self.regions)


def planar(random, leaves, region_size=12, background=0.0):
    """`background` is the share of the regions that form one region with a huge boundary."""
    points = random.random((leaves, 2))
    starts, ends = Delaunay(points).vertex_neighbor_vertices
    edges = np.stack([np.repeat(np.arange(leaves), np.diff(starts)), ends], axis=1)
    edges = edges[edges[:, 0] < edges[:, 1]]
    edges = edges[np.argsort(edges[:, 0] * leaves + edges[:, 1])]  # as bioimage-cpp likes them
    count = max(leaves // region_size, 2)
    regions = KDTree(random.random((count, 2))).query(points)[1]
    regions[(random.random(count) < background)[regions]] = 0
    features = random.standard_normal((count, 8))[regions] + random.standard_normal((leaves, 8))
    strength = (regions[edges[:, 0]] != regions[edges[:, 1]]) + random.normal(0, 0.5, len(edges))
    return Planar(features.astype(np.float32), edges, strength.astype(np.float32), regions)
