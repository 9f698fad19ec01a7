"""Segmentation beside its rivals, in accuracy and in time. docs/segmentation.md has the results.

python benchmarks/segmentation.py neurons DATA/neurons [--seeds 3]
python benchmarks/segmentation.py photos DATA/bsds500 [--preset pretrained]
python benchmarks/segmentation.py speed DATA/bsds500/test/images
python benchmarks/segmentation.py large DATA/neurons [--side 512]
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import tifffile

import segmentation_rivals as rivals
import structpred as sp
from structpred_vision.segmentation import Scan, Segmenter
from structpred_vision.segmentation.featurizer import Labeled
from structpred_vision.segmentation.metrics import add_images, count_image, figures_of
from timing import best_times, run_command


def training_views(model, examples, void=()):
    """The graphs that a model was trained on, each with its leaves' true objects."""
    data = [Labeled.of(example.item, example.reference, void) for example in examples]
    return model.featurizer.make_views(data, model.seed, sp.Job(), "cpu")


def read_volume(folder):
    parts = "images", "segments", "labels"
    return [tifffile.imread(next((folder / part).glob("*.tif"))) for part in parts]


def neuron_methods(values, fragments, truth, seed):
    """Each method's function from a boundary map and its fragments to labels."""
    examples = [sp.Example(Scan(values, fragments), truth)]
    model = Segmenter.create(seed=seed, void=0).fit(examples)
    cutter = rivals.flat_network(training_views(model, examples, [0]), epochs=20)

    def flat(values, fragments, levels=None):
        [graph] = model.featurizer.transform([Scan(values, fragments)])
        cut = cutter(graph)
        labels = [graph.fragments.paint(cut(each)) for each in levels or [level]]
        return labels if levels else labels[0]

    level = rivals.best_level(
        rivals.vi(labels, truth) for labels in flat(values, fragments, rivals.LEVELS)
    )
    return {
        "structpred": lambda values, fragments: model.segment(Scan(values, fragments)),
        "flat edge network, linkage": flat,
        "waterz": rivals.mean_affinity(values, fragments, truth),
        "random forest, linkage": rivals.forest(
            rivals.average_linkage, values, fragments, truth, seed
        ),
        "random forest, multicut": rivals.forest(rivals.multicut, values, fragments, truth, seed),
    }


def neurons(options):
    volumes = [read_volume(options.data / part) for part in ("train", "test")]
    found = defaultdict(lambda: ([], []))
    for seed in range(options.seeds):
        for direction, (known, (values, fragments, truth)) in enumerate([volumes, volumes[::-1]]):
            methods = neuron_methods(*known, seed)
            for name, segment in methods.items():
                found[name][direction].append(rivals.vi(segment(values, fragments), truth))
            latest = (f"{both[direction][-1]:.3f}" for both in found.values())
            print(f"seed {seed}, direction {direction}:", *latest, file=sys.stderr)
    times = best_times({name: lambda f=f: f(values, fragments) for name, f in methods.items()})
    print(f"{'VI':28} {'train to test':>14} {'test to train':>14}   mean  voxels to labels")
    for name, both in found.items():
        cells = " ".join(f"{np.mean(vi):7.3f} ±{np.std(vi):.3f}" for vi in both)
        print(f"{name:28} {cells} {np.mean(both):6.3f} {1000 * times[name]:8.0f} ms")


def photos(options):
    known, dev, test = (
        Segmenter.create().read_examples([options.data / p]) for p in ("train", "val", "test")
    )
    model = (
        sp.load(options.model)
        if options.model
        else Segmenter.create(options.preset).fit(known, dev)
    )
    results = model.predict([example.item for example in test])
    report("structpred", model.metric()(results, [example.reference for example in test]))
    cutter = rivals.flat_network(training_views(model, known), epochs=2)

    def scorer(graphs, examples):
        images = [
            (cutter(graph), [graph.fragments.overlaps(t, ()) for t in example.reference])
            for graph, example in zip(graphs, examples, strict=True)
        ]
        return lambda level: figures_of(
            add_images(
                count_image([o.joined(g) for g in [cut(level)] for o in people])
                for cut, people in images
            )
        )

    on_dev = scorer(model.featurizer.transform([example.item for example in dev]), dev)
    level = rivals.best_level(f["vi"] / 4 - f["covering"] for f in map(on_dev, rivals.LEVELS))
    report("flat edge network, linkage", scorer([result.graph for result in results], test)(level))


def report(name, figures):
    print(f"{name:28}", *(f"{key} {value:.3f}" for key, value in figures.items()), flush=True)


def speed(options):
    model, times = sp.load("regions", "cpu"), []
    for path in sorted(options.data.glob("*.jpg"))[:100]:
        start = time.process_time()
        model.formats["labels"].render(model.predict([path])[0])
        times.append(time.process_time() - start)
    print(f"a photo, file to TIFF of labels: {1000 * statistics.median(times):.1f} ms of CPU")


def large(options):
    """A boundary map of side^3 voxels, tiled from mirror images, through the command."""
    with tempfile.TemporaryDirectory() as name:
        folder, side = Path(name), options.side
        values = read_volume(options.data / "test")[0]
        z, y, x = (
            np.pad(np.arange(n), (0, max(side - n, 0)), "symmetric")[:side] for n in values.shape
        )
        planes = (values[plane][np.ix_(y, x)] for plane in z)
        tifffile.imwrite(folder / "large.tif", planes, shape=(side,) * 3, dtype=np.float32)
        model = options.model or folder / "model.safetensors"
        if not options.model:
            run_command(
                ["train", "segmentation", options.data / "train", "--set", "void=0", "-o", model]
            )
        seconds, megabytes = run_command(
            ["predict", model, folder / "large.tif", "-o", folder / "out.tif"]
        )
        print(f"{side}^3 voxels, file to file: {seconds:.0f} s, peak {megabytes / 1024:.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    tasks = {task.__name__: task for task in (neurons, photos, speed, large)}
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--preset")
    parser.add_argument("--model", help="for `photos` and `large`, one trained on that data")
    parser.add_argument("--side", type=int, default=512)
    options = parser.parse_args()
    tasks[options.task](options)


if __name__ == "__main__":
    main()
