"""The GPU beside all the cores of the same machine, with default settings on both.

python benchmarks/gpu.py wsj-sample/train [--only NAME ...]

Every row starts from data on the host, and ends with its results there. It is a median, after a
warm-up that is one epoch long for training.
"""

import argparse
import timeit
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import structpred as sp
from planar import planar
from structpred.threads import thread_count

DEVICES = ("cuda", "cpu")


@cache
def examples_in(treebank):
    return sp.load("english", "cpu").read_examples([treebank])


@cache
def planar_graphs(count, leaves, background=0.0):
    random = np.random.default_rng([count, leaves])
    return [planar(random, leaves, background=background) for _ in range(count)]


def fitted(model, items):
    return model.fit([item.graph() for item in items], [item.correct() for item in items])


@cache
def graph_weights():
    items = planar_graphs(35, 300) + planar_graphs(35, 300, 0.5)
    return fitted(sp.Model(device="cpu", epochs=30), items)


def parsing(count, treebank, device):
    model = sp.load("english", device)
    sentences = [example.item.words for example in islice(cycle(examples_in(treebank)), count)]
    return lambda: [str(parse) for parse in model.stream(sentences)]


def labeling(count, leaves, background, treebank, device):
    model, items = sp.Model(device=device), planar_graphs(count, leaves, background)
    model.restore(graph_weights().state())
    return lambda: [tree.cut() for tree in model.predict([item.graph() for item in items])]


def parser_training(treebank, device):
    parser = sp.registry.get("modality", "language")
    return lambda **settings: parser.create(device=device, **settings).fit(examples_in(treebank))


def graph_training(count, leaves, treebank, device):
    return lambda **settings: fitted(
        sp.Model(device=device, **settings), planar_graphs(count, leaves)
    )


# For each: the work, and how many times it is timed.
WORKLOADS = {
    "1 sentence": (partial(parsing, 1), 21),
    "300 sentences": (partial(parsing, 300), 5),
    "50,000 sentences": (partial(parsing, 50_000), 1),
    "1 graph of 120 leaves": (partial(labeling, 1, 120, 0.0), 21),
    "1 graph of 20,000 leaves": (partial(labeling, 1, 20_000, 0.0), 3),
    "4,096 graphs of 170 leaves": (partial(labeling, 4096, 170, 0.0), 3),
    "A million leaves": (partial(labeling, 1, 1_000_000, 0.0), 3),
    "A million leaves, one huge boundary": (partial(labeling, 1, 1_000_000, 0.7), 3),
    "Training the parser": (parser_training, 1),
    "Training on 500 graphs of 300 leaves": (partial(graph_training, 500, 300), 1),
}


def seconds(name, treebank, device):
    prepare, repeats = WORKLOADS[name]
    work = prepare(treebank, device)
    work(**{"epochs": 1} if name.startswith("Training") else {})
    return np.median(timeit.repeat(work, "gc.enable()", number=1, repeat=repeats))


def main(treebank, only):
    print(f"| Work | GPU, seconds | {thread_count()} cores, seconds | Ratio |")
    print("|---" * 4 + "|")
    for name in only or WORKLOADS:
        gpu, cpu = (seconds(name, treebank, device) for device in DEVICES)
        print(
            f"| {name} | {gpu:.4f} | {cpu:.4f} | {cpu / gpu:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", type=Path)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, metavar="NAME")
    main(**vars(parser.parse_args()))
