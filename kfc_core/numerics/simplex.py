"""Weights that are non-negative and sum to 1."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import nnls

from kfc_core.arrays import Array
from kfc_core.numerics.blocks import row_blocks

#: The fit around absent members ends once a step promises less than this share of the loss, on as
#: many rows as the rarest member has.
_TOLERANCE, _MOST_STEPS = 2e-3, 20
#: Partial steps keep every weight above 0, so that a row without the best has a second best.
_STEP = 0.6
#: Where the present members have less weight than this, the blend is too far from linear in it.
_LEAST_TOTAL = 0.1
#: A member's absences count as up to so many rows of an ordinary error, or luck on a few rows would
#: give it the whole blend.
_PRIOR_ROWS = 5
#: The cells of a block, which then stays in the cache with the arrays that are made from it.
_BLOCK_CELLS = 2**16


def average_present(P: Array, weights: Array) -> Array:
    """Average ``P``, (rows, members, ...), over the members that are not NaN.

    ``weights`` sum to 1, and are (members,) or (rows, members). Those of a row's present members
    are scaled up to 1. If they are all 0, those members count alike.
    """
    # einsum sums each row in the same order, whatever the batch; BLAS does not.
    means = np.einsum("nm...,m->n..." if weights.ndim == 1 else "nm...,nm->n...", P, weights)
    if not np.isnan(means.min()):
        return means
    incomplete = np.flatnonzero(_absent(means[:, None]))
    for block in row_blocks(len(incomplete), P[0].size):
        rows = incomplete[block]
        by_row = weights if weights.ndim == 1 else weights[rows]
        means[rows] = _zero_and_average(P.take(rows, axis=0), by_row)
    return means


def fill_absent(P: Array, weights: Array | None = None) -> Array:
    """Return ``P``, (rows, members, ...), with the row's `average_present` for each NaN.

    The members count alike by default. Without a NaN, ``P`` itself comes back.
    """
    if not np.isnan(P.min()):
        return P
    weights = np.full(P.shape[1], 1 / P.shape[1]) if weights is None else weights
    filled = np.array(P, np.result_type(P, weights), order="C")
    for rows in row_blocks(len(P), P[0].size, _BLOCK_CELLS):
        block = filled[rows]
        if (gaps := np.isnan(block)).any():
            # numpy is slow to broadcast along a short axis, so the averages are repeated.
            averages = _zero_and_average(block, weights)[:, None].repeat(P.shape[1], axis=1)
            averages *= gaps
            block += averages
    return filled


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
    gram = np.zeros((P.shape[1], P.shape[1]))
    for errors in _error_blocks(P, Y, sample_weight):
        flat = errors.reshape(len(gram), -1)
        gram += flat @ flat.T
        if np.isnan(gram.trace()):
            return _around_absent(P, Y, sample_weight)
    return simplex_minimum(gram)


def _error_blocks(P: Array, Y: Array, sample_weight: Array | None) -> Iterator[Array]:
    """Yield the errors times the root of their weight, as (members, outputs, some rows)."""
    for rows in row_blocks(len(P), P[0].size, _BLOCK_CELLS):
        errors = np.subtract(np.moveaxis(P[rows], 0, -1), Y[rows].T, order="C", dtype=np.float64)
        if sample_weight is not None:
            errors *= np.sqrt(sample_weight[rows])
        yield errors.reshape(len(errors), -1, errors.shape[-1])


def _around_absent(P: Array, Y: Array, sample_weight: Array | None) -> Array:
    """Lower the squared error of `average_present` by damped Gauss-Newton steps on the simplex."""
    counts = np.ones(len(P)) if sample_weight is None else sample_weight
    totals = counts @ ~_absent(P)
    seen, blocks, squares = totals > 0, [], np.zeros(len(totals))
    for errors in _error_blocks(P, Y, sample_weight):
        present = ~np.isnan(errors[:, 0])
        blocks.append((_zero_nans(errors), present))
        squares += np.einsum("mcn,mcn->m", errors, errors)

    typical = np.median(squares[seen] / totals[seen]) * counts[counts > 0].mean()
    priors = _PRIOR_ROWS * typical * (1 - totals / counts.sum())
    # Some of the start remains, so it must give a wild member next to nothing.
    weights = totals / (squares + priors + 1e-12 * np.min(squares[squares > 0], initial=1))
    weights /= weights.sum()
    for _ in range(_MOST_STEPS):
        gram = np.diag(priors)
        for errors, present in blocks:
            gram += _linearised_gram(errors, present, weights)
        best = np.zeros(len(weights))
        best[seen] = simplex_minimum(gram[np.ix_(seen, seen)])
        loss, least = weights @ gram @ weights, best @ gram @ best
        weights += _STEP * (best - weights)
        if loss - least <= _TOLERANCE * loss * totals[seen].min() / totals.max():
            break
    return weights


def _linearised_gram(errors: Array, present: Array, weights: Array) -> Array:
    """Return the Gram matrix of errors whose plain weighted sum is, near ``weights``, the blend's.

    A member pulls the blend toward itself by its weight over that of the row's present members. An
    absent one leaves it as it is, and so neither helps nor harms there.
    """
    pulls = present.astype(np.float64)
    totals = weights @ pulls
    blend = np.einsum("m,mcn->cn", weights, errors) / np.maximum(totals, np.finfo(float).tiny)
    pulls /= np.maximum(totals, _LEAST_TOTAL)
    linearised = errors - blend
    linearised *= pulls[:, None]
    linearised += blend
    flat = linearised.reshape(len(weights), -1)
    return flat @ flat.T


def _zero_and_average(values: Array, weights: Array) -> Array:
    """Return the average of each row's present members, and leave 0 in place of the others."""
    present = ~_absent(values)
    shares = present * weights
    unweighted = np.einsum("nm->n", shares) == 0
    shares[unweighted] = present[unweighted]
    shares /= np.einsum("nm->n", shares)[:, None]
    return np.einsum("nm...,nm->n...", _zero_nans(values), shares)


def _absent(P: Array) -> Array:
    """Return which members are NaN, (rows, members)."""
    return np.isnan(P.reshape(*P.shape[:2], -1)[..., 0])


def _zero_nans(values: Array) -> Array:
    """Set NaN to 0 in place. Clearing its bits takes no branch, and a fifth of a mask's time."""
    bits = values.view(f"i{values.itemsize}")
    bits *= ~np.isnan(values)
    return values
