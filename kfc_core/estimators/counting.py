"""The rows that members grow on: one for each independent case, as far as the table shows."""

import numpy as np

from kfc_core import settings
from kfc_core.arrays import Array
from kfc_core.estimators.combined import Training
from kfc_core.folds.copies import count_repeats, distinct_cases, find_copies
from kfc_core.inputs.labels import as_labels, encode_votes
from kfc_core.inputs.numeric import weighted_rows


def counted_rows(data: Training, *, labels: bool) -> tuple[Training, Array]:
    """Return rows with positive weights of mean 1, and the place of each in ``data``.

    A table of counts is written out, so that a held-out part is a sample of its cases. Copies of a
    row and its target become one heavier row, so that none is held out beside its twin. Groups
    are numbered.
    """
    X, y, weights, kept = weighted_rows(data.X, data.y, data.sample_weight, labels=labels)
    places, given = np.arange(len(data.y))[kept], data.sample_weight
    if data.groups is not None:
        groups = encode_votes(as_labels(data.groups).ravel())[0]
        if groups.min() < 0 or not groups.any():
            raise ValueError("groups needs two groups or more, and a label for every row.")
        return Training(X, y, weights, groups[kept]), places
    if given is not None and (repeats := count_repeats(X, y, given[kept])) is not None:
        at = np.arange(len(y)).repeat(repeats)
        weights = (weights / repeats)[at]
    elif (copies := find_copies(X, settings.COPIES)) is not None:
        _, at, case = np.unique(distinct_cases(copies, y), return_index=True, return_inverse=True)
        weights = np.bincount(case, weights)
    else:
        return Training(X, y, weights, None), places
    return Training(X[at], y[at], weights / weights.mean(), None), places[at]
