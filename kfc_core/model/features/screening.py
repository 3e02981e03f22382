"""Find the columns of a wide table that bear on the target."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from kfc_core.arrays import Array, Rows
from kfc_core.numerics.blocks import dense

#: Columns are kept in this many rounds, so that later rounds pass over near copies of those kept.
_ROUNDS = 4
#: The expected share of noise among the kept columns.
_FALSE_DISCOVERIES = 0.1
#: The best this many columns are kept, whatever the tests say.
_FEWEST = 6


def _scatter(X: Rows) -> Array:
    """Return each column's sum of squares about its mean."""
    ones = np.ones(X.shape[0], dtype=X.dtype)
    squares = ones @ (X.power(2) if sparse.issparse(X) else X * X)
    return np.maximum(squares - (ones @ X) ** 2 / len(ones), 1e-5 * squares) + 1e-12


def _whitened(R: Array) -> Array:
    """Return uncorrelated columns of unit variance that span the centred columns of ``R``."""
    R = R - R.mean(axis=0)
    values, vectors = np.linalg.eigh((R.T @ R).astype(np.float64) / len(R))
    keep = values > max(1e-4 * values[-1], 1e-10)
    return (R @ (vectors[:, keep] / np.sqrt(values[keep]))).astype(R.dtype)


def screen(X: Rows, Y: Array, most: int) -> tuple[Array, float]:
    """Return up to ``most`` columns to keep, and a ridge penalty that suits the others, in rows.

    Each round gives every column a score test, for a straight effect and a curved one, against
    what the kept columns leave unexplained, and keeps those that pass Benjamini and Hochberg's
    rule. The penalty is the ratio of noise to the others' mean squared effect, by the method of
    moments.

    ``X`` is (rows, columns), dense or sparse, on a common scale; ``Y`` is (rows, outputs).
    """
    n_rows, n_columns = X.shape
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
        order = np.argsort(-best, kind="stable")
        order = order[(useful & ~kept)[order]]
        chance = 1 - (1 - chdtrc(degrees, best[order])) ** len(bases)
        passing = chance * len(order) <= _FALSE_DISCOVERIES * np.arange(1, len(order) + 1)
        count = min(np.flatnonzero(passing).max(initial=-1) + 1, min(most, n_rows // 2) // _ROUNDS)
        if step == _ROUNDS or not count:
            break
        kept[order[:count]] = True
        design = np.column_stack([np.ones(n_rows), *(dense(B[:, kept]) for B in bases)])
        ridge = design.T @ design + np.eye(design.shape[1])
        residual = (Y - design @ np.linalg.solve(ridge, design.T @ Y)).astype(Y.dtype)
    kept[order[: max(_FEWEST - kept.sum(), 0)]] = True
    others = useful & ~kept
    excess = (scores[0][others] / degrees - 1).sum()
    penalty = scatters[0][others].sum() / max(excess, 1e-3)
    return np.flatnonzero(kept), float(np.clip(penalty, 1, 1e7))
