"""The one transformer that turns a raw table into numbers."""

import threading
import warnings
from collections.abc import Callable
from itertools import chain, repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit
from kfc_core.data.cells import FEW_ROWS
from kfc_core.data.checks import as_counts, check_columns, check_sample_weight
from kfc_core.data.columns import (
    BATCH,
    MEDIAN_ROWS,
    NUMBER,
    encode_column,
    learn_column,
    outputs_of,
)
from kfc_core.data.dates import CYCLES
from kfc_core.data.frames import as_table, cells_of, columns_of, is_frame, numeric_array
from kfc_core.numerics.blocks import dense

#: With more indicator columns than this, the output is sparse.
_MOST_DENSE_INDICATORS = 256
#: pandas swaps the process's warning filters as it reads, and threads would restore each other's.
WARNINGS_LOCK = threading.RLock()
_REMEDY = (
    "Convert it to state its kind by dtype: with pd.to_numeric, pd.to_datetime or pd.to_timedelta, "
    "or with astype('category') for names and codes."
)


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
        For each input column its ``kind``. A "category" gives, in this order: its rank, if it has
        ``ranks``; its ``levels``, which map text ("" if missing) to codes; and its ``cases``, the
        spellings that differ from their level's usual one. A "number", "duration", "date" or
        "empty" column gives: the value, or else the ``median``; a flag if ``flagged``; its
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
    def fit(self, X: Rows, y: Rows = None, sample_weight: Rows = None, warn: bool = True) -> Self:
        """Learn how to encode each column. Whole-number weights count as rows of a level."""
        X = as_table(X)
        check_columns(self, X, reset=True)
        if self.categories not in ("indicators", "codes"):
            raise ValueError(f"categories is 'indicators' or 'codes', got {self.categories!r}.")
        if (counts := check_sample_weight(sample_weight, X.shape[0])) is not None:
            counts = as_counts(counts)
            counts = np.sign(counts) if (counts % 1).any() else counts
        self.columns_: Any = None
        if (numbers := numeric_array(X)) is not None and np.isfinite(numbers).all():
            medians = np.median(numbers[:: len(numbers) // MEDIAN_ROWS + 1], axis=0).tolist()
            self.columns_ = [NUMBER | {"median": m, "example": f"{m:g}"} for m in medians]
        elif not sparse.issparse(X):
            jobs = zip(self.input_names(), columns_of(X), repeat(counts))
            self.columns_ = self._by_column(learn_column, jobs, warn)
        self._lay_out()
        return self

    def _by_column(self, step: Callable[..., Any], jobs: Any, warn: bool) -> list[Any]:
        """Call a step for each column, and put the column's name to what it has to say."""
        results, notes = [], list[str]()
        for name, arguments in zip(self.input_names(), jobs, strict=True):
            try:
                results.append(step(*arguments, notes))
            except ValueError as error:
                raise ValueError(f"Column {name!r} {error}. {_REMEDY}") from None
            except TypeError as error:
                cause = "argument must be a string or a number"
                raise TypeError(f"Column {name!r}: {cause}. {_REMEDY}") from error
            while warn and notes:
                warnings.warn(f"Column {name!r} {notes.pop()}. {_REMEDY}", stacklevel=2)
        return results

    def _lay_out(self) -> None:
        """Work out from ``columns_`` which output comes from where."""
        columns = self.columns_ or [NUMBER] * self.n_features_in_
        outputs = map(outputs_of, columns)
        layout = [(j, len(codes)) for j, group in enumerate(outputs) for _, codes in group]
        sources, levels = np.array(layout, dtype=int).reshape(-1, 2).T
        # For each output under "codes", the number of indicators that it is spread over.
        self._spread_ = levels * (self.categories == "indicators")
        self.sources_ = np.repeat(sources, np.maximum(self._spread_, 1))
        self.n_levels_ = np.repeat(levels - self._spread_, np.maximum(self._spread_, 1))
        bare = all(column["kind"] == "number" and column["affixes"][1] != "%" for column in columns)
        plain = bare and not any(column["words"] for column in columns)
        self._medians_: Any = np.array([column["median"] for column in columns]) if plain else None
        self._flags_ = np.flatnonzero(sources[1:] == sources[:-1]) + 1

    def transform(self, X: Rows, warn: bool = True) -> Rows:
        """Return the numeric table. With ``warn=False``, no column's messages are given."""
        if "sources_" not in vars(self):
            check_is_fitted(self, "sources_")
        with WARNINGS_LOCK:
            X = as_table(X)
            check_columns(self, X, reset=False)
            if self._medians_ is not None and (table := self._from_numbers(X)) is not None:
                return table
            raws = columns_of(cells_of(X) if is_frame(X) and len(X) <= FEW_ROWS else dense(X))
            jobs = zip(self.columns_ or repeat(NUMBER), raws, strict=False)
            outputs = list(chain.from_iterable(self._by_column(encode_column, jobs, warn)))
        table = np.array(outputs, dtype=np.float64).reshape(-1, X.shape[0]).T
        if not self._spread_.any():
            return table
        as_frame = vars(self)["_sklearn_output_config"]["transform"] != "default"
        return _indicators(table, self._spread_, as_frame)

    def _from_numbers(self, X: Rows) -> Rows:
        """Encode all columns at once if they were and are plain numbers, or else return None."""
        if sparse.issparse(X) and not len(self._flags_):
            return check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
        if (X := numeric_array(X)) is None:
            return None
        if not len(self._flags_) and np.isfinite(X).all():
            return X.astype(np.float64) if self.categories == "codes" and X.dtype.kind != "f" else X
        absent = np.isnan(X)
        if np.isinf(X).any() or (len(X) >= BATCH and absent.all(axis=0).any()):
            return None  # some column needs a message
        table = np.where(absent, self._medians_, X).take(self.sources_, axis=1)
        table[:, self._flags_] = absent[:, self.sources_[self._flags_]]
        return table

    def summary(self) -> pd.DataFrame:
        """Return a row per column: its kind, its format, an example, and the share not read."""
        check_is_fitted(self, "sources_")
        columns = self.columns_ or [NUMBER] * self.n_features_in_
        return pd.DataFrame(columns, self.input_names(), ["kind", "format", "example", "unread"])

    def get_feature_names_out(self, input_features: Rows = None) -> Array:
        """Return the output columns' names, such as ``age`` and ``city=Oslo``."""
        checked = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names, found = self.input_names() if input_features is None else checked, []
        for name, column in zip(names, self.columns_ or repeat(NUMBER), strict=False):
            for suffix, levels in outputs_of(column):
                ends = [f"={level}" if level else " is missing" for level in levels]
                spread = ends if ends and self.categories == "indicators" else [""]
                found += [f"{name}{suffix}{end}" for end in spread]
        return np.array(found, dtype=object)

    def input_names(self) -> list[str]:
        """Return the names of the user's columns: a frame's own, or else x0, x1, ..."""
        return self._columns_ or [f"x{index}" for index in range(self.n_features_in_)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def periods_of(encoder: TableEncoder) -> dict[int, list[float]]:
    """Return the lengths of each date's cycles, by the output that holds its days."""
    return {
        int(encoder.sources_.searchsorted(index)): [CYCLES[cycle] for cycle in column["cycles"]]
        for index, column in enumerate(encoder.columns_ or ())
        if column.get("cycles")
    }


def _indicators(table: Array, spread: Array, as_frame: bool) -> Rows:
    """Spread each column of codes over so many columns as ``spread`` says."""
    coded, widths = spread > 0, np.maximum(spread, 1)
    places = widths.cumsum() - widths + np.where(coded, np.maximum(table, 0), 0).astype(int)
    entries, shape = np.where(coded, table >= 0, table), (len(table), widths.sum())
    if as_frame or spread.sum() <= _MOST_DENSE_INDICATORS:
        np.put_along_axis(result := np.zeros(shape), places, entries, axis=1)
        return result
    ends = np.arange(0, table.size + 1, table.shape[1])
    # Unlike csr_array, csr_matrix narrows its indices to the 32 bits that trees and lasso need.
    matrix = sparse.csr_matrix((entries.ravel(), places.ravel(), ends), shape=shape)
    matrix.eliminate_zeros()
    return sparse.csr_array(matrix)
