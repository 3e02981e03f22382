"""Score subspaces by their pooled out-of-fold votes."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from kfc_core import Array
from kfc_subspace.training import Subspace, Training


def score_votes(scoring: Any, data: Training, subspaces: list[Subspace], votes: Array) -> Array:
    """Return a score per subspace, from votes of shape (subspaces, rows, classes)."""
    if scoring == "f1_macro":
        return macro_f1(data.y, votes.argmax(axis=2), data.weights, len(data.classes))
    # A user's function may hold arrays of its own, so it gets the rows in the user's order.
    rows: Any = data.as_given if callable(scoring) else slice(None)
    scorer, labels = get_scorer(scoring), data.classes[data.y[rows]]
    weights = {} if (data.weights == 1).all() else {"sample_weight": data.weights[rows]}
    scores = [
        scorer(_Answers(data.classes, shares[rows]), data.X[:, subspace][rows], labels, **weights)
        for subspace, shares in zip(subspaces, votes, strict=True)
    ]
    return np.array(scores, dtype=float)


def macro_f1(y: Array, predicted: Array, weights: Array, n_classes: int) -> Array:
    """Return scikit-learn's macro F1 for each row of class codes, (subspaces, rows)."""
    size = len(predicted) * n_classes
    bins = (predicted + np.arange(0, size, n_classes)[:, None]) * 2 + (predicted == y)
    counts = np.bincount(bins.ravel(), np.tile(weights, len(predicted)), 2 * size)
    wrong, right = counts.reshape(-1, n_classes, 2).transpose(2, 0, 1)
    both = np.bincount(y, weights, n_classes) + right + wrong
    return (2 * right / np.where(both > 0, both, 1)).sum(axis=1) / (both > 0).sum(axis=1)


class _Answers(ClassifierMixin, BaseEstimator):
    """Hands votes that already exist to a scorer, which expects a classifier."""

    def __init__(self, classes: Array, shares: Array) -> None:
        self.classes = self.classes_ = classes
        self.shares = shares

    def predict(self, X: Array) -> Array:
        return self.classes[self.shares.argmax(axis=1)]

    def predict_proba(self, X: Array) -> Array:
        return self.shares.copy()
