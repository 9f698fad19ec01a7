"""Running a model over many items: in batches, in order and in bounded memory."""

import copy
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

from structpred.backend import Device, get_backend
from structpred.errors import SetupError, StructpredError
from structpred.training.cluster import submitting_to
from structpred.training.job import Job

from .items import Example, Format, Item

T = TypeVar("T")
Work: TypeAlias = Callable[[Any, list[Any]], Any]  # of a model and a batch

PAUSE_SECONDS = 0.1


class Predicting(Protocol):
    """What streaming needs of a modality."""

    formats: ClassVar[Mapping[str, Format]]
    device: Device
    batch_size: int
    item_bytes: int
    splits_items: bool
    job: Job

    def predict(self, items: Sequence[Any]) -> Sequence[Any]: ...
    def count(self, examples: Sequence[Example]) -> dict[str, Any]: ...


def predict_items(
    model: Predicting,
    items: Iterable[Item],
    format_name: str | None,
    job: Job,
    live: bool = False,
) -> Iterator[tuple[Item, Any]]:
    """Each item with its prediction, rendered if a format is named, or with its error.

    A `live` source, such as a pipe, is answered whenever it pauses.
    """
    batched = (_live_batches if live else batches)(items, _batch_size(model, job))
    for batch, results in _run(partial(_predict, format_name), model, batched, job):
        yield from zip(batch, results, strict=True)


def count_examples(
    model: Predicting, examples: Sequence[Example], job: Job
) -> Iterator[dict[str, Any]]:
    """The metric's counts for each batch."""
    return (
        counts for _, counts in _run(_count, model, batches(examples, _batch_size(model, job)), job)
    )


def _batch_size(model: Predicting, job: Job) -> int:
    if job.client is not None or model.splits_items:  # the device that works may not be this one
        return model.batch_size
    return get_backend(model.device).batch_size(model.batch_size, model.item_bytes)


def _predict(format_name: str | None, model: Predicting, items: list[Item]) -> list[Any]:
    if len(items) == 1 and isinstance(items[0].value, StructpredError):
        return [items[0].value]
    if not any(isinstance(item.value, StructpredError) for item in items):
        try:
            predictions = model.predict([item.value for item in items])
            if format_name is None:
                return list(predictions)
            return list(map(model.formats[format_name].render, predictions))
        except SetupError:
            raise
        except (StructpredError, OSError) as error:
            if len(items) == 1:
                return [
                    error if isinstance(error, StructpredError) else StructpredError(str(error))
                ]
    half = len(items) // 2  # halving finds the bad items, and keeps the good ones in batches
    return _predict(format_name, model, items[:half]) + _predict(format_name, model, items[half:])


def _count(model: Predicting, examples: list[Example]) -> dict[str, Any]:
    try:
        return model.count(examples)
    except StructpredError:
        predictions = _predict(None, model, [Item(e.item, e.name) for e in examples])
        for example, prediction in zip(examples, predictions, strict=True):
            if isinstance(prediction, StructpredError):
                raise StructpredError(named(example.name, prediction)) from None
        raise


def named(name: str, error: Exception) -> str:
    return str(error) if name in str(error) else f"{name}: {error}"


def _run(
    work: Work, model: Any, batched: Iterable[list[T]], job: Job
) -> Iterator[tuple[list[T], Any]]:
    """Does `work` on a few batches ahead of the reader. An empty batch asks for all results."""
    with _submitting(work, model, job) as (submit, ahead):
        pending: deque[tuple[list[T], Any]] = deque()
        for batch in _then_empty(batched):
            if batch:
                pending.append((batch, submit(batch)))
            while len(pending) > (ahead if batch else 0):
                done, future = pending.popleft()
                yield done, future.result()


def _then_empty(batched: Iterable[list[T]]) -> Iterator[list[T]]:
    try:
        yield from batched
    except (StructpredError, OSError, UnicodeError):
        yield []  # what was read before the fault is still answered
        raise
    yield []


@contextmanager
def _submitting(work: Work, model: Any, job: Job) -> Iterator[tuple[Callable[[Any], Any], int]]:
    if model.splits_items:
        model = copy.copy(model)
        model.job = job
    elif job.client is not None:
        with submitting_to(job.client, work, model) as remote:
            yield remote
        return
    # Two batches at a time, so that one's Python overlaps the other's kernels.
    executor = ThreadPoolExecutor(1 if model.splits_items else 2, "structpred-stream")
    try:
        yield lambda batch: executor.submit(work, model, batch), 0 if model.splits_items else 2
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """The items in lists of `size`, read lazily. The last may be shorter."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def _live_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    arrived: queue.Queue[Any] = queue.Queue(2 * size)

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
            arrived.put(StopIteration())
        except BaseException as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    batch: list[T] = []
    idle = True
    while True:
        try:
            item, idle = arrived.get(timeout=None if idle else PAUSE_SECONDS), False
        except queue.Empty:
            yield from (batch, [])
            batch, idle = [], True
            continue
        if isinstance(item, BaseException):
            yield batch
            if isinstance(item, StopIteration):
                return
            raise item
        batch.append(item)
        if len(batch) == size:
            yield batch
            batch = []
