"""`Model.predict` beside Higra and scikit-image, and on one graph of a million leaves.

python benchmarks/graphs.py [--device cuda] [--leaves 1000000]
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import higra
import numpy as np
from skimage.graph import RAG, merge_hierarchical

import structpred as sp
from planar import planar
from timing import best_times, floor_seconds, matrix_operations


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
    return sp.Purity.of(sp.Tree(children, None, None, input=item.graph()), item.correct())


def compare(model, random, leaves, count):
    items = [planar(random, leaves) for _ in range(count)]
    few = items[: max(2000 // leaves, 1)]  # the Python peers' time is linear in the batch
    assert (higra_fixed(few[0]).parents() == higra_python_rule(few[0]).parents()).all()
    times = best_times(
        {
            "ours": lambda: model.predict([item.graph() for item in items]),
            "fixed": lambda: list(map(higra_fixed, items)),
            "rule": lambda: list(map(higra_python_rule, few)),
            "skimage": lambda: list(map(scikit_image, few)),
        }
    )
    ours, total, edges = times["ours"], leaves * count, sum(len(item.edges) for item in items)
    traffic = 4 * (10 * total + 5 * edges + 2 * total * model.predictor_.schema.settings.width)
    floor = floor_seconds(matrix_operations(model, total, edges), traffic)
    purity = model.score([item.graph() for item in few], [item.correct() for item in few])
    slow = [times[peer] * count / len(few) / ours for peer in ("rule", "skimage")]
    print(
        f"| {leaves} | {count} | {ours / count * 1e3:.3f} | {times['fixed'] / ours:.2f}x "
        f"| {slow[0]:.0f}x | {slow[1]:.0f}x | {ours / floor:.1f}x "
        f"| {purity:.3f} | {np.mean(list(map(linkage_purity, few))):.3f} |"
    )


def one_large_graph(path, device, item, decoder):
    model = sp.load(path, device, decoder=decoder)
    model.predict(planar(np.random.default_rng(0), 50).graph())
    start = time.perf_counter()
    [tree] = model.predict(item.graph())
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{seconds:.1f} | {peak / 2**20:.1f} | {sp.Purity.of(tree, item.correct()):.3f}"


def main(device, leaves):
    random = np.random.default_rng(0)
    training = [planar(random, 300, background=0.5 * (i % 2)) for i in range(70)]
    model = sp.Model(device=device, epochs=30)
    model.fit([item.graph() for item in training], [item.correct() for item in training])
    print("| Leaves | Graphs | ms each | Higra, fixed | Higra, Python | scikit-image ", end="")
    print("| Above floor | Purity | Linkage's |\n" + "|---" * 9 + "|")
    for shape in [(50, 1), (500, 1), (50, 143), (170, 143), (500, 143), (170, 1430)]:
        compare(model, random, *shape)

    print(f"\n| {leaves:,} leaves | Decoder | Seconds | Peak GB | Purity |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model")
        for name, background in (("small regions", 0.0), ("one huge boundary", 0.7)):
            item = planar(random, leaves, background=background)
            for decoder in ("greedy", "rounds"):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    row = fresh.submit(one_large_graph, f"{folder}/model", device, item, decoder)
                    print(f"| {name} | {decoder} | {row.result()} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--leaves", type=int, default=1_000_000)
    main(**vars(parser.parse_args()))
