"""One row's explanation as bars."""

from typing import Any, Self

import numpy as np

from kfc_core.arrays import Rows
from kfc_core.explaining.explanations import Explanation
from kfc_core.plots.canvas import as_typed, axes, colours


class ExplanationDisplay:
    """The columns that moved one prediction most: a bar for the members' mean, a dot for each.

    Parameters
    ----------
    explanation : Explanation
        One row of ``model.explain(X)``.

    Attributes
    ----------
    ax_, figure_
        Set by ``plot``.
    """

    def __init__(self, explanation: Explanation) -> None:
        self.explanation = explanation

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Rows, *, label: Any = None, max_columns: int = 10, ax: Any = None
    ) -> Self:
        """Explain and draw a fitted KFC model's prediction for a table of one row."""
        explanations = estimator.explain(X, label=label)
        if len(explanations) != 1:
            raise ValueError(f"X must hold one row, as frame.iloc[[i]]; got {len(explanations)}.")
        return cls(explanations[0]).plot(ax, max_columns=max_columns)

    def plot(self, ax: Any = None, *, max_columns: int = 10) -> Self:
        """Draw the ``max_columns`` largest contributions, and the rest as one bar."""
        row = self.explanation
        if row.contributions is None:
            raise ValueError("This plot shows contributions, which need linear local models.")
        terms = row.contributions.to_numpy()
        order = np.argsort(-np.abs(terms.mean(axis=1)), kind="stable")
        names = [as_typed(name) for name in row.contributions.index[order[:max_columns]]]
        shown = terms[order[:max_columns]]
        if len(rest := order[max_columns:]):
            names.append(f"the other {len(rest)}")
            shown = np.vstack([shown, terms[rest].sum(axis=0)])
        ax = axes(ax, (7, 1.6 + 0.32 * len(names)))
        places, means = np.arange(len(names)), shown.mean(axis=1)
        up, down = colours(2)
        ax.barh(places, means, color=[up if mean >= 0 else down for mean in means])
        dots = shown.ravel(), np.repeat(places, shown.shape[1])
        ax.scatter(*dots, s=12, color="black", edgecolors="white", linewidths=0.4, label="members")
        ax.axvline(0, color="0.3", linewidth=0.8)
        ax.set_yticks(places, names)
        ax.set_ylim(len(names) - 0.4, -0.6)
        ax.use_sticky_edges = False
        ax.legend(loc="best")
        if row.label is None:
            title, target = f"{row.prediction:.4g}", "the value"
        else:
            title, target = as_typed(row.prediction), f"the score of {as_typed(row.label)}"
        ax.set_xlabel(f"contribution to {target}")
        ax.set_title(f"Predicted {title}, agreement {row.agreement:.2f}")
        self.ax_, self.figure_ = ax, ax.figure
        return self
