"""Faults of the libraries under the kernels."""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import structpred as sp
from emulation import fake_cupy
from structpred.layers import Parameter, Weights

BANNER = "=" * 64 + "\nFailed to import CuPy.\n\nOriginal error:\n  ImportError: {}\n" + "=" * 64
MISSING = "libcudart.so.12: cannot open shared object file"


@pytest.fixture
def fresh_backends(monkeypatch):
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    for name in ("STRUCTPRED_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    sp.get_backend.cache_clear()
    yield
    sp.get_backend.cache_clear()


def warnings_of_auto():
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [sp.get_backend("auto").name, sp.get_backend().name] == ["cpu", "cpu"]
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("chained", ["", f" from ImportError({MISSING!r})"])
def test_a_broken_cupy_is_reported_once(fresh_backends, monkeypatch, tmp_path, chained):
    (tmp_path / "cupy.py").write_text(f"raise ImportError({BANNER.format(MISSING)!r}){chained}")
    monkeypatch.syspath_prepend(tmp_path)
    [message] = warnings_of_auto()
    assert MISSING in message
    assert "==" not in message
    with pytest.raises(sp.StructpredError, match=MISSING):
        sp.get_backend("cuda")


def test_any_kernel_that_does_not_compile_is_reported(fresh_backends, monkeypatch):
    def compile(module):
        if "KERNEL greedy" in module.code:
            raise RuntimeError('a.cu(3): warning: unused\n\na.cu(9): error: "x" is undefined\n')

    monkeypatch.setitem(sys.modules, "cupy", fake_cupy)
    monkeypatch.setattr(fake_cupy.RawModule, "compile", compile)
    [message] = warnings_of_auto()
    assert '"x" is undefined' in message


def test_without_cupy_nothing_is_said(fresh_backends, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert not warnings_of_auto()


@pytest.mark.parametrize("choice", [("STRUCTPRED_DEVICE", "cpu"), ("CUDA_VISIBLE_DEVICES", "")])
def test_nothing_is_said_where_the_gpu_is_not_wanted(fresh_backends, monkeypatch, tmp_path, choice):
    (tmp_path / "cupy.py").write_text("raise RuntimeError('no device')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv(*choice)
    assert not warnings_of_auto()


def test_surplus_weights_are_an_error():
    state = {"kept": np.zeros(2), "extra": np.zeros(2)}
    with pytest.raises(sp.StructpredError, match="'extra' have no place"):
        Weights.restore({"kept": Parameter((2,))}, state)


HELPER = "import numba\n@numba.njit\ndef step(x): return x + {}"
PROGRAM = """
import numba
from helper import step
from structpred.backend import cache_on_disk
first = cache_on_disk(numba.njit(lambda x: step(x)))
def second(x): return 2 * step(x)
second = cache_on_disk(numba.njit(second))
print(first(1), second(1), len(first.stats.cache_hits) + len(second.stats.cache_hits))
"""


def test_the_cache_recovers_from_damage_and_follows_helpers(tmp_path):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-B", tmp_path / "program.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    assert run() == ["2", "4", "0"]
    for pattern in ("*lambda*.nbi", "*second*.nbc"):
        next(tmp_path.rglob(pattern)).write_bytes(b"")
    assert run() == ["2", "4", "0"]
    assert run() == ["2", "4", "2"]
    (tmp_path / "helper.py").write_text(HELPER.format(2))
    assert run() == ["3", "6", "0"]
