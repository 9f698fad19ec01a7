"""Both decoders beside the same network in batched PyTorch: the paper's, of width 100.

python benchmarks/decoding.py [--device cuda]
"""

import argparse

import numpy as np
import torch

import structpred as sp
from planar import planar
from structpred.torch import TreeBatch, TreeLayer
from timing import best_times

WIDTH = 100


def torch_greedy(leaves, adjacent, compose, score):
    """Each tree's total score. All graphs merge in step, and only the new pairs are scored."""
    count, size, _ = leaves.shape
    rows, adjacent = torch.arange(count, device=leaves.device), adjacent.clone()
    left, right = (leaves @ compose).chunk(2, dim=-1)
    scores = torch.full(adjacent.shape, -torch.inf, device=leaves.device)
    graph, a, b = adjacent.nonzero(as_tuple=True)
    scores[graph, a, b] = torch.tanh(left[graph, a] + right[graph, b]) @ score
    total = leaves.new_zeros(count)
    for _ in range(size - 1):
        best, pair = scores.flatten(1).max(dim=1)
        a, b, total = pair // size, pair % size, total + best
        parent = torch.tanh(left[rows, a] + right[rows, b]) @ compose
        left[rows, a], right[rows, a] = new_left, new_right = parent.chunk(2, dim=-1)
        near = adjacent[rows, a] | adjacent[rows, b]
        near[rows, a] = near[rows, b] = False
        adjacent[rows, :, b] = False
        adjacent[rows, a] = adjacent[rows, :, a] = near
        scores[rows, b] = scores[rows, :, b] = -torch.inf
        scores[rows, a] = (torch.tanh(new_left[:, None] + right) @ score).where(near, -torch.inf)
        scores[rows, :, a] = (torch.tanh(left + new_right[:, None]) @ score).where(near, -torch.inf)
    return total


def torch_chart(leaves, compose, score):
    """Each tree's total score. A diagonal is one step, on slices of tables by start and by end."""
    count, size, _ = leaves.shape
    by_start, by_end = leaves.new_zeros(2, count, size, size, WIDTH)
    from_start, to_end = leaves.new_zeros(2, count, size, size)
    by_start[:, :, 0], by_end[:, :, -1] = (leaves @ compose).chunk(2, dim=-1)
    for splits in range(1, size):
        starts, ends = np.s_[:, : size - splits, :splits], np.s_[:, splits:, size - splits :]
        hidden = torch.tanh(by_start[starts] + by_end[ends])
        best, split = (hidden @ score + from_start[starts] + to_end[ends]).max(dim=-1)
        parent = hidden.take_along_dim(split[..., None, None], dim=2).squeeze(2) @ compose
        new_start, new_end = np.s_[:, : size - splits, splits], np.s_[:, splits:, -1 - splits]
        by_start[new_start], by_end[new_end] = parent.chunk(2, dim=-1)
        from_start[new_start] = to_end[new_end] = best
    return from_start[:, 0, -1]


@torch.no_grad()
def compare(chains, size, count, device):
    torch.manual_seed(0)
    exact = {} if chains else {"decoder": sp.Greedy(exact_degree=size), "context": False}
    layer = TreeLayer(WIDTH, chains=chains, **exact).to(device)
    weights = layer.weights["compose"], layer.weights["score"]
    leaves = torch.randn(count, size, WIDTH, device=device).tanh()
    random = np.random.default_rng(0)
    inputs = [
        sp.Chain(np.zeros(size)) if chains else planar(random, size).graph() for _ in range(count)
    ]
    batch = TreeBatch(inputs, device=device)
    adjacent = torch.zeros(count * size, size, dtype=torch.bool, device=device)
    adjacent[batch.edges, batch.edges.flip(1) % size] = True

    def ours():
        return layer(batch, leaves.flatten(0, 1)).scores.view(count, -1).sum(dim=1).cpu()

    def theirs():
        if chains:
            return torch_chart(leaves, *weights).cpu()
        return torch_greedy(leaves, adjacent.view(count, size, size), *weights).cpu()

    agreeing = torch.isclose(ours(), theirs(), atol=1e-2).float().mean()
    assert agreeing > 0.9, "only near-ties may give other trees"
    times = best_times({"ours": ours, "theirs": theirs}, 3)
    print(
        f"| {'chart' if chains else 'greedy'} | {size} | {count} | {count / times['ours']:,.0f} "
        f"| {times['theirs'] / times['ours']:.1f}x | {agreeing:.1%} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    print("| Search | Leaves | Batch | Trees/s | Over PyTorch | Same score |\n" + "|---" * 6 + "|")
    for count in (143, 4096) if device == "cuda" else (143,):
        for chains, size in ((False, 78), (True, 24), (True, 40)):
            compare(chains, size, count, device)
