"""`Model.predict` on planar graphs, beside fixed linkage rules and a random forest with linkage.

python benchmarks/graphs.py [--device cuda] [--leaves 400000]

Every contender starts from arrays, so its time includes building its own graph.
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import higra
import numpy as np
from bioimage_cpp.graph import UndirectedGraph, agglomeration
from skimage.graph import RAG, merge_hierarchical
from skimage.metrics import variation_of_information
from sklearn.ensemble import RandomForestClassifier

import structpred as sp
from planar import planar
from timing import best_times, floor_seconds, matrix_operations


def bioimage_graph(item):
    return UndirectedGraph.from_unique_edges(len(item.features), item.edges)


def bioimage_fixed(item):
    policy = agglomeration.EdgeWeightedClusterPolicy(size_regularizer=0)
    return policy.optimize(bioimage_graph(item), item.strength)


def higra_graph(item):
    graph = higra.UndirectedGraph(len(item.features))
    graph.add_edges(item.edges[:, 0], item.edges[:, 1])
    return graph


def higra_fixed(item):
    return higra.binary_partition_tree_average_linkage(higra_graph(item), item.strength)[0]


def higra_python_rule(item):
    values, counts = item.strength.tolist(), [1] * len(item.edges)

    def average(graph, fused, region, first, second, neighbors):
        for neighbor in neighbors:
            a, new = neighbor.first_edge_index(), neighbor.new_edge_index()
            total, count = values[a] * counts[a], counts[a]
            if neighbor.num_edges() > 1:
                b = neighbor.second_edge_index()
                total, count = total + values[b] * counts[b], count + counts[b]
            values[new], counts[new] = total / count, count
            neighbor.set_new_edge_weight(values[new])

    return higra.binary_partition_tree(higra_graph(item), average, item.strength.astype(float))[0]


def scikit_image(item):
    def average(graph, source, target, neighbor):
        edges = [graph[end][neighbor] for end in (source, target) if neighbor in graph[end]]
        count = sum(edge["count"] for edge in edges)
        return {"count": count, "weight": sum(e["weight"] * e["count"] for e in edges) / count}

    rag, leaves = RAG(), np.arange(len(item.features))
    rag.add_nodes_from((leaf, {"labels": [leaf]}) for leaf in leaves.tolist())
    for (u, v), weight in zip(item.edges.tolist(), item.strength.tolist(), strict=True):
        rag.add_edge(u, v, weight=weight, count=1)
    return merge_hierarchical(leaves, rag, np.inf, False, True, lambda *_: None, average)


def linkage_purity(item):
    children = np.argsort(higra_fixed(item).parents()[:-1], kind="stable").reshape(-1, 2)
    return sp.Purity.of(sp.Tree(children, None, input=item.graph()), item.correct())


def edge_features(items):
    def of(item):
        apart = item.features[item.edges[:, 0]] - item.features[item.edges[:, 1]]
        return np.column_stack([item.strength, np.abs(apart), np.linalg.norm(apart, axis=1)])

    return np.concatenate(list(map(of, items)))


def fit_forest(items):
    together = [item.regions[item.edges[:, 0]] == item.regions[item.edges[:, 1]] for item in items]
    forest = RandomForestClassifier(n_jobs=-1, random_state=0)
    return forest.fit(edge_features(items), np.concatenate(together))


def forest_labels(forest, items):
    """Average linkage on the forest's probabilities, up to an even chance."""
    chances = forest.predict_proba(edge_features(items))[:, 1]
    each = np.split(chances - 0.5, np.cumsum([len(item.edges) for item in items])[:-1])
    policy = agglomeration.GaspClusterPolicy(linkage="mean")
    return [
        policy.optimize(bioimage_graph(i), signed) for i, signed in zip(items, each, strict=True)
    ]


def our_labels(model, items):
    return [tree.cut() for tree in model.predict([item.graph() for item in items])]


def mean_vi(items, labels):
    pairs = zip(items, labels, strict=True)
    return np.mean([variation_of_information(i.regions, found).sum() for i, found in pairs])


def purity(model, items):
    pairs = zip(model.predict([item.graph() for item in items]), items, strict=True)
    return np.mean([float(sp.Purity.of(tree, item.correct())) for tree, item in pairs])


def print_header(*names):
    print(f"\n| {' | '.join(names)} |\n" + "|---" * len(names) + "|")


