import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

import structpred as sp
from emulation.workloads import emulated

# On a machine with a GPU too, only the tests that name "cuda" leave the CPU.
os.environ["STRUCTPRED_DEVICE"] = "cpu"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def cuda():
    """The name of the CUDA device: a real GPU if there is one, and otherwise its emulation."""
    if has_gpu():
        yield "cuda"
        return
    if not shutil.which("g++") and not os.environ.get("CI"):
        pytest.skip("there is neither a GPU nor g++ to emulate one")
    with emulated() as name:
        yield name


def has_gpu():
    try:
        return sp.get_backend("cuda").name == "cuda"
    except sp.StructpredError:
        return False


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
