"""Keep the copies of one row in one fold, or held-out scores would reward memorising them."""

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows
from kfc_core.estimators.folds import Folds
from kfc_core.features.scaler import spread_rows


def find_copies(X: Rows) -> Array | None:
    """Return for each row the number of its distinct row, or None if copies are few or natural.

    They are natural where the columns have so few values that distinct cases would coincide. New
    rows then repeat old ones too, and the folds should show that.
    """
    mixer = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    is_dense = isinstance(X, np.ndarray)
    numbers, distinct = pd.factorize(np.einsum("ij,j->i", X, mixer) if is_dense else X @ mixer)
    if not 10 <= len(distinct) <= 0.9 * len(numbers):
        return None
    if not is_dense:
        return numbers
    sample = X[np.unique(numbers, return_index=True)[1][spread_rows(len(distinct), 2000)]]
    counts = [np.unique(column, return_counts=True)[1] for column in sample.T[:200]]
    agree = [(count * (count - 1.0)).sum() / (len(sample) * (len(sample) - 1)) for count in counts]
    return numbers if len(numbers) * np.prod(agree) < 0.01 else None


def with_copies(folds: Folds, numbers: Array) -> Folds:
    """Turn folds over the distinct rows into folds over all rows."""
    splits = [
        (np.flatnonzero(np.isin(numbers, train)), np.flatnonzero(np.isin(numbers, test)))
        for train, test in folds.splits
    ]
    return Folds(splits, folds.refit)
