import importlib
import inspect
import os
import re

import pytest

from structpred_kernels import cpu, cuda


def test_both_back_ends_have_the_same_signatures():
    on_gpu = {name for name in vars(cuda.Kernels) if not name.startswith("_")}
    assert on_gpu == set(cpu.__all__)
    for name in on_gpu:
        numba = inspect.signature(getattr(cpu, name)).parameters
        _, *launch = inspect.signature(getattr(cuda.Kernels, name)).parameters.values()
        assert launch == list(numba.values())


@pytest.mark.parametrize("name", cuda.SOURCES)
def test_nvrtc_compiles_every_kernel(name):
    if not os.environ.get("CI"):
        try:
            pytest.importorskip("cuda.bindings.nvrtc").nvrtcVersion()
        except RuntimeError:
            pytest.skip("NVRTC is not installed")
    nvrtc = importlib.import_module("cuda.bindings.nvrtc")

    _, program = nvrtc.nvrtcCreateProgram(cuda.source(name).encode(), b"kernels.cu", 0, [], [])
    options = [option.encode() for option in (*cuda.OPTIONS, "--gpu-architecture=sm_90")]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    binary = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, binary)
    kernels = re.findall(r"^KERNEL (\w+)", cuda.source(name), re.MULTILINE)
    assert kernels
    assert all(f".text.{kernel}".encode() in binary for kernel in kernels)
