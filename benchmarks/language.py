"""The parser beside SuPar: tokens to bracket strings, and if asked, training time to equal dev F1.

pip install torch dill && pip install --no-deps supar==1.1.4
python benchmarks/language.py wsj-sample/train wsj-sample/dev [--peer-epochs 5] [--device cuda]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import structpred as sp
from language_supar import Supar
from structpred.threads import thread_count
from structpred_language.modality import Language
from structpred_language.treebank import parse_brackets, read_treebank

WARM_UP_TREES = 200  # an untrained SuPar labels far more spans, which would slow its output
LONG = 800


class Cost(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU)"

    def times(self, other: "Cost") -> str:
        return f"{self.wall / other.wall:.1f}x ({self.cpu / other.cpu:.1f}x by CPU time)"


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, Cost]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return result, Cost(time.perf_counter() - wall, time.process_time() - cpu)


def median_cost(work: Callable[..., Any], argument: Any, repeats: int) -> Cost:
    return sorted(timed(work, argument)[1] for _ in range(repeats))[repeats // 2]


def dev_f1(parse: Callable[..., list[str]], gold: list[Any]) -> float:
    found = list(parse_brackets("\n".join(parse([tree.words for tree in gold]))))
    assert [tree.words for tree in found] == [tree.words for tree in gold], "words were changed"
    return Language.create().metric()(found, gold)["labeled_f1"]


def bracket_strings(model: Language) -> Callable[..., list[str]]:
    return lambda sentences: [str(parse) for parse in model.stream(sentences)]


def train_supar(
    supar: Supar, trees: Path, options: argparse.Namespace, gold: list[Any]
) -> tuple[float, Cost]:
    """SuPar's best dev F1, and what its epochs up to that one cost. Scoring is not counted."""
    epochs, spent, reached = supar.epochs(trees, options.peer_batch), Cost(0, 0), []
    for epoch in range(1, options.peer_epochs + 1):
        _, cost = timed(next, epochs)
        spent = Cost(spent.wall + cost.wall, spent.cpu + cost.cpu)
        reached.append((dev_f1(supar.parse, gold), spent))
        print(f"SuPar, epoch {epoch}: dev F1 {100 * reached[-1][0]:.2f} after {spent}", flush=True)
    return max(reached)


def train_ours(options: argparse.Namespace, gold: list[Any], target: float) -> Cost | None:
    """The shortest run that reaches `target`. Each starts afresh, as its schedule is its own."""

    def train(epochs: int, count: int | None = None) -> Language:
        model = Language.create(epochs=epochs, device=options.device)
        return model.fit(model.read_examples([options.train])[:count], dev=[])

    train(1, 50)  # loads the kernels
    for epochs in (1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 40):
        model, cost = timed(train, epochs)
        f1 = dev_f1(bracket_strings(model), gold)
        print(f"structpred, {epochs} epochs: dev F1 {100 * f1:.2f} after {cost}", flush=True)
        if f1 >= target:
            return cost
    return None


def compare_parsing(model: Language, supar: Supar, sentences: list[Any], sizes: list[int]) -> None:
    parse = bracket_strings(model)
    for warmed in (parse, supar.parse):
        warmed(sentences[:20])
    for size in sizes:
        batch = list(islice(cycle(sentences), size))
        ours = median_cost(parse, batch, 5)
        theirs = median_cost(supar.parse, batch, 5 if size < 100 else 1)
        print(
            f"parsing {size:,}{' (the headline)' * (size == max(sizes))}: "
            f"structpred {size / ours.wall:,.0f} sentences/s, "
            f"SuPar {size / theirs.wall:,.0f}: {theirs.times(ours)}",
            flush=True,
        )


def report_shortcuts(options: argparse.Namespace, gold: list[Any], sentences: list[Any]) -> None:
    """What pruning and quantizing gain and cost, and the other outputs' speed."""
    words = [list(islice(chain.from_iterable(sentences), LONG))]
    for name, changes in (
        ("as it comes", {}),
        ("in floats", {"quantize": False}),
        ("in floats, with every span", {"quantize": False, "breadth": None}),
    ):
        parse = bracket_strings(sp.load(options.model, options.device, **changes))
        f1, cost = dev_f1(parse, gold), median_cost(parse, sentences[:1000], 1)
        print(f"{name}: dev F1 {100 * f1:.2f}, {1000 / cost.wall:,.0f} sentences/s", flush=True)
        if not changes:
            print(f"one sentence of {LONG} words: {median_cost(parse, words, 3)}")
    for name, best in (("JSON with confidences", 1), ("JSON with the 3 best", 3)):
        model = sp.load(options.model, options.device, best=best)

        def to_json(batch: list[Any], model: Language = model) -> list[str]:
            return [parse.to_json() for parse in model.stream(batch)]

        print(f"{name}: {1000 / median_cost(to_json, sentences[:1000], 3).wall:,.0f} sentences/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--model", default="english", help="the one whose parsing is timed")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--peer-epochs", type=int, default=0, help="above 0, compares training too")
    parser.add_argument("--peer-batch", type=int, default=1000, help="tokens in a training batch")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 300, 3000])
    options = parser.parse_args()
    gold, trees = read_treebank([options.dev]), read_treebank([options.train])
    sentences = [tree.words for tree in gold + trees]

    with tempfile.TemporaryDirectory() as folder:
        whole, few = Path(folder, "train.mrg"), Path(folder, "few.mrg")
        for path, chosen in ((whole, trees), (few, trees[:WARM_UP_TREES])):
            path.write_text("".join(f"{tree}\n" for tree in chosen), encoding="utf-8")
        supar = Supar(whole, options.device, thread_count())
        if options.peer_epochs:
            target, theirs = train_supar(supar, whole, options, gold)
            ours = train_ours(options, gold, target)
            print(f"training: {theirs.times(ours) if ours else 'SuPar was not equaled'}")
        else:
            next(supar.epochs(few, options.peer_batch))
        compare_parsing(sp.load(options.model, options.device), supar, sentences, options.sizes)
    report_shortcuts(options, gold, sentences)


if __name__ == "__main__":
    main()
