"""Find the equal rows of any table, by one 64-bit hash per row."""

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.numerics.blocks import row_blocks


def distinct_rows(table: Rows) -> Array:
    """Return a code per row, from 0 in order of appearance, that is the same for equal rows.

    ``table`` is an array of any dtype and shape, a list, a data frame or a sparse matrix.
    Missing values equal each other.
    """
    X = comparable(table)
    odd = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1
    if sparse.issparse(X):  # 0 hashes to 0, so it does not matter which zeros are stored
        keys = sparse.csr_array((_hashed(X.data), X.indices, X.indptr), X.shape) @ odd
    else:
        keys = np.empty(len(X), dtype=np.uint64)
        for rows in row_blocks(len(X), X.shape[1], 2**14):
            keys[rows] = np.einsum("ij,j->i", _hashed(X[rows]), odd)
    return pd.factorize(keys)[0]


def comparable(table: Rows) -> Rows:
    """Return a 2-D matrix of numbers that are equal where the table's cells are."""
    if sparse.issparse(table):
        return table.tocsr()
    if isinstance(table, np.ndarray):
        table = np.asarray(table).reshape(len(table), -1)
        if table.dtype.kind in "iufb":
            return table
    frame = pd.DataFrame(table.to_dict() if hasattr(table, "iter_columns") else table)
    if all(dtype == np.float64 for dtype in frame.dtypes):
        return frame.to_numpy()
    return np.column_stack([_as_numbers(column) for _, column in frame.items()])


def _as_numbers(column: pd.Series) -> Array:
    """Numbers and times keep their distances, as in an array. All else becomes whole codes."""
    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds()
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        if column.dtype.kind == "f" or not (np.abs(numbers) >= 2**53).any():  # or they would round
            return numbers
    return pd.factorize(column)[0]


def _hashed(cells: Array) -> Array:
    return pd.util.hash_array((cells + 0).ravel()).reshape(cells.shape)  # + 0 turns -0.0 into 0.0
