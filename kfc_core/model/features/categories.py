"""A category as numbers: indicators, counts, and target means that leave a row's own target out.

Codes here count from 0, which means unseen.
"""

from collections.abc import Iterator

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import settings

#: No row weighs more than this quantile of the weights in a target statistic. However heavy it is,
#: it shows its level's mean no better than its own noise allows.
_HEAVY_ROW = 0.95
#: The prior of a level's mean is worth between these numbers of rows.
_PRIOR_ROWS = (0.2, 200.0)


def has_indicators(n_levels: int) -> bool:
    """Whether a category is read through an indicator per level, or through target statistics."""
    return n_levels <= settings.INDICATED_LEVELS


def plain_tables(codes: Array, n_levels: int) -> Iterator[Array]:
    """Yield the look-up tables that do not depend on the target."""
    counts = np.bincount(codes, minlength=n_levels + 1)
    if n_levels == 2:
        yield np.array([0.5, 0.0, 1.0])  # an unseen value lies between the two
    elif has_indicators(n_levels):
        # A slope would learn a rare level's few rows by heart. The rungs of levels shrink them.
        common = counts[1:] >= min(2 * settings.LEAST_LEAF, counts.max())
        yield from np.eye(n_levels + 1)[1:][common]
    else:
        yield np.log1p(np.append(1, counts[1:]))  # a level without a code was seen at most once


def target_statistics(
    codes: Array, n_levels: int, Y: Array, weights: Array, folds: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield each statistic's table for new rows, and a code to stand in for each of these rows'.

    ``Y`` is (outputs, rows). A level's mean is shrunk toward the overall one by the ratio of the
    noise to the variance between levels, which the method of moments estimates. A row's stand-in
    is the level whose mean is nearest to that of its own level in the other ``folds``.
    """
    size = n_levels + 1
    if weights.min() < weights.max():
        weights = np.minimum(weights, np.quantile(weights, _HEAVY_ROW))
    weights = weights * (codes > 0)
    n_rows = int(np.count_nonzero(weights)) or 1
    weights /= weights.sum() / n_rows or 1
    residuals = Y - (Y @ weights / n_rows)[:, None]
    cells = codes * settings.STATISTIC_FOLDS + folds

    def by_fold(values: Array) -> Array:
        return np.bincount(cells, values, size * settings.STATISTIC_FOLDS).reshape(size, -1)

    fold_weight = by_fold(weights)
    weight = fold_weight.sum(axis=1)
    if len(residuals) > settings.STATISTIC_DIRECTIONS:
        totals = np.array([np.bincount(codes, weights * row, size) for row in residuals])
        directions = np.linalg.svd(totals / np.sqrt(weight + 1), full_matrices=False)[0]
        residuals = directions.T[: settings.STATISTIC_DIRECTIONS] @ residuals
    for residual in residuals:
        weighted = weights * residual
        fold_total, squares = by_fold(weighted), weighted @ residual
        total = fold_total.sum(axis=1)
        if not squares > 0:
            continue
        # As shares of the variance: what the levels' means explain, less what chance would.
        explained = total**2 @ (1 / np.maximum(weight, 1e-12)) / squares
        between = max(explained - np.count_nonzero(weight) / n_rows, 1e-9)
        prior = np.clip((1 - between) / between, *_PRIOR_ROWS)
        # A level in one fold has no value out of fold, so no rung could learn to read one.
        table = total / (weight + prior) * (np.count_nonzero(fold_weight, axis=1) > 1)
        others = (total[:, None] - fold_total) / (weight[:, None] - fold_weight + prior)
        # Rounded to the table, a large level's rows agree, and no cut can tell its folds apart.
        values, levels = np.unique(table, return_index=True)
        nearest = levels[((values[1:] + values[:-1]) / 2).searchsorted(others)]
        yield table, nearest.ravel()[cells]
