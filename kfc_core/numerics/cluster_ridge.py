"""Ridge regression in thousands of clusters at once, by batched matrix products."""

from collections.abc import Iterator

import numpy as np

from kfc_core.arrays import Array


def cluster_batches(labels: Array, count: int, width: int) -> Iterator[tuple[Array, Array, Array]]:
    """Group clusters of like size. Yield their numbers (b,), their rows (b, m), and which are real.

    A cluster with fewer than m rows repeats its last. ``width`` is the cells that a row will cost.
    """
    sizes = np.bincount(labels, minlength=count)
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort
    starts = np.cumsum(sizes) - sizes
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    falling = -sizes[ranked]
    first = 0
    while first < len(ranked):
        longest = -int(falling[first])
        alike = int(np.searchsorted(falling, -0.7 * longest, side="right")) - first
        few, most = (cells // (longest * width) for cells in (2**13, 2**17))
        batch = ranked[first : first + max(1, min(max(alike, few), most))]
        first += len(batch)
        place, last = np.arange(longest), sizes[batch, None] - 1
        yield batch, order.take(starts[batch, None] + np.minimum(place, last)), place <= last


def cluster_ridge(
    X: Array,
    pull: Array,
    weights: Array,
    labels: Array,
    count: int,
    *,
    slope_penalty: float,
    level_penalty: float = 0.0,
    floor: float = 0.02,
) -> tuple[Array, Array]:
    """Fit ``pull / weights`` in each cluster by weighted ridge regression, centred in the cluster.

    The slopes' penalty is ``slope_penalty`` times (``floor`` + the cluster's mean squared distance
    from its centre), so that tight clusters may have steep slopes.

    Parameters
    ----------
    X : (rows, columns), C-ordered, scaled to a total variance of about 1
    pull : (copies·rows, outputs); several partitions of the same rows are fitted as one
    weights, labels : (copies·rows,)

    Returns
    -------
    coefficients : (count, columns + 1, outputs), the intercept last; 0 for an empty cluster
    fitted : (copies·rows, outputs)
    """
    n_rows, width = X.shape
    coefficients = np.zeros((count, width + 1, pull.shape[1]), dtype=X.dtype)
    fitted = np.empty_like(pull)
    for batch, rows, real in cluster_batches(labels, count, width + pull.shape[1]):
        S, w = X.take(rows if len(pull) == n_rows else rows % n_rows, axis=0), weights.take(rows)
        root = np.sqrt(w)[..., None]
        target = pull.take(rows, axis=0)
        w *= real
        mass = w.sum(axis=1)[:, None, None]
        centre = w[:, None] @ S / mass
        total = real[:, None].astype(X.dtype) @ target
        level = total / (mass + level_penalty)
        S -= centre
        S *= root * real[..., None]
        target /= root
        St = S.transpose(0, 2, 1)
        dual = rows.shape[1] < width  # then the smaller system is rows by rows
        gram = S @ St if dual else St @ S
        diagonal = np.einsum("bii->bi", gram)
        spread = diagonal.sum(axis=1, keepdims=True)
        diagonal += slope_penalty * (floor + spread / mass[:, 0]) + 1e-6 * spread
        if dual:
            slopes = St @ _solve(gram, target - root * real[..., None] * total / mass)
        else:
            slopes = _solve(gram, St @ target)
        coefficients[batch, :-1] = slopes
        coefficients[batch, -1:] = level - centre @ slopes
        values = S @ slopes
        values /= root
        values += level
        fitted[rows[real]] = values[real]
    return coefficients, fitted


def _solve(gram: Array, right: Array) -> Array:
    if right.shape[2] > gram.shape[1]:
        return np.linalg.inv(gram) @ right
    return np.linalg.solve(gram, right)
