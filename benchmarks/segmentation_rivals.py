"""What people use in place of structpred to merge fragments, each trained or tuned as they would.

A rival learns from a boundary map, its fragments and the true ids (0 is void). It returns a
function from another map and its fragments to labels.
"""

import os
from contextlib import contextmanager

import numpy as np
from bioimage_cpp import graph as bic
from sklearn.ensemble import RandomForestClassifier

from structpred_vision.segmentation.metrics import Overlaps, compare

LEVELS = [*(np.arange(2, 19) / 20).tolist(), 0.92, 0.94, 0.96, 0.98]


def vi(labels, truth):
    return compare(Overlaps.of([(labels, truth)], [0]).table)["vi"]


def best_level(costs):
    return LEVELS[np.argmin(list(costs))]


def average_linkage(graph, distances, areas, level):
    """Merges while the mean distance across a boundary is under `level`."""
    policy = bic.agglomeration.GaspClusterPolicy(linkage="mean")
    return policy.optimize(graph, level - distances, edge_sizes=areas.astype(float))


def multicut(graph, distances, areas, level):
    """With costs weighted by area, as elf's are, and Kernighan-Lin after a greedy start."""
    chances = distances.clip(0.001, 0.999)
    costs = np.log((1 - chances) / chances * level / (1 - level)) * areas / areas.max()
    solvers = [bic.multicut.GreedyAdditiveMulticut(), bic.multicut.KernighanLinMulticut()]
    objective = bic.multicut.MulticutObjective(graph, costs)
    return bic.multicut.ChainedMulticutSolvers(solvers).optimize(objective)


@contextmanager
def silenced():
    """For C++ code that prints."""
    kept, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
        os.close(nowhere)


def mean_affinity(values, fragments, truth):
    """waterz, at the threshold that is best on the training volume."""
    import waterz

    def merged(values, fragments, levels):
        affinities = 1 - np.array([np.maximum(values, np.roll(values, 1, k)) for k in range(3)])
        with silenced():
            cuts = waterz.agglomerate(affinities, levels, fragments=fragments.astype(np.uint64))
            return [cut.copy() if len(levels) > 1 else cut for cut in cuts]  # it reuses one array

    level = best_level(vi(labels, truth) for labels in merged(values, fragments, LEVELS))
    return lambda values, fragments: merged(values, fragments, [level])[0]


def forest(partition, values, fragments, truth, seed):
    """A random forest on each boundary's statistics and its fragments', and then `partition`."""

    def described(values, fragments):
        fragments = fragments.astype(np.uint32)
        graph = bic.region_adjacency_graph(fragments)
        edges = bic.features.edge_map_features_complex(graph, fragments, values)
        sizes = np.bincount(fragments.ravel())
        means = np.bincount(fragments.ravel(), values.ravel()) / np.maximum(sizes, 1)
        ends = graph.uv_ids().astype(int)
        features = np.hstack([edges, np.sort(sizes[ends]), np.sort(means[ends])])
        return graph, ends, features, edges[:, -1]

    graph, ends, features, areas = described(values, fragments)
    overlaps = Overlaps.of([(fragments, truth)], [0], graph.number_of_nodes)
    objects = overlaps.majority()[ends]
    known = (objects >= 0).all(axis=1)
    trees = RandomForestClassifier(100, oob_score=True, random_state=seed)
    trees.fit(features[known], objects[known, 0] != objects[known, 1])
    distances = trees.predict_proba(features)[:, 1]
    distances[known] = trees.oob_decision_function_[:, 1]  # as on boundaries it never saw
    cuts = [partition(graph, distances, areas, level).astype(int) for level in LEVELS]
    level = best_level(compare(overlaps.joined(cut))["vi"] for cut in cuts)

    def segment(values, fragments):
        graph, _, features, areas = described(values, fragments)
        return partition(graph, trees.predict_proba(features)[:, 1], areas, level)[fragments]

    return segment


def flat_network(views, epochs):
    """Our network with no recursion, on our training graphs: it scores each edge once.

    Returns a function from a graph to a function from a level to each leaf's group.
    """
    import structpred as sp
    from vision_purity import network_edges

    def with_shares(graph):
        more = {"edge_features": graph.edge_features, "boundaries": graph.boundaries}
        return sp.Graph(graph.features, graph.edges, sizes=graph.sizes / graph.sizes.sum(), **more)

    def as_classes(objects):
        ids, groups = np.unique(objects, return_inverse=True)
        return sp.CorrectTrees.from_groups(np.where(objects < 0, -1, groups), range(len(ids)))

    graphs, correct = [with_shares(v.graph) for v in views], [as_classes(v.objects) for v in views]
    distances_of = network_edges(graphs, correct, epochs, label_weight=0)

    def cutter(graph):
        adjacency = bic.UndirectedGraph(len(graph))
        adjacency.insert_edges(graph.edges.astype(np.uint64))
        distances = distances_of(with_shares(graph)).astype(float)
        return lambda level: average_linkage(adjacency, distances, graph.boundaries, level).astype(
            int
        )

    return cutter
