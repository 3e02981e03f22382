"""Find the columns that bear on the target, where there are too many, or many are noise."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from kfc_core.arrays import Array, Rows

_FEWEST = 6
_ROUNDS = 4


def dense(X: Rows) -> Array:
    """Return a block of a table as an array."""
    return X.toarray() if sparse.issparse(X) else X


def _squared(X: Rows) -> Rows:
    return X.power(2) if sparse.issparse(X) else X * X


def _scatter(X: Rows) -> Array:
    """Return each column's sum of squares about its mean."""
    ones = np.ones(X.shape[0], dtype=X.dtype)
    squares = ones @ _squared(X)
    return np.maximum(squares - (ones @ X) ** 2 / len(ones), 1e-5 * squares) + 1e-12


def _whitened(R: Array) -> Array:
    """Return uncorrelated columns of unit variance that span the centred columns of ``R``."""
    R = R - R.mean(axis=0)
    values, vectors = np.linalg.eigh((R.T @ R).astype(np.float64) / len(R))
    keep = values > max(1e-4 * values[-1], 1e-10)
    return (R @ (vectors[:, keep] / np.sqrt(values[keep]))).astype(R.dtype)


def _interaction_chance(X: Array, r: Array) -> Array:
    """Return the chance of each column's best product with another, by a robust score test."""
    X, r = np.clip(X[:5000], -3, 3), r[:5000, None]
    pulled = X * r
    scores = (pulled.T @ X) ** 2 / ((pulled * pulled).T @ (X * X) + 1e-12)
    return np.minimum(X.shape[1] * chdtrc(1, scores.max(axis=1).astype(np.float64)), 1)


def screen(X: Rows, Y: Array, most: int) -> tuple[Array | None, float]:
    """Return the columns to keep, or None for all, and a ridge penalty that suits the others.

    Each round gives every column a score test, for a straight effect, a bent one and a product,
    against what the kept columns leave unexplained, and keeps those that pass Benjamini and
    Hochberg's rule. The penalty is the ratio of noise to the others' mean squared effect, by the
    method of moments.

    ``X`` is (rows, columns), dense or sparse, on a common scale; ``Y`` is (rows, outputs).
    """
    n_rows, n_columns = X.shape
    # A few noise columns do little harm, and on few rows the tests would miss weak effects.
    tolerated = np.clip(4500 / n_rows, 6, 15)
    if n_columns < tolerated + _FEWEST:
        return None, 1.0
    bases = [X] if sparse.issparse(X) else [X, np.minimum(X * X, 9)]
    scatters = [_scatter(basis) for basis in bases]
    useful = scatters[0] > 1e-9
    kept = np.zeros(n_columns, dtype=bool)
    residual = Y
    for step in range(_ROUNDS + 1):
        R = _whitened(residual)
        scores = [((B.T @ R) ** 2).sum(axis=1) / s for B, s in zip(bases, scatters, strict=True)]
        degrees = max(R.shape[1], 1)
        best = np.max(scores, axis=0).astype(np.float64)
        chance = 1 - (1 - chdtrc(degrees, best)) ** len(bases)
        if step == 0 and n_columns <= most and 2 * (chance[useful] > 0.5).sum() < tolerated:
            return None, 1.0
        if n_columns <= most and R.shape[1]:
            chance = np.minimum(chance, 2 * _interaction_chance(X, R[:, -1]))
        order = np.lexsort((-best, chance))
        order = order[(useful & ~kept)[order]]
        passing = chance[order] <= 0.1 * np.arange(1, len(order) + 1) / max(len(order), 1)
        count = np.flatnonzero(passing).max(initial=-1) + 1
        # Taking a part each round lets later rounds pass over near copies of what is kept.
        count = min(count, min(most, n_rows // 2) // _ROUNDS)
        if step == _ROUNDS or not count:
            break
        kept[order[:count]] = True
        design = np.column_stack([np.ones(n_rows), *(dense(B[:, kept]) for B in bases)])
        residual = Y - design @ np.linalg.solve(
            design.T @ design + np.eye(design.shape[1]), design.T @ Y
        )
        residual = residual.astype(Y.dtype)
    kept[order[: max(_FEWEST - kept.sum(), 0)]] = True
    others = useful & ~kept
    excess = (scores[0][others] / degrees - 1).sum()
    penalty = scatters[0][others].sum() / max(excess, 1e-3)
    return np.flatnonzero(kept), float(np.clip(penalty, 1, 1e7))
