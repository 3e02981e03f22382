"""The one transformer that turns a raw table into numbers."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit
from kfc_core.inputs.checks import as_counts, check_columns, check_sample_weight
from kfc_core.inputs.columns import Category, Column, Number, learn_column
from kfc_core.numerics.blocks import row_blocks

#: With more indicator columns than this, the output is sparse.
_MOST_DENSE_INDICATORS = 256


class TableEncoder(TransformerMixin, Estimator):
    """Turn a table as users have it into numbers. Clean numeric input is left as it is.

    Numbers keep their values; a gap gets the median and a flag. Text and categories become one
    indicator per value seen at least twice, so an ID column vanishes and an unseen value is all
    zeros. Dates become a trend and their place in the year, week and day. Durations and times of
    day become days. Text that holds only numbers, truth values, durations or ISO dates is read as
    such. A column with no value in training is 0. The target is never looked at.

    The steps need arrays, so ``set_config(transform_output=...)`` does not reach this transformer.
    For a frame, call its own ``set_output``.

    Attributes
    ----------
    sources_ : array of shape (output columns,)
        The input column that each output column comes from.
    """

    def __init__(self, categories: str = "indicators") -> None:
        self.categories = categories
        self.set_output(transform="default")

    @atomic_fit
    def fit(self, X: Rows, y: Rows = None, sample_weight: Rows = None) -> Self:
        """Learn how to encode each column."""
        X = _as_table(X)
        check_columns(self, X, reset=True)
        if self.categories not in ("indicators", "codes"):
            raise ValueError(f"categories is 'indicators' or 'codes', got {self.categories!r}.")
        weights = check_sample_weight(sample_weight, X.shape[0])
        counts = None if weights is None else as_counts(weights)
        if counts is not None and (counts != np.rint(counts)).any():
            counts = (counts > 0).astype(np.float64)  # importances: each row was seen once
        self.columns_: list[Column] | None = None
        if sparse.issparse(X):
            self.sources_ = np.arange(X.shape[1])
        elif (clean := _clean(X)) is not None:
            medians = np.median(clean[:: len(clean) // 20_000 + 1], axis=0)
            self.columns_ = [Number(median, False) for median in medians.tolist()]
        else:
            self.columns_ = [learn_column(column, counts) for column in _columns(X)]
        columns = self.columns_ or []
        if columns:
            widths = [len(self._suffixes(c)) for c in columns]
            self.sources_ = np.repeat(np.arange(len(columns)), widths)
        self.n_levels_ = np.zeros(len(self.sources_), dtype=int)
        if columns and self.categories == "codes":
            levels = [len(c.positions) if isinstance(c, Category) else 0 for c in columns]
            self.n_levels_ = np.array(levels)[self.sources_]
        self.plain_ = all(isinstance(c, Number) and not c.flagged for c in columns)
        return self

    def transform(self, X: Rows) -> Rows:
        """Return the numeric table: an array, or a sparse matrix if it is mostly indicators."""
        check_is_fitted(self, "sources_")
        X = _as_table(X)
        check_columns(self, X, reset=False)
        if self.plain_ and sparse.issparse(X):
            if X.format == "csr" and X.dtype == np.float64 and np.isfinite(X.data).all():
                return X  # the usual case, without check_array's cost per call
            return check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
        if self.plain_ and (clean := _clean(X)) is not None:
            floats = self.categories == "indicators" or clean.dtype.kind == "f"
            return clean if floats else clean.astype(np.float64)
        columns = self.columns_ or [Number(0.0, False)] * len(self.sources_)
        X = X.toarray() if sparse.issparse(X) else X
        if self.categories == "indicators":
            return _encode(columns, X)
        parts = [
            part
            for c, raw in zip(columns, _columns(X), strict=True)
            if c.suffixes
            for part in ([c.codes(raw)] if isinstance(c, Category) else c.encode(raw))
        ]
        return np.array(parts, dtype=np.float64).reshape(-1, X.shape[0]).T

    def _suffixes(self, column: Column) -> list[str]:
        coded = self.categories == "codes" and isinstance(column, Category)
        return [""][: len(column.suffixes)] if coded else column.suffixes

    def get_feature_names_out(self, input_features: Rows = None) -> Array:
        """Return the output columns' names, such as ``age`` and ``city=Oslo``."""
        check_is_fitted(self, "sources_")
        names = self.input_names() if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if hasattr(self, "feature_names_in_") and names != self.input_names():
            raise ValueError("input_features is not equal to feature_names_in_.")
        if self.columns_ is not None:
            pairs = zip(names, self.columns_, strict=True)
            names = [f"{name}{suffix}" for name, c in pairs for suffix in self._suffixes(c)]
        return np.array(names, dtype=object)

    def input_names(self) -> list[str]:
        """Return the names of the user's columns: a frame's own, or else x0, x1, ..."""
        return self._columns_ or [f"x{index}" for index in range(self.n_features_in_)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _as_table(X: Rows) -> Rows:
    if hasattr(type(X), "columns"):
        if not isinstance(X, pd.DataFrame) and not hasattr(X, "iter_columns"):
            raise TypeError(
                f"Expected a pandas or polars DataFrame, got {type(X).__name__}. Convert it "
                "first, for instance with collect() or to_pandas()."
            )
        if 0 not in X.shape:
            return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # keep numbers and gaps beside text as they are
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64 if X.dtype.kind in "iufb" else object), np.nan)
    if (type(X) is np.ndarray or sparse.issparse(X)) and X.ndim == 2 and X.size:
        return X
    return check_array(X, dtype=None, accept_sparse=True, ensure_all_finite=False)


