"""Let a classifier that insists on the labels 0, 1, 2, ... take any labels."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from kfc_core.arrays import Array, Rows


class CodedLabels(ClassifierMixin, BaseEstimator):
    """A classifier that was fitted on the positions of the labels, and answers with the labels.

    Every other public attribute, such as ``predict_proba`` or ``feature_importances_``, is that of
    the ``estimator``. ``classes`` holds the sorted labels.
    """

    def __init__(self, estimator: Any, classes: Array) -> None:
        self.estimator = estimator
        self.classes = classes

    @property
    def classes_(self) -> Array:
        return self.classes

    def fit(self, X: Rows, y: Rows, **params: Any) -> "CodedLabels":
        """Fit the classifier again, in place."""
        self.classes, codes = np.unique(y, return_inverse=True)
        self.estimator.fit(X, codes, **params)
        return self

    def predict(self, X: Rows) -> Array:
        """Return one label per row."""
        return self.classes[np.ravel(self.estimator.predict(X)).astype(int)]

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __getitem__(self, step: Any) -> Any:
        return self.estimator[step]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        return getattr(self.estimator, name)
