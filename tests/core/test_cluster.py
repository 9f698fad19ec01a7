"""With a real scheduler and worker processes, on loopback."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import structpred as sp
from emulation.counting import counted
from emulation.workloads import NARROW, emulated, graphs
from structpred.training import cluster

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_what_one_machine_gives(model, run):
    sharded = "runs", "data.txt", "--set", "shard_leaves=5", "--device", "cpu"
    commands = [
        ("predict", model, "data.txt", "--device", "cpu"),
        ("evaluate", model, "data.txt", "--json", "--device", "cpu"),
        ("crossval", *sharded, "--folds", 2, "--json", "--set", "epochs=1"),
        ("train", *sharded, "--set", "epochs=1", "-o", "adam"),
        ("train", *sharded, "--set", "trainer=lbfgs", "--set", "epochs=2", "-o", "lbfgs"),
    ]

    def results(*options):
        done = [run(*command, *options) for command in commands]
        assert [result.status for result in done] == [0] * len(commands)
        return [r.out for r in done], Path("adam").read_bytes(), Path("lbfgs").read_bytes()

    with cluster.connect(2, None, "cpu") as client:
        addresses = [client.scheduler.address, *client.nthreads()]
        assert all(address.startswith("tcp://127.0.0.1:") for address in addresses)
        assert results("--scheduler", addresses[0]) == results()
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert min(counts.values()) > 10


def test_output_is_whole_and_the_same_when_a_worker_is_killed(model, run, monkeypatch):
    Path("in.txt").write_text("\n".join(["1122", "333"] * 20 + ["666"] + ["21"] * 20))
    command = "predict", model, "in.txt", "--format", "list"
    expected = run(*command).out
    fuse = Path("fuse").resolve()
    fuse.touch()
    monkeypatch.setenv("TOY_FUSE", str(fuse))
    result = run(*command, "--workers", 2)
    assert not fuse.exists()
    assert (result.status, result.out) == (0, expected)
    assert len(json.loads(result.out)) == 61


def test_workers_start_with_their_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("STRUCTPRED_THREADS", "3")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def at_start():
        return Path("/proc/self/environ").read_bytes().split(b"\0")

    if not Path("/proc/self/environ").exists():
        pytest.skip("only Linux shows the environment with which a process started")
    with cluster.connect(1, None, "cpu") as client:
        [variables] = client.run(at_start).values()
    assert b"OMP_NUM_THREADS=3" in variables
    assert "OMP_NUM_THREADS" not in os.environ


def test_a_worker_uploads_its_shards_once(cuda):
    inputs, correct = graphs(4, side=3)
    inputs = [sp.Graph(g.features, g.edges, lookups=np.ones((9, 500), int)) for g in inputs]
    uploads = []
    with (
        distributed.Client(
            processes=False,
            n_workers=1,
            dashboard_address="127.0.0.1:0",
            host="127.0.0.1",
            protocol="tcp",
            worker_dashboard_address="127.0.0.1:0",
            set_as_default=False,
        ) as client,
        emulated() as device,
    ):
        for epochs in (1, 2):
            model = sp.Model(
                device=device, epochs=epochs, shard_leaves=9, shards_per_step=4, **NARROW
            )
            with counted() as counts:
                model.fit(inputs, correct, job=sp.Job(client=client))
            uploads.append(counts.bytes_up)
    weights = model.predictor_.weights.flat.nbytes  # they go to the worker, and a gradient back
    assert 2 * weights <= uploads[1] - uploads[0] < 2 * weights + inputs[0].lookups.nbytes
