"""A linear meta-model that is safe on members that nearly agree."""

from typing import Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kfc_core import Array, Estimator, Rows, atomic_fit, check_sample_weight
from kfc_core.numerics import simplex_least_squares

#: Huber's threshold in mean absolute residuals: two standard deviations of a normal error.
_THRESHOLD = 2.5
#: The prior variance of a slope around the convex weight.
SLOPE_VARIANCE = 0.2


class RobustStack(RegressorMixin, Estimator):
    """A Huber regression on the members' values, with slopes shrunk toward their convex weights.

    Least squares gives members that nearly agree large slopes of opposite signs, and lets one
    outlier tilt them all. Here the threshold and the ridge follow the residuals, so units do not
    matter, and an exact linear relation is still found.

    Attributes
    ----------
    coef_ : array of shape (members,)
        The slopes.
    intercept_ : float
        The constant.
    convex_weights_ : array of shape (members,)
        The non-negative weights, summing to 1, with the least squared error.

    See Also
    --------
    StackingRegressorCombiner : Has this as its default meta-model.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_stacking import RobustStack
    >>> P = np.random.default_rng(0).normal(size=(50, 2))
    >>> RobustStack().fit(P, P @ [2, -1] + 3).coef_.round(6)
    array([ 2., -1.])
    """

    @atomic_fit
    def fit(self, X: Rows, y: Rows, sample_weight: Rows = None) -> Self:
        """Fit on the members' values, of shape (rows, members)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        weights = check_sample_weight(sample_weight, len(y))
        weights = np.ones(len(y)) if weights is None else weights
        self.convex_weights_ = simplex_least_squares(X, y, weights)
        slopes, self.intercept_ = _huber_ridge(X, y - X @ self.convex_weights_, weights)
        self.coef_ = self.convex_weights_ + slopes
        return self

    def predict(self, X: Rows) -> Array:
        """Return one value per row."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return np.einsum("nm,m->n", X, self.coef_) + self.intercept_


def _huber_ridge(P: Array, y: Array, weights: Array) -> tuple[Array, float]:
    """Return slopes and intercept under Huber's loss and a ridge, by reweighted least squares.

    scikit-learn's ``HuberRegressor`` takes a fixed ridge, which depends on the units.
    """
    centres = np.average(P, axis=0, weights=weights)
    table = np.vstack([(P - centres).T, np.ones(len(y))])
    solution = np.append(np.zeros(P.shape[1]), np.average(y, weights=weights))
    slopes = np.arange(P.shape[1])
    for _ in range(8):
        errors = np.abs(y - solution @ table)
        if not (limit := _THRESHOLD * np.average(errors, weights=weights)):
            break
        huber_weights = weights * limit / np.maximum(errors, limit)
        weighted = table * huber_weights
        gram = weighted @ table.T
        # The floor keeps the slopes determined where the members outnumber the rows.
        floor = 1e-7 * gram[slopes, slopes]
        noise = np.average(errors**2, weights=huber_weights)
        gram[slopes, slopes] += noise / SLOPE_VARIANCE + floor
        scale = np.sqrt(np.maximum(np.diag(gram), np.finfo(float).tiny))
        solution = np.linalg.lstsq(gram / scale / scale[:, None], weighted @ y / scale)[0] / scale
    return solution[:-1], float(solution[-1] - centres @ solution[:-1])
