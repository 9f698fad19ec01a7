"""Reads Penn bracket files as they are published."""

from .conventions import Conventions, category
from .files import HEAD, has_treebank_suffix, looks_like_trees, read_treebank
from .reader import REMARK, parse_brackets

__all__ = [
    "HEAD",
    "REMARK",
    "Conventions",
    "category",
    "has_treebank_suffix",
    "looks_like_trees",
    "parse_brackets",
    "read_treebank",
]