def _clean(X: Rows) -> Array | None:
    """Return the table as one array if it holds only finite numbers, else None."""
    if isinstance(X, pd.DataFrame):
        dtypes = set(X.dtypes.tolist())
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "iufb" for dtype in dtypes):
            return None
        X = X.to_numpy(np.float32 if dtypes == {np.dtype(np.float32)} else np.float64)
    elif hasattr(X, "columns"):
        if not all(dtype.is_integer() or dtype.is_float() for dtype in X.dtypes):
            return None
        X = X.to_numpy()
    if X.dtype.kind in "iub":
        return X
    blocks = row_blocks(*X.shape)
    return X if X.dtype.kind == "f" and all(np.isfinite(X[rows]).all() for rows in blocks) else None


def _columns(X: Rows) -> Iterator[pd.Series]:
    if isinstance(X, pd.DataFrame):
        yield from (column for _, column in X.items())
    elif hasattr(X, "columns"):
        yield from map(_from_polars, X.iter_columns())
    else:
        yield from (pd.Series(column, name=index) for index, column in enumerate(X.T))


def _from_polars(column: Any) -> pd.Series:
    if column.dtype.is_nested():
        raise TypeError(f"Column {column.name!r} holds {column.dtype}: give each cell one value.")
    coded = str(column.dtype).startswith(("Categorical", "Enum"))
    series = pd.Series(column.to_numpy(), name=column.name, dtype="category" if coded else None)
    zone = getattr(column.dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def _encode(columns: list[Column], X: Rows) -> Rows:
    n_rows = X.shape[0]
    widths = [len(c.positions) if isinstance(c, Category) else len(c.suffixes) for c in columns]
    indicators = sum(len(c.positions) for c in columns if isinstance(c, Category))
    dense = indicators <= _MOST_DENSE_INDICATORS
    table = np.zeros((n_rows, sum(widths) if dense else 0), order="F")
    parts, start = [], 0
    for column, raw, width in zip(columns, _columns(X), widths, strict=True):
        if isinstance(column, Category):
            codes = column.codes(raw)
            rows = np.flatnonzero(codes >= 0)
            if dense:
                table[rows, start + codes[rows]] = 1
            else:
                cells = np.ones(len(rows)), (rows, codes[rows])
                parts.append(sparse.csc_array(cells, shape=(n_rows, width)))
        elif dense:
            table.T[start : start + width] = column.encode(raw)
        else:
            parts.append(sparse.csc_array(np.array(column.encode(raw), dtype=np.float64).T))
        start += width
    return table if dense else sparse.hstack(parts, format="csr")
