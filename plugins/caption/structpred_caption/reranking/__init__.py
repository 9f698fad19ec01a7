"""Putting candidate captions in order of merit."""
