"""Stacking for values: a meta-model on the members' predictions."""

from typing import Any

import numpy as np

from kfc_core import Array, BaseCombiner, fit_weighted
from kfc_stacking.linear import RobustStack
from kfc_stacking.meta import fresh_meta_model


class StackingRegressorCombiner(BaseCombiner):
    """Fit a regressor on the members' predictions.

    Parameters
    ----------
    meta_model : regressor, optional
        By default `RobustStack`, a linear model that is safe on members that nearly agree.

    Attributes
    ----------
    meta_model_ : regressor
        The fitted clone.

    Examples
    --------
    >>> from kfc_stacking import StackingRegressorCombiner
    >>> combiner = StackingRegressorCombiner().fit([[0, 9], [1, 0], [2, 8], [3, 0]], [1, 3, 5, 7])
    >>> combiner.predict([[4, 0]]).round(2)
    array([9.])
    """

    reads = "values"

    def __init__(self, meta_model: Any = None) -> None:
        self.meta_model = meta_model

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        given = RobustStack() if self.meta_model is None else self.meta_model
        model = fresh_meta_model(given, "regression")
        self.meta_model_ = fit_weighted(model, P, y, sample_weight)

    def combine(self, P: Array) -> Array:
        return np.ravel(self.meta_model_.predict(P))
