"""Checks for the authors of plugins. Each raises AssertionError with what is wrong."""

from .cases import random_example
from .conformance import check_loss, check_modality, check_trainer
from .decoding import check_decoder
from .gradients import check_gradient
from .plain import enumerate_trees

__all__ = [
    "check_decoder",
    "check_gradient",
    "check_loss",
    "check_modality",
    "check_trainer",
    "enumerate_trees",
    "random_example",
]
