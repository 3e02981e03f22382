"""A heat map of how differently each pair of members errs."""

from typing import Any, Self

import numpy as np
import pandas as pd

from kfc_core.arrays import Rows
from kfc_core.evaluation.diversity import diversity
from kfc_core.plots.canvas import as_typed, axes, ink_on

#: With more members, the cells are too small for numbers.
_MOST_LABELLED = 12


class DiversityDisplay:
    """Which members err alike: a heat map of one measure of `diversity`, for each pair.

    After ``plot`` it has ``ax_``, ``figure_`` and ``image_``.

    Parameters
    ----------
    table : DataFrame
        From `diversity`.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Rows,
        y: Rows,
        *,
        measure: str = "error_correlation",
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Plot a fitted model's members on held-out rows. ``options`` go to `diversity`."""
        return cls(diversity(model, X, y, **options)).plot(ax, measure=measure)

    @classmethod
    def from_predictions(cls, P: Rows, y: Rows, **options: Any) -> Self:
        """Plot precomputed predictions. The options are those of `from_estimator`."""
        return cls.from_estimator(None, P, y, **options)

    def plot(self, ax: Any = None, *, measure: str = "error_correlation") -> Self:
        """Draw one column of the table, on ``ax`` or in a new figure."""
        if measure not in self.table.columns:
            raise ValueError(f"measure must be one of {list(self.table.columns)}, got {measure!r}.")
        pairs = self.table[measure].drop(("all", "all"), errors="ignore")
        names = list(dict.fromkeys(name for pair in pairs.index for name in pair))
        square = pairs.unstack().reindex(index=names, columns=names).to_numpy()
        square = np.fmax(square, square.T)

        side = min(3.2 + 0.5 * len(names), 14)
        self.ax_ = ax = axes(ax, (side + 1, side))
        self.figure_ = ax.figure
        # Whatever the measure, dark means alike.
        shades = "Blues_r" if measure in ("disagreement", "oracle") else "Blues"
        self.image_ = image = ax.imshow(square, cmap=shades)
        ax.set_facecolor("0.8")  # where there is no pair, or no value
        ax.figure.colorbar(image, ax=ax, label=measure.replace("_", " "), shrink=0.85)
        labels = [as_typed(name) for name in names]
        size = min(10, 600 / len(names))
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(range(len(names)), labels, fontsize=size, **slant)
        ax.set_yticks(range(len(names)), labels, fontsize=size)
        if len(names) <= _MOST_LABELLED:
            for row, column in np.argwhere(np.isfinite(square)):
                value = square[row, column]
                ink = ink_on(image.to_rgba(value))
                text = f"{value:.0f}" if 10 <= abs(value) < 1e6 else f"{value:.2g}"
                ax.text(column, row, text, ha="center", va="center", color=ink)
        title = "Darker pairs err more alike"
        if ("all", "all") in self.table.index:
            score = "Accuracy" if "double_fault" in self.table.columns else "R²"
            oracle = self.table.loc[("all", "all"), "oracle"]
            title += f"\n{score} of the best member for each row: {oracle:.3f}"
        ax.set_title(title, fontsize=11)
        return self
