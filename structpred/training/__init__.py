"""Trainers, and the loop that trains any network."""

from .gradients import Objective
from .loop import minimize
from .splits import hold_out, report_overlap, training_and_dev
from .trainers import Problem

__all__ = ["Objective", "Problem", "hold_out", "minimize", "report_overlap", "training_and_dev"]
