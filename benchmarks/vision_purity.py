"""Tree purity of the `fast` preset beside flat rivals, on the same graphs and features.

Each rival scores every edge once, and Higra's average linkage builds the tree.

    python benchmarks/vision_purity.py DATA/stanford-background
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import nn

import structpred as sp
from structpred_vision.modality import Vision


def average_linkage(graph, distances):
    import higra

    adjacency = higra.UndirectedGraph(len(graph))
    adjacency.add_edges(*graph.edges.T)
    tree, _ = higra.binary_partition_tree_average_linkage(
        adjacency, distances.astype(float), graph.boundaries
    )
    children = np.argsort(tree.parents()[:-1], kind="stable").reshape(-1, 2).astype(np.int32)
    return sp.Tree(
        children, np.zeros(len(children)), np.zeros((tree.num_vertices(), 0)), input=graph
    )


def leaf_classes(correct):
    return np.array([-1 if k is None else k for k in correct.labels[: correct.n_leaves]])


def edge_targets(graph, correct):
    """Whether each edge divides two classes, and its weight; 0 at a void leaf."""
    ends = leaf_classes(correct)[graph.edges]
    weights = (ends >= 0).all(axis=1) * np.sqrt(graph.boundaries)
    return ends[:, 0] != ends[:, 1], weights


def boosted_edges(graphs, correct):
    """Gradient boosting on each edge's features and its ends' main components."""
    leaves = np.concatenate([graph.features for graph in graphs])[::5]
    mean, spread = leaves.mean(axis=0), leaves.std(axis=0) + 1e-6
    axes = np.linalg.eigh(np.cov(((leaves - mean) / spread).T))[1][:, -32:]

    def features(graph):
        a, b = ((graph.features - mean) / spread @ axes)[graph.edges.T]
        return np.hstack([graph.edge_features, np.abs(a - b), a + b])

    targets, weights = map(np.concatenate, zip(*map(edge_targets, graphs, correct), strict=True))
    classifier = HistGradientBoostingClassifier(max_iter=150, max_features=0.3, random_state=0)
    classifier.fit(np.concatenate(list(map(features, graphs))), targets, weights)
    return lambda graph: classifier.predict_proba(features(graph))[:, 1]


class EdgeNetwork(nn.Module):
    """The preset's own leaf and edge layers and label loss, with no recursion."""

    def __init__(self, features, edge_features, classes, width=128):
        super().__init__()
        self.entry, self.label = nn.Linear(features, width), nn.Linear(width, classes)
        self.mixing = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(3))
        self.ends, self.dropout = nn.Linear(width, 32), nn.Dropout(0.2)
        self.edge = nn.Sequential(nn.Linear(64 + edge_features, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, x, edge_features, edges, neighbors, sizes):
        x = self.dropout(self.entry(self.dropout(x)).relu())
        for layer in self.mixing:
            seen = torch.cat([x, neighbors @ x, (sizes @ x).expand_as(x)], 1)
            x = x + self.dropout(layer(seen).relu())
        a, b = self.ends(x)[edges.T]
        return self.label(x), self.edge(torch.cat([(a - b).abs(), a * b, edge_features], 1))[:, 0]


def network_edges(graphs, correct, epochs=24, batch=4, label_weight=0.5):
    def standardizer(name):
        values = np.concatenate([getattr(graph, name) for graph in graphs])
        mean, spread = values.mean(axis=0), values.std(axis=0) + 1e-6
        return lambda graph: ((getattr(graph, name) - mean) / spread).clip(-5, 5)

    def tensors(graph):
        neighbors = np.zeros((len(graph),) * 2, np.float32)
        neighbors[tuple(graph.edges.T)] = neighbors[tuple(graph.edges.T[::-1])] = graph.boundaries
        neighbors /= neighbors.sum(axis=1, keepdims=True)
        arrays = *(f(graph) for f in scalers), graph.edges, neighbors, graph.sizes.astype("f4")
        return [torch.tensor(array) for array in arrays]

    def loss(index):
        labels, divisions = network(*inputs[index])
        classes, targets, weights = answers[index]
        label_loss = nn.functional.cross_entropy(labels, classes, ignore_index=-1, reduction="none")
        edge_loss = nn.functional.binary_cross_entropy_with_logits(divisions, targets, weights)
        label_loss = inputs[index][-1] @ label_loss
        return label_weight * label_loss + edge_loss / weights.mean().clamp(1e-9)

    torch.manual_seed(0)
    scalers = [standardizer("features"), standardizer("edge_features")]
    inputs = list(map(tensors, graphs))
    answers = [
        (
            torch.tensor(leaf_classes(trees)),
            *torch.tensor(np.array(edge_targets(graph, trees))).float(),
        )
        for graph, trees in zip(graphs, correct, strict=True)
    ]
    classes = 1 + max(int(answer[0].max()) for answer in answers)
    network = EdgeNetwork(inputs[0][0].shape[1], inputs[0][1].shape[1], classes)
    steps = [part for _ in range(epochs) for part in torch.randperm(len(inputs)).split(batch)]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.2, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 3e-3, len(steps), pct_start=0.05, anneal_strategy="linear"
    )
    for step in steps:
        optimizer.zero_grad()
        sum(map(loss, step.tolist())).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        schedule.step()
    network.eval().requires_grad_(False)
    return lambda graph: network(*tensors(graph))[1].sigmoid().numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train/ and test/")
    parser.add_argument("--model", help="a model already trained on train/")
    arguments = parser.parse_args()
    model = sp.load(arguments.model) if arguments.model else Vision.create("fast")
    train, test = (model.read_examples([arguments.data / part]) for part in ("train", "test"))
    if not arguments.model:
        model.fit(train)
    graphs, test_graphs = (model.featurizer.transform([e.item for e in x]) for x in (train, test))
    correct = list(map(model.correct_trees, train, graphs))
    test_correct = list(map(model.correct_trees, test, test_graphs))

    def purities(trees):
        return np.array(list(map(sp.Purity.of, trees, test_correct)), float)

    ours = purities(model.model.predict(test_graphs))
    print(f"{'structpred':18} {np.nanmean(ours):.2%}")
    for name, fit in [("boosted edges", boosted_edges), ("network on edges", network_edges)]:
        distances = fit(graphs, correct)
        theirs = purities([average_linkage(graph, distances(graph)) for graph in test_graphs])
        lead = (ours - theirs)[~np.isnan(ours)]
        print(
            f"{name:18} {np.nanmean(theirs):.2%}  structpred leads by {100 * lead.mean():.2f} "
            f"± {100 * lead.std() / len(lead) ** 0.5:.2f} points, "
            f"with {lead.mean() / (1 - np.nanmean(theirs)):.0%} less impurity"
        )


if __name__ == "__main__":
    main()
