"""Scene classification by a linear SVM (the paper's section 6.2)."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import structpred as sp

_COSTS = (0.003, 0.01, 0.03, 0.1, 0.3)
_FOLDS = 4


class SceneClassifier(NamedTuple):
    """A linear classifier of whole images into the scene types `names`."""

    names: list[str]
    weights: NDArray[np.float32]  # [features + 1, scene types]; the last row is the bias

    @classmethod
    def fit(cls, vectors: NDArray[Any], types: Sequence[str]) -> "SceneClassifier":
        """The SVM's cost is chosen by cross-validation, where each type has enough images."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.model_selection import GridSearchCV
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import LinearSVC

        names, numbers, counts = np.unique(types, return_inverse=True, return_counts=True)
        if len(names) == 1:
            return cls(names.tolist(), np.zeros((vectors.shape[1] + 1, 1), np.float32))
        scaler = StandardScaler().fit(vectors)
        x, svm = scaler.transform(vectors), LinearSVC(C=_COSTS[2], dual=False)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if counts.min() >= _FOLDS:
                svm = GridSearchCV(svm, {"C": _COSTS}, cv=_FOLDS).fit(x, numbers).best_estimator_
            else:
                svm.fit(x, numbers)
        slopes = (svm.coef_ / scaler.scale_).T
        weights = np.vstack([slopes, svm.intercept_ - scaler.mean_ @ slopes])
        if len(names) == 2:
            weights = np.hstack([-weights, weights])
        return cls(names.tolist(), weights.astype(np.float32))

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "SceneClassifier":
        """From the `state` in an untrusted file."""
        names, weights = list(map(str, state["names"])), np.asarray(state["weights"], np.float32)
        if not names or weights.shape[1:] != (len(names),):
            raise sp.StructpredError("its scene classifier is damaged")
        return cls(names, weights)

    def predict(self, vector: NDArray[Any]) -> str:
        """The scene type of an image's [features] `vector`."""
        if len(vector) + 1 != len(self.weights):
            raise sp.StructpredError("the scene classifier was trained with other scene_features")
        return self.names[int(np.argmax(vector @ self.weights[:-1] + self.weights[-1]))]
