"""The `fast` parser beside SuPar: training time to equal dev F1, and parsing speed.

pip install torch dill && pip install --no-deps supar==1.1.4
python benchmarks/language.py wsj-sample/train wsj-sample/dev [--device cuda]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

from language_supar import Supar
from structpred_language.modality import Language
from structpred_language.treebank import parse_brackets, read_treebank


class Cost(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU)"

    def times(self, other: "Cost") -> str:
        return f"{self.wall / other.wall:.1f}x ({self.cpu / other.cpu:.1f}x by CPU time)"


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, Cost]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return result, Cost(time.perf_counter() - wall, time.process_time() - cpu)


def dev_f1(parse: Callable[..., list[str]], gold: list[Any]) -> float:
    found = list(parse_brackets("\n".join(parse([tree.words for tree in gold]))))
    assert [tree.words for tree in found] == [tree.words for tree in gold], "words were changed"
    return Language.create().metric()(found, gold)["labeled_f1"]


def bracket_strings(model: Language) -> Callable[..., list[str]]:
    return lambda sentences: [str(parse) for parse in model.stream(sentences)]


def train_supar(supar: Supar, options: argparse.Namespace, gold: list[Any]) -> tuple[float, Cost]:
    """SuPar's best dev F1, and what its epochs up to that one cost. Scoring is not counted."""
    epochs, spent, reached = supar.epochs(options.peer_batch), Cost(0, 0), []
    for epoch in range(1, options.peer_epochs + 1):
        _, cost = timed(next, epochs)
        spent = Cost(spent.wall + cost.wall, spent.cpu + cost.cpu)
        reached.append((dev_f1(supar.parse, gold), spent))
        print(f"SuPar, epoch {epoch}: dev F1 {100 * reached[-1][0]:.2f} after {spent}", flush=True)
    return max(reached)


def train_ours(options: argparse.Namespace, gold: list[Any], target: float) -> tuple[Any, Any]:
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
            return model, cost
    return model, None


def compare_parsing(model: Language, supar: Supar, sentences: list[Any], sizes: list[int]) -> None:
    for size in sizes:
        batch = list(islice(cycle(sentences), size))
        repeats = 5 if size < 100 else 2
        ours, theirs = (
            min(timed(parse, batch)[1] for _ in range(repeats))
            for parse in (bracket_strings(model), supar.parse)
        )
        print(
            f"parsing {size:,}: structpred {size / ours.wall:,.0f} sentences/s, "
            f"SuPar {size / theirs.wall:,.0f}: {theirs.times(ours)}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--peer-epochs", type=int, default=5, help="0 times the parsing alone")
    parser.add_argument("--peer-batch", type=int, default=1000, help="tokens in a training batch")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 300, 3000])
    options = parser.parse_args()
    gold, trees = read_treebank([options.dev]), read_treebank([options.train])
    threads = int(os.environ.get("STRUCTPRED_THREADS") or os.cpu_count() or 1)

    with tempfile.TemporaryDirectory() as folder:
        cleaned = Path(folder, "train.mrg")
        cleaned.write_text("".join(f"{tree}\n" for tree in trees), encoding="utf-8")
        supar = Supar(cleaned, options.device, threads)
        target, theirs = train_supar(supar, options, gold) if options.peer_epochs else (0, None)
        model, ours = train_ours(options, gold, target)
        if theirs:
            print(f"training: {theirs.times(ours) if ours else 'SuPar was not equaled'}")
        compare_parsing(model, supar, [tree.words for tree in gold + trees], options.sizes)


if __name__ == "__main__":
    main()
