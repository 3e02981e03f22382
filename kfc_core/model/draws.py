"""The rows that members grow on: one for each independent draw, as far as the table shows."""

from dataclasses import replace

import numpy as np

from kfc_core.arrays import Array
from kfc_core.data.checks import as_counts
from kfc_core.data.copies import count_draws, deal
from kfc_core.data.splits import group_numbers
from kfc_core.ensembles.combined import Training
from kfc_core.model.numeric import weighted_rows


def written_out(
    data: Training, counts: Array | None, is_category: Array, *, in_place: bool
) -> tuple[Training, Array | None]:
    """Split each row that counts several draws, and number the draws, in the order of the rows.

    Every held-out part is then a fair sample. This also returns where each row came from, or None
    if none was split, as with ``in_place``.
    """
    counts = None if counts is None else as_counts(counts)
    counted = count_draws(data.X, data.y, counts, is_category=is_category)
    if counted is None:
        return replace(data, draws=np.arange(len(data.y))), None
    cases, draws = counted
    weights = np.ones(len(cases)) if data.sample_weight is None else data.sample_weight
    shares = weights / np.maximum(np.bincount(cases, weights)[cases], 1e-300)
    repeats = np.maximum(np.ceil(shares * draws[cases] - 1e-9), 1).astype(np.intp)
    if in_place or repeats.max() == 1:
        return replace(data, draws=deal(cases, draws)), None
    rows = np.arange(len(cases)).repeat(repeats)
    weights = weights[rows] / repeats[rows]
    return Training(data.X[rows], data.y[rows], weights, draws=deal(cases[rows], draws)), rows


def merged(data: Training, *, labels: bool) -> tuple[Training, Array]:
    """Return a row for each draw, with positive weights of mean 1, and its place in ``data``.

    Groups are numbered.
    """
    X, y, weights, kept = weighted_rows(data.X, data.y, data.sample_weight, labels=labels)
    places = np.arange(len(data.y))[kept]
    if data.groups is not None:
        return Training(X, y, weights, group_numbers(data.groups, len(data.y))[kept]), places
    if data.draws is None or np.bincount(data.draws).max() == 1:
        return Training(X, y, weights), places
    _, first, draws = np.unique(data.draws[kept], return_index=True, return_inverse=True)
    weights = np.bincount(draws, weights)
    return Training(X[first], y[first], weights / weights.mean()), places[first]
