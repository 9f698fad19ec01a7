"""A kind of data, with all that the commands need to train on it and predict for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from structpred import registry
from structpred.backend import Device
from structpred.errors import StructpredError, unknown
from structpred.files import find_files
from structpred.model import saving
from structpred.registry.settings import Settings
from structpred.storage import State
from structpred.structures.metrics import Metric, add_counts
from structpred.training.job import Job

from . import streaming
from .items import Example, Format, Item, Sources

S = TypeVar("S", bound=Settings)


class Modality(ABC, Generic[S]):
    """A subclass is a kind of data, and an instance is a model of it.

    Predictions are opaque to the core: only the modality's formats and metric look inside.
    For models that build trees, `TreeModality` does most of the work.

    Args:
        settings: An instance of the class's `Settings`. `create` makes one from a preset.
        device: "auto", "cpu" or "cuda".
        seed: Seeds all that is random in training.

    Attributes:
        Settings: The class of its settings.
        presets: Changes to the default settings, by name. The first is the default.
        formats: The ways to write a prediction, by name.
        suffixes: Of the files to take from a folder.
        batch_size: The items that the commands predict at a time on a CPU.
        item_bytes: About how much GPU memory an item takes. There, batches follow what is free.
        splits_items: Whether an item is so large that `predict` shares out its parts itself,
            through `job.map`. Batches then run one at a time, and not on Dask's workers.
        job: Where those parts run.
    """

    Settings: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"fast": {}}
    formats: ClassVar[Mapping[str, Format]]
    suffixes: ClassVar[Sequence[str]] = ()
    batch_size: int = 256
    item_bytes: int = 8 << 20
    splits_items: bool = False
    job: Job = Job()

    @property
    def default_format(self) -> str:
        """The name of the format that `predict` writes unless told. By default, the first."""
        return next(iter(self.formats))

    def __init__(self, settings: S, *, device: Device = "auto", seed: int = 0) -> None:
        self.settings, self.device, self.seed = settings, device, seed

    @classmethod
    def create(
        cls,
        preset: str | None = None,
        *changes: Mapping[str, Any],
        device: Device = "auto",
        seed: int = 0,
        **settings: Any,
    ) -> Self:
        """An untrained model, from a preset and changes to its settings.

        Args:
            preset: One of `presets`. By default, the first.
            changes: Mappings of settings, applied in turn.
            device: "auto", "cpu" or "cuda".
            seed: Seeds all that is random in training.
            settings: More changes, such as `epochs=10`.
        """
        preset = preset or next(iter(cls.presets))
        if preset not in cls.presets:
            raise unknown("preset", preset, cls.presets)
        defaults = cls.Settings().updated(cls.presets[preset]).as_defaults()
        chosen: Any = defaults.updated(*changes, settings)
        return cls(chosen, device=device, seed=seed)

    @abstractmethod
    def read_examples(self, paths: Sequence[Path]) -> list[Example]:
        """The data at `paths`, files or folders, for `train`, `evaluate` and `crossval`."""

    def read_items(self, sources: Sources) -> Iterable[Item]:
        """The items in `sources`, read lazily. By default, an item is a file's path."""
        if sources.texts or not sources.paths:
            raise StructpredError("this model reads files: name some, or a folder")
        return (
            Item(path, str(path), path.stem) for path in find_files(sources.paths, self.suffixes)
        )

    @abstractmethod
    def metric(self) -> Metric:
        """Compares predictions with the examples' references."""

    @abstractmethod
    def fit(
        self,
        examples: Sequence[Example],
        dev: Sequence[Example] | None = None,
        job: Job | None = None,
    ) -> Self:
        """Trains, or fine-tunes a trained model.

        Args:
            examples: To learn from.
            dev: To pick the best epoch. Without it, some examples are held out.
            job: Progress, checkpoints and a Dask client.
        """

    @abstractmethod
    def predict(self, items: Sequence[Any]) -> Sequence[Any]:
        """A prediction for each of the `items`. Several threads may call it at once."""

    @abstractmethod
    def state(self) -> State:
        """All that was learned, as JSON with arrays anywhere in it."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Takes back a `state`, which comes from an untrusted file."""

    def count(self, examples: Sequence[Example]) -> dict[str, Any]:
        """The metric's counts for some `examples`. Override it for figures that need the model."""
        predictions = self.predict([example.item for example in examples])
        return self.metric().count(predictions, [example.reference for example in examples])

    def describe(self) -> dict[str, Any]:
        """Facts for `structpred info`, as JSON values."""
        return {}

    def score(self, gold: Path, predicted: Path) -> dict[str, float]:
        """For `structpred score`: the figures of the files `predicted`, against `gold`."""
        raise StructpredError("this modality cannot score predictions from files")

    def neighbors(self, data: Sequence[Path], query: str, count: int) -> str | bytes:
        """For `structpred neighbors`: the `count` in `data` nearest `query`, as text or a PNG."""
        raise StructpredError("this modality has no search for neighbors")

    def stream(self, items: Iterable[Any], client: Any = None) -> Iterator[Any]:
        """Predicts for any number of items, in order and in bounded memory.

        With a Dask `client` its workers do the work. A bad item gives its `StructpredError`.
        """
        named = (Item(value, f"item {number}") for number, value in enumerate(items))
        return (
            result for _, result in streaming.predict_items(self, named, None, Job(client=client))
        )

    def evaluate(
        self, examples: Sequence[Example], client: Any = None, *, progress: bool = False
    ) -> dict[str, float]:
        """The metric's figures, by name.

        Args:
            examples: Items with their right answers.
            client: A Dask client, whose workers then do the work.
            progress: Whether a model that splits its items shows a bar.
        """
        if not examples:
            raise StructpredError("there are no examples to evaluate on")
        counts = streaming.count_examples(self, examples, Job(progress, client=client))
        return self.metric().figures(add_counts(counts))

    def save(self, path: str | Path) -> None:
        """Writes the model to one file at `path`, which `load` opens."""
        name = registry.name_of("modality", type(self))
        saving.save(path, name, self.settings.to_state(), self.seed, self.state())
