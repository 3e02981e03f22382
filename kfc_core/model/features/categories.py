"""A category as numbers: shrunken target means that never include a row's own target."""

from collections.abc import Iterator

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import settings


def shared_tables(codes: Array, n_levels: int) -> Iterator[Array]:
    """Yield the look-up tables that do not depend on the target. ``codes`` count unseen as 0."""
    if n_levels <= 2:  # an unseen value lies between two levels; one level stands against the rest
        yield np.array([0.5, 0.0, 1.0] if n_levels == 2 else [0.0, 1.0])
    if n_levels > settings.COUNTED_LEVELS:
        counts = np.bincount(codes, minlength=n_levels + 1)
        yield np.log1p(np.append(1, counts[1:]))  # a level without a code was seen at most once


def target_statistics(
    codes: Array, n_levels: int, Y: Array, weights: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield each statistic's table for new rows, and its values out of fold for these rows.

    ``Y`` is (outputs, rows). A level's mean is shrunk toward the overall one by the ratio of the
    noise to the variance between levels, which the method of moments estimates.
    """
    size, n_folds = n_levels + 1, settings.STATISTIC_FOLDS
    # However heavy a row is, it shows its level's mean no better than its own noise allows.
    weights = np.minimum(weights, np.quantile(weights, settings.HEAVY_ROW)) * (codes > 0)
    weights /= weights.sum() / max(np.count_nonzero(weights), 1) or 1
    mass = np.bincount(codes, weights, size)
    several = np.bincount(codes, minlength=size) > 1
    residuals = Y - (Y @ weights / (weights.sum() or 1))[:, None]
    if len(residuals) > settings.STATISTIC_DIRECTIONS:
        totals = np.array([np.bincount(codes, weights * row, size) for row in residuals])
        directions = np.linalg.svd(totals / np.sqrt(mass + 1), full_matrices=False)[0]
        residuals = directions.T[: settings.STATISTIC_DIRECTIONS] @ residuals
    places = codes * n_folds + rng.integers(n_folds, size=len(codes))
    other_mass = mass[codes] - np.bincount(places, weights)[places]
    for residual in residuals:
        weighted = weights * residual
        total, squares = np.bincount(codes, weighted, size), weighted @ residual
        if not squares > 0:
            continue
        # As shares of the variance: what the levels' means explain, less what chance would.
        explained = total**2 @ (1 / np.maximum(mass, 1e-12)) / squares
        between = max(explained - np.count_nonzero(mass) / np.count_nonzero(weights), 1e-9)
        prior = np.clip((1 - between) / between, *settings.PRIOR_ROWS)
        other_total = total[codes] - np.bincount(places, weighted)[places]
        # A level of one row has no value out of fold, so no rung could learn to read one.
        table = total / (mass + prior) * several
        # Rounded to the table, a large level's rows agree, and no cut can tell its folds apart.
        values = np.unique(table)
        places_in = ((values[1:] + values[:-1]) / 2).searchsorted(
            other_total / (other_mass + prior)
        )
        yield table, values[places_in]
