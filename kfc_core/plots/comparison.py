"""The scores of combiners and members, with error bars."""

from typing import Any, Self

import numpy as np
import pandas as pd

from kfc_core.arrays import Rows
from kfc_core.evaluation.compare import compare_combiners, compare_predictions
from kfc_core.plots.canvas import as_typed, axes, colours, pyplot


class ComparisonDisplay:
    """Each combiner's and member's mean score, with one standard deviation over the folds.

    Parameters
    ----------
    table : DataFrame
        From `compare_combiners` or `compare_predictions`, or some of its rows.

    Attributes
    ----------
    ax_ : matplotlib Axes
        Where the plot was drawn.
    figure_ : matplotlib Figure
        The figure that holds it.

    See Also
    --------
    kfc_core.compare_combiners : Makes the table from a model.
    kfc_core.compare_predictions : Makes it from predictions that you already have.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_core.plots import ComparisonDisplay
    >>> y = np.linspace(0, 9, 50)
    >>> display = ComparisonDisplay.from_predictions({"high": y + 1, "low": y - 2}, y, ["mean"])
    >>> [label.get_text() for label in display.ax_.get_yticklabels()]
    ['mean', 'high', 'low']
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    @classmethod
    def from_estimator(
        cls, model: Any, X: Rows, y: Rows, *args: Any, ax: Any = None, **options: Any
    ) -> Self:
        """Run `compare_combiners` with these arguments, and plot the result."""
        pyplot()
        return cls(compare_combiners(model, X, y, *args, return_folds=False, **options)).plot(ax)

    @classmethod
    def from_predictions(cls, P: Rows, y: Rows, *args: Any, ax: Any = None, **options: Any) -> Self:
        """Run `compare_predictions` with these arguments, and plot the result."""
        pyplot()
        return cls(compare_predictions(P, y, *args, return_folds=False, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the table's rows from the top down, on ``ax`` or in a new figure."""
        table = self.table
        self.ax_ = ax = axes(ax, (6.4, 1.4 + 0.27 * len(table)))
        self.figure_ = ax.figure
        places = np.arange(len(table))
        scored = np.isfinite(table["score"].to_numpy(float))
        for kind, marker, colour in zip(("combiner", "member"), "os", colours(2), strict=True):
            if not (rows := scored & (table["kind"] == kind).to_numpy()).any():
                continue
            scores, spread = table["score"][rows], table["std"][rows]
            ax.errorbar(
                scores, places[rows], xerr=spread, fmt=marker, color=colour, capsize=3, label=kind
            )
            if kind == "member":
                ax.axvline(scores.max(), color=colour, linestyle=":", label="best member")
        for place in places[~scored]:
            ax.text(0.01, place, "failed", transform=ax.get_yaxis_transform(), va="center")
        ax.set_yticks(places, [as_typed(name) for name in table.index])
        ax.set_ylim(len(table) - 0.4, -0.6)
        scoring = as_typed(table.attrs.get("scoring", "score"))
        ax.set_xlabel(f"{scoring} (mean ± standard deviation over folds)")
        ax.grid(axis="y", color="0.92")
        if scored.any():
            ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
        return self
