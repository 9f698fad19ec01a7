"""Running on Dask, which does the scheduling and the retries.

Data reaches the workers as the results of tasks. Unlike scattered data, those come back when
the worker that held them dies.
"""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from structpred.backend import Array, Device, get_backend, to_numpy
from structpred.errors import StructpredError
from structpred.layers import Weights
from structpred.threads import serial_blas, thread_count

from .gradients import Objective, Seed, Summing, block_gradient, blocks_of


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

    def worker(index: int) -> dict[str, Any]:
        environment = {
            "STRUCTPRED_THREADS": str(max(thread_count() // workers, 1)),
            "CUDA_VISIBLE_DEVICES": visible[index % len(visible)],
            "MALLOC_TRIM_THRESHOLD_": str(1 << 30),  # Dask's low default slows every allocation
            "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
        }
        options = {"nthreads": 1, "memory_limit": None, "silence_logs": logging.CRITICAL}
        return {"cls": Nanny, "options": {**local, **options, "env": environment}}

    quiet: dict[str, Any] = {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        dask.config.set({**quiet, "distributed.worker.profile.enabled": False}),
        SpecCluster(
            workers={index: worker(index) for index in range(workers)},
            scheduler={"cls": Scheduler, "options": local},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def submitting_to(
    client: Any, work: Callable[[Any, Any], Any], shared: Any
) -> Iterator[tuple[Callable[[Any], Any], int]]:
    """A function that submits `work(shared, argument)`, and how many such tasks to keep going."""
    held = _submit(client, _keep, _Parcel(shared))
    threads = sum(client.nthreads().values())
    yield lambda argument: _submit(client, _call, work, held, _Parcel(argument)), 2 * threads + 2


@contextmanager
def summing_on(
    client: Any, objective: Objective, shards: Sequence[Any], weights: Weights, device: Device
) -> Iterator[Summing]:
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
    task = _submit(client, _keep, _Parcel((objective, weights.shapes, device)))

    def add_up(tasks: Sequence[tuple[int, Seed]]) -> tuple[float, Array]:
        current = _submit(client, _keep, _Parcel(to_numpy(weights.flat)))
        futures = [
            _submit(
                client, _gradient, task, current, [s for _, s in block], [held[i] for i, _ in block]
            )
            for block in blocks_of(tasks)
        ]
        losses, gradients = zip(*client.gather(futures), strict=True)
        return sum(losses), get_backend(device).put(sum(gradients))

    yield add_up


def _submit(client: Any, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False, **options)


def _keep(parcel: _Parcel) -> _Parcel:
    return parcel


def _call(work: Callable[[Any, Any], Any], shared: _Parcel, argument: _Parcel) -> Any:
    return work(shared.content, argument.content)


def _gradient(task: _Parcel, flat: _Parcel, seeds: list[Seed], shards: list[_Parcel]) -> Any:
    objective, shapes, device = task.content
    backend = get_backend(device)
    weights = Weights(shapes, flat.content).to(backend)
    block = zip(backend.put([shard.content for shard in shards]), seeds, strict=True)
    out = backend.floats(len(weights.flat))
    with serial_blas():
        return block_gradient(objective, backend, weights, block, out), to_numpy(out)
