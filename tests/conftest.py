import os
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings

import structpred as sp
from emulation import fake_cupy

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def cuda(monkeypatch):
    """The name of the CUDA device: a real GPU if there is one, and otherwise its emulation."""
    if sp.get_backend("auto").name == "cuda":
        yield "cuda"
        return
    if not shutil.which("g++") and not os.environ.get("CI"):
        pytest.skip("there is neither a GPU nor g++ to emulate one")
    monkeypatch.setitem(sys.modules, "cupy", fake_cupy)
    yield "cuda"
    sp.get_backend.cache_clear()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
