"""Stacking for regression: a meta-model on the members' predictions."""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from kfc_core import Array, BaseCombiner, Rows, fit_weighted
from kfc_stacking.blending import not_negative
from kfc_stacking.linear import SLOPE_VARIANCE, RobustStack
from kfc_stacking.meta import fresh_meta_model
from kfc_stacking.passthrough import INPUT_SPREAD, Passthrough


class StackingRegressorCombiner(BaseCombiner):
    """Fit a regressor on the members' predictions (stacked regressions; Breiman, 1996).

    Parameters
    ----------
    meta_model : regressor, optional
        By default `RobustStack`, a linear model that is safe on members that nearly agree; with
        ``passthrough``, a ridge regression.
    passthrough : bool, default=False
        Whether the meta-model also reads the rows' inputs, as in `StackingClassifierCombiner`.

    Attributes
    ----------
    meta_model_ : regressor
        The fitted clone.
    not_negative_ : bool
        Whether the answer is kept from being negative where no member is. That is so for the
        default meta-model, if no target was negative.

    See Also
    --------
    StackingClassifierCombiner : The same for classification.
    HedgedStackingCombiner : A stack for both tasks that needs no choice of a meta-model.

    Examples
    --------
    >>> from kfc_stacking import StackingRegressorCombiner
    >>> combiner = StackingRegressorCombiner().fit([[0, 9], [1, 0], [2, 8], [3, 0]], [1, 3, 5, 7])
    >>> combiner.predict([[4, 0]]).round(2)
    array([9.])
    """

    reads = "values"

    def __init__(self, meta_model: Any = None, passthrough: bool = False) -> None:
        self.meta_model = meta_model
        self.passthrough = passthrough

    @property
    def needs_inputs(self) -> bool:
        return bool(self.passthrough)

    def _fit(
        self, P: Array, y: Array, sample_weight: Array | None = None, inputs: Rows = None
    ) -> None:
        given, spread = RobustStack() if self.meta_model is None else self.meta_model, None
        if self.passthrough and self.meta_model is None:
            # The penalty follows the best member's error, so the target's units do not matter.
            errors = np.average((P - y[:, None]) ** 2, axis=0, weights=sample_weight)
            noise = errors.min() or 1e-12 * (y.var() or 1)
            given, spread = Ridge(noise / SLOPE_VARIANCE, tol=1e-8), INPUT_SPREAD * np.sqrt(noise)
        self.not_negative_ = self.meta_model is None and bool(y.min() >= 0)
        model = fresh_meta_model(given, "regression")
        if self.passthrough:
            self.inputs_ = Passthrough(spread).fit(inputs, sample_weight)
        self.meta_model_ = fit_weighted(model, self._features(P, inputs), y, sample_weight)

    def combine(self, P: Array, inputs: Rows = None) -> Array:
        blend = np.ravel(self.meta_model_.predict(self._features(P, inputs)))
        return not_negative(blend, P) if self.not_negative_ else blend

    def _features(self, P: Array, inputs: Rows) -> Rows:
        return self.inputs_.beside(P, inputs) if self.passthrough else P
