"""Weighted kernel density estimates, normalised in every dimension."""

import functools
import numbers
from collections.abc import Callable

import numpy as np
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.special import gammaln, logsumexp
from sklearn.utils import check_array

from kfc_core import Array, Rows
from kfc_core.numerics import gaussian_sums, row_blocks

#: ln K(u) for the kernels without a bound, and K(u) on [0, 1) for those that are 0 beyond.
_UNBOUNDED: dict[str, Callable[[Array], Array]] = {
    "gaussian": lambda u: -0.5 * u**2,
    "exponential": np.negative,
}
_BOUNDED: dict[str, Callable[[Array], Array]] = {
    "tophat": np.ones_like,
    "epanechnikov": lambda u: 1 - u**2,
    "linear": lambda u: 1 - u,
    "cosine": lambda u: np.cos(np.pi / 2 * u),
}


def check_kernel(bandwidth: float, kernel: str = "gaussian") -> None:
    """Refuse a bandwidth that is not positive, and an unknown kernel."""
    if not (isinstance(bandwidth, numbers.Real) and 0 < bandwidth < np.inf):
        raise ValueError(f"bandwidth must be a positive number, got {bandwidth!r}.")
    if kernel not in (kernels := [*_UNBOUNDED, *_BOUNDED]):
        raise ValueError(f"Unknown kernel {kernel!r}. Use one of {kernels}.")


def as_points(X: Rows) -> Array:
    """Return finite float64 points of shape (rows, d); a 1-D input is one column."""
    if np.ndim(X) == 0:
        raise ValueError(f"X must be array-like, with one entry per row, got the scalar {X!r}.")
    points = check_array(X, dtype=np.float64, ensure_2d=False, input_name="X")
    return points.reshape(len(points), -1)


@functools.cache
def _log_volume(kernel: str, d: int) -> float:
    """Return ln Z, where Z = (the unit sphere's area) · ∫ K(u)·u^(d-1) du."""
    if kernel == "gaussian":
        return d / 2 * np.log(2 * np.pi)
    area = np.log(2) + d / 2 * np.log(np.pi) - gammaln(d / 2)
    if kernel == "exponential":
        return area + gammaln(d)
    moment = quad(_BOUNDED[kernel], 0, 1, weight="alg", wvar=(d - 1, 0))[0]
    return area + np.log(moment)


class Density:
    """The density Σ_i w_i·K(‖x - point_i‖/h) / (Z·h^d), for weights that are scaled to sum to 1."""

    def __init__(self, points: Array, weights: Array, bandwidth: float, kernel: str) -> None:
        self.points, self.weights = points[weights > 0], weights[weights > 0] / weights.sum()
        self.bandwidth, self.kernel = bandwidth, kernel

    @property
    def log_scale(self) -> float:
        """ln(Z·h^d)."""
        d = self.points.shape[1]
        return _log_volume(self.kernel, d) + d * np.log(self.bandwidth)

    def score_samples(self, X: Rows) -> Array:
        """Return the log density at each row, as scikit-learn's ``KernelDensity`` does."""
        queries = as_points(X)
        if queries.shape[1] != self.points.shape[1]:
            raise ValueError(
                f"X has {queries.shape[1]} columns, but the density has {self.points.shape[1]}."
            )
        return self.log_density(queries)

    def log_density(self, queries: Array, least: float = 0.0) -> Array:
        """Return the log density at checked points. Densities below ``least`` may be inexact."""
        if self.kernel != "gaussian":
            return self._log_sums(queries) - self.log_scale
        sums = gaussian_sums(queries, self.points, self.weights, 0.5 / self.bandwidth**2)
        logs, far = np.log(np.maximum(sums, 1e-250)), sums <= 1e-250
        if not least or np.log(1e-250 / least) > self.log_scale:
            logs[far] = self._log_sums(queries[far])
        return logs - self.log_scale

    def _log_sums(self, queries: Array) -> Array:
        logs = np.empty(len(queries))
        for rows in row_blocks(len(queries), len(self.points)):
            u = cdist(queries[rows], self.points) / self.bandwidth
            if self.kernel in _UNBOUNDED:
                logs[rows] = logsumexp(_UNBOUNDED[self.kernel](u) + np.log(self.weights), axis=1)
                continue
            with np.errstate(divide="ignore"):
                logs[rows] = np.log(np.where(u < 1, _BOUNDED[self.kernel](u), 0) @ self.weights)
        return logs
