"""Volumes, boundary maps and microscopy: watershed fragments at full size, block by block."""
