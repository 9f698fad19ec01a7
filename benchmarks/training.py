"""How much of training can run in parallel, and the memory that one huge graph takes.

    python benchmarks/training.py DATA/wsj-sample/train [--leaves 1000000]

The first table does not need many cores. It runs the first epoch of a default training on one
thread, and times each task that would go to the pool. The speedups follow from dealing those
tasks out to so many cores, with no step quicker than its Python, which holds the GIL. They leave
out the limits of memory bandwidth, so they are upper bounds. The last column is measured.
"""

import argparse
import heapq
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np

import structpred as sp
from planar import planar
from structpred.backend import Backend
from structpred.threads import serial_blas, thread_count

CORES = (2, 4, 8, 16)
SEEN = {}


class FirstEpoch(sp.Adam):
    """The default trainer, stopped after an epoch."""

    def run(self, problem, epochs, state, finish):
        wide = sp.Adam(**dict(self)).widened(problem.n_shards)
        SEEN.update(epochs=len(epochs), per_step=wide.shards_per_step, shards=problem.n_shards)
        SEEN.update(began=time.process_time(), began_wall=time.perf_counter(), calls=[])
        wide.run(problem, epochs[:1], state, finish)
        SEEN.update(
            seconds=time.process_time() - SEEN["began"],
            wall=time.perf_counter() - SEEN["began_wall"],
            pool=SEEN.pop("calls"),
        )


def timed_map(backend, function, items):
    results, seconds = [], []
    with serial_blas():
        for item in items:
            start = time.process_time()
            results.append(function(item))
            seconds.append(time.process_time() - start)
    SEEN.get("calls", []).append(seconds)
    return results


def makespan(tasks, cores):
    ends = [0.0] * cores
    for seconds in tasks:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def python_seconds(settings, item, correct):
    """A shard's time in the interpreter: that of a shard and a network with next to no work."""
    tiny = {"width": 2, "hidden": 2, "embedding": 2, "edge_width": 2, "shard_leaves": 1}
    model = sp.Model(device="cpu", **settings | tiny | {"holdout": 0})
    with mock.patch.object(Backend, "map", timed_map):
        model.fit([item] * 32, [correct] * 32)
    return np.median([seconds for step in SEEN["pool"] if len(step) > 1 for seconds in step])


def parallel_share(name, settings, inputs, correct, smallest):
    settings = settings | {"trainer": FirstEpoch(**dict(settings.get("trainer", {})))}
    python = python_seconds(settings, *smallest)
    model = sp.Model(device="cpu", **settings)
    model.fit(inputs[:40], correct[:40])  # compiles
    model.fit(inputs, correct)
    busy = SEEN["seconds"] / SEEN["wall"]
    with mock.patch.object(Backend, "map", timed_map):
        start = time.process_time()
        model.fit(inputs, correct)
    epochs, pool = SEEN["epochs"], SEEN["pool"]
    pooled = sum(map(sum, pool))
    serial = SEEN["began"] - start + epochs * (SEEN["seconds"] - pooled)
    total = serial + epochs * pooled

    def seconds_on(cores):
        floor = SEEN["shards"] * python
        return serial + epochs * max(sum(makespan(tasks, cores) for tasks in pool), floor)

    print(
        f"| {name} | {SEEN['per_step']} | {1 - serial / total:.1%} "
        f"| {epochs * SEEN['shards'] * python / total:.1%} | "
        + " | ".join(f"{total / seconds_on(cores):.1f}" for cores in CORES)
        + f" | {busy:.2f} |",
        flush=True,
    )


def sentences(folder):
    parser = sp.registry.get("modality", "language").create()
    examples = parser.read_examples([folder])
    inputs = parser.featurizer.fit_transform(examples, "cpu")
    correct = list(map(parser.correct_trees, examples, inputs))
    smallest = sp.Chain(inputs[0].features[:3], lookups=inputs[0].lookups[:3].clip(0, 1))
    spans = sp.CorrectTrees.from_spans(3, [(0, 2)], ["a"], "abc")
    return dict(parser.model.settings), inputs, correct, (smallest, spans)


def graphs():
    random = np.random.default_rng(0)
    items, small = [planar(random, 300) for _ in range(500)], planar(random, 4)
    inputs, correct = [item.graph() for item in items], [item.correct() for item in items]
    return {}, inputs, correct, (small.graph(), small.correct())


def one_large_graph(item):
    graph, correct = item.graph(), item.correct()
    start = time.perf_counter()
    sp.Model(device="cpu", trainer=FirstEpoch()).fit(graph, correct)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{SEEN['per_step']} | {seconds:.0f} | {peak / 2**20:.2f}"


def main(treebank, leaves, threads):
    print("| Default training | Shards a step | Parallel | Of all, under the GIL | ", end="")
    print(" | ".join(f"{cores} cores" for cores in CORES), end="")
    print(f" | Cores busy of {thread_count()} |\n" + "|---" * (5 + len(CORES)) + "|")
    parallel_share("The parser", *sentences(treebank))
    parallel_share("500 graphs of 300 leaves", *graphs())
    if not leaves:
        return
    print("\n| One graph | Threads | Shards a step | Seconds to the end of epoch 1 | Peak GB |")
    item = planar(np.random.default_rng(0), leaves)
    os.environ["STRUCTPRED_THREADS"] = str(threads)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        row = fresh.submit(one_large_graph, item).result()
    print("|---" * 5 + f"|\n| {leaves:,} leaves | {threads} | {row} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", type=Path)
    parser.add_argument("--leaves", type=int, default=1_000_000, help="0 skips the large graph")
    parser.add_argument("--threads", type=int, default=16, help="for it; each holds a patch")
    main(**vars(parser.parse_args()))
