"""The one transformer that turns a raw table into numbers."""

from itertools import chain
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit
from kfc_core.data.cells import FEW_ROWS
from kfc_core.data.checks import as_counts, check_columns, check_sample_weight
from kfc_core.data.columns import (
    MEDIAN_ROWS,
    NUMBER,
    Column,
    encode_column,
    learn_column,
    suffixes,
)
from kfc_core.data.frames import as_table, cells_of, columns_of, finite_array, is_frame

#: With more indicator columns than this, the output is sparse.
_MOST_DENSE_INDICATORS = 256


class TableEncoder(TransformerMixin, Estimator):
    """Turn a table as users have it into numbers, without looking at the target.

    Numbers keep their values, and a missing value gets the median and a flag. Categories keep the
    levels of two rows or more, so an ID column vanishes. Dates become a trend and their place in
    the year, week and day. Text that spells numbers, dates or durations is read as such. For a
    frame as output, call ``set_output``: ``set_config`` does not reach this transformer.

    Parameters
    ----------
    categories : {"indicators", "codes"}, default="indicators"
        A category becomes one indicator per level, or one column of codes from 0. An unseen or
        rare level is all zeros, or -1. Over 256 indicators come as a sparse matrix.

    Attributes
    ----------
    sources_, n_levels_ : array of shape (output columns,)
        The input column that each output comes from; and its number of codes, or 0 if it has none.
    columns_ : list of dict, or None after a sparse table
        For each input column its ``kind``. A "category" has ``levels``, which maps text (None if
        missing) to codes. A "number", "duration", "date" or "empty" column gives, in this order:
        the value, or else the ``median``; a flag if ``flagged``; an indicator for each of its
        ``words``, such as "<20"; a sine and a cosine for each of its ``cycles``.
    n_features_in_, feature_names_in_
        The number of input columns, and their names if they are all text.

    See Also
    --------
    sklearn.preprocessing.OneHotEncoder : Encodes the columns that you name as categories.

    Examples
    --------
    >>> from kfc_core import TableEncoder
    >>> TableEncoder().fit_transform([["Oslo", "3 kg"], ["Oslo", None], ["Lima", "5 kg"]])
    array([[1., 3., 0.],
           [1., 4., 1.],
           [0., 5., 0.]])
    """

    def __init__(self, categories: str = "indicators") -> None:
        self.categories = categories
        self.set_output(transform="default")

    @atomic_fit
    def fit(self, X: Rows, y: Rows = None, sample_weight: Rows = None) -> Self:
        """Learn how to encode each column. Whole-number weights count as rows of a level."""
        X = as_table(X)
        check_columns(self, X, reset=True)
        if self.categories not in ("indicators", "codes"):
            raise ValueError(f"categories is 'indicators' or 'codes', got {self.categories!r}.")
        if (counts := check_sample_weight(sample_weight, X.shape[0])) is not None:
            counts = as_counts(counts)
            counts = np.sign(counts) if (counts % 1).any() else counts
        self.columns_: list[Column] | None = None
        if not sparse.issparse(X) and (clean := finite_array(X)) is not None:
            medians = np.median(clean[:: len(clean) // MEDIAN_ROWS + 1], axis=0).tolist()
            self.columns_ = [NUMBER | {"median": median, "known": 1.0} for median in medians]
        elif not sparse.issparse(X):
            named = zip(self.input_names(), columns_of(X), strict=True)
            self.columns_ = [learn_column(name, raw, counts) for name, raw in named]
        self._lay_out()
        return self

    def _lay_out(self) -> None:
        """Work out from ``columns_`` which output comes from where."""
        columns, n_columns = self.columns_ or [NUMBER], self.n_features_in_
        sizes = [(len(self._suffixes(one)), len(one.get("levels", ()))) for one in columns]
        widths, levels = np.broadcast_to(sizes, (n_columns, 2)).T
        self.sources_ = np.repeat(np.arange(n_columns), widths)
        self.n_levels_ = levels[self.sources_] * (self.categories == "codes")
        bare = all(one["kind"] == "number" and one["affixes"][1] != "%" for one in columns)
        self.plain_ = bare and int(widths.max()) == 1
        # The same as n_levels_ under "codes", from which the indicators are made.
        self._levels_ = np.repeat(levels, np.where(levels, 1, widths))

    def transform(self, X: Rows) -> Rows:
        """Return the numeric table: an array, or a sparse matrix if it is mostly indicators."""
        if "sources_" not in vars(self):
            check_is_fitted(self, "sources_")
        X = as_table(X)
        check_columns(self, X, reset=False)
        if self.plain_ and sparse.issparse(X):
            if X.format == "csr" and X.dtype == np.float64 and np.isfinite(X.data).all():
                return X  # the usual case, without check_array's cost per call
            return check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
        if self.plain_ and (clean := finite_array(X)) is not None:
            whole = self.categories == "codes" and clean.dtype.kind != "f"
            return clean.astype(np.float64) if whole else clean
        X = X.toarray() if sparse.issparse(X) else X
        raws = columns_of(cells_of(X) if is_frame(X) and len(X) <= FEW_ROWS else X)
        columns = self.columns_ or [NUMBER] * len(raws)
        outputs = chain.from_iterable(map(encode_column, columns, self.input_names(), raws))
        spread = self._levels_ * (self.categories == "indicators")
        starts = np.append(0, np.maximum(spread, 1).cumsum())
        if spread.sum() > _MOST_DENSE_INDICATORS:
            return _sparse_indicators(np.column_stack(list(outputs)), spread > 0, starts)
        table = np.zeros((starts[-1], X.shape[0]))
        for start, coded, output in zip(starts.tolist(), spread.tolist(), outputs, strict=False):
            if coded:
                table[start + np.maximum(output, 0), np.arange(len(output))] = output >= 0
            else:
                table[start] = output
        return table.T

    def get_feature_names_out(self, input_features: Rows = None) -> Array:
        """Return the output columns' names, such as ``age`` and ``city=Oslo``."""
        check_is_fitted(self, "sources_")
        names = self.input_names() if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if hasattr(self, "feature_names_in_") and names != self.input_names():
            raise ValueError("input_features is not equal to feature_names_in_.")
        if self.columns_ is not None:
            pairs = zip(names, map(self._suffixes, self.columns_), strict=True)
            names = [f"{name}{suffix}" for name, own in pairs for suffix in own]
        return np.array(names, dtype=object)

    def input_names(self) -> list[str]:
        """Return the names of the user's columns: a frame's own, or else x0, x1, ..."""
        return self._columns_ or [f"x{index}" for index in range(self.n_features_in_)]

    def _suffixes(self, column: Column) -> list[str]:
        return [""] if self.categories == "codes" and column.get("levels") else suffixes(column)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def timing_of(encoder: TableEncoder) -> Array:
    """Return 1 for each output that is the trend of a date with cycles, and -1 for their waves."""
    timing = np.zeros(len(encoder.sources_), dtype=int)
    for index, column in enumerate(encoder.columns_ or ()):
        if cycles := column.get("cycles"):
            own = np.flatnonzero(encoder.sources_ == index)
            timing[own[0]], timing[own[-2 * len(cycles) :]] = 1, -1
    return timing


def _sparse_indicators(table: Array, coded: Array, starts: Array) -> Rows:
    """Spread each ``coded`` column of the table over one column per level, from its start."""
    places = starts[:-1] + np.where(coded, np.maximum(table, 0), 0).astype(int)
    cells = np.where(coded, table >= 0, table).astype(np.float64).ravel()
    ends = np.arange(0, table.size + 1, table.shape[1])
    # Unlike csr_array, csr_matrix narrows its indices to the 32 bits that trees and lasso need.
    matrix = sparse.csr_matrix((cells, places.ravel(), ends), shape=(len(table), starts[-1]))
    matrix.eliminate_zeros()
    return sparse.csr_array(matrix)
