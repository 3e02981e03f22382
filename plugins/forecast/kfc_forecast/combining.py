"""`combine_forecasts`, and its result."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from kfc_core import Array, BaseCombiner, CombinerSpec, CStep, resolve
from kfc_forecast.columns import Columns, as_column, as_frame
from kfc_forecast.combiners import OnlineCombiner
from kfc_forecast.online import Floored, Layout, Rule
from kfc_forecast.refit import Refitted
from kfc_forecast.replay import replay, score_table
from kfc_forecast.ridge import Corrected
from kfc_forecast.tables import Panel, add_forecasts, add_truth, matched_truth, side_by_side

#: What "auto" runs, and the most of its latest error that it carries forward. Less for quantiles,
#: whose widths already allow for a missed turn, and whose loss is greatest where the error flips.
_AUTO = {"regression": ("online_stacking", 1.0), "quantiles": ("weighted_pool", 0.2)}


def combine_forecasts(
    forecasts: Any,
    truth: Any = None,
    *,
    combiner: str | BaseCombiner = "auto",
    combiner_params: Mapping[str, Any] | None = None,
    delay: Any = 0,
    window: int = 52,
    model: str = "model",
    series: str | None = "series",
    origin: str = "origin",
    time: str = "time",
    quantile: str | None = "quantile",
    value: str = "value",
) -> "CombinedForecasts":
    """Combine the models' forecasts origin by origin, each from the truth that was known then.

    Parameters
    ----------
    forecasts : pandas or polars DataFrame
        A row for each model, series, origin, time and quantile, with its value. A model is absent
        where it has no row, or no value. Times are dates or whole numbers.
    truth : pandas or polars DataFrame, optional
        A row for each series and time that is known so far, with its value.
    combiner : str or BaseCombiner, default="auto"
        Any combiner of the category "regression", or with quantiles, "quantiles". "auto" is
        ``online_stacking`` or ``weighted_pool``, corrected by its latest errors.
    combiner_params : dict, optional
        The combiner's constructor parameters.
    delay : int, str, timedelta or DateOffset, default=0
        How late the truth is published. An origin knows a truth whose time is at most the origin
        less this, and earlier than every time that it or a later origin forecasts.
    window : int, default=52
        A combiner from another plugin is fitted on the truth of this many latest origins.
    model, series, origin, time, quantile, value : str
        The columns' names. The origin is when a forecast was made, and the time is what it is for.
        One series needs no ``series`` column, and point forecasts have no ``quantile``.

    Examples
    --------
    >>> import pandas as pd
    >>> from kfc_forecast import combine_forecasts
    >>> first = pd.DataFrame({"model": ["a", "b"], "origin": 0, "time": 1, "value": [10, 20]})
    >>> result = combine_forecasts(first, combiner="ml_poly")
    >>> truth = pd.DataFrame({"time": [1], "value": [11]})
    >>> result.update(first.assign(origin=1, time=2), truth).forecasts["value"].tolist()
    [15.0, 10.0]
    """
    check_scalar(window, "window", Integral, min_val=1)
    present = as_frame(forecasts, "forecasts").columns
    # Only under its usual name may a column be left out: any other name was meant.
    series = None if series == "series" and series not in present else series
    quantile = None if quantile == "quantile" and quantile not in present else quantile
    names = Columns(model, series, origin, time, quantile, value)
    make_rule = partial(_rule, combiner, combiner_params, window)
    return CombinedForecasts(names, make_rule, delay).update(forecasts, truth)


def _rule(combiner: Any, params: Any, window: int, layout: Layout) -> Rule:
    task = "regression" if layout.levels is None else "quantiles"
    default, most = _AUTO[task]
    chosen = default if combiner == "auto" else combiner
    strategy = resolve(CombinerSpec, chosen, params, category=task, random_state=0)
    if not isinstance(strategy, OnlineCombiner):
        return Refitted(CStep(strategy, task=task), layout, window)
    rule = strategy._rule(layout)
    return Floored(Corrected(rule, layout, most), layout) if combiner == "auto" else rule


class CombinedForecasts:
    """What `combine_forecasts` returns. It can be updated, pickled, and drawn by `ForecastDisplay`.

    Attributes
    ----------
    forecasts : pandas or polars DataFrame
        The series, origin, time, quantile and combined value, as your forecasts name them.
    weights : pandas.DataFrame
        A row per origin and a column per model: its mean weight in that origin's forecasts. It is
        0 where the model was absent, and NaN for a combiner that has no weights.
    scores : pandas.DataFrame
        A row for each model and for "combined", "mean" and "median", the best first. ``loss`` is
        its mean absolute error or pinball loss on its ``rows`` that have a truth, and
        ``combined_loss`` the combination's on those same rows. ``scaled_ratio`` is the first over
        the second, with each series on its own scale: above 1, the combination was better.
    """

    def __init__(self, _names: Columns, _make_rule: Callable[[Layout], Rule], _delay: Any) -> None:
        self._names, self._make_rule, self._delay = _names, _make_rule, _delay
        self._given: pd.Series | None = None
        self._truth: pd.Series | None = None
        self._form: Any = None  # the library and the dtypes of the latest forecasts

    def update(self, forecasts: Any = None, truth: Any = None) -> Self:
        """Add new forecasts, and truth that has arrived or been revised. Return this result.

        All origins are replayed, so a revision changes past forecasts. An error changes nothing.
        """
        names, given, known, form = self._names, self._given, self._truth, self._form
        if forecasts is not None:
            table = as_frame(forecasts, "forecasts")
            given = add_forecasts(given, table, names)
            form = (table.implementation, dict(table.schema)) if len(table) else form
        panel = side_by_side(given, names)
        if truth is not None:
            known = add_truth(known, as_frame(truth, "truth"), panel, names)
        y = matched_truth(known, panel, names)
        answer = replay(panel, y, self._make_rule, self._delay)

        self.forecasts = _long_table(panel, answer["value"], names, *form)
        self.scores = score_table(panel, y, answer["value"])
        # What `weights_for` and the display read, with a row for each of the panel's.
        self._y = pd.Series(y, panel.keys)
        self._values = pd.DataFrame(answer["value"], panel.keys, panel.levels)
        self._weights = pd.DataFrame(answer["weights"], panel.keys, panel.models.rename("model"))
        self.weights = self._weights.groupby("origin").mean()
        self._given, self._truth, self._form = given, known, form
        return self

    def weights_for(self, series: Any) -> pd.DataFrame:
        """Return the models' weights at each origin in one series."""
        return self._in_series(self._weights, series).groupby("origin").mean()

    def _in_series(self, table: Any, series: Any) -> Any:
        labels = table.index.levels[1]
        if series not in labels and (series is not None or len(labels) > 1):
            raise ValueError(f"series must be one such as {labels[:3].tolist()}, got {series!r}.")
        return table.xs(labels[0] if series is None else series, level="series")


def _long_table(panel: Panel, values: Array, names: Columns, backend: Any, dtypes: Any) -> Any:
    columns = {}
    for name, key in (names.series, 1), (names.origin, 0), (names.time, 2):
        if name is not None:
            codes = panel.keys.codes[key].repeat(len(panel.levels))
            columns[name] = as_column(name, codes, panel.keys.levels[key], dtypes[name], backend)
    if names.quantile is not None:
        columns[names.quantile] = np.tile(panel.levels, len(panel.keys))
    columns[names.value] = values.flatten()
    return nw.from_dict(columns, backend=backend).to_native()
