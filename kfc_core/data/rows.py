"""Count and take the rows of any container."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core.arrays import Array, Rows


def take_rows(X: Rows, rows: Array | None) -> Rows:
    """Return rows by position, in the container that they came in. None means every row."""
    if X is None or rows is None:
        return X
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if isinstance(X, list | tuple | range):
        return [X[row] for row in rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "__getitem__") else np.asarray(X)[rows]


def count_rows(X: Rows) -> int:
    """Return the number of rows of any container."""
    shape = X.shape if hasattr(X, "shape") else (len(X),) if hasattr(X, "__len__") else ()
    if not (shape := shape or np.asarray(X).shape):
        raise ValueError(f"Expected a table of rows, got {X!r}.")
    return int(shape[0])


def is_per_row(value: Any, n_rows: int) -> bool:
    """Whether the value of a keyword of ``fit`` has one entry for each row."""
    if isinstance(value, list | tuple | range):
        return len(value) == n_rows
    return getattr(value, "shape", ())[:1] == (n_rows,)


def take_params(params: Mapping[str, Any], rows: Array | None, n_rows: int) -> dict[str, Any]:
    """Return keywords of ``fit``, with those that have one entry for each row cut to ``rows``."""
    return {
        key: take_rows(item, rows) if is_per_row(item, n_rows) else item
        for key, item in params.items()
    }
