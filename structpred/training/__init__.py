"""Trainers, and the loop that trains any network."""

from .gradients import Objective
from .loop import minimize
from .splits import hold_out, report_overlap

__all__ = ["Objective", "hold_out", "minimize", "report_overlap"]
