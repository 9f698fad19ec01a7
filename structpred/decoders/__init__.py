"""Searches for the best tree."""

from .base import Decoder
from .beam import Beam
from .greedy import Greedy
from .rounds import Rounds
from .subtrees import Subtrees

__all__ = ["Beam", "Decoder", "Greedy", "Rounds", "Subtrees"]
