"""The rows against which contributions are measured."""

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata

from kfc_core.arrays import Array, Rows
from kfc_core.numerics.blocks import dense

#: Enough rows to hold a value that one row in 500 has, within this many cells on a wide table.
_ROWS, _CELLS, _FEWEST_ROWS = 1024, 2**16, 16
#: Quantiles are taken from this many training rows.
_SOURCE_ROWS = 2**15
#: A column keeps about this many of the values that are too rare for the background.
_RARE_VALUES = 12

#: An array, or the data, indices and row pointers of a sparse table.
Background = Array | tuple[Array, Array, Array]
#: Encoded columns, a value of each, and the share of the training rows that it stands for.
RareValues = tuple[Array, Array, Array]


def learn_background(
    X: Rows, weights: Array | None, n_levels: Array
) -> tuple[Background, RareValues]:
    """Return made-up rows that resemble a table's, and the rare values that they lack.

    Each column holds its quantiles, in a random order that keeps only the columns' correlations.
    A wide table keeps none; if it is sparse, each column is rotated by a random number of rows.
    """
    rng, (n_rows, width) = np.random.default_rng(0), X.shape
    size = min(n_rows, int(np.clip(_CELLS // width, _FEWEST_ROWS, _ROWS)))
    if sparse.issparse(X) and size < min(n_rows, _ROWS):
        return _sparse_background(X, weights, rng)
    count = min(n_rows if weights is None else _SOURCE_ROWS, _SOURCE_ROWS * size // _ROWS)
    count = max(count, size)
    sample = dense(
        X if weights is None and count == n_rows else X[_drawn(n_rows, count, weights, rng)]
    )
    columns = np.array(sample.T, np.float64, order="C")
    places = ((np.arange(size) + 0.5) * count / size).astype(np.intp)
    order = _correlated_order(columns[:, places], rng)
    columns.sort()
    quantiles, background = columns[:, places], np.empty((width, size))
    np.put_along_axis(background, order, quantiles, axis=1)

    rare = (columns < quantiles[:, :1]) | (columns > quantiles[:, -1:])
    for column in np.flatnonzero(n_levels):
        rare[column] = ~np.isin(columns[column].astype(int), quantiles[column].astype(int))
    owners, at = np.divmod(np.flatnonzero(rare), count)
    steps = -(-np.bincount(owners)[owners] // _RARE_VALUES)
    kept = (np.arange(len(owners)) - owners.searchsorted(owners)) % steps == steps // 2
    return background.T, (owners[kept], columns[owners, at][kept], steps[kept] / count)


def _correlated_order(V: Array, rng: np.random.Generator) -> Array:
    """Return the argsort of random normal rows, correlated as the ranks of (columns, rows) are."""
    if len(V) >= (size := V.shape[1]):  # so few rows say little of so many correlations
        return rng.permuted(np.tile(np.arange(size), (len(V), 1)), axis=1)
    scores = ndtri((rankdata(V, axis=1) - 0.5) / size)
    scores -= scores.mean(axis=1, keepdims=True)
    factor = np.asarray(np.linalg.qr(scores.T, mode="r"))
    return (factor.T @ rng.standard_normal((len(factor), size))).argsort()


def _sparse_background(
    X: Rows, weights: Array | None, rng: np.random.Generator
) -> tuple[Background, RareValues]:
    n_rows, width = X.shape
    size = min(n_rows, int(np.clip(_CELLS * n_rows // max(X.nnz, 1), _FEWEST_ROWS, _ROWS)))
    cells = sparse.coo_array(X[_drawn(n_rows, size, weights, rng)])
    rows = (cells.row + rng.integers(size, size=width)[cells.col]) % size
    sample = sparse.csr_array((cells.data, (rows, cells.col)), shape=cells.shape)
    counts, sums = (np.bincount(X.indices, addends, width) for addends in (None, X.data))
    absent = np.setdiff1d(np.flatnonzero(counts), cells.col)
    rare = absent, sums[absent] / counts[absent], counts[absent] / n_rows
    return (sample.data, sample.indices, sample.indptr), rare


def background_table(background: Background, width: int) -> Rows:
    """Return a background as an array or a sparse matrix."""
    if isinstance(background, np.ndarray):
        return background
    return sparse.csr_array(background, shape=(len(background[2]) - 1, width))


def _drawn(n_rows: int, count: int, weights: Array | None, rng: np.random.Generator) -> Array:
    """Return ``count`` rows, each as often as its weight asks; without weights, none twice."""
    if weights is None:
        return np.sort(rng.choice(n_rows, count, replace=False, shuffle=False))
    edges = (weights / weights.max()).cumsum()
    return edges.searchsorted((np.arange(count) + rng.random(count)) / count * edges[-1], "right")
