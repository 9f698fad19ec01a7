"""The kernels in CUDA C, which take the same arguments as `cpu`'s."""

import functools
import itertools
from collections.abc import Callable
from importlib.resources import files
from typing import Any, get_args

import numpy as np

from .. import records
from ..cpu.quantized import Quantized
from ..records import (
    AdamStep,
    BestTrees,
    Chart,
    Estimates,
    Floats,
    Graphs,
    Hierarchy,
    Ints,
    Merges,
    Network,
    Pairs,
    Recurrence,
    Spans,
    Tally,
)
from .searching import starting_state

SOURCES = ("arrays", "backprop", "chart", "greedy", "layers", "lstm", "pruning", "reference")
OPTIONS = ("--std=c++17",)
THREADS, WARP = 128, 32
MOST_BLOCKS = 1 << 20  # the elementwise kernels stride over whatever is beyond
STRIP = 32  # the rows that one thread sums
_C_TYPES = {np.float32: "float", np.int32: "int", np.int64: "long long", int: "int"}


def source(name: str) -> str:
    """One compilation unit: the constants and structs of `records`, the header and the file."""
    lines = [f"constexpr int THREADS = {THREADS};"]
    for key, value in vars(records).items():
        if key.isupper():
            lines.append(f"constexpr {'int' if type(value) is int else 'float'} {key} = {value};")
        elif isinstance(value, type) and issubclass(value, tuple):
            members = (
                f"{_C_TYPES[element]}{'*' * is_array} {field};"
                for field, element, is_array in _members(value)
            )
            lines.append(f"struct {key} {{ {' '.join(members)} }};")
    texts = (files(__name__).joinpath(file).read_text() for file in ("common.cuh", f"{name}.cu"))
    return "\n".join([*lines, *texts])


@functools.cache
def _members(record: type) -> list[tuple[str, Any, bool]]:
    """Each field's name, the type of its numbers, and whether it is an array."""
    return [
        (field, get_args(kind)[1], True) if get_args(kind) else (field, kind, False)
        for field, kind in record.__annotations__.items()
    ]


@functools.cache
def _layout(record: type) -> np.dtype[Any]:
    kinds = [
        (field, np.uint64 if is_array else np.int32 if element is int else element)
        for field, element, is_array in _members(record)
    ]
    return np.dtype(kinds, align=True)


def _address(array: Any, element: Any) -> int:
    if array.dtype != element or not array.flags.c_contiguous:
        raise TypeError(f"a kernel needs a contiguous {np.dtype(element)} array, not {array.dtype}")
    return int(array.data.ptr) if array.size else 0


def _argument(value: Any) -> Any:
    if isinstance(value, tuple):  # CuPy passes a NumPy array of one element by value
        members = zip(value, _members(type(value)), strict=True)
        fields = (_address(v, element) if is_array else v for v, (_, element, is_array) in members)
        return np.array([tuple(fields)], _layout(type(value)))
    if isinstance(value, int):
        return np.int64(value)
    return np.uint64(_address(value, np.float32 if value.dtype.kind == "f" else np.int32))


