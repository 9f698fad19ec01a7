"""Runs the CUDA back end, with its own kernels and launch code, where there is no GPU."""
