"""The paper's Table 1: the `paper` preset and its two baselines, over the folds of `crossval`.

python benchmarks/vision_paper.py DATA/stanford-background/train DATA/stanford-background/test
"""

import argparse
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from structpred.training.splits import folds
from structpred_vision.data.masks import Mask
from structpred_vision.metrics import confusion, pixel_figures
from structpred_vision.modality import Vision


class WithBaselines(Vision):
    """Also fits flat classifiers, to the same features and with the same penalty and effort."""

    def fit_model(self, examples, inputs, correct, dev, job):
        super().fit_model(examples, inputs, correct, dev, job)
        settings = self.settings
        x = np.concatenate([graph.features for graph in inputs])
        sizes = np.concatenate([graph.sizes for graph in inputs])
        y = np.array([-1 if k is None else k for c in correct for k in c.labels[: c.n_leaves]])
        penalty = settings.trainer.l2 * len(inputs)
        shared = {"max_iter": settings.pretraining + settings.trainer.epochs, "random_state": 0}
        self.baselines = {
            "logistic regression": LogisticRegression(C=1 / penalty, **shared),
            "leaf layer only": MLPClassifier(
                settings.width, "logistic", solver="lbfgs", alpha=penalty, **shared
            ),
        }
        self.scaler = make_pipeline(StandardScaler(), FunctionTransformer(lambda x: x.clip(-3, 3)))
        x = self.scaler.fit_transform(x)
        for baseline in self.baselines.values():
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                baseline.fit(x[y >= 0], y[y >= 0], sample_weight=sizes[y >= 0] / sizes.mean())

    def leaf_labels(self, scene):
        x = self.scaler.transform(scene.tree.input.features)
        flat = {name: baseline.predict(x) for name, baseline in self.baselines.items()}
        return flat | {"recursive network": scene.labels}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    examples = Vision.create("paper").read_examples(parser.parse_args().data)
    accuracies = defaultdict(list)
    for train, test in folds(examples, 5, seed=0):
        model, pixels = WithBaselines.create("paper").fit(train), defaultdict(Counter)
        for example, scene in zip(test, model.predict([e.item for e in test]), strict=True):
            for name, labels in model.leaf_labels(scene).items():
                pixels[name] += confusion(example.reference.classes, Mask.of(scene.paint(labels)))
        for name, counts in pixels.items():
            accuracies[name].append(pixel_figures(counts)["pixel_accuracy"])
        print(*(f"{name} {values[-1]:.1%}" for name, values in accuracies.items()), sep=", ")
    for name, values in accuracies.items():
        print(f"{name:20} {np.mean(values):.1%}")


if __name__ == "__main__":
    main()
