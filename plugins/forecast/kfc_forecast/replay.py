"""The replay and its scores. At each origin a rule learns what is known, and then forecasts."""

import datetime
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from kfc_core import Array
from kfc_core.numerics import row_blocks
from kfc_forecast.arrays import divide, member_median, pinball
from kfc_forecast.online import Answer, Batch, Layout, Rule
from kfc_forecast.tables import Panel

_COMBINATIONS = ["combined", "mean", "median"]


def replay(panel: Panel, y: Array, make_rule: Callable[[Layout], Rule], delay: Any) -> Answer:
    """Return a new rule's answer for each row of the panel, whose truth is ``y`` or NaN."""
    origin, series, time = (codes.astype(int) for codes in panel.keys.codes)
    origins, labels, times = panel.keys.levels
    rounds = np.arange(len(origins) + 1)
    starts = np.searchsorted(origin, rounds)

    # How many of the times each origin knows: those old enough, and before all that it forecasts.
    old_enough = times.searchsorted(origins - _as_delay(delay, origins), side="right")
    known = np.minimum(old_enough, np.minimum.reduceat(time, starts[:-1]))
    # What a later origin still forecasts must not be learned before it.
    known = np.minimum.accumulate(known[::-1])[::-1]
    arrival = np.where(np.isnan(y), len(origins), np.searchsorted(known, time, side="right"))
    order = np.lexsort((origin, time, arrival))
    arriving = np.split(order, np.searchsorted(arrival[order], rounds[1:]))

    # Horizons are counted in forecasts and not in days, since months differ in length.
    horizon = pd.Series(y).groupby([origin, series]).cumcount().to_numpy()
    P, weight = panel.P if panel.has_quantiles else panel.P[:, :, 0], np.ones(len(y))
    levels = panel.levels.to_numpy() if panel.has_quantiles else None
    rule = make_rule(Layout(len(panel.models), len(labels), horizon.max() + 1, levels))
    answers: Answer = {}
    for k in rounds[:-1]:
        if len(old := arriving[k]):
            forecast = {name: array[old] for name, array in answers.items()}
            rule.learn(Batch(P[old], series[old], horizon[old], weight[old]), y[old], forecast)
        new = slice(starts[k], starts[k + 1])
        answer = rule.predict(Batch(P[new], series[new], horizon[new], weight[new]))
        answers = answers or {name: np.empty((len(y), *a.shape[1:])) for name, a in answer.items()}
        for name, array in answer.items():
            answers[name][new] = array
    return answers


def _as_delay(delay: Any, origins: pd.Index) -> Any:
    if not isinstance(origins, pd.DatetimeIndex):
        if isinstance(delay, Integral) and int(delay) >= 0:
            return delay
        raise ValueError(f"With these times, delay must be a whole number from 0, got {delay!r}.")
    if isinstance(delay, str) and delay.strip().isdigit():  # pandas would read it as nanoseconds
        delay = int(delay)
    if isinstance(delay, str | datetime.timedelta | np.timedelta64) or delay == 0:
        delay = pd.Timedelta(delay)
    if isinstance(delay, pd.Timedelta | pd.DateOffset) and (origins - delay <= origins).all():
        return delay
    raise ValueError(
        f"With dates, delay must be a length of time that is not negative, such as '7D' or "
        f"pd.DateOffset(months=1), got {delay!r}."
    )


def score_table(panel: Panel, y: Array, combined: Array) -> pd.DataFrame:
    """Return a row for each combination and model, over its rows that have a truth."""
    combined, levels = combined.reshape(len(y), -1), panel.levels.to_numpy()
    losses = np.empty((len(y), len(_COMBINATIONS) + len(panel.models)))
    for rows in row_blocks(len(y), panel.P[0].size):
        P = panel.P[rows]
        Q = np.hstack([np.stack([combined[rows], np.nanmean(P, 1), member_median(P)], axis=1), P])
        errors = np.abs(Q[:, :, 0] - y[rows, None])
        losses[rows] = pinball(Q, y[rows], levels) if panel.has_quantiles else errors

    scored, losses, series = ~np.isnan(losses), np.nan_to_num(losses), panel.keys.codes[1]
    # Each series counts alike once its losses are in units of the median's mean loss on it.
    weight = divide(np.bincount(series, scored[:, 2]), np.bincount(series, losses[:, 2]))[series]
    n_rows = scored.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = {
            "rows": n_rows,
            "loss": losses.sum(axis=0) / n_rows,
            "combined_loss": losses[:, 0] @ scored / n_rows,
            "scaled_ratio": (weight @ losses) / ((weight * losses[:, 0]) @ scored),
        }
    names = [f"{name} (model)" if name in _COMBINATIONS else name for name in panel.models]
    table = pd.DataFrame(columns, index=pd.Index([*_COMBINATIONS, *names], name="model"))
    return table.sort_values("scaled_ratio", kind="stable")
