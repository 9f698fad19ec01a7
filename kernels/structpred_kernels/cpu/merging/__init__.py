"""Greedy search: merge the best pair, move its edges, and score the pairs that changed."""
