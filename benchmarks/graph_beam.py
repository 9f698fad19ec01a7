"""What beam search over graphs gains and costs, on molecules.

python benchmarks/graph_beam.py ham/data

It needs the two example packages.
"""

import sys
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score as ami

import structpred as sp
from structpred.training.splits import folds
from structpred_algorithms.graph_beam import GraphBeam
from structpred_molecules.beads import Atoms, Molecules

TRAINING_MOLECULES, EPOCHS = 300, 10
TRAININGS = [("merge", sp.Greedy()), ("margin", sp.Greedy()), ("margin", GraphBeam(k=4))]
DECODERS = [sp.Greedy(), GraphBeam(k=1), GraphBeam(k=4), GraphBeam(k=16)]


def name(decoder):
    return f"beam of {decoder.k}" if isinstance(decoder, GraphBeam) else "greedy"


def graphs_and_groups(examples):
    graphs = Atoms().transform([example.item for example in examples])
    return graphs, [sp.CorrectTrees.from_groups(example.reference) for example in examples]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main(data):
    train, test = folds(Molecules.create().read_examples([data]), 5, seed=0)[0]
    examples = graphs_and_groups(train[:: len(train) // TRAINING_MOLECULES][:TRAINING_MOLECULES])
    graphs, answers = graphs_and_groups(test)[0], [example.reference for example in test]
    print(f"{len(graphs)} held-out groupings, {np.mean(list(map(len, graphs))):.0f} atoms each")
    for loss, trained_with in TRAININGS:
        settings = {"loss": loss, "carry": 0, "holdout": 0, "device": "cpu"}
        model = sp.Model(decoder=trained_with, epochs=EPOCHS, **settings)
        print(f"{loss} loss, {name(trained_with)}: {timed(model.fit, *examples)[1]:.1f} s of CPU")
        for decoder in DECODERS:
            other = sp.Model(decoder=decoder, **settings)
            other.restore(model.state())
            other.predict(graphs[:2])
            forest, seconds = timed(other.predict, graphs)
            pairs = list(zip(forest, answers, strict=True))
            score = np.mean([ami(beads, tree.cut(count=len(set(beads)))) for tree, beads in pairs])
            print(
                f"  {name(decoder):12} AMI {score:.3f}  {1e3 * seconds / len(graphs):.3f} ms each"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
