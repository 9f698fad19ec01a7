"""A stand-in for `cupy.RawModule` that compiles the same source with g++."""

import ctypes
import functools
import re
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np

HEADER = Path(__file__).with_name("cuda_on_cpu.h")
FAULTS = {1: "the arguments do not match the kernel's", 2: "threads wait at different barriers"}
ENTRY = """
extern "C" int launch_{0}(int grid, int block, int shared, int n, void** args, long* sizes) {{
  return cpu::launch({0}, grid, block, shared, n, args, sizes);
}}"""
one_at_a_time = threading.Lock()


@functools.cache
def build(code):
    code = re.sub(
        r"extern __shared__ float (\w+)\[\];", r"float* \1 = cpu::dynamic_shared.data();", code
    )
    code += "".join(map(ENTRY.format, re.findall(r"^KERNEL (\w+)", code, re.MULTILINE)))
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernels.so"
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-include", str(HEADER), "-x", "c++"]
        subprocess.run(["g++", *flags, "-", "-o", library], input=code.encode(), check=True)
        return ctypes.CDLL(library)


class RawModule:
    def __init__(self, code, options=()):
        self.library = build(code)

    def get_function(self, name):
        def launch(grid, block, args, shared_mem=0):
            assert all(isinstance(a, np.generic | np.ndarray) and a.size == 1 for a in args)
            values = [np.array(a) for a in args]
            pointers = (ctypes.c_void_p * len(values))(*(v.ctypes.data for v in values))
            sizes = (ctypes.c_long * len(values))(*(v.nbytes for v in values))
            entry = getattr(self.library, f"launch_{name}")
            with one_at_a_time:
                fault = entry(grid[0], block[0], shared_mem, len(values), pointers, sizes)
            if fault:
                raise RuntimeError(f"{name}: {FAULTS[fault]}")

        return launch
