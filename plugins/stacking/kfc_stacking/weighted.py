"""A weighted mean of the members' values, with weights from least squares."""

import numpy as np
from scipy.optimize import nnls

from kfc_core import Array, BaseCombiner
from kfc_core.numerics import simplex_least_squares


class WeightedMeanCombiner(BaseCombiner):
    """Weight the members so that the squared error is least.

    Parameters
    ----------
    constraint : {"convex", "non_negative", None}, default="convex"
        Convex weights are non-negative and sum to 1, so without an intercept the answer stays
        between the members. None leaves the weights free.
    fit_intercept : bool, default=False
        Whether to learn a constant too.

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

    def __init__(self, constraint: str | None = "convex", fit_intercept: bool = False) -> None:
        self.constraint = constraint
        self.fit_intercept = fit_intercept

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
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

    @property
    def used_members(self) -> Array:
        """A mask of the members that an ensemble must run at predict."""
        return self.weights_ != 0

    def combine(self, P: Array) -> Array:
        return np.einsum("nm,m->n", P, self.weights_) + self.intercept_
