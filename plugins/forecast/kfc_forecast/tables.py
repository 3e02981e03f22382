"""The forecasts and the truth, checked against each other and set side by side."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kfc_core import Array
from kfc_forecast.columns import Columns, read_long

#: Every model has room in every row, present or not: 4 GB at most. An origin takes a millisecond.
_MOST_VALUES, _MOST_ORIGINS = 5 * 10**8, 200_000


class Panel(NamedTuple):
    keys: pd.MultiIndex  # each row's origin, series and time, sorted
    models: pd.Index
    levels: pd.Index
    P: Array  # (rows, models, levels), with one level for point forecasts
    has_quantiles: bool

    def describe(self, row: int, model: int) -> str:
        origin, series, time = self.keys[row]
        name = self.models.tolist()[model]
        return f"Model {name!r}, for series {series} at origin {origin} and time {time},"


def add_forecasts(earlier: pd.Series | None, table: Any, names: Columns) -> pd.Series:
    new = read_long(table, "forecasts", names, ["origin", "series", "time", "model", "quantile"])
    if new.empty:
        if earlier is None:
            raise ValueError(f"The forecasts have no row with a number in column {names.value!r}.")
        return earlier
    origins, _, times, *_ = new.index.levels
    _check_one_kind({f"column {names.origin!r}": origins, f"column {names.time!r}": times})
    if earlier is None:
        return new
    _check_one_kind({f"column {names.origin!r}": origins, "earlier ones": earlier.index.levels[0]})
    return pd.concat([earlier, new])  # which keeps the labels of each level sorted


def add_truth(earlier: pd.Series | None, table: Any, panel: Panel, names: Columns) -> Any:
    """Return the truth by series and time. A row may be repeated, and revises an earlier one."""
    new = read_long(table, "truth", names, ["series", "time"])
    if new.empty:
        return earlier
    where = f"column {names.time!r} of the"
    times = panel.keys.levels[2]
    _check_one_kind({f"{where} forecasts": times, f"{where} truth": new.index.levels[1]})
    distinct = new[~new.index.duplicated()]
    if len(clashes := new[new != distinct.reindex(new.index)]):
        series, time = clashes.index[0]
        raise ValueError(
            f"The truth has duplicate rows that differ in column {names.value!r}, for series "
            f"{series} at time {time}. Keep one row for each series and time."
        )
    return distinct if earlier is None else distinct.combine_first(earlier)


def _check_one_kind(times: dict[str, Any]) -> None:
    kinds = {"i": "whole numbers", "M": "dates", "Mzoned": "dates with a time zone"}
    found = {
        where: kinds[labels.dtype.kind + ("zoned" if getattr(labels, "tz", None) else "")]
        for where, labels in times.items()
    }
    if len(set(found.values())) > 1:
        listed = ", ".join(f"{kind} in {where}" for where, kind in found.items())
        raise ValueError(f"Times must be of one kind, but there are {listed}.")


def side_by_side(given: Any, names: Columns) -> Panel:
    """Return the forecasts as a checked panel."""
    *key_labels, models, levels = given.index.levels
    *key_codes, model, level = given.index.codes
    sizes = given.index.levshape[:3]
    row, distinct = pd.factorize(np.ravel_multi_index(key_codes, sizes), sort=True)
    keys = pd.MultiIndex(key_labels, np.unravel_index(distinct, sizes), names=given.index.names[:3])
    shape = len(keys), len(models), len(levels)
    if math.prod(shape) > _MOST_VALUES or sizes[0] > _MOST_ORIGINS:
        raise ValueError(
            f"The limits are {_MOST_VALUES:,} rows × models × levels and {_MOST_ORIGINS:,} "
            f"origins, got {shape} and {sizes[0]:,}. Combine fewer series or origins at once."
        )
    panel = Panel(keys, models, levels, np.full(shape, np.nan), names.quantile is not None)
    panel.P[row, model, level] = given.to_numpy()

    counts = np.count_nonzero(~np.isnan(panel.P), axis=2)
    if counts.sum() < len(given):
        first = given.index.duplicated().argmax()
        raise ValueError(
            f"{panel.describe(row[first], model[first])} has duplicate forecasts. Give each once. "
            "If another column tells them apart, name it with series= or quantile=."
        )
    if ((counts > 0) & (counts < len(levels))).any():
        # The odd forecast out may lack a level, or be among the few that have it.
        has = ~np.isnan(panel.P[counts > 0])
        usual = has.mean(axis=0) >= 0.5
        odd = (has != usual).any(axis=1).argmax()
        raise ValueError(
            f"{panel.describe(*np.argwhere(counts)[odd])} has the levels "
            f"{levels[has[odd]].tolist()} in column {names.quantile!r}, but most forecasts have "
            f"{levels[usual].tolist()}. Keep the levels that all models share."
        )
    if (crossing := panel.P[:, :, 1:] < panel.P[:, :, :-1]).any():
        row, model, level = np.argwhere(crossing)[0]
        raise ValueError(
            f"{panel.describe(row, model)} has crossing quantiles: that at {levels[level]} is "
            f"above that at {levels[level + 1]}. Sort the values of each forecast."
        )
    return panel


def matched_truth(truth: pd.Series | None, panel: Panel, names: Columns) -> Array:
    """Return the truth of each row, or NaN. A truth that ends before the forecasts is no fault."""
    if truth is None:
        return np.full(len(panel.keys), np.nan)
    y = truth.reindex(panel.keys.droplevel("origin")).to_numpy()
    series, true_series = panel.keys.levels[1], truth.index.levels[0]
    lacking, spare = series[~series.isin(true_series)], true_series[~true_series.isin(series)]
    if len(lacking) and len(spare):
        found = (
            f"In column {names.series!r}, only the forecasts have {lacking[:3].tolist()}, and only "
            f"the truth has {spare[:3].tolist()}. Write the series alike in both."
        )
        if len(lacking) == len(series):
            raise ValueError(f"The truth matches no forecast. {found}")
        warnings.warn(f"{len(lacking)} series have no truth. {found}", stacklevel=4)
    if np.isnan(y).all():
        starts = panel.keys.to_frame(index=False).groupby("series")["time"].min()
        ends = truth.index.to_frame(index=False).groupby("series")["time"].max()
        if (overlap := ends.reindex(starts.index) >= starts).any():
            raise ValueError(
                f"The truth matches no forecast, though in column {names.time!r} it runs to "
                f"{ends[overlap.idxmax()]}, and they start at {starts[overlap.idxmax()]}. Write "
                "the times alike in both, as with the same day of the week or month."
            )
    return y
