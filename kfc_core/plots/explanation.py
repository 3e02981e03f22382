"""One row's explanation as bars."""

from typing import Any, Self

import numpy as np

from kfc_core.arrays import Rows
from kfc_core.model.explaining.explanations import Explanation, displayed
from kfc_core.plots.canvas import as_typed, axes, colours
from kfc_core.plots.columns import score_name

_VALUE_WIDTH = 40  # free text is cut to this many characters


class ExplanationDisplay:
    """The columns that moved one prediction most: a bar for the model, a dot for each member.

    Parameters
    ----------
    explanation : Explanation
        One row of ``model.explain(X)``.
    score : str, default="the score"
        What the contributions add to, such as "the log odds of yes".

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure

    See Also
    --------
    EffectDisplay : How a column acts over many rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import KFCRegressor
    >>> from kfc_core.plots import ExplanationDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = KFCRegressor(random_state=0).fit(X, y)
    >>> display = ExplanationDisplay.from_estimator(model, X.head(1), max_columns=5)
    """

    def __init__(self, explanation: Explanation, score: str = "the score") -> None:
        self.explanation = explanation
        self.score = score

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Rows, *, label: Any = None, max_columns: int = 10, ax: Any = None
    ) -> Self:
        """Explain and draw a fitted KFC model's prediction for a table of one row."""
        explanations = estimator.explain(X, label=label)
        if len(explanations) != 1:
            raise ValueError(f"X must hold one row, as frame.iloc[[i]]; got {len(explanations)}.")
        row = explanations[0]
        score = "" if row.contributions is None else score_name(estimator, row.label)
        return cls(row, score).plot(ax, max_columns=max_columns)

    def plot(self, ax: Any = None, *, max_columns: int = 10) -> Self:
        """Draw the ``max_columns`` largest contributions, and the rest as one bar."""
        row = self.explanation
        # The model's contributions come first, and then each member's.
        terms = np.column_stack([series := row.to_series(), np.asarray(row.contributions)])
        leading, rest = np.split(np.argsort(-np.abs(terms[:, 0]), kind="stable"), [max_columns])
        names, shown = [str(name) for name in series.index[leading]], terms[leading]
        if row.data is not None:
            cells = zip(names, row.data.iloc[leading], strict=True)
            names = [f"{name} = {displayed(cell)[:_VALUE_WIDTH]}" for name, cell in cells]
        if len(rest):
            names.append(f"the other {len(rest)}")
            shown = np.vstack([shown, terms[rest].sum(axis=0)])
        ax = axes(ax, (7, 1.9 + 0.32 * len(names)))
        places, means, shown = np.arange(len(names)), shown[:, 0], shown[:, 1:]
        up, down = colours(2)
        ax.barh(places, means, color=[up if mean >= 0 else down for mean in means])
        dots = shown.ravel(), np.repeat(places, shown.shape[1])
        ax.scatter(*dots, s=12, color="black", edgecolors="white", linewidths=0.4, label="members")
        ax.axvline(0, color="0.3", linewidth=0.8)
        ax.set_yticks(places, [as_typed(name) for name in names])
        ax.set_ylim(len(names) - 0.4, -0.6)
        ax.use_sticky_edges = False
        ax.legend()
        title = [f"Predicted {displayed(row.prediction)}", f"agreement {row.agreement:.2f}"]
        if row.probability is not None:
            title.insert(1, f"P({row.label}) = {row.probability:.3g}")
        total = row.baseline + means.sum()
        sums = f"baseline {displayed(row.baseline)} + bars = {displayed(total)}"
        ax.set_xlabel(as_typed(f"contribution to {self.score}\n{sums}"))
        ax.set_title(as_typed(", ".join(title)))
        self.ax_, self.figure_ = ax, ax.figure
        return self
