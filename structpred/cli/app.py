"""The `structpred` command. Nothing heavy is imported until a command runs."""

import gc
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from structpred import __version__
from structpred.errors import StructpredError, StructpredWarning


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EOFError as error:  # typer would take it for Ctrl-D, and print only "Aborted!"
            raise StructpredError(f"a file is cut short: {error}") from error


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class SplitName(StrEnum):
    train = "train"
    dev = "dev"
    test = "test"
    all = "all"


ModelName = Annotated[
    str, Argument(metavar="MODEL", help="A model file, or a bundled model's name.")
]
ModalityName = Annotated[str, Argument(metavar="MODALITY", help="See `structpred plugins`.")]
Data = Annotated[list[Path], Argument(help="Files or folders.")]
Output = Annotated[
    Path | None, Option("-o", "--output", help="Write here, not to standard output.")
]
Preset = Annotated[str | None, Option(help="Such as fast, paper or pretrained.")]
Config = Annotated[Path | None, Option(help="A TOML file of settings.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
Device = Annotated[DeviceName, Option(help="auto uses a GPU where one works.")]
Seed = Annotated[int, Option(min=0, help="Seeds all that is random.")]
Split = Annotated[SplitName | None, Option(help="Of data that names its splits, the one to use.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Workers = Annotated[int | None, Option(min=1, help="Run on this many local Dask workers.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on your Dask cluster.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"structpred {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn to merge words, image regions or any graph into labeled trees."""


@app.command()
def predict(
    model: ModelName,
    inputs: Annotated[list[Path] | None, Argument(help="Files, folders or standard input.")] = None,
    text: Annotated[list[str] | None, Option(help="Text to parse.")] = None,
    tokenized: Annotated[
        bool, Option("--tokenized", help="Each line is one item's tokens.")
    ] = False,
    lines: Annotated[bool, Option("--lines", help="Each line is one item of raw text.")] = False,
    format_name: Annotated[
        str | None, Option("--format", help="See `structpred info MODEL`.")
    ] = None,
    output: Output = None,
    settings: Set = None,
    device: Device = DeviceName.auto,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a model on new inputs."""
    from structpred.model import loading
    from structpred.training import cluster

    from . import commands

    opened = commands.open_model(model, settings or (), device.value, seed, remote=bool(scheduler))
    with cluster.connect(workers, scheduler, device.value) as client:
        arguments = inputs or [], text or [], tokenized, lines, format_name, output
        failures = commands.predict(opened, *arguments, [loading.find_model(model)], client)
    if failures:
        raise StructpredError(f"{failures} of the inputs failed; the rest are done")


@app.command()
def train(
    modality: ModalityName,
    data: Data,
    output: Annotated[Path, Option("-o", "--output", help="The model file to write.")],
    dev: Annotated[list[Path] | None, Option(help="Data that picks the best epoch.")] = None,
    preset: Preset = None,
    config: Config = None,
    settings: Set = None,
    init: Annotated[str | None, Option(metavar="MODEL", help="Fine-tune this model.")] = None,
    split: Split = None,
    resume: Annotated[
        bool | None,
        Option(
            "--resume/--fresh",
            help="Insist on going on with an interrupted run, or discard it.",
            show_default="go on if there is one",
        ),
    ] = None,
    device: Device = DeviceName.auto,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a model."""
    from structpred.model import loading
    from structpred.training import cluster, job

    from . import commands

    model = commands.new_model(modality, preset, config, settings or (), device.value, seed, init)
    others = [path for path in (config, init and loading.find_model(init)) if path]
    with cluster.connect(workers, scheduler, device.value) as client:
        run = job.Job(progress=True, client=client)
        start: Any = {None: "auto", True: "resume", False: "fresh"}[resume]
        commands.train(model, data, dev or [], output, others, split, start, run)


@app.command()
def evaluate(
    model: ModelName,
    data: Data,
    split: Split = None,
    as_json: Json = False,
    settings: Set = None,
    device: Device = DeviceName.auto,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure a model on data with known answers."""
    from structpred.training import cluster

    from . import commands, figures

    opened = commands.open_model(model, settings or (), device.value, seed, remote=bool(scheduler))
    examples = commands.in_split(commands.read_examples(opened, data), split or "test", "--split")
    with cluster.connect(workers, scheduler, device.value) as client:
        figures.show(opened.evaluate(examples, client, progress=True), as_json)


@app.command()
def crossval(
    modality: ModalityName,
    data: Data,
    folds: Annotated[int, Option(min=2, help="The number of folds.")] = 5,
    preset: Preset = None,
    config: Config = None,
    settings: Set = None,
    as_json: Json = False,
    device: Device = DeviceName.auto,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Train and evaluate on folds of the data, and print the mean figures."""
    from structpred.training import cluster

    from . import commands, figures

    model = commands.new_model(modality, preset, config, settings or (), device.value, seed)
    with cluster.connect(workers, scheduler, device.value) as client:
        means, by_fold = commands.crossval(model, data, folds, client)
    figures.show(means | {"folds": by_fold} if as_json else means, as_json)


@app.command()
def score(
    modality: ModalityName,
    gold: Annotated[Path, Argument(help="The right answers.")],
    predicted: Annotated[Path, Argument(help="Any program's predictions.")],
    as_json: Json = False,
    settings: Set = None,
) -> None:
    """Compare saved predictions with the right answers."""
    from . import commands, figures

    model = commands.new_model(modality, None, None, settings or (), "cpu", 0)
    figures.show(model.score(gold, predicted), as_json)


@app.command()
def neighbors(
    model: ModelName,
    data: Data,
    query: Annotated[str, Option(help="A phrase or a file.")],
    count: Annotated[int, Option("-k", "--count", min=1, help="How many to find.")] = 5,
    output: Output = None,
    settings: Set = None,
    device: Device = DeviceName.auto,
    seed: Seed = 0,
) -> None:
    """Find what is nearest to a query by its learned vector."""
    from structpred.model import loading

    from . import commands

    opened = commands.open_model(model, settings or (), device.value, seed)
    commands.neighbors(opened, data, query, count, output, [loading.find_model(model)])


@app.command()
def info(model: ModelName, as_json: Json = False) -> None:
    """Describe a model."""
    from . import commands, figures

    figures.show(commands.info(model), as_json)


@app.command()
def plugins() -> None:
    """List the installed plugins, what they offer, and any that fail to load."""
    from structpred import registry

    for plugin in registry.plugins():
        print(f"{plugin.name} (package {plugin.package})")
        if plugin.error:
            print(f"  failed to load: {plugin.error}")
        for kind, offers in plugin.offers.items():
            print(f"  {kind}: {', '.join(offers)}")
            for name in offers:
                try:
                    registry.get(kind, name)
                except StructpredError as error:
                    print(f"    error: {error}")


def _add_plugin_commands(arguments: Sequence[str]) -> None:
    own = {
        command.name or command.callback.__name__
        for command in app.registered_commands
        if command.callback
    }
    if own.intersection(arguments[:1]):
        return
    from structpred import registry

    for name in sorted(set(registry.names("command")) - own):
        try:
            app.command(name)(registry.get("command", name))
        except StructpredError:
            if name in arguments[:1]:
                raise


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Prints each of our own warnings once, without a file and line of code."""
    show_other, said = warnings.showwarning, set()

    def show(message: Warning | str, *place: Any) -> None:
        if not isinstance(message, StructpredWarning):
            show_other(message, *place)
        elif str(message) not in said:
            said.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings(action="always", category=StructpredWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def run(arguments: Sequence[str]) -> int:
    """Runs a command line, and returns its exit status."""
    try:
        _add_plugin_commands(arguments)
        with _plain_warnings():
            app(list(arguments), prog_name="structpred")
    except SystemExit as stop:
        return int(stop.code or 0)
    except StructpredError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except UnicodeError as error:
        problem = f"an input is not UTF-8 text: {error}"
    except MemoryError as error:
        problem = f"out of memory: {error}"
    print(f"error: {problem}", file=sys.stderr)
    return 1


def main() -> None:
    """The entry point of the command."""
    gc.set_threshold(10_000)  # imports make half a million objects, none of them garbage
    status = run(sys.argv[1:])
    gc.freeze()  # or a short command spends a quarter of its time collecting them at exit
    try:
        sys.stdout.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"error: cannot write the output: {error.strerror}", file=sys.stderr)
        status = 1
    if status:  # threads may still be at work, or be waiting for input that will never come
        sys.stderr.flush()
        os._exit(status)
