"""The inner loops of structpred: arrays in, arrays out.

`cpu` (Numba) and `cuda` (CUDA C) offer the same functions over the records of `records`.
They allocate nothing and check nothing: callers pass valid indices and room for every result.
`host` has the loops that only ever run on the CPU.
"""
