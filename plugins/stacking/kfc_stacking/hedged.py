"""A linear stack, hedged with convex weights."""

from typing import Any

import numpy as np

from kfc_core import Array, encode_votes
from kfc_core.numerics import simplex_least_squares
from kfc_stacking.blending import BlendingCombiner, blend_of
from kfc_stacking.penalised import LogisticStack, linear_stack

#: With so many rows, the convex weights and the stack count the same.
_EVEN_ROWS = 100


class HedgedStackingCombiner(BlendingCombiner):
    """A stack that starts from convex weights, and leaves them as far as the rows justify.

    Convex weights vary little with the sample, but cannot correct what all members get wrong, such
    as too much confidence or too narrow a range. A free stack can, and is noisy on small
    tables. So the stack here is penalised for leaving the convex weights, more so for negative
    weights, and is then averaged with them. For regression it is linear in the members' values.
    For classification it is logistic in their probabilities and log probabilities, with the same
    weights for every class, and it calibrates the members as it combines them.

    Parameters
    ----------
    hedge : "auto" or float, default="auto"
        The share of the convex weights in the answer. ``"auto"`` is 100 / (100 + rows).
    task : {"classification", "regression"}, optional
        By default that of the estimator, or else inferred from the data.

    Attributes
    ----------
    weights_ : array of shape (members,)
        The convex weights with the least squared error.
    hedge_ : float
        Their share in the answer.
    coef_ : array of shape (members,)
        Each member's weight in all. For regression the whole rule is ``P @ coef_ + intercept_``.
        For classification it is approximate: the weight of the member's log odds near even odds.
    intercept_ : float
        For regression, the constant.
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

    def __init__(self, hedge: Any = "auto", task: str | None = None) -> None:
        self.hedge = hedge
        self.task = task

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        n_rows = len(y) if sample_weight is None else sample_weight.sum()
        self.hedge_ = _EVEN_ROWS / (_EVEN_ROWS + n_rows) if self.hedge == "auto" else self.hedge
        if self.task_ == "regression":
            self.weights_, slopes, intercept = linear_stack(P, y, sample_weight)
            self.intercept_ = (1 - self.hedge_) * intercept
        else:
            codes, size = encode_votes(y, self.classes_)[0], len(self.classes_)
            if size == 2:  # the errors for the first class mirror those for the second
                self.weights_ = simplex_least_squares(P[:, :, 1], codes, sample_weight)
            else:
                truth = codes[:, None] == np.arange(size)
                self.weights_ = simplex_least_squares(P, truth, sample_weight)
            self.stack_ = LogisticStack.fit(P, codes, sample_weight, self.weights_)
            own = self.stack_.coef[0] + self.stack_.coef[1] / size
            slopes = own[:-1] + own[-1] * self.weights_
        self.coef_ = self.hedge_ * self.weights_ + (1 - self.hedge_) * slopes

    def _blend(self, P: Array) -> Array:
        if P.ndim == 2:
            return blend_of(P, self.coef_) + self.intercept_
        return self.hedge_ * blend_of(P, self.weights_) + (1 - self.hedge_) * self.stack_.shares(P)

    def _proba(self, P: Array) -> Array:
        return self._blend(P)
