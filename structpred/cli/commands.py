"""What the commands do. `cli` declares their options, and imports this only to run one."""

import io
import math
import pickle
import statistics
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from numba.core import event

from structpred import registry
from structpred.backend import Device, get_backend
from structpred.errors import StructpredError
from structpred.files import check_writable, find_files, fingerprint
from structpred.modality.base import Modality
from structpred.modality.items import Example, Sources
from structpred.modality.streaming import named, predict_items
from structpred.modality.trees import TreeModality
from structpred.model.estimator import Model
from structpred.model.loading import find_model, load, restore
from structpred.registry.settings import parse_assignments, read_settings_file
from structpred.storage import read_state
from structpred.training.checkpoints import Start, checkpointing
from structpred.training.cluster import submitting_to
from structpred.training.job import Job
from structpred.training.splits import folds, report_overlap

from .outputs import format_for, is_one_file, write_whole, writing


class CompileNotice(event.Listener):
    """Says once why the first run takes long."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said:
            print("compiling kernels for this machine; later runs skip this", file=sys.stderr)
        self.said = True

    def on_end(self, event: Any) -> None: ...


event.register("numba:compile", CompileNotice())


def open_model(
    name: str, assignments: Sequence[str], device: Device, seed: int, remote: bool = False
) -> Modality[Any]:
    if not remote:
        get_backend(device)  # a missing GPU is reported before anything is read or written
    model = load(name, device, parse_assignments(assignments), seed=seed)
    if not isinstance(model, Modality):
        raise StructpredError(f"{name} is a plain Model, which reads no files: use it from Python")
    return model


def new_model(
    modality: str,
    preset: str | None,
    config: Path | None,
    assignments: Sequence[str],
    device: Device,
    seed: int,
    init: str | None = None,
) -> Modality[Any]:
    kind = registry.get("modality", modality)
    changes = [read_settings_file(config) if config else {}, parse_assignments(assignments)]
    get_backend(device)
    if init is None:
        model: Modality[Any] = kind.create(preset, *changes, device=device, seed=seed)
        return model
    if preset is not None:
        raise StructpredError("--init keeps the settings of its model, so it takes no --preset")
    start: Modality[Any] = load(init, device, *changes, seed=seed)
    if type(start) is not kind:
        raise StructpredError(f"{init} is not a {modality} model")
    return start


def predict(
    model: Modality[Any],
    paths: Sequence[Path],
    texts: Sequence[str],
    tokenized: bool,
    lines: bool,
    format_name: str | None,
    output: Path | None,
    protected: Sequence[Path],
    client: Any,
) -> int:
    """Returns the number of items that failed."""
    format_name = format_for(model, format_name, output)
    form, files = model.formats[format_name], [path for path in paths if path != Path("-")]
    piped = len(files) < len(paths) or not (paths or texts)
    stdin = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig") if piped else None
    inputs = [*protected, *find_files(files)]
    items = model.read_items(Sources(files, texts, stdin, tokenized, lines))
    if is_one_file(form, output):
        items = list(islice(items, 2))
        if len(items) > 1:
            raise StructpredError(
                f"{format_name} takes a file for each input: name a folder with -o"
            )
    failures, job = 0, Job(progress=output is not None or not sys.stdout.isatty(), client=client)
    live = any(map(_is_stream, inputs)) or (stdin is not None and not stdin.seekable())
    with writing(form, output, inputs) as write, job.bar("predicting", None, "item") as bar:
        for item, result in predict_items(model, items, format_name, job, live):
            if isinstance(result, StructpredError):
                bar.write(f"error: {named(item.name, result)}", file=sys.stderr)
                failures, result = failures + 1, None
            write(item, result)
            bar.update()
            if live:
                sys.stdout.flush()
    return failures


def train(
    model: Modality[Any],
    data: Sequence[Path],
    dev: Sequence[Path],
    output: Path,
    others: Sequence[Path],
    split: str | None,
    start: Start,
    job: Job,
) -> None:
    """`others` are further files that the run reads."""
    files = [*find_files(data), *find_files(dev), *others]
    check_writable(output, files)
    everything = read_examples(model, data)
    examples = in_split(everything, split or "train", "--split")
    if dev:
        dev_examples = in_split(read_examples(model, dev), "dev")
    else:
        dev_examples = [e for e in everything if e.split == "dev" and split not in ("dev", "all")]
    report_overlap(examples, dev_examples)
    recipe = [model.settings.to_state(), model.seed, split, len(examples)]
    if any(map(_is_stream, files)):  # it cannot be read again, so its examples stand for it
        recipe.append(repr(fingerprint(pickle.dumps([examples, dev_examples]))))
    with checkpointing(job, output, [f for f in files if not _is_stream(f)], recipe, start):
        model.fit(examples, dev_examples or None, job)
        model.save(output)
    job.say(f"saved {output}")


def crossval(
    model: Modality[Any], data: Sequence[Path], count: int, client: Any
) -> tuple[dict[str, Any], list[dict[str, float]]]:
    """The mean of each figure, and the figures of each fold."""
    shared = model, read_examples(model, data), count
    if client is None:
        results = [_run_fold(shared, fold, Job(progress=True)) for fold in range(count)]
    else:
        with submitting_to(client, _run_fold, shared) as (submit, _):
            results = client.gather([submit(fold) for fold in range(count)])
    names = [name for name in results[0] if all(name in result for result in results)]
    defined = {name: [r[name] for r in results if not math.isnan(r[name])] for name in names}
    return {name: statistics.fmean(defined[name] or [math.nan]) for name in names}, results


def _run_fold(
    shared: tuple[Modality[Any], list[Example], int], fold: int, job: Job | None = None
) -> dict[str, float]:
    template, examples, count = shared
    training, test = folds(examples, count, template.seed)[fold]
    model = type(template)(template.settings, device=template.device, seed=template.seed)
    if job:
        job.say(f"fold {fold + 1} of {count}")
    return model.fit(training, None, job).evaluate(test)


def neighbors(
    model: Modality[Any],
    data: Sequence[Path],
    query: str,
    count: int,
    output: Path | None,
    protected: Sequence[Path],
) -> None:
    if output:
        with suppress(OSError):  # a long sentence is no file name
            protected = [*protected, *filter(Path.is_file, [Path(query)])]
        check_writable(output, [*protected, *find_files(data)])
    write_whole(model.neighbors(data, query, count), output)


def info(name: str) -> dict[str, Any]:
    path = find_model(name)
    state = read_state(path)
    model = restore(name, state, "cpu")
    facts: dict[str, Any] = {}
    if isinstance(model, Modality):
        facts = {"formats": list(model.formats), **model.describe()}
    network = model.model if isinstance(model, TreeModality) else model
    if isinstance(network, Model) and network.predictor_.schema.settings.calibrated:
        facts["threshold"] = network.threshold_
    return {
        "file": str(path),
        "bytes": path.stat().st_size,
        "saved_by": f"structpred {state['version']}",
        "modality": state["modality"],
        **facts,
        "seed": state["seed"],
        "settings": state["settings"],
    }


def read_examples(model: Modality[Any], paths: Sequence[Path]) -> list[Example]:
    find_files(paths)  # names a missing path or an empty folder, whatever the modality
    examples = model.read_examples(paths)
    if not examples:
        raise StructpredError(f"there are no examples in {', '.join(map(str, paths))}")
    return examples


def in_split(examples: Sequence[Example], split: str, option: str = "") -> list[Example]:
    """Of data that names its own splits, those of one; of any other data, all."""
    chosen = [example for example in examples if split == "all" or example.split in (None, split)]
    if not chosen:
        present = " and ".join(sorted({str(example.split) for example in examples}))
        advice = f": to use another, name it with {option}" if option else ""
        raise StructpredError(
            f"the data names its splits, and has {present} but no {split}{advice}"
        )
    return chosen


def _is_stream(path: Path) -> bool:
    return not (path.is_file() or path.is_dir())
