"""Clocks, peak memory and the machine's limits, shared by the benchmarks."""

import os
import subprocess
import sys
import time

import numpy as np


def best_times(contenders, repeats=5):
    """The best wall time of each function, after a warm-up, taking turns to share the noise."""
    times = dict.fromkeys(contenders, float("inf"))
    for turn in range(repeats + 1):
        for name, function in contenders.items():
            start = time.perf_counter()
            function()
            if turn:
                times[name] = min(times[name], time.perf_counter() - start)
    return times


def run_command(arguments, **environment):
    """Wall seconds and peak megabytes of a `structpred` command, in a process of its own."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "structpred", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env=os.environ | environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise RuntimeError(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def floor_seconds(operations, traffic):
    """The least time for this arithmetic and these bytes, at the speeds of sgemm and of a copy."""
    square, block = np.ones((1500, 1500), np.float32), np.ones((2, 1 << 25), np.float32)
    times = best_times({"sgemm": lambda: square @ square, "copy": lambda: np.copyto(*block)}, 3)
    return max(operations / (2 * 1500**3) * times["sgemm"], traffic / block.nbytes * times["copy"])


def matrix_operations(model, leaves, edges):
    """The operations in a `Model`'s matrix products, for one pass over graphs this large."""
    rows = {"edge.hidden.weight": edges, "edge.context.weight": edges, "compose": 2 * leaves}
    return sum(
        2 * weights.size * rows.get(name, leaves)
        for name, weights in model.state()["weights"].items()
        if weights.ndim > 1 and name not in ("geometry", "lookups") and ".whole" not in name
    )
