"""Inputs, their correct trees, and predicted trees."""
