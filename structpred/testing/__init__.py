"""Checks for the authors of plugins. Each raises AssertionError with what is wrong."""

from .gradients import check_gradient

__all__ = ["check_gradient"]
