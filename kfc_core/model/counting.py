"""The rows that members grow on: one for each independent case, as far as the table shows."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.data.copies import COPIES, count_repeats, distinct_cases, find_copies
from kfc_core.data.rows import take_rows
from kfc_core.data.splits import group_numbers
from kfc_core.ensembles.combined import Training
from kfc_core.model.numeric import weighted_rows


def written_out(data: Training) -> Training:
    """Return a table of counts row by row, so that every held-out part is a sample of its cases."""
    if data.sample_weight is None or data.groups is not None:
        return data
    try:
        repeats = count_repeats(data.X, data.y, data.sample_weight)
    except (TypeError, ValueError):  # the encoder says what is wrong with the table
        return data
    if repeats is None:
        return data
    rows = np.arange(len(data.y)).repeat(repeats)
    weights = data.sample_weight[rows] / repeats[rows]
    return Training(take_rows(data.X, rows), data.y[rows], weights, None)


def counted_rows(data: Training, *, labels: bool) -> tuple[Training, Array]:
    """Return rows with positive weights of mean 1, and the place of each in ``data``.

    Copies of a row and its target become one heavier row, so that none is held out beside its twin.
    Groups are numbered.
    """
    X, y, weights, kept = weighted_rows(data.X, data.y, data.sample_weight, labels=labels)
    places = np.arange(len(data.y))[kept]
    if data.groups is not None:
        return Training(X, y, weights, group_numbers(data.groups, len(data.y))[kept]), places
    if (copies := find_copies(X, COPIES)) is None:
        return Training(X, y, weights, None), places
    _, at, case = np.unique(distinct_cases(copies, y), return_index=True, return_inverse=True)
    weights = np.bincount(case, weights)
    return Training(X[at], y[at], weights / weights.mean(), None), places[at]
