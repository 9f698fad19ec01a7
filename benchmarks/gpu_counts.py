"""What the GPU is asked to do, as counted by its emulation. It needs g++, and no GPU.

python benchmarks/gpu_counts.py [--lines] [--only "graphs in 2"]
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from emulation.workloads import count_prediction, count_step, graphs, sentences

WORK = {
    "prediction, 8 sentences of 25 words": lambda: count_prediction(*sentences(8)),
    "prediction, 8 graphs of 25 leaves": lambda: count_prediction(*graphs(8)),
    "step, sentences in 2 shards": lambda: count_step(*sentences(2)),
    "step, sentences in 8 shards": lambda: count_step(*sentences(8), shards=8),
    "step, graphs in 2 shards": lambda: count_step(*graphs(2)),
    "step, graphs in 8 shards": lambda: count_step(*graphs(8), shards=8),
}


def main(lines, only):
    print("| Work | Launches | Syncs | Bytes up | Bytes down |\n" + "|---" * 5 + "|")
    for name, count in WORK.items():
        if only in name:
            counts = count()
            print(
                f"| {name} | {counts.launches} | {counts.syncs} "
                f"| {counts.bytes_up:,} | {counts.bytes_down:,} |"
            )
            if lines:
                print(counts.report())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", action="store_true", help="list the counts by line of source")
    parser.add_argument("--only", default="", help="a part of the work's name")
    main(**vars(parser.parse_args()))
