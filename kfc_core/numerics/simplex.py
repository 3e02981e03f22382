"""Weights that are non-negative and sum to 1."""

import numpy as np
from scipy.optimize import nnls

from kfc_core.arrays import Array
from kfc_core.numerics.blocks import row_blocks


def average_present(P: Array, weights: Array) -> Array:
    """Average ``P``, (rows, members, ...), over the members that are not NaN.

    ``weights`` sum to 1, and are (members,) or (rows, members). Those of a row's present members
    are scaled up to 1. If they are all 0, those members count alike.
    """
    # einsum sums each row in the same order, whatever the batch; BLAS does not.
    means = np.einsum("nm...,m->n..." if weights.ndim == 1 else "nm...,nm->n...", P, weights)
    if not np.isnan(means).any():
        return means
    rows = np.flatnonzero(np.isnan(means.reshape(len(P), -1)[:, 0]))
    for block in row_blocks(len(rows), P[0].size):
        values = P[rows[block]]
        present = ~np.isnan(values.reshape(*values.shape[:2], -1)[..., 0])
        shares = present * (weights if weights.ndim == 1 else weights[rows[block]])
        unweighted = np.einsum("nm->n", shares) == 0
        shares[unweighted] = present[unweighted]
        shares /= np.einsum("nm->n", shares)[:, None]
        values[~present] = 0
        means[rows[block]] = np.einsum("nm...,nm->n...", values, shares)
    return means


def simplex_minimum(gram: Array) -> Array:
    """Return the w on the simplex that minimises wᵀ·gram·w, for a semi-definite (m, m) ``gram``.

    With gram = RᵀR, the non-negative v that minimises ‖Rv‖² + (Σv - 1)² is a multiple of that w,
    so one NNLS solve is exact. A tiny ridge makes identical members share their weight.
    """
    size = len(gram)
    diagonal = np.diag(gram)
    if not (diagonal > 0).all():
        return (diagonal <= 0) / np.count_nonzero(diagonal <= 0)
    scale = np.sqrt(diagonal / diagonal.min())  # members' errors may differ by many orders
    values, vectors = np.linalg.eigh(gram / np.outer(np.sqrt(diagonal), np.sqrt(diagonal)))
    root = np.sqrt(np.maximum(values, 0) + 1e-13)[:, None] * vectors.T
    target = np.append(np.zeros(size), 1.0)
    weights = nnls(np.vstack([root, 1 / scale]), target, maxiter=30 * size + 100)[0] / scale
    return weights / weights.sum()


def simplex_least_squares(P: Array, Y: Array, sample_weight: Array | None = None) -> Array:
    """Return the convex weights of the members, (members,), with the least squared error.

    ``P`` is (rows, members) with ``Y`` (rows,), or (rows, members, outputs) with (rows, outputs).
    """
    n_members = P.shape[1]
    gram = np.zeros((n_members, n_members))
    for rows in row_blocks(len(P), P[0].size):
        errors = np.moveaxis(P[rows], 1, 0) - Y[rows].astype(np.float64)
        if sample_weight is not None:
            errors *= np.sqrt(sample_weight[rows]).reshape(-1, *[1] * (Y.ndim - 1))
        flat = errors.reshape(n_members, -1)
        gram += flat @ flat.T
    return simplex_minimum(gram)
