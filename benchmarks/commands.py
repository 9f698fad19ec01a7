"""Every command from a cold process: one input, a usual batch and ten times that.

python benchmarks/commands.py DATA [--device cuda]
"""

import argparse
import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path

import structpred as sp
from timing import run_command

SENTENCE = "The house has a window."
RAW_TEXT = "I don't know. Mr. Li's well-fed (old) cat left."


def report(title, *arguments, repeats=1, **environment):
    seconds, megabytes = min(run_command(arguments, **environment) for _ in range(repeats))
    print(f"| {title} | {seconds:.2f} | {megabytes:,.0f} |", flush=True)


def write_sentences(path, examples, count):
    lines = (" ".join(example.item.words) + "\n" for example in islice(cycle(examples), count))
    path.write_text("".join(lines), encoding="utf-8")
    return path


def copy_images(folder, source, count):
    folder.mkdir()
    for number, image in enumerate(islice(cycle(sorted(source.iterdir())), count)):
        shutil.copy(image, folder / f"{number}.jpg")
    return folder


def language(data, scratch, device):
    parse = "predict", "english", *device
    report("`--help`", "--help", repeats=5)
    report("One sentence, compiling", *parse, "--text", SENTENCE, NUMBA_CACHE_DIR=f"{scratch}/new")
    report("One sentence", *parse, "--text", SENTENCE, repeats=5)
    report("Raw text with clitics and hyphens", *parse, "--text", RAW_TEXT, repeats=5)
    treebank = data / "wsj-sample" / "train"
    examples = sp.load("english", "cpu").read_examples([treebank])
    for count in (5_000, 50_000):
        lines = write_sentences(scratch / "lines.txt", examples, count)
        report(f"{count:,} tokenized WSJ sentences", *parse, "--tokenized", lines)
    report("The same on 2 Dask workers", *parse, "--tokenized", lines, "--workers", 2)
    report(
        "The same on 1 Dask worker",
        *parse,
        "--tokenized",
        lines,
        "--workers",
        1,
        STRUCTPRED_THREADS="1",
    )
    lines = write_sentences(scratch / "lines.txt", examples, 5_000)
    report("5,000 WSJ sentences as raw text, to JSON", *parse, lines, "--format", "json")
    report("`neighbors` in them", "neighbors", "english", lines, "--query", SENTENCE, *device)
    craft = data / "craft"
    report("`score` on 9,099 CRAFT trees", "score", "language", *[craft / "test.mrg"] * 2)
    train = "train", "language", "-o", scratch / "model", "--set", "holdout=0", *device
    report("An epoch on CRAFT, reading included", *train, craft / "train.mrg", "--set", "epochs=1")


def images(data, scratch, device):
    jobs = [
        ("scenes", "masks", data / "stanford-background/test/images", (1, 50, 500), "mask"),
        ("regions", "objects", data / "stanford-background/test/images", (1, 50, 500), "labels"),
        ("captions", "captions", data / "coco-subset/images", (1, 30, 300), "text"),
    ]
    for model, results, source, counts, form in jobs:
        for count in counts:
            folder = copy_images(scratch / f"{model}-{count}", source, count)
            arguments = "predict", model, folder, "--format", form, "-o", f"{folder}.out", *device
            report(f"Images to {results}: {count}", *arguments, repeats=2 if count == 1 else 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    print("| Command | Seconds | Peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for part in (language, images):
            part(options.data, Path(scratch), ("--device", options.device))
