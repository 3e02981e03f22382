"""Long tables from pandas or polars as indexed values, and their columns on the way back."""

from functools import partial
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe

from kfc_core import Array


class Columns(NamedTuple):
    """The user's names for the columns. None where there is just one series, or no quantiles."""

    model: str
    series: str | None
    origin: str
    time: str
    quantile: str | None
    value: str


def as_frame(table: Any, what: str) -> Any:
    if not (is_pandas_dataframe(table) or is_polars_dataframe(table)):
        raise TypeError(f"{what} must be a pandas or polars DataFrame, got {type(table).__name__}.")
    return nw.from_native(table)


def read_long(table: Any, what: str, names: Columns, roles: list[str]) -> pd.Series:
    """Return the values that are not missing, indexed by the columns that have these roles."""
    keys = [getattr(names, role) for role in roles]
    if absent := [name for name in [*keys, names.value] if name not in [*table.columns, None]]:
        raise ValueError(
            f"There is no column {absent[0]!r} in the {what}, only {table.columns}. Rename "
            "yours, or name it in the call, as in time='ds'. Both tables use the same names."
        )
    try:
        values = table.select(nw.col(names.value).cast(nw.Float64)).to_numpy()[:, 0]
    except (ValueError, TypeError, nw.exceptions.NarwhalsError) as error:
        raise ValueError(f"Column {names.value!r} of the {what} needs numbers: {error}") from error
    if (missing := np.isnan(values)).any():
        table = table.filter(nw.new_series("keep", ~missing, backend=table.implementation))
        values = values[~missing]
    codes, labels = zip(*map(partial(_coded, table), keys, roles), strict=True)
    index = pd.MultiIndex(labels, codes, names=roles, verify_integrity=False)
    if (infinite := np.isinf(values)).any():
        where = ", ".join(map(str, index[infinite.argmax()]))
        raise ValueError(f"Column {names.value!r} of the {what} is infinite at {where}.")
    return pd.Series(values, index, copy=True)


def _coded(table: Any, name: str | None, role: str) -> tuple[Array, pd.Index]:
    """Return each row's place in the sorted, distinct labels, and those. Only they are parsed."""
    if name is None:
        return np.zeros(len(table), np.int8), pd.Index([0])
    column = table.get_column(name)
    if table.implementation.is_pandas():
        codes, distinct = pd.factorize(column.to_native(), use_na_sentinel=False)
    else:
        # The numbers under a polars column are coded several times faster than its labels.
        stored = column.cast(nw.Categorical) if column.dtype == nw.String else column
        numbers = stored.to_native().to_physical().to_numpy()
        codes, numbers = pd.factorize(numbers, use_na_sentinel=False)
        examples = np.empty(len(numbers), int)
        examples[codes] = np.arange(len(codes))
        distinct = column[examples].to_list()
    if (labels := pd.Index(list(distinct), tupleize_cols=False)).hasnans:
        raise ValueError(f"Column {name!r} is empty in rows that have a value. Fill or drop them.")
    if parse := {"origin": _times, "time": _times, "quantile": _levels}.get(role):
        labels = parse(labels, name)
    places, labels = pd.factorize(labels, sort=True)
    return places.astype(np.int32)[codes], labels


def _levels(labels: pd.Index, name: str) -> pd.Index:
    # Six decimals are all that float32 holds, so 0.1 is one level however it was stored.
    levels = pd.to_numeric(labels, errors="coerce").to_numpy(float).round(6)
    if not (valid := (levels > 0) & (levels < 1)).all():
        raise ValueError(
            f"Column {name!r} must hold levels between 0 and 1, such as 0.95, but has "
            f"{labels[~valid].tolist()[0]!r}. Keep only the rows that are quantiles."
        )
    return pd.Index(levels)


def _times(labels: pd.Index, name: str) -> pd.Index:
    """Return whole numbers, or dates: in UTC if they have a time zone."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if not isinstance(labels, pd.DatetimeIndex):
        numbers = pd.to_numeric(labels.astype(str), errors="coerce")
        if (numbers % 1 == 0).all():
            return numbers.astype("int64")
        dates = None if numbers.notna().any() else _dates(labels.astype(str))
        if dates is None:
            raise ValueError(
                f"Column {name!r} must hold times of one kind, all dates or all whole numbers, but "
                f"has {labels[[0, -1]].tolist()}. Write dates as 2024-03-01, or convert them first."
            )
        labels = dates
    return (labels.tz_convert("UTC") if labels.tz else labels).as_unit("us")


def _dates(texts: pd.Index) -> pd.Index | None:
    """Return the dates, unless they mix kinds or could be read with the day or the month first."""
    zoned = texts.str.contains(r":\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)$")
    if zoned.any() != zoned.all():
        return None
    formats = ["ISO8601", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]
    readings = [pd.to_datetime(texts, format=f, utc=zoned.all(), errors="coerce") for f in formats]
    whole = [dates for dates in readings if not dates.hasnans]
    return whole[0] if whole and all(dates.equals(whole[0]) for dates in whole) else None


def as_column(name: str, codes: Array, labels: pd.Index, dtype: Any, backend: Any) -> Any:
    """Return a coded column in the user's library, and as their dtype of numbers or dates."""
    if isinstance(labels, pd.DatetimeIndex):
        series = nw.new_series(name, labels.tz_localize(None).to_numpy(), backend=backend)
        if labels.tz:
            series = series.dt.replace_time_zone("UTC")
            series = series.dt.convert_time_zone(getattr(dtype, "time_zone", None) or "UTC")
    else:
        series = nw.new_series(name, labels.tolist(), backend=backend)
    if dtype.is_integer() or dtype.is_temporal() or dtype == nw.Categorical:
        series = series.cast(dtype)
    return nw.maybe_reset_index(series[codes]).to_native()
