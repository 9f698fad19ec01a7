"""Reads Penn bracket files as they are published."""

from .conventions import Conventions, category
from .files import HEAD, has_treebank_suffix, read_treebank, title_before_trees
from .reader import REMARK, parse_brackets

__all__ = [
    "HEAD",
    "REMARK",
    "Conventions",
    "category",
    "has_treebank_suffix",
    "parse_brackets",
    "read_treebank",
    "title_before_trees",
]
