"""A linear stack, hedged with convex weights."""

import numpy as np

from kfc_core import Array
from kfc_core.numerics import simplex_least_squares
from kfc_stacking.blending import BlendingCombiner, blend_of
from kfc_stacking.classifier import StackingClassifierCombiner

#: Huber's threshold in mean absolute residuals: two standard deviations of a normal error.
_THRESHOLD = 2.5
#: The prior variance of a free slope around the convex weight.
_SLOPE_VARIANCE = 0.2


class HedgedStackingCombiner(BlendingCombiner):
    """Average a linear stack with the super learner's convex weights.

    Convex weights vary little with the sample, but cannot correct what all members get wrong. A
    free linear stack can, and is noisy on small tables. For classes the stack is a logistic
    regression on the probabilities. For values it is a Huber regression whose slopes are shrunk
    toward the convex weights, so neither wild rows nor members that nearly agree throw it.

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
        self.weights_ = simplex_least_squares(P, self._target(y), sample_weight)
        if self.task_ == "classification":
            stack = StackingClassifierCombiner(use="probabilities")
            self.stack_ = stack.fit(P, y, sample_weight, classes=self.classes_)
            return
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        slopes, intercept = _huber_ridge(P, y - P @ self.weights_, weights)
        self.coef_ = self.weights_ + (1 - self.hedge) * slopes
        self.intercept_ = (1 - self.hedge) * intercept

    def _blend(self, P: Array) -> Array:
        if P.ndim == 2:
            return blend_of(P, self.coef_) + self.intercept_
        return self.hedge * blend_of(P, self.weights_) + (1 - self.hedge) * self.stack_.shares(P)

    def _proba(self, P: Array) -> Array:
        return self._blend(P)


def _huber_ridge(P: Array, y: Array, weights: Array) -> tuple[Array, float]:
    """Return slopes and intercept under Huber's loss and a ridge, by reweighted least squares.

    Threshold and ridge follow the residuals, so units do not matter. scikit-learn's
    ``HuberRegressor`` converges poorly on columns that nearly agree.
    """
    centres = np.average(P, axis=0, weights=weights)
    table = np.vstack([(P - centres).T, np.ones(len(y))])
    solution = np.append(np.zeros(P.shape[1]), np.average(y, weights=weights))
    for _ in range(8):
        errors = np.abs(y - solution @ table)
        if not (limit := _THRESHOLD * np.average(errors, weights=weights)):
            break
        trust = weights * limit / np.maximum(errors, limit)
        ridge = np.average(errors**2, weights=trust) / _SLOPE_VARIANCE
        weighted = table * trust
        gram = weighted @ table.T + np.diag(np.append(np.full(P.shape[1], ridge), 0))
        scale = np.sqrt(np.maximum(np.diag(gram), np.finfo(float).tiny))
        solution = np.linalg.lstsq(gram / scale / scale[:, None], weighted @ y / scale)[0] / scale
    return solution[:-1], float(solution[-1] - centres @ solution[:-1])
