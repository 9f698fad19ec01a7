"""The layers that follow a graph's edges.

Prediction on the CPU runs each as one kernel, with none of the arrays that a backward pass needs.
"""

from dataclasses import dataclass
from functools import cached_property

from structpred.backend import Array, Backend
from structpred.layers import Backward, Dense, Dropout, Layer, Pass
from structpred.layers.base import no_backward
from structpred.structures.batch import Batch, Layout
from structpred.threads import in_runs
from structpred_kernels import host
from structpred_kernels.cpu.graph_layers import edge_context, graph_means, mix_neighbors
from structpred_kernels.records import Adjacency

from .settings import Resolved


def predicts_on_cpu(run: Pass) -> bool:
    """Whether a pass needs neither dropout nor a backward pass, and runs on the CPU."""
    return run.backend.name == "cpu" and run.gradients is None and run.seed is None


@dataclass
class Neighborhoods:
    """The weights of the means over neighbors, by boundary, and over graphs, by size."""

    backend: Backend
    batch: Batch

    @cached_property
    def size_shares(self) -> Array:
        """[leaves]: each leaf's share of its graph."""
        return self._shares(self.batch.tree_of_leaf, self.batch.sizes, self.batch.n_trees)

    @cached_property
    def half_edges(self) -> tuple[Array, Array, Array]:
        """Each [2 edges]: a leaf, its neighbor, and their boundary's share of the leaf's."""
        batch, xp = self.batch, self.backend.xp
        leaves, boundaries = batch.edges.ravel(), xp.repeat(batch.boundaries, 2)
        return (
            leaves,
            batch.edges[:, ::-1].ravel(),
            self._shares(leaves, boundaries, batch.n_leaves),
        )

    @cached_property
    def adjacency(self) -> Adjacency:
        """The edges by leaf, on the CPU."""
        return Adjacency(*host.adjacency(self.batch.edges, self.batch.n_leaves))

    def _shares(self, owners: Array, weights: Array, count: int) -> Array:
        totals = self.backend.add_rows(self.backend.zeros(count, 1), owners, weights[:, None])
        return weights / totals.reshape(-1).take(owners)


class NeighborMixing(Layer):
    """A residual layer that sees a leaf, its neighbors' mean and its graph's mean."""

    def __init__(self, name: str, width: int, dropout: float) -> None:
        self.mix = Dense(name, 2 * width, width, scale=0.7)
        self.whole = Dense(f"{name}.whole", width, width, scale=0.3)
        self.dropout = Dropout(dropout)

    def forward(self, run: Pass, x: Array, around: Neighborhoods) -> tuple[Array, Backward]:
        xp, backend, batch, width = run.xp, run.backend, around.batch, x.shape[1]
        trees, count = batch.tree_of_leaf, batch.n_trees
        if predicts_on_cpu(run):
            whole, _ = self.whole(run, graph_means(x, batch.sizes, batch.leaf_offsets))
            given = x, around.adjacency, batch.boundaries, *self.mix.arrays(run), whole, trees
            out = xp.empty_like(x)
            in_runs(lambda rows: mix_neighbors(*given, rows.start, out[rows]), len(x))
            return out, no_backward

        sizes = around.size_shares
        mean = backend.add_rows(backend.zeros(count, width), trees, x, None, sizes)
        whole, back_whole = self.whole(run, mean)
        targets, sources, shares = around.half_edges
        neighbors = backend.add_rows(xp.zeros_like(x), targets, x, sources, shares)
        change, back_mix = self.mix(run, xp.concatenate([x, neighbors], axis=1))
        backend.add_rows(change, None, whole, trees)
        xp.maximum(change, 0, out=change)
        kept, back_dropout = self.dropout(run, change)

        def backward(dy: Array) -> Array:
            d_change = back_dropout(dy) * (change > 0)
            d_both = back_mix(d_change)
            dx = backend.add_rows(
                dy + d_both[:, :width], sources, d_both[:, width:], targets, shares
            )
            d_mean = back_whole(backend.add_rows(backend.zeros(count, width), trees, d_change))
            return backend.add_rows(dx, None, d_mean, trees, sizes)

        return x + kept, backward


class EdgeContext(Layer):
    """A small network over |a - b|, a * b and the edge's own features."""

    def __init__(self, inputs: int, layout: Layout, settings: Resolved) -> None:
        compared = settings.edge_width // 2
        self.ends = Dense("edge.ends", inputs, compared)
        self.hidden = Dense(
            "edge.hidden", 2 * compared + layout.edge_features, settings.edge_width, "relu"
        )
        self.context = Dense("edge.context", settings.edge_width, settings.width)

    def forward(self, run: Pass, x: Array, batch: Batch) -> tuple[tuple[Array, Array], Backward]:
        backend, contiguous = run.backend, run.xp.ascontiguousarray
        edges, features = contiguous(batch.edges), contiguous(batch.edge_features)
        ends, back_ends = self.ends(run, x)
        outer = backend.floats(0, 2, self.context.outputs)
        if predicts_on_cpu(run):
            out = backend.floats(len(edges), self.context.outputs)
            weights = *self.hidden.arrays(run), *self.context.arrays(run)
            in_runs(lambda r: edge_context(ends, edges[r], features[r], *weights, out[r]), len(out))
            return (out, outer), no_backward
        compared = backend.floats(len(edges), self.hidden.inputs)
        backend.kernels.compare_ends(ends, edges, features, compared)
        hidden, back_hidden = self.hidden(run, compared)
        del compared
        context, back_context = self.context(run, hidden)

        def backward(d_context: Array, d_outer: Array) -> Array:
            d_compared, d_ends = back_hidden(back_context(d_context)), run.xp.zeros_like(ends)
            backend.kernels.compare_ends_backward(ends, edges, d_compared, d_ends)
            return back_ends(d_ends)

        return (context, outer), backward
