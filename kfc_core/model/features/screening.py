"""Reduce a wide table to its principal components and the columns that bear on the target."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc
from sklearn.utils.extmath import randomized_svd

from kfc_core.arrays import Array, Rows
from kfc_core.model import settings
from kfc_core.model.features.categories import has_indicators
from kfc_core.model.features.curves import Projection
from kfc_core.model.features.scaler import Scaler
from kfc_core.numerics.blocks import dense, spread_rows

#: Columns are kept in this many rounds, so that later rounds pass over near copies of those kept.
_ROUNDS = 4
#: The expected share of noise among the kept columns.
_FALSE_DISCOVERIES = 0.1
#: The best this many columns are kept, whatever the tests say.
_FEWEST = 6
#: The cells of a table from which its components and its screening are learned.
_CELLS = 10**7


def learn_projection(X: Rows, n_levels: Array, signs: Array) -> Projection:
    """Return a wide table's scaler and components."""
    sample = X[spread_rows(X.shape[0], _most_rows(X))]
    scaler = Scaler.learn(X if sparse.issparse(X) else sample)
    scaler.factor[unscreened(n_levels, signs)] = 0
    scaled = scaler(sample).astype(np.float32)
    loadings = randomized_svd(scaled, settings.COMPONENTS, n_iter=2, random_state=0)[2].T
    return Projection(scaler, loadings)


def unscreened(n_levels: Array, signs: Array) -> Array:
    """Return whether each column is always kept, and has no part in the components.

    Codes are no amounts, and a constraint must see every path from its column.
    """
    categories = n_levels > 0
    if categories.sum() > settings.WIDE_TABLE // 2:
        # Too many to keep: a line and a parabola in the codes cover most of a few levels.
        categories &= ~np.vectorize(has_indicators)(n_levels)
    return categories | (signs != 0)


def choose_columns(
    X: Rows, projection: Projection, always: Array, Y: Array | None, train: Array
) -> tuple[Array, float]:
    """Return the columns and components for a member's rungs, and the penalty of `screen`.

    ``Y`` is (outputs, training rows). Without it there is no screening.
    """
    n_rows, width = X.shape
    n_components = projection.loadings.shape[1]
    chosen = np.append(always, np.full(n_components, Y is None))
    if sparse.issparse(X):  # beside many indicators, the scale of a full column would hide it
        full = np.flatnonzero(np.bincount(X.indices, minlength=width) > n_rows / 2)
        chosen[full[:n_components]] = True
    if Y is None:
        return np.flatnonzero(chosen), 0.0
    rows = spread_rows(len(train), _most_rows(X))
    scaled = projection.scaler(X[train[rows]]).astype(np.float32)
    target = Y[:, rows].T.astype(np.float32)
    kept, penalty = screen(scaled, target, settings.WIDE_TABLE - n_components)
    components = scaled @ projection.loadings
    components = (components - components.mean(axis=0)) / (components.std(axis=0) + 1e-12)
    chosen[kept] = chosen[width + screen(components, target, n_components)[0]] = True
    return np.flatnonzero(chosen), penalty


def _most_rows(X: Rows) -> int:
    return int(np.clip(_CELLS // (1 if sparse.issparse(X) else X.shape[1]), 2000, 100_000))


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
