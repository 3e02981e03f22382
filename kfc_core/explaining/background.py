"""The rows against which contributions are measured."""

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows

#: Enough rows to hold a value that one row in 500 has, within this many cells on a wide table.
_ROWS, _CELLS, _FEWEST_ROWS = 1024, 2**17, 16
#: Quantiles are taken from this many training rows.
_SOURCE_ROWS = 2**15


def shuffled_sample(X: Rows, weights: Array | None) -> Array | tuple[Array, Array, Array]:
    """Return rows with the distribution of each column of a table, but no row of it.

    Each column holds its quantiles, in an order of its own. A sparse table gives the data, indices
    and row pointers of a sparse one, in which each column is rotated.
    """
    rng, (n_rows, width) = np.random.default_rng(0), X.shape
    size = min(n_rows, int(np.clip(_CELLS // width, _FEWEST_ROWS, _ROWS)))
    if sparse.issparse(X) and size < min(n_rows, _ROWS):
        size = min(n_rows, int(np.clip(_CELLS * n_rows // max(X.nnz, 1), _FEWEST_ROWS, _ROWS)))
        cells = sparse.coo_array(X[_drawn(n_rows, size, weights, rng)])
        rows = (cells.row + rng.integers(size, size=width)[cells.col]) % size
        sample = sparse.csr_array((cells.data, (rows, cells.col)), shape=cells.shape)
        return sample.data, sample.indices, sample.indptr
    count = min(
        n_rows if weights is None else _SOURCE_ROWS, _SOURCE_ROWS * size // _ROWS or 1, _SOURCE_ROWS
    )
    sample = X[_drawn(n_rows, max(count, size), weights, rng)]
    columns = np.array(
        (sample.toarray() if sparse.issparse(X) else sample).T, np.float64, order="C"
    )
    columns.sort()
    places = ((np.arange(size) + 0.5) * columns.shape[1] / size).astype(np.intp)
    return rng.permuted(columns[:, places], axis=1).T


def as_table(background: Array | tuple[Array, Array, Array], width: int) -> Rows:
    """Return what `shuffled_sample` gave as an array or a sparse matrix."""
    if isinstance(background, np.ndarray):
        return background
    return sparse.csr_array(background, shape=(len(background[2]) - 1, width))


def _drawn(n_rows: int, count: int, weights: Array | None, rng: np.random.Generator) -> Array:
    """Return ``count`` rows, each as often as its weight asks; without weights, none twice."""
    if weights is None:
        return np.sort(rng.choice(n_rows, count, replace=False, shuffle=False))
    edges = (weights / weights.max()).cumsum()
    return edges.searchsorted((np.arange(count) + rng.random(count)) / count * edges[-1], "right")
