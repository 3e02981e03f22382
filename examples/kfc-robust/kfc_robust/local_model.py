"""A local model is any scikit-learn estimator."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted

from kfc_core import Array, Rows


class ClippedRidge(RegressorMixin, BaseEstimator):
    """Ridge regression that never predicts beyond the targets that it was fitted on."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: Rows, y: Rows, sample_weight: Rows = None) -> Self:
        self.ridge_ = Ridge(self.alpha).fit(X, y, sample_weight)
        self.low_, self.high_ = np.min(y), np.max(y)
        return self

    def predict(self, X: Rows) -> Array:
        check_is_fitted(self)
        return np.clip(self.ridge_.predict(X), self.low_, self.high_)
