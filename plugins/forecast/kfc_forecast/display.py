"""A series with its combined forecast and the truth, above the models' weights over time."""

from typing import Any, Self

import numpy as np

from kfc_core.plots import as_typed, colours, pyplot
from kfc_forecast.combining import CombinedForecasts

#: As many models as have a colour of their own. The others are summed.
_MOST_MODELS = 7


class ForecastDisplay:
    """One series of a result: the forecast with its bands and the truth, and below it the weights.

    Parameters
    ----------
    result : CombinedForecasts
        From `combine_forecasts`. After `plot`, ``axes_`` has the two axes, and ``figure_`` both.

    Examples
    --------
    >>> import pandas as pd
    >>> from kfc_forecast import ForecastDisplay, combine_forecasts
    >>> table = pd.DataFrame({"model": ["a", "b"], "origin": 0, "time": 1, "value": [1.0, 3.0]})
    >>> ForecastDisplay(combine_forecasts(table)).plot().axes_[0].lines[0].get_ydata()
    array([2.])
    """

    def __init__(self, result: CombinedForecasts) -> None:
        self.result = result

    def plot(self, series: Any = None, *, horizon: int = 1, axes: Any = None) -> Self:
        """Draw each origin's first forecast, or a later ``horizon``, on two ``axes`` if given."""
        values = self.result._in_series(self.result._values, series)
        values = values[values.groupby("origin").cumcount() + 1 == horizon].droplevel("origin")
        if values.empty:
            raise ValueError(f"horizon counts an origin's forecasts from 1, and none is {horizon}.")
        if axes is None:
            axes = pyplot().subplots(2, sharex=True, figsize=(8, 5.6), layout="constrained")[1]
        self.axes_, self.figure_ = axes, axes[0].figure
        truth = self.result._in_series(self.result._y, series).groupby("time").first()
        self._draw_forecast(axes[0], values, truth)
        self._draw_weights(axes[1], self.result.weights_for(series))
        axes[0].set_title("" if series is None else as_typed(series))
        for ax in axes:
            ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        return self

    def _draw_forecast(self, ax: Any, values: Any, truth: Any) -> None:
        Q, levels, colour = values.to_numpy(), values.columns.to_numpy(), colours(1)[0]
        ax.plot(values.index, Q[:, np.abs(levels - 0.5).argmin()], color=colour, label="combined")
        # The bands nearest to 90% and to 50%.
        bands = {tuple(np.abs(levels - [[q], [1 - q]]).argmin(axis=1)) for q in (0.05, 0.25)}
        for k, (low, high) in enumerate(sorted(band for band in bands if band[0] < band[1])):
            style = {"color": colour, "alpha": 0.2 * (k + 1), "linewidth": 0}
            label = f"{levels[low]:g} to {levels[high]:g}"
            ax.fill_between(values.index, Q[:, low], Q[:, high], label=label, **style)
        ax.plot(truth, ".", color="black", markersize=4, label="truth")

    def _draw_weights(self, ax: Any, weights: Any) -> None:
        order = weights.abs().mean().sort_values(ascending=False, kind="stable").index
        named, others = order[:_MOST_MODELS], order[_MOST_MODELS:]
        for name, colour in zip(named, colours(len(named)), strict=True):
            ax.plot(weights[name], color=colour, label=as_typed(name))
        if len(others):
            rest = weights[others].sum(axis=1, min_count=1)
            ax.plot(rest, ":", color="grey", label=f"{len(others)} others")
        ax.set_ylabel("weight")
