"""The scores of combiners and members, with error bars."""

from typing import Any, Self

import numpy as np
import pandas as pd

from kfc_core.arrays import Rows
from kfc_core.evaluation.compare import compare_combiners, compare_predictions
from kfc_core.plots.canvas import as_typed, axes, colours, pyplot


class ComparisonDisplay:
    """Whether combining gains: each combiner's and member's score, against the best member's.

    After ``plot`` it has ``ax_`` and ``figure_``.

    Parameters
    ----------
    table : DataFrame
        From `compare_combiners` or `compare_predictions`, or some of its rows.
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
        """Draw the combiners above the members, on ``ax`` or in a new figure."""
        table = self.table.sort_values("kind", kind="stable")
        self.ax_ = ax = axes(ax, (6.4, 1.7 + 0.27 * len(table)))
        self.figure_ = ax.figure
        places = np.arange(len(table))
        scored = np.isfinite(table["score"].to_numpy(float))
        kinds = [scored & (table["kind"] == kind).to_numpy() for kind in ("combiner", "member")]
        for rows, marker, colour in zip(kinds, "os", colours(2), strict=True):
            scores, spread = table["score"][rows], table["std"][rows]
            ax.errorbar(scores, places[rows], xerr=spread, fmt=marker, color=colour, capsize=3)
        combiners, members = (table["score"][rows] for rows in kinds)
        if len(members):
            ax.axvline(members.max(), color=colours(2)[1], linestyle=":")
            ax.set_title(
                f"{(combiners > members.max()).sum()} of {len(combiners)} combiners (●) score "
                f"above\nthe best member (■), {as_typed(members.idxmax())}"
            )
        for place in places[~scored]:
            ax.text(0.01, place, "failed", transform=ax.get_yaxis_transform(), va="center")
        ax.set_yticks(places, [as_typed(name) for name in table.index])
        ax.set_ylim(len(table) - 0.4, -0.6)
        scoring = as_typed(table.attrs.get("scoring", "score"))
        ax.set_xlabel(f"{scoring} (mean ± standard deviation over folds)")
        ax.grid(axis="y", color="0.92")
        return self
