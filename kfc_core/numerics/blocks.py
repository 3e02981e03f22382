"""Cut rows into blocks whose working arrays stay in the processor's cache."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows


def row_blocks(n_rows: int, cells_per_row: int, cells: int = 2**17) -> Iterator[slice]:
    """Yield slices over ``n_rows`` rows, each of about ``cells`` cells, and one row at least."""
    step = max(1, cells // max(1, cells_per_row))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def spread_rows(n_rows: int, most: int) -> Array | slice:
    """Return an index of at most ``most`` rows, the same each time, and blind to periodic order."""
    if n_rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False, shuffle=False))


def dense(X: Rows) -> Array:
    """Return a block of a table as an array."""
    return X.toarray() if sparse.issparse(X) else X