def _blocks(threads: int) -> int:
    return -(-threads // THREADS)


def _striding_blocks(elements: int) -> int:
    return min(_blocks(elements), MOST_BLOCKS)


class Kernels:
    """Compiles every kernel at once, so that a fault shows before any work is done.

    Args:
        xp: The module `cupy`, which keeps what it compiles on disk.
    """

    def __init__(self, xp: Any) -> None:
        self._xp = xp
        modules = {file: xp.RawModule(code=source(file), options=OPTIONS) for file in SOURCES}
        for module in modules.values():
            module.compile()
        self._function = functools.cache(lambda file, name: modules[file].get_function(name))

    def _launch(self, file: str, name: str, blocks: int, *arguments: Any, shared: int = 0) -> None:
        if blocks:
            values = tuple(map(_argument, arguments))
            self._function(file, name)((blocks,), (THREADS,), values, shared_mem=shared)

    def add_rows(
        self, out: Floats, targets: Ints, x: Floats, sources: Ints, scales: Floats
    ) -> None:
        count, width = max(len(targets), len(sources)), out.shape[1]
        arguments = out, targets, x, sources, scales, count, width, len(out), len(x)
        self._launch("arrays", "add_rows", _striding_blocks(count * width), *arguments)

    def adam(
        self, weights: Floats, gradient: Floats, mean: Floats, square: Floats, step: AdamStep
    ) -> None:
        blocks = _striding_blocks(len(weights))
        self._launch("arrays", "adam", blocks, weights, gradient, mean, square, step, len(weights))

    def add_bias(self, y: Floats, bias: Floats, activation: int) -> None:
        self._launch("layers", "add_bias", _striding_blocks(y.size), y, bias, activation, *y.shape)

    def add_bias_backward(
        self, y: Floats, dy: Floats, activation: int, d_sums: Floats, d_bias: Floats
    ) -> None:
        blocks = _blocks(-(-len(y) // STRIP) * len(d_bias))
        arguments = y, dy, activation, d_sums, d_bias, *y.shape, STRIP
        self._launch("layers", "add_bias_backward", blocks, *arguments)

    def dropout(self, x: Floats, out: Floats, key: int, dropped: int) -> None:
        self._launch("layers", "dropout", _striding_blocks(len(x)), x, out, key, dropped, len(x))

    def compare_ends(self, x: Floats, edges: Ints, features: Floats, out: Floats) -> None:
        arguments = x, edges, features, out, len(edges), x.shape[1], out.shape[1]
        self._launch("layers", "compare_ends", _striding_blocks(out.size), *arguments)

    def compare_ends_backward(self, x: Floats, edges: Ints, d_out: Floats, dx: Floats) -> None:
        blocks = _striding_blocks(len(edges) * x.shape[1])
        arguments = x, edges, d_out, dx, len(edges), x.shape[1], d_out.shape[1]
        self._launch("layers", "compare_ends_backward", blocks, *arguments)

    def cross_entropy(
        self, logits: Floats, targets: Ints, weights: Floats, losses: Floats, gradient: Floats
    ) -> None:
        arguments = logits, targets, weights, losses, gradient, *logits.shape
        self._launch("layers", "cross_entropy", _blocks(len(logits) * WARP), *arguments)

    def greedy(
        self,
        network: Network,
        graphs: Graphs,
        reference: Hierarchy,
        merges: Merges,
        empty_pairs: Callable[[Ints, int], Pairs],
    ) -> Pairs:
        xp, leaves, trees = self._xp, len(graphs.sizes), len(graphs.leaf_offsets) - 1
        tallies = xp.empty((trees, 2), np.int32)

        def search(pairs: Pairs) -> Pairs:
            regions, links = starting_state(xp, network, graphs, reference, merges)
            arguments = network, graphs, reference, regions, links, merges, pairs, tallies, leaves
            self._launch("greedy", "greedy", trees, *arguments)
            return pairs

        if not graphs.recording:
            return search(empty_pairs(xp.empty(0, np.int32), 0))
        # The trees are searched at once, so each has its own room, and the gaps are closed after.
        starts = (graphs.leaf_offsets + graphs.edge_offsets) * graphs.pair_room
        spread = search(empty_pairs(starts, (leaves + len(graphs.edges)) * graphs.pair_room))
        counts, rooms = tallies.get().T
        offsets = np.cumsum([0, *counts.tolist()])
        pairs = empty_pairs(xp.asarray(offsets.astype(np.int32)), int(offsets[-1]))
        if (counts > rooms).any():
            return search(pairs)
        self._launch("greedy", "close_gaps", trees, spread, pairs, network.width)
        return pairs

    def mark_spans(self, spans: Spans, held: int, kept: Ints) -> None:
        blocks = min(_blocks(kept.size), MOST_BLOCKS)
        self._launch("chart", "mark_spans", blocks, spans, held, kept, kept.size)

    def prune_spans(self, spans: Spans, estimates: Estimates, kept: Ints) -> None:
        trees, _, width = estimates.readout.shape
        self._launch("pruning", "prune_spans", trees, spans, estimates, kept, width)

    def fill_chart(
        self, network: Network, spans: Spans, chart: Chart, ends: Ints, quantized: Quantized | None
    ) -> None:
        projected = chart.projected.reshape(len(chart.projected), 2 * network.width)
        blocks, bounds = _blocks(spans.leaves * WARP), (ends * chart.beam).tolist()
        for row, (begin, end) in enumerate(itertools.pairwise(bounds), 1):
            if begin < end:
                self._launch("chart", "fill_diagonal", blocks, network, spans, chart, row)
                chart.vectors[begin:end].dot(network.compose, out=projected[begin:end])

    def backtrack(self, spans: Spans, chart: Chart, best: BestTrees) -> None:
        trees = len(spans.leaf_offsets) - 1
        self._launch("chart", "backtrack", _blocks(trees), spans, chart, best, trees)

    def backpropagate(
        self,
        network: Network,
        transposed: Floats,
        pairs: Pairs,
        d_scores: Floats,
        d_vectors: Floats,
        d_projected: Floats,
        d_inputs: Floats,
        d_context: Floats,
    ) -> None:
        gradients = d_scores, d_vectors, d_projected, d_inputs, d_context
        trees = len(pairs.offsets) - 1
        self._launch("backprop", "backpropagate", trees, network, transposed, pairs, *gradients)

    def lstm_forward(
        self, lstm: Recurrence, recurrent: Floats, quantized: Quantized | None
    ) -> None:
        self._launch("lstm", "lstm_forward", 2 * len(lstm.longest_first), lstm, recurrent)

    def lstm_backward(
        self, lstm: Recurrence, transposed: Floats, d_outputs: Floats, d_gates: Floats
    ) -> None:
        blocks, arguments = 2 * len(lstm.longest_first), (lstm, transposed, d_outputs, d_gates)
        self._launch("lstm", "lstm_backward", blocks, *arguments, shared=4 * lstm.units)

    def common_ancestors(self, parent: Ints, pairs: Ints, out: Ints) -> None:
        self._launch(
            "reference", "common_ancestors", _blocks(len(out)), parent, pairs, out, len(out)
        )

    def tally(
        self, reference: Hierarchy, leaf_offsets: Ints, sizes: Floats, children: Ints, out: Tally
    ) -> None:
        trees = len(leaf_offsets) - 1
        arguments = reference, leaf_offsets, sizes, children, out, trees
        self._launch("reference", "tally", _blocks(trees), *arguments)
