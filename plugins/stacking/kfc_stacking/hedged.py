"""A linear stack, hedged with convex weights."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from kfc_core import Array, encode_votes
from kfc_core.numerics import (
    average_present,
    effective_rows,
    fill_absent,
    simplex_least_squares,
    simplex_minimum,
)
from kfc_stacking.blending import BlendingCombiner, blend_of, not_negative
from kfc_stacking.penalised import ErrorMoments, LogisticStack, linear_stack
from kfc_stacking.weighted import WeightedMeanCombiner

#: With so many rows, the convex weights and the stack count the same.
_HALF_ROWS = 100
#: The share of the members' own skill, beside the convex weights, in what stands in for absent
#: probabilities. Without it, a bold member of little weight would often answer alone.
_SKILL_SHARE = 0.25
#: The rows that it takes to tell a member that is mostly absent from the others.
_PRIOR_ROWS = 10
#: Members look like quantiles if each is beyond more than this share of the targets, if their
#: shares differ by less than the second number, and if the stack would move them by the third.
_LEAST_SHARE, _MOST_SPREAD, _LEAST_MOVE = 0.65, 0.2, 0.15
_KEPT_QUANTILE = (
    "The members all lie on one side of the target about equally often, as if fitted for a "
    "quantile, so hedged_stacking keeps them there. If they are just biased, give it "
    "loss='squared_error'. To state the level, use 'weighted_mean' with loss='quantile'."
)


class HedgedStackingCombiner(BlendingCombiner):
    """A stack that starts from convex weights, and leaves them as far as the rows justify.

    Convex weights are steady on few rows, but cannot correct what all members get wrong. So a stack
    is penalised for leaving them, more so for negative weights, and is then averaged with them. It
    is linear in the members' values, or logistic in their probabilities and log probabilities.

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
    stand_in_weights_ : array of shape (members,)
        For classification, the weights with which the present members stand in for an absent one.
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
        self.hedge_ = _HALF_ROWS / (_HALF_ROWS + n_rows) if self.hedge == "auto" else self.hedge
        fit_stack = self._fit_values if self.task_ == "regression" else self._fit_probabilities
        slopes = fit_stack(P, y, sample_weight)
        self.coef_ = self.hedge_ * self.weights_ + (1 - self.hedge_) * slopes

    def _fit_values(self, P: Array, y: Array, sample_weight: Array | None) -> Array:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        complete, moments = P, ErrorMoments(P, y, sample_weight)
        absences = np.zeros(P.shape[1])
        if np.isnan(moments.bias).any():  # some member is absent
            self.bias_, absences = _means_where_present(P - y[:, None], sample_weight)
            self.weights_ = simplex_least_squares(P, y, sample_weight)
            complete = self._filled(P)
            moments = ErrorMoments(complete, y, sample_weight)
        else:
            self.bias_, self.weights_ = moments.bias, simplex_minimum(moments.gram)
        slopes, intercept = linear_stack(moments, self.weights_, absences)
        level = self.loss == "auto" and _shared_level(
            P, y, weights, stack=lambda: complete @ slopes + intercept
        )
        if level:
            warnings.warn(_KEPT_QUANTILE, UserWarning, stacklevel=2)
            blend = WeightedMeanCombiner(loss="quantile", quantile=level)
            self.weights_, self.hedge_ = blend.fit(complete, y, weights).weights_, 1.0
        self.intercept_ = (1 - self.hedge_) * intercept
        self.not_negative_ = bool(y.min() >= 0)
        return slopes

    def _fit_probabilities(self, P: Array, y: Array, sample_weight: Array | None) -> Array:
        codes, size = encode_votes(y, self.classes_)[0], len(self.classes_)
        if size == 2:  # the errors for the first class mirror those for the second
            self.weights_ = simplex_least_squares(P[:, :, 1], codes, sample_weight)
        else:
            self.weights_ = simplex_least_squares(P, self._target(y), sample_weight)
        misses = 1 - P[np.arange(len(y)), :, codes]
        losses, absences = _means_where_present(misses**2, sample_weight)
        self.stand_in_weights_ = stand_in_weights(self.weights_, losses)
        complete = self._filled(P)
        self.stack_ = LogisticStack.fit(complete, codes, sample_weight, self.weights_, absences)
        log_odds = self.stack_.coef[0] + self.stack_.coef[1] / size
        return log_odds[:-1] + log_odds[-1] * self.weights_

    def _filled(self, P: Array) -> Array:
        if P.ndim == 3:
            return fill_absent(P, self.stand_in_weights_)
        return fill_absent(P - self.bias_, self.weights_) + self.bias_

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


def _means_where_present(values: Array, sample_weight: Array | None) -> tuple[Array, Array]:
    """Return each member's mean of ``values``, (rows, members), and its share of absences.

    A mean of a few rows is mostly noise, so it leans on that of all members.
    """
    weights = np.ones(len(values)) if sample_weight is None else sample_weight
    present = ~np.isnan(values)
    totals, sums = weights @ present, weights @ np.where(present, values, 0)
    absences = np.maximum(1 - totals / weights.sum(), 0)
    prior = _PRIOR_ROWS * absences
    return (sums + prior * sums.sum() / totals.sum()) / (totals + prior), absences


def stand_in_weights(convex: Array, losses: Array) -> Array:
    """Mix the convex weights with others that fall with the square of each member's own loss."""
    skill = ((losses.min() + 1e-12) / (losses + 1e-12)) ** 2
    return (1 - _SKILL_SHARE) * convex + _SKILL_SHARE * skill / skill.sum()


def _shared_level(P: Array, y: Array, weights: Array, stack: Callable[[], Array]) -> float | None:
    """Return the quantile of the target that the members agree on, if the stack would leave it."""

    def shares(members: Array) -> Array:
        """Return how often each member that has any rows is beyond the target."""
        totals = np.einsum("n,nm->m", weights, ~np.isnan(members))
        counts = np.einsum("n,nm->m", weights, beyond(members, y[:, None]))
        return counts[totals > 0] / totals[totals > 0]

    for beyond in np.greater, np.less:
        if (shares(P[:, :1]) <= _LEAST_SHARE).any():  # mostly, the first member rules it out
            continue
        of_members = shares(P)
        if of_members.min() <= _LEAST_SHARE or np.ptp(of_members) >= _MOST_SPREAD:
            continue
        mean = average_present(P, np.full(P.shape[1], 1 / P.shape[1]))
        of_mean, of_stack = shares(np.column_stack([mean, stack()]))
        # The mean of quantiles is near that quantile. That of members who are just off is beyond
        # nearly every target, or beyond most of those that each member misses by its own noise.
        just_off = of_mean > 0.995 or 1 - of_mean < (1 - of_members.mean()) / 3
        if not just_off and of_members.mean() - of_stack > _LEAST_MOVE + weights.sum() ** -0.5:
            return float(of_mean if beyond is np.greater else 1 - of_mean)
    return None
