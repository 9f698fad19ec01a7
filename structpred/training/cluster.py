"""Running on Dask, which does the scheduling and the retries.

Data reaches the workers as the results of tasks. Unlike scattered data, those come back when
the worker that held them dies.
"""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from structpred.backend import Array, Device, get_backend, to_numpy
from structpred.errors import StructpredError
from structpred.layers import Weights
from structpred.threads import serial_blas, thread_count

from .gradients import Averaging, GpuSummer, Join, Objective, Seed, block_gradient, blocks_of


@dataclass(eq=False, repr=False)
class _Parcel:
    """Keeps Dask from walking through a value in search of tasks."""

    content: Any


@contextmanager
def connect(workers: int | None, scheduler: str | None, device: Device) -> Iterator[Any]:
    """A client of the user's cluster or of a new local one; None if neither is asked for."""
    if workers is None and scheduler is None:
        yield None
        return
    if workers is not None and scheduler is not None:
        raise StructpredError("give --workers or --scheduler, not both")
    try:
        import distributed
    except ImportError:
        raise StructpredError(
            "a cluster needs Dask: install structpred with the extra [cluster]"
        ) from None
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(_local_cluster(workers or 1, device))
        try:
            client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise StructpredError(f"cannot reach the scheduler {scheduler}: {error}") from None
        try:
            yield stack.enter_context(client)
        except distributed.KilledWorker as error:
            raise StructpredError(
                "workers keep dying on one task; is their memory short?"
            ) from error


@contextmanager
def _local_cluster(workers: int, device: Device) -> Iterator[Any]:
    import dask.config
    from distributed import Nanny, Scheduler, SpecCluster

    backend = get_backend(device)
    gpus = range(backend.xp.cuda.runtime.getDeviceCount() if backend.name == "cuda" else 0)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, gpus))).split(",")
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}

    threads = str(max(thread_count() // workers, 1))
    # These are read as a process starts, before Dask applies `env`. Its own default is 1 thread.
    early = {
        **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 30),  # Dask's low default slows every allocation
        "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    }
    early = {**dask.config.get("distributed.nanny.pre-spawn-environ"), **early}

    def worker(index: int) -> dict[str, Any]:
        environment = {
            "STRUCTPRED_THREADS": threads,
            "CUDA_VISIBLE_DEVICES": visible[index % len(visible)],
        }
        options = {"nthreads": 1, "memory_limit": None, "silence_logs": logging.CRITICAL}
        return {"cls": Nanny, "options": {**local, **options, "env": environment}}

    config: dict[str, Any] = {
        "distributed.nanny.pre-spawn-environ": early,
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        _removed_afterward(early),
        dask.config.set(config),
        SpecCluster(
            workers={index: worker(index) for index in range(workers)},
            scheduler={"cls": Scheduler, "options": local},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _removed_afterward(variables: Iterable[str]) -> Iterator[None]:
    """Dask sets its workers' early variables in this process too, and leaves them there."""
    added = set(variables) - set(os.environ)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def submitting_to(
    client: Any, work: Callable[[Any, Any], Any], shared: Any
) -> Iterator[tuple[Callable[[Any], Any], int]]:
    """A function that submits `work(shared, argument)`, and how many such tasks to keep going."""
    held = _submit(client, _keep, _Parcel(shared))
    threads = sum(client.nthreads().values())
    yield lambda argument: _submit(client, _call, work, held, _Parcel(argument)), 2 * threads + 2


@contextmanager
def averaging_on(
    client: Any,
    objective: Objective,
    shards: Sequence[Any],
    weights: Weights,
    device: Device,
    join: Join | None,
) -> Iterator[Averaging]:
    """Each worker keeps a part of the shards. Only weights and gradients travel after that."""
    client.wait_for_workers(1)
    workers, homes = sorted(client.nthreads()), blocks_of(shards)
    held = [
        _submit(
            client,
            _keep,
            _Parcel(shard),
            workers=workers[i % len(workers)],
            allow_other_workers=True,
        )
        for i, home in enumerate(homes)
        for shard in home
    ]
    backend = get_backend(device)
    summer = _submit(
        client, _keep, _Parcel(_Summer(objective, weights.shapes, device, join, len(shards)))
    )

    def average(tasks: Sequence[tuple[int, Seed]]) -> tuple[float, Array]:
        current = _submit(client, _keep, _Parcel(to_numpy(weights.flat)))

        def submit(block: Sequence[tuple[int, Seed]], **where: Any) -> Any:
            needed = [held[number] for number, _ in block]
            return _submit(client, _gradient, summer, current, _Parcel(block), needed, **where)

        if backend.name == "cpu":
            futures = list(map(submit, blocks_of(tasks)))
        else:  # one pass on each GPU, which gets the same shards in every epoch
            futures = [
                submit(block, workers=worker, allow_other_workers=True)
                for block, worker in zip(blocks_of(tasks, len(workers)), workers, strict=False)
            ]
        losses, gradients = zip(*client.gather(futures), strict=True)
        return sum(losses) / len(tasks), backend.put(sum(gradients) * np.float32(1 / len(tasks)))

    yield average


class _Summer:
    """A worker's side of training. On a GPU it keeps the shards there from step to step."""

    def __init__(
        self, objective: Objective, shapes: Any, device: Device, join: Join | None, n_shards: int
    ) -> None:
        self.arguments = objective, shapes, device, join, n_shards
        self.on_gpu: GpuSummer | None = None
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Summer, self.arguments

    def __call__(
        self, flat: Array, tasks: Sequence[tuple[int, Seed]], shards: dict[int, Any]
    ) -> tuple[float, Array]:
        objective, shapes, device, join, n_shards = self.arguments
        backend = get_backend(device)
        weights = Weights(shapes, flat).to(backend)
        if backend.name == "cpu":
            block, out = [(shards[n], seed) for n, seed in tasks], backend.floats(len(flat))
            with serial_blas():
                return block_gradient(objective, backend, weights, block, out), out
        with self.lock:
            self.on_gpu = self.on_gpu or GpuSummer(objective, backend, weights, join, n_shards)
            self.on_gpu.weights.flat[...] = weights.flat
            return self.on_gpu(tasks, shards), to_numpy(self.on_gpu.gradients.flat)


def _submit(client: Any, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False, **options)


def _keep(parcel: _Parcel) -> _Parcel:
    return parcel


def _call(work: Callable[[Any, Any], Any], shared: _Parcel, argument: _Parcel) -> Any:
    return work(shared.content, argument.content)


def _gradient(summer: _Parcel, flat: _Parcel, tasks: _Parcel, shards: list[_Parcel]) -> Any:
    by_number = {n: shard.content for (n, _), shard in zip(tasks.content, shards, strict=True)}
    return summer.content(flat.content, tasks.content, by_number)
