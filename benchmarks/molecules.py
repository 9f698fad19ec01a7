"""The example plugin's beads beside spectral clustering and the data set's own annotators.

python benchmarks/molecules.py ham/data
"""

import itertools
import sys
import warnings
from collections import defaultdict
from pathlib import Path

import networkx as nx
import numpy as np
from sklearn.cluster import spectral_clustering
from sklearn.metrics import adjusted_mutual_info_score as ami

from structpred.training.splits import folds
from structpred_molecules.beads import Molecules, read_molecule


def spectral(path, count):
    molecule = read_molecule(path)
    if count >= len(molecule):
        return np.arange(len(molecule))
    adjacency = nx.to_numpy_array(molecule, range(len(molecule)))
    with warnings.catch_warnings(action="ignore"):
        return spectral_clustering(adjacency, n_clusters=count, random_state=0)


def annotator_pairs(examples):
    """Pairs of groupings of one molecule, with its atoms numbered alike in both."""
    by_molecule = defaultdict(list)
    for example in examples:
        bonds = frozenset(map(frozenset, read_molecule(example.item).edges))
        by_molecule[example.group, bonds].append(example.reference)
    return [pair for same in by_molecule.values() for pair in itertools.combinations(same, 2)]


def main(data):
    model = Molecules.create()
    train, test = folds(model.read_examples([data]), 5, seed=0)[0]
    trees = model.fit(train).predict([example.item for example in test])
    answers = [example.reference for example in test]
    counts = [len(set(beads)) for beads in answers]
    groupings = {
        "structpred, its own cut": [tree.cut() for tree in trees],
        "structpred, told the bead count": [
            t.cut(count=k) for t, k in zip(trees, counts, strict=True)
        ],
        "spectral, told the bead count": map(spectral, (e.item for e in test), counts),
    }
    print(f"adjusted mutual information on {len(test)} groupings of held-out molecules")
    for name, found in groupings.items():
        print(f"{name:34}{np.mean(list(map(ami, answers, found))):.3f}")
    agreement = [ami(*pair) for pair in annotator_pairs(test)]
    print(f"{'one annotator against another':34}{np.mean(agreement):.3f} ({len(agreement)} pairs)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
