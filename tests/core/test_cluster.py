"""With a real scheduler and worker processes, on loopback."""

import json
from pathlib import Path

import pytest

from structpred.training import cluster

pytest.importorskip("distributed")


def test_a_cluster_gives_what_one_machine_gives(model, run):
    sharded = "runs", "data.txt", "--set", "shard_leaves=5", "--device", "cpu"
    commands = [
        ("predict", model, "data.txt"),
        ("evaluate", model, "data.txt", "--json"),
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