def compare_small(model, items, per_call):
    calls = [items[at : at + per_call] for at in range(0, len(items), per_call)]
    leaves = len(items[0].features)
    few = items[: max(1000 // leaves, 1)]  # the Python peers' time is linear in the batch
    assert (higra_fixed(few[0]).parents() == higra_python_rule(few[0]).parents()).all()

    def ours():
        for call in calls:
            model.predict([item.graph() for item in call])

    times = best_times(
        {
            "ours": ours,
            "bioimage": lambda: list(map(bioimage_fixed, items)),
            "higra": lambda: list(map(higra_fixed, items)),
            "rule": lambda: list(map(higra_python_rule, few)),
            "skimage": lambda: list(map(scikit_image, few)),
        }
    )
    ours, total, edges = times["ours"], leaves * len(items), sum(len(i.edges) for i in items)
    traffic = 4 * (10 * total + 5 * edges + 2 * total * model.predictor_.schema.settings.width)
    floor = floor_seconds(matrix_operations(model, total, edges), traffic)
    slow = [times[peer] * len(items) / len(few) / ours for peer in ("rule", "skimage")]
    print(
        f"| {leaves} | {per_call} | {ours / len(items) * 1e3:.3f} "
        f"| {times['bioimage'] / ours:.2f}x | {times['higra'] / ours:.2f}x "
        f"| {slow[0]:.0f}x | {slow[1]:.0f}x | {ours / floor:.1f}x "
        f"| {purity(model, few):.3f} | {np.mean(list(map(linkage_purity, few))):.3f} |"
    )


def compare_labels(model, forest, items):
    contenders = {
        "ours": lambda: our_labels(model, items),
        "forest": lambda: forest_labels(forest, items),
    }
    times = best_times(contenders, 2)
    ours, theirs = (mean_vi(items, labels()) for labels in contenders.values())
    print(
        f"| {len(items[0].features):,} | {len(items)} | {times['ours'] / len(items) * 1e3:.3f} "
        f"| {times['forest'] / times['ours']:.1f}x | {ours:.3f} | {theirs:.3f} |"
    )


def peak_gigabytes():
    """This process's own. `getrusage` would count in its parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20


def compare_large(path, device, item):
    """In a process of its own, so that the peak memory is this graph's."""
    model = sp.load(path, device)
    [tree], peak = model.predict(item.graph()), peak_gigabytes()
    times = {}
    for name, run in [("ours", lambda i: model.predict(i.graph())), ("peer", bioimage_fixed)] * 2:
        start = time.perf_counter()
        run(item)
        times[name] = min(times.get(name, np.inf), time.perf_counter() - start)
    return (
        f"{times['ours']:.2f} | {times['peer'] / times['ours']:.2f}x | {peak:.1f} "
        f"| {float(sp.Purity.of(tree, item.correct())):.3f} | {mean_vi([item], [tree.cut()]):.3f}"
    )


def main(device, leaves):
    random = np.random.default_rng(0)
    training = [planar(random, 300, background=0.5 * (i % 2)) for i in range(70)]
    model = sp.Model(device=device, epochs=30)
    model.fit([item.graph() for item in training], [item.correct() for item in training])

    peers = "bioimage-cpp", "Higra, fixed", "Higra, Python", "scikit-image"
    print_header("Leaves", "A call", "ms each", *peers, "Above floor", "Purity", "Linkage's")
    batches = {size: [planar(random, size) for _ in range(143)] for size in (70, 120, 170, 500)}
    for size, per_call in [(120, 1), (500, 1), (70, 143), (170, 143), (500, 143)]:
        compare_small(model, batches[size], per_call)

    print_header("Leaves", "A call", "ms each, to labels", "Forest and linkage", "VI", "Their VI")
    forest = fit_forest(training)
    for items in (batches[120][:1], batches[120], [planar(random, min(leaves, 50_000))]):
        compare_labels(model, forest, items)

    columns = "Seconds", "bioimage-cpp", "Peak GB", "Purity", "VI"
    print_header(f"{leaves:,} leaves", *columns)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := f"{folder}/model")
        for name, background in (("small regions", 0.0), ("one huge boundary", 0.7)):
            item = planar(random, leaves, background=background)
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                print(f"| {name} | {fresh.submit(compare_large, path, device, item).result()} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--leaves", type=int, default=400_000)
    main(**vars(parser.parse_args()))
