"""A linear stack, hedged with convex weights."""

from kfc_core import Array
from kfc_core.numerics import simplex_least_squares
from kfc_stacking.blending import BlendingCombiner, blend_of
from kfc_stacking.classifier import StackingClassifierCombiner
from kfc_stacking.linear import RobustStack


class HedgedStackingCombiner(BlendingCombiner):
    """Average a linear stack with the super learner's convex weights.

    Convex weights vary little with the sample, but cannot correct what all members get wrong. A
    free linear stack can, and is noisy on small tables. For classes the stack is a logistic
    regression on the probabilities. For values it is a `RobustStack`.

    Parameters
    ----------
    hedge : float, default=1/3
        The share of the convex weights in the answer.
    task : {"classification", "regression"}, optional

    Attributes
    ----------
    weights_ : array of shape (members,)
        The convex weights.
    coef_, intercept_
        For values, the whole rule: ``P @ coef_ + intercept_``.
    stack_ : StackingClassifierCombiner
        For classes, the linear stack.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_stacking import HedgedStackingCombiner
    >>> y = np.linspace(0, 1, 20)
    >>> too_high = np.column_stack([y + 3, y + 4])
    >>> HedgedStackingCombiner().fit(too_high, y).predict([[3.5, 4.5]]).round(2)
    array([1.5])
    """

    def __init__(self, hedge: float = 1 / 3, task: str | None = None) -> None:
        self.hedge = hedge
        self.task = task

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        if self.task_ == "regression":
            line = RobustStack().fit(P, y, sample_weight)
            self.weights_ = line.convex_weights_
            self.coef_ = self.hedge * self.weights_ + (1 - self.hedge) * line.coef_
            self.intercept_ = (1 - self.hedge) * line.intercept_
        else:
            self.weights_ = simplex_least_squares(P, self._target(y), sample_weight)
            stack = StackingClassifierCombiner(use="probabilities")
            self.stack_ = stack.fit(P, y, sample_weight, classes=self.classes_)

    def _blend(self, P: Array) -> Array:
        if P.ndim == 2:
            return blend_of(P, self.coef_) + self.intercept_
        return self.hedge * blend_of(P, self.weights_) + (1 - self.hedge) * self.stack_.shares(P)

    def _proba(self, P: Array) -> Array:
        return self._blend(P)
