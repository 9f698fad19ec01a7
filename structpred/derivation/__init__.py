"""What decoders take and give: a `Search` goes in, and a `Derivation` comes out."""

from .backprop import Gradient as Gradient
from .backprop import backpropagate as backpropagate
from .pair_network import activate as activate
from .pair_network import hidden_vectors as hidden_vectors
from .pair_network import pair_geometry as pair_geometry
from .pair_network import parent_vectors as parent_vectors
from .pair_network import scores_of as scores_of
from .search import HELD, Search
from .search import Activations as Activations
from .trees import Derivation, NodeGroups

__all__ = ["HELD", "Derivation", "NodeGroups", "Search"]
