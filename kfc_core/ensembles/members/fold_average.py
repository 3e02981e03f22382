"""The fold models of one member, standing in for its fit on all rows."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator
from kfc_core.combining.reading import read_member


class FoldAverage(Estimator):
    """The average of one member's fitted fold models. ``classes`` is None for regression."""

    def __init__(self, estimators: list[Any], classes: Array | None) -> None:
        self.estimators = estimators
        self.classes = classes

    @property
    def classes_(self) -> Array:
        if self.classes is None:
            raise AttributeError("A regressor has no classes_.")
        return self.classes

    def predict(self, X: Rows) -> Array:
        """Return the mean value, or the class with the greatest mean probability."""
        if self.classes is None:
            return self._mean(X, "values")
        return self.classes[self.predict_proba(X).argmax(axis=1)]

    @available_if(lambda self: self.classes is not None)
    def predict_proba(self, X: Rows) -> Array:
        """Return the mean probabilities, of shape (rows, classes)."""
        return self._mean(X, "probabilities")

    def _mean(self, X: Rows, kind: str) -> Array:
        answers = (read_member(model, X, kind, self.classes) for model in self.estimators)
        return np.divide(sum(answers), len(self.estimators))
