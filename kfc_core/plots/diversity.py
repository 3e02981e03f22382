"""A heat map of how differently each pair of members errs."""

from typing import Any, Self

import numpy as np
import pandas as pd

from kfc_core.arrays import Rows
from kfc_core.evaluation.diversity import diversity
from kfc_core.plots.canvas import as_typed, axes

#: With more members, the cells are too small for numbers.
_MOST_LABELLED = 12


class DiversityDisplay:
    """One measure of `diversity` for each pair of members, with the oracle's score in the title.

    Parameters
    ----------
    table : DataFrame
        From `diversity`.

    Attributes
    ----------
    ax_, figure_, image_
        Where the plot was drawn, and the heat map.

    See Also
    --------
    kfc_core.diversity : Computes the table.
    VotePatternDisplay : Shows how the members' votes go together.

    Examples
    --------
    >>> from kfc_core.plots import DiversityDisplay
    >>> votes = {"a": [0, 0, 1, 0], "b": [1, 0, 1, 1]}
    >>> display = DiversityDisplay.from_predictions(votes, [0, 0, 1, 1], measure="disagreement")
    >>> float(display.image_.get_array()[0, 1])
    0.5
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
        place = {name: index for index, name in enumerate(names)}
        square = np.full((len(names), len(names)), np.nan)
        for (first, second), value in pairs.items():
            square[place[first], place[second]] = square[place[second], place[first]] = value

        side = min(2.8 + 0.5 * len(names), 14)
        self.ax_ = ax = axes(ax, (side + 1, side))
        self.figure_ = ax.figure
        self.image_ = image = ax.imshow(square, cmap="cividis")
        ax.figure.colorbar(image, ax=ax, label=measure.replace("_", " "), shrink=0.85)
        labels = [as_typed(name) for name in names]
        size = min(10, 600 / len(names))
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(range(len(names)), labels, fontsize=size, **slant)
        ax.set_yticks(range(len(names)), labels, fontsize=size)
        if len(names) <= _MOST_LABELLED:
            for row, column in np.argwhere(np.isfinite(square)):
                value = square[row, column]
                ink = "white" if image.norm(value) <= 0.55 else "black"
                text = f"{value:.2f}" if 0.1 <= abs(value) < 10 else f"{value:.2g}"
                text = f"{value:.0f}" if 10 <= abs(value) < 1e6 else text
                ax.text(column, row, text, ha="center", va="center", color=ink)
        if ("all", "all") in self.table.index:
            score = "accuracy" if "double_fault" in self.table.columns else "R²"
            oracle = self.table.loc[("all", "all"), "oracle"]
            ax.set_title(f"Oracle's {score}: {oracle:.3f}")
        return self
