"""Weights that are non-negative and sum to 1."""

import numpy as np
from scipy.optimize import nnls

from kfc_core.arrays import Array
from kfc_core.numerics.blocks import row_blocks

#: Weights that are fitted around absent members have settled once they move by less than this.
_SETTLED, _MOST_ROUNDS = 1e-3, 20


def average_present(P: Array, weights: Array) -> Array:
    """Average ``P``, (rows, members, ...), over the members that are not NaN.

    ``weights`` sum to 1, and are (members,) or (rows, members). Those of a row's present members
    are scaled up to 1. If they are all 0, those members count alike.
    """
    # einsum sums each row in the same order, whatever the batch; BLAS does not.
    means = np.einsum("nm...,m->n..." if weights.ndim == 1 else "nm...,nm->n...", P, weights)
    if not np.isnan(means.min()):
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


def fill_absent(P: Array, weights: Array | None = None) -> Array:
    """Return ``P``, (rows, members, ...), with the row's `average_present` for each NaN.

    The members count alike by default. Without a NaN, ``P`` itself comes back.
    """
    if not np.isnan(P.min()):
        return P
    weights = np.full(P.shape[1], 1 / P.shape[1]) if weights is None else weights
    return np.where(np.isnan(P), average_present(P, weights)[:, None], P)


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
    A member may be NaN: the weights are then those for `average_present`.
    """
    n_members = P.shape[1]
    gram = np.zeros((n_members, n_members))
    for rows in row_blocks(len(P), P[0].size):
        errors = np.subtract(np.moveaxis(P[rows], 1, 0), Y[rows].astype(np.float64), order="C")
        if sample_weight is not None:
            errors *= np.sqrt(sample_weight[rows]).reshape(-1, *[1] * (Y.ndim - 1))
        flat = errors.reshape(n_members, -1)
        gram += flat @ flat.T
    if np.isnan(gram).any() and np.isnan(P).any():
        return _around_absent(P, Y, sample_weight)
    return simplex_minimum(gram)


def _around_absent(P: Array, Y: Array, sample_weight: Array | None) -> Array:
    """Let each absent member say what the others' blend does, and refit until the weights settle.

    It then neither helps nor harms on those rows, and is judged where it is present.
    """
    present = ~np.isnan(P.reshape(*P.shape[:2], -1)[..., 0])
    seen = present.any(axis=0) if sample_weight is None else sample_weight @ present > 0
    weights = seen / seen.sum()
    # A member's error is then its own where it is present, and elsewhere the blend's.
    errors = P[:, seen].reshape(len(P), seen.sum(), -1) - Y.reshape(len(P), 1, -1).astype(float)
    present = present[:, seen]
    errors[~present] = 0
    if sample_weight is not None:
        errors *= np.sqrt(sample_weight)[:, None, None]
    own = np.tensordot(errors, errors, axes=((0, 2), (0, 2)))
    absent = 1.0 - present
    for _ in range(_MOST_ROUNDS):
        before = weights.copy()
        shares = np.maximum(present @ before[seen], 1e-300)
        blend = np.einsum("nmc,m->nc", errors, before[seen]) / shares[:, None]
        mixed = np.einsum("nmc,nc->nm", errors, blend).T @ absent
        both = absent.T @ (absent * np.einsum("nc,nc->n", blend, blend)[:, None])
        weights[seen] = simplex_minimum(own + mixed + mixed.T + both)
        # Half steps keep every weight above 0, so that a row without the best has a second best.
        weights = (weights + before) / 2
        if np.abs(weights - before).max() < _SETTLED:
            break
    return weights
