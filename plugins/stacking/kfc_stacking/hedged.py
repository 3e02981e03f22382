"""A linear stack, hedged with convex weights."""

import warnings
from typing import Any

import numpy as np

from kfc_core import Array, encode_votes
from kfc_core.numerics import average_present, effective_rows, fill_absent, simplex_least_squares
from kfc_stacking.blending import BlendingCombiner, blend_of, not_negative
from kfc_stacking.penalised import LogisticStack, linear_stack
from kfc_stacking.weighted import WeightedMeanCombiner

#: With so many rows, the convex weights and the stack count the same.
_EVEN_ROWS = 100
#: The share of equal weights, beside the convex ones, in what stands in for absent probabilities.
_EQUAL_SHARE = 0.25
#: Rows that are enough to tell on which side of the target the members lie.
_SAMPLE = 5000
_KEPT_QUANTILE = (
    "The members all lie on one side of the target about equally often, as if fitted for a "
    "quantile, so hedged_stacking keeps them there. If they are just biased, give it "
    "loss='squared_error'. To state the level, use 'weighted_mean' with loss='quantile'."
)


class HedgedStackingCombiner(BlendingCombiner):
    """A stack that starts from convex weights, and leaves them as far as the rows justify.

    Convex weights vary little with the sample, but cannot correct what all members get wrong, such
    as too much confidence or too narrow a range. A free stack can, and is noisy on small
    tables. So the stack here is penalised for leaving the convex weights, more so for negative
    weights, and is then averaged with them. For regression it is linear in the members' values.
    For classification it is logistic in their probabilities and log probabilities, with the same
    weights for every class, and it calibrates the members as it combines them.

    An absent member is taken to say what the present ones do, by their convex weights. Copies of a
    row, and a weight on it, count as one row of evidence.

    Parameters
    ----------
    hedge : "auto" or float, default="auto"
        The share of the convex weights in the answer. ``"auto"`` is 100 / (100 + rows).
    task : {"classification", "regression"}, optional
        By default that of the estimator, or else inferred from the data.
    loss : {"auto", "squared_error"}, default="auto"
        For regression. The stack aims at the target's mean, which would undo members that were
        fitted for a quantile. So where all lie on one side of the target in about the same share
        of rows, ``"auto"`` warns, and uses only convex weights, fitted for that quantile.
        ``"squared_error"`` corrects it as a bias.

    Attributes
    ----------
    weights_ : array of shape (members,)
        The convex weights with the least squared error.
    hedge_ : float
        Their share in the answer.
    coef_ : array of shape (members,)
        Each member's weight in all. For regression the rule is ``P @ coef_ + intercept_``.
        For classification it is approximate: the weight of the member's log odds near even odds.
    intercept_ : float
        For regression, the constant.
    bias_ : array of shape (members,)
        For regression, each member's mean error, which is allowed for where it is absent.
    not_negative_ : bool
        For regression, whether no target was negative. Then no answer is, unless a member's is.
    stack_ : object
        For classification, the stack. Its ``shares(P)`` returns its own probabilities.

    See Also
    --------
    SuperLearnerCombiner : The convex weights alone.
    StackingClassifierCombiner, StackingRegressorCombiner : A meta-model of your own.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_stacking import HedgedStackingCombiner
    >>> y = np.linspace(0, 1, 5000)
    >>> too_high = np.column_stack([y + 3, y + 4])
    >>> HedgedStackingCombiner().fit(too_high, y).predict([[3.5, 4.5]]).round(1)
    array([0.6])
    """

    def __init__(self, hedge: Any = "auto", task: str | None = None, loss: str = "auto") -> None:
        self.hedge = hedge
        self.task = task
        self.loss = loss

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        n_rows = effective_rows(P, y, sample_weight)
        if sample_weight is not None or n_rows != len(y):
            weights = np.ones(len(y)) if sample_weight is None else sample_weight
            sample_weight = weights * (n_rows / weights.sum())
        self.hedge_ = _EVEN_ROWS / (_EVEN_ROWS + n_rows) if self.hedge == "auto" else self.hedge
        fit_stack = self._fit_values if self.task_ == "regression" else self._fit_probabilities
        slopes = fit_stack(P, y, sample_weight)
        self.coef_ = self.hedge_ * self.weights_ + (1 - self.hedge_) * slopes

    def _fit_values(self, P: Array, y: Array, sample_weight: Array | None) -> Array:
        convex, complete = None, P
        if np.isnan(P.min()):
            errors = np.ma.masked_invalid(P - y[:, None])
            self.bias_ = np.ma.filled(np.ma.average(errors, axis=0, weights=sample_weight), 0)
            self.weights_ = convex = simplex_least_squares(P, y, sample_weight)
            complete = self._filled(P)
        self.weights_, slopes, intercept, bias = linear_stack(complete, y, sample_weight, convex)
        if convex is None:
            self.bias_ = bias
        if self.loss == "auto":
            rows = slice(None, None, len(y) // _SAMPLE + 1)
            weights = np.ones(len(y[rows])) if sample_weight is None else sample_weight[rows]
            stack = complete[rows] @ slopes + intercept
            if level := _shared_level(P[rows], stack, y[rows], weights):
                warnings.warn(_KEPT_QUANTILE, UserWarning, stacklevel=2)
                blend = WeightedMeanCombiner(loss="quantile", quantile=level)
                self.weights_ = blend.fit(complete[rows], y[rows], weights).weights_
                self.hedge_ = 1.0
        self.intercept_ = (1 - self.hedge_) * intercept
        self.not_negative_ = bool(y.min() >= 0)
        return slopes

    def _fit_probabilities(self, P: Array, y: Array, sample_weight: Array | None) -> Array:
        codes, size = encode_votes(y, self.classes_)[0], len(self.classes_)
        if size == 2:  # the errors for the first class mirror those for the second
            self.weights_ = simplex_least_squares(P[:, :, 1], codes, sample_weight)
        else:
            self.weights_ = simplex_least_squares(P, self._target(y), sample_weight)
        self.stack_ = LogisticStack.fit(self._filled(P), codes, sample_weight, self.weights_)
        log_odds = self.stack_.coef[0] + self.stack_.coef[1] / size
        return log_odds[:-1] + log_odds[-1] * self.weights_

    def _filled(self, P: Array) -> Array:
        if P.ndim == 3:  # or a bold member of little weight would often answer alone
            return fill_absent(P, (1 - _EQUAL_SHARE) * self.weights_ + _EQUAL_SHARE / P.shape[1])
        centre = average_present(P - self.bias_, self.weights_)
        return np.where(np.isnan(P), centre[:, None] + self.bias_, P)

    def _blend(self, P: Array) -> Array:
        if P.ndim == 3:
            P = self._filled(P)
            stack = self.stack_.shares(P)
            return self.hedge_ * blend_of(P, self.weights_) + (1 - self.hedge_) * stack
        blend = np.einsum("nm,m->n", P, self.coef_)
        if (gaps := np.isnan(blend)).any():
            blend[gaps] = np.einsum("nm,m->n", self._filled(P[gaps]), self.coef_)
        blend += self.intercept_
        return not_negative(blend, P) if self.not_negative_ else blend

    def _proba(self, P: Array) -> Array:
        return self._blend(P)


def _shared_level(P: Array, stack: Array, y: Array, weights: Array) -> float | None:
    """Return the quantile of the target that the members agree on, if the stack would leave it."""
    totals = weights @ ~np.isnan(P)
    if not totals.any():
        return None
    for side in 1, -1:
        shares = (weights @ (side * (P - y[:, None]) > 0))[totals > 0] / totals[totals > 0]
        of_mean = np.average(side * (np.nanmean(P, axis=1) - y) > 0, weights=weights)
        moved = shares.mean() - np.average(side * (stack - y) > 0, weights=weights)
        agree = shares.min() > 0.65 and np.ptp(shares) < 0.2
        # The mean of quantiles is near that quantile. That of members who are just off is beyond
        # nearly every target, or beyond most of those that each member misses by its own noise.
        just_off = of_mean > 0.995 or 1 - of_mean < (1 - shares.mean()) / 3
        if agree and not just_off and moved > 0.15 + 1 / np.sqrt(weights.sum()):
            return float(of_mean if side == 1 else 1 - of_mean)
    return None
