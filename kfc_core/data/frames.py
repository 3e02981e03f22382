"""The boundary of data frames: past it, a column is a numpy array or a pandas array."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from kfc_core.arrays import Array, Rows
from kfc_core.data.distinct import group


def _is_polars(data: Any, name: str) -> bool:
    return type(data).__name__ == name and type(data).__module__.startswith("polars")


def is_frame(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) or _is_polars(data, "DataFrame")


def refuse_other_tables(X: Rows) -> None:
    """Refuse records, and frames of other libraries, with the way to convert them."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    is_record = isinstance(first, Mapping) and not sparse.issparse(first)
    if is_record or (hasattr(type(X), "columns") and not is_frame(X)):
        raise TypeError(
            f"Expected a pandas or polars DataFrame, or an array, got {type(X).__name__}. Pass "
            "pd.DataFrame([row]), pd.DataFrame(records), table.to_pandas() or frame.collect()."
        )


def as_table(X: Rows) -> Rows:
    """Return a frame, a 2-D array or a sparse matrix, with at least one cell."""
    refuse_other_tables(X)
    if isinstance(X, list | tuple):  # numbers and missing values beside text stay as they are
        X = np.array(X, dtype=object) if (array := np.asarray(X)).dtype.kind in "US" else array
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64 if X.dtype.kind in "iufb" else object), np.nan)
    usable = is_frame(X) or type(X) is np.ndarray or sparse.issparse(X)
    if usable and len(X.shape) == 2 and 0 not in X.shape:
        return X
    return check_array(X, dtype=None, accept_sparse=True, ensure_all_finite=False)


def plain_dtypes(frame: Rows) -> set[Any] | None:
    """Return a frame's dtypes if numpy holds each of them exactly as numbers, or else None."""
    if isinstance(frame, pd.DataFrame):
        dtypes = frame.dtypes.tolist()
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "iufb" for dtype in dtypes)
    else:
        dtypes = frame.dtypes
        plain = all(dtype.is_integer() or dtype.is_float() for dtype in dtypes)
        plain = plain and not any(frame.null_count().row(0))
    return set(dtypes) if plain else None


def numeric_array(X: Rows) -> Array | None:
    """Return a dense table as one array if it holds only numbers, or else None."""
    if not is_frame(X):
        return X if X.dtype.kind in "iufb" and not sparse.issparse(X) else None
    if (dtypes := plain_dtypes(X)) is None:
        return None
    widen = isinstance(X, pd.DataFrame) and dtypes != {np.dtype(np.float32)}
    return X.to_numpy(np.float64) if widen else X.to_numpy()


def cells_of(frame: Rows) -> Array:
    """Return a frame as Python objects, which for a few rows is quicker than its columns."""
    if not isinstance(frame, pd.DataFrame):
        return np.array(frame.rows(), dtype=object)
    if len(frame) == 1 and (row := frame.iloc[0]).dtype == object:  # twice as quick again
        return row.to_numpy()[None]
    return frame.to_numpy(dtype=object)


def columns_of(X: Rows, coded: bool = False) -> list[Rows]:
    """Return the columns of a frame or of a 2-D array, as `values_of` does."""
    if isinstance(X, np.ndarray):
        return [pd.Index(column).array for column in X.T] if X.dtype.kind in "mM" else list(X.T)
    if isinstance(X, pd.DataFrame):
        return [values_of(column, coded) for _, column in X.items()]
    return [values_of(column, coded) for column in X.iter_columns()]


def values_of(column: Rows, coded: bool = False) -> Rows:
    """Return the array in a pandas or polars column. With ``coded``, text may be categorical."""
    if _is_polars(column, "Series"):
        column = _from_polars(column, coded)
    if not isinstance(column, pd.Series | pd.Index):
        return column
    if hasattr(getattr(column.dtype, "pyarrow_dtype", None), "index_type"):  # Arrow's categories
        column = column.array.__arrow_array__().to_pandas()
    native = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    return column.to_numpy() if native else column.array


def _from_polars(column: Any, coded: bool) -> Rows:
    """Convert a polars column without pyarrow, which its own ``to_pandas`` needs."""
    dtype, kind = column.dtype, type(column.dtype).__name__
    if dtype.is_nested():
        raise TypeError(f"Column {column.name!r} holds {dtype}: give each cell one value.")
    if kind == "Enum":
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, dtype.categories.to_list(), ordered=True)
    if len(column) and (kind == "Categorical" or (coded and kind == "String")):
        found, examples = group(column.hash().to_numpy())
        codes, levels = pd.factorize(column.gather(examples).to_numpy())
        return pd.Categorical.from_codes(codes[found], pd.Index(levels, object), validate=False)
    if zone := getattr(dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(zone)
    if dtype.is_integer() and column.has_nulls():  # as floats, large ones would be rounded
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    values = column.to_numpy()
    return pd.Index(values) if values.dtype.kind in "mM" else values
