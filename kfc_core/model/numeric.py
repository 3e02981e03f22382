"""Checks of the numeric tables that the K and F steps take."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from kfc_core.arrays import Array, Rows
from kfc_core.data.checks import check_columns, check_sample_weight, check_target


def check_numeric(step: Any, X: Rows, *, reset: bool) -> Rows:
    """Return a finite numeric array or CSR matrix with the columns of the fit."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiu":
        with np.errstate(all="ignore"):  # the usual case, without check_array's cost per call
            if X.dtype.kind != "f" or np.isfinite(np.einsum("ij->", X)):
                check_columns(step, X, reset=reset)
                return X
    try:
        checked = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    except ValueError as error:
        error.add_note("Steps take numbers: model.encoder_.transform(X) makes them from a table.")
        raise
    named = hasattr(X, "columns") and (reset or step._columns_ is not None)
    check_columns(step, X if named else checked, reset=reset)
    return checked


def weighted_rows(
    X: Rows, y: Rows, sample_weight: Rows, *, labels: bool
) -> tuple[Rows, Any, Array, Array | slice]:
    """Return the rows of positive weight: X, y, their weights scaled to mean 1, and their index."""
    n_rows = X.shape[0]
    y = None if y is None else check_target(y, n_rows, labels=labels)
    weights = check_sample_weight(sample_weight, n_rows)
    if weights is None:
        return X, y, np.ones(n_rows), slice(None)
    weights = weights / weights.max()
    counted = weights > 1e-12  # lighter rows would underflow in float32
    if counted.all():
        return X, y, weights / weights.mean(), slice(None)
    rows = np.flatnonzero(counted)
    return X[rows], None if y is None else y[rows], weights[rows] / weights[rows].mean(), rows


def is_auto(parameter: Any) -> bool:
    """Whether a parameter is left to the model."""
    return isinstance(parameter, str) and parameter == "auto"
