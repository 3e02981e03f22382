"""The kernels of a Newton step in each cluster, with the arrays that they fill."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import kernels


def newton_sums(
    V: Array, labels: Array, features: Array, residuals: Array, hessian: Array
) -> Array:
    """Return each cluster's centred system; see `kernels.cluster_sums`."""
    n_clusters, n_slopes = features.shape
    sums = np.empty((n_clusters, len(residuals), n_slopes + 2, n_slopes + 1))
    kernels.cluster_sums(V, labels, features, residuals, hessian, sums)
    return sums


def newton_step(
    sums: Array, penalties: Array, signs: Array | None = None
) -> tuple[Array, float, float]:
    """Return the step, (clusters, terms, outputs), its gain and its degrees of freedom."""
    n_clusters, n_outputs, _, n_terms = sums.shape
    if signs is None:
        signs = np.zeros((n_clusters, n_terms - 1), dtype=np.float32)
    step = np.empty((n_clusters, n_terms, n_outputs))
    gain, degrees = kernels.solve_clusters(sums, penalties, signs, step)
    return step, gain, degrees


def solve(
    V: Array, labels: Array, features: Array, residuals: Array, hessian: Array, penalties: Array
) -> Array:
    """Return each cluster's ridge regression, (clusters, terms, outputs)."""
    return newton_step(newton_sums(V, labels, features, residuals, hessian), penalties)[0]


def cluster_change(V: Array, labels: Array, features: Array, coefficients: Array) -> Array:
    """Return the linear model of each row's cluster, (outputs, rows), for float32 coefficients."""
    change = np.empty((coefficients.shape[2], V.shape[1]), dtype=np.float32)
    kernels.cluster_change(V, labels, features, coefficients, change)
    return change
