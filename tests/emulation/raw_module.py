"""A stand-in for `cupy.RawModule` that compiles the same source with g++."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import threading
from pathlib import Path

import numpy as np

from . import counting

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
    digest = hashlib.sha256(code.encode() + HEADER.read_bytes()).hexdigest()[:16]
    library = HEADER.with_name("__pycache__") / f"{digest}.so"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        built = library.with_suffix(f".{os.getpid()}")
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-include", str(HEADER), "-x", "c++"]
        subprocess.run(["g++", *flags, "-", "-o", built], input=code.encode(), check=True)
        built.replace(library)
    return ctypes.CDLL(str(library))


class RawModule:
    def __init__(self, code, options=()):
        self.code = code

    def compile(self):
        """Left to the first launch, since most tests need only some of the kernels."""

    def get_function(self, name):
        def launch(grid, block, args, shared_mem=0):
            assert all(isinstance(a, np.generic | np.ndarray) and a.size == 1 for a in args)
            values = [np.array(a) for a in args]
            pointers = (ctypes.c_void_p * len(values))(*(v.ctypes.data for v in values))
            sizes = (ctypes.c_long * len(values))(*(v.nbytes for v in values))
            entry = getattr(build(self.code), f"launch_{name}")
            counting.launch(name)
            with one_at_a_time:
                fault = entry(grid[0], block[0], shared_mem, len(values), pointers, sizes)
            if fault:
                raise RuntimeError(f"{name}: {FAULTS[fault]}")

        return launch
