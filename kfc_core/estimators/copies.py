"""Keep the copies of one row in one fold, or held-out scores would reward memorising them."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.estimators.folds import Folds, make_folds
from kfc_core.features.scaler import spread_rows


def find_copies(X: Rows, share: float = 0.1) -> Array | None:
    """Return for each row the number of its distinct row, or None if copies are few or natural.

    They are few if under ``share`` of the rows repeat an earlier one. They are natural where the
    columns have so few values that distinct cases would coincide. New rows then repeat old ones
    too, and the folds should show that.
    """
    mixer = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    is_dense = isinstance(X, np.ndarray)
    sums = np.einsum("ij,j->i", X, mixer) if is_dense else X @ mixer
    ordered = np.sort(sums)  # far quicker than hashing, and most tables end here
    count = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    if not 10 <= count <= (1 - share) * len(sums) or np.isnan(ordered[-1]):
        return None
    numbers, _ = pd.factorize(sums)
    sample = X[np.unique(numbers, return_index=True)[1][spread_rows(count, 2000)]]
    agree = _agreement(sparse.coo_array(sample.astype(np.float64)))
    # In a lone column, distinct rows never agree: that says nothing of how many values it has.
    return numbers if (agree < 1).sum() > 1 and len(numbers) * np.prod(agree) < 0.01 else None


def _agreement(sample: sparse.coo_array) -> Array:
    """Return for each column the share of the pairs of rows that have the same value in it."""
    n_rows, width = sample.shape
    sample.eliminate_zeros()
    cells, counts = np.unique(sample.col + 1j * sample.data, return_counts=True)
    zeros = n_rows - np.bincount(sample.col, minlength=width)
    pairs = np.bincount(cells.real.astype(int), counts * (counts - 1.0), width)
    return (pairs + zeros * (zeros - 1.0)) / (n_rows * (n_rows - 1))


def folds_of_copies(
    cv: Any,
    table: Rows,
    y: Array,
    groups: Rows,
    *,
    stratify: bool,
    random_state: Any,
    share: float = 0.1,
) -> Folds | None:
    """Return folds that keep a raw table's copies together, if it has some and ``cv`` is an int."""
    if groups is not None or not isinstance(cv, Integral):
        return None
    X = _comparable(table)
    if X is None or (numbers := find_copies(X, share)) is None:
        return None
    first = np.unique(numbers, return_index=True)[1]
    folds = make_folds(cv, first, y[first], stratify=stratify, random_state=random_state)
    return with_copies(folds, numbers) if folds.splits else None


def _comparable(table: Rows) -> Rows:
    """Return numbers that are equal where the table's cells are, or None if it is no table."""
    if sparse.issparse(table):
        return table.tocsr()
    if isinstance(table, np.ndarray) and table.dtype.kind in "iufb" and np.isfinite(table).all():
        return np.asarray(table) if table.ndim == 2 else None
    try:
        cells = table.to_dict() if hasattr(table, "iter_columns") else table
        columns = [pd.factorize(column)[0] for _, column in pd.DataFrame(cells).items()]
        return np.column_stack(columns)
    except (TypeError, ValueError):  # members may take anything, such as images or lists of words
        return None


def with_copies(folds: Folds, numbers: Array) -> Folds:
    """Turn folds over the distinct rows into folds over all rows."""
    splits = [
        (np.flatnonzero(np.isin(numbers, train)), np.flatnonzero(np.isin(numbers, test)))
        for train, test in folds.splits
    ]
    return Folds(splits, folds.refit)
