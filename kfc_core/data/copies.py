"""Find the copies of a row. Held-out scores would reward memorising them if a fold split them."""

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.data.checks import as_counts
from kfc_core.numerics.equal_rows import comparable, distinct_rows

#: From this share of repeated rows on, the copies of a row are merged.
COPIES = 0.1
#: A table of counts is written out as at most this many rows, which fix a share to about 1%.
MOST_REPEATED_ROWS = 20_000
#: Fewer distinct rows than this are the cells of a design, and too few to make folds of.
_FEWEST_DISTINCT = 10
#: The distinct rows from which the columns' numbers of values are judged.
_SAMPLE = 2000
#: Copies are natural if a row has at least this chance to coincide with another.
_COINCIDENCE = 0.01
#: A table of counts has rows for at least this share of the combinations of its columns' values.
_FILLED = 0.1
#: Most of its cells have several outcomes, so there are at most this many cells per row.
_MOST_CELLS = 0.75


def find_copies(table: Rows, share: float) -> Array | None:
    """Return for each row the number of its distinct row, or None if copies are few or natural.

    They are few if under ``share`` of the rows repeat an earlier one. They are natural where the
    columns have so few values that distinct cases would coincide. New rows then repeat old ones
    too, and the folds should show that.
    """
    try:
        X = comparable(table)
    except (TypeError, ValueError):  # members may take anything, such as graphs or lists of words
        return None
    numbers = distinct_rows(X)
    first = np.unique(numbers, return_index=True)[1]
    if not _FEWEST_DISTINCT <= len(first) <= (1 - share) * len(numbers):
        return None
    sample = X[np.random.default_rng(0).permutation(first)[:_SAMPLE]]
    agree = _agreement(sparse.coo_array(sample.astype(np.float64)))
    # In a lone column, distinct rows never agree: that says nothing of how many values it has.
    natural = (agree < 1).sum() < 2 or len(numbers) * np.prod(agree) >= _COINCIDENCE
    return None if natural else numbers


def distinct_cases(copies: Array, y: Array) -> Array:
    """Number the distinct pairs of a row's number and its target."""
    return distinct_rows(np.column_stack([copies, pd.factorize(y)[0]]))


def count_repeats(table: Rows, y: Array, weights: Array) -> Array | None:
    """Return how often to write out each row of a table of counts, or None if it is no such table.

    In one, the weights are whole, the cells fill much of the grid that the columns' values span,
    and they stand once with each of a few outcomes. Elsewhere a weight says how much a row matters,
    not how often it was seen, and a row must not be held out beside its own copies.
    """
    counts = as_counts(weights)
    if (counts % 1).any() or counts.max() == 1 or len(counts) > _SAMPLE:
        return None
    cells = distinct_rows(X := comparable(table))
    n_cells, n_cases = (len(np.unique(one)) for one in (cells, distinct_cases(cells, y)))
    if n_cases < len(y) or n_cells > _MOST_CELLS * n_cases or 2 * len(pd.unique(y)) > n_cases:
        return None
    if n_cases * np.prod(_agreement(sparse.coo_array(X.astype(np.float64)))) < _FILLED:
        return None
    return np.ceil(counts * min(MOST_REPEATED_ROWS / counts.sum(), 1)).astype(np.intp)


def _agreement(sample: sparse.coo_array) -> Array:
    """Return for each column the share of the pairs of rows that have the same value in it."""
    n_rows, width = sample.shape
    sample.eliminate_zeros()
    values = np.unique(sample.data, return_inverse=True)[1]
    cells, counts = np.unique(values * width + sample.col, return_counts=True)
    zeros = n_rows - np.bincount(sample.col, minlength=width)
    pairs = np.bincount(cells % width, counts * (counts - 1.0), width)
    return (pairs + zeros * (zeros - 1.0)) / (n_rows * (n_rows - 1))
