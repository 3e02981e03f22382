"""A weighted mean of the members' values, with the weights of least loss."""

import numpy as np
from scipy.optimize import nnls

from kfc_core import Array, BaseCombiner
from kfc_core.numerics import average_present, simplex_least_squares

#: Reweighting stops once a step gains less than this share of the pinball loss.
_TOLERANCE, _MOST_STEPS = 1e-7, 200
#: No residual counts as smaller than this share of the mean one, so that the weights stay finite.
_LEAST_RESIDUAL = 1e-4


class WeightedMeanCombiner(BaseCombiner):
    """Weight the members so that the loss is least.

    Parameters
    ----------
    constraint : {"convex", "non_negative", None}, default="convex"
        Convex weights are non-negative and sum to 1, so without an intercept the answer stays
        between the members, and those that are present share the weight of an absent one. None
        leaves the weights free.
    fit_intercept : bool, default=False
        Whether to learn a constant too.
    loss : {"squared_error", "absolute_error", "quantile"}, default="squared_error"
        Choose the one that the members were fitted for: the mean, the median or a quantile.
    quantile : float in (0, 1), optional
        The level, which ``loss="quantile"`` needs.

    Attributes
    ----------
    weights_ : array of shape (members,)
        The members' weights.
    intercept_ : float
        The constant; 0 without ``fit_intercept``.

    See Also
    --------
    SuperLearnerCombiner : Convex weights for classification too.

    References
    ----------
    Breiman (1996). Stacked regressions. Machine Learning 24, 49-64.

    Examples
    --------
    >>> from kfc_stacking import WeightedMeanCombiner
    >>> WeightedMeanCombiner().fit([[0, 4], [4, 0], [2, 6]], [1, 3, 3]).weights_.round(6)
    array([0.75, 0.25])
    """

    reads = "values"

    def __init__(
        self,
        constraint: str | None = "convex",
        fit_intercept: bool = False,
        loss: str = "squared_error",
        quantile: float | None = None,
    ) -> None:
        self.constraint = constraint
        self.fit_intercept = fit_intercept
        self.loss = loss
        self.quantile = quantile

    @property
    def handles_absent(self) -> bool:  # type: ignore[override]
        return self.constraint == "convex" and not self.fit_intercept

    @property
    def _level(self) -> float:
        if (self.loss == "quantile") == (self.quantile is None):
            raise ValueError("Give loss='quantile' and a level, such as quantile=0.9, together.")
        return 0.5 if self.quantile is None else self.quantile

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        level = self._level
        self._least_squares(P, y, sample_weight)
        if self.loss == "squared_error":
            return
        # The parabola through the pinball loss at a residual of size a is (r + (2q - 1)·a)² / 4a,
        # up to a constant. It lies above the loss, so its least squares lower the loss too.
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        before = np.inf
        for _ in range(_MOST_STEPS):
            residuals = y - self.combine(P)
            loss = np.average(_pinball(residuals, level), weights=weights)
            if not 0 < loss < before * (1 - _TOLERANCE):
                break
            sizes, before = np.maximum(np.abs(residuals), _LEAST_RESIDUAL * loss), loss
            self._least_squares(P, y + (2 * level - 1) * sizes, weights * (loss / sizes))

    def _least_squares(self, P: Array, y: Array, sample_weight: Array | None) -> None:
        centres, centre = np.zeros(P.shape[1]), 0.0
        if self.fit_intercept:
            centres = np.average(P, axis=0, weights=sample_weight)
            centre = np.average(y, weights=sample_weight)
            P, y = P - centres, y - centre
        if self.constraint == "convex":
            self.weights_ = simplex_least_squares(P, y, sample_weight)
        else:
            if sample_weight is not None:
                P, y = P * np.sqrt(sample_weight)[:, None], y * np.sqrt(sample_weight)
            self.weights_ = (np.linalg.lstsq if self.constraint is None else nnls)(P, y)[0]
        self.intercept_ = float(centre - centres @ self.weights_)

    def _summary_losses(self, P: Array, y: Array) -> Array:
        residuals = y[:, None] - P
        if self.loss == "quantile":
            return _pinball(residuals, self._level)
        return np.abs(residuals) if self.loss == "absolute_error" else residuals**2

    @property
    def used_members(self) -> Array:
        """A mask of the members that an ensemble must run at predict."""
        return self.weights_ != 0

    def combine(self, P: Array) -> Array:
        return average_present(P, self.weights_) + self.intercept_


def _pinball(residuals: Array, level: float) -> Array:
    return np.maximum(level * residuals, (level - 1) * residuals)
