"""How each column, or pair of columns, acts on a model's score."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows
from kfc_core.data.frames import as_table
from kfc_core.data.rows import take_rows
from kfc_core.model.explaining.importances import pair_strengths
from kfc_core.numerics.blocks import spread_rows
from kfc_core.plots.canvas import as_typed, colours, pyplot
from kfc_core.plots.columns import ColumnValues, place_of, score_name

_MOST_ROWS = 2000
#: By default, this many columns and pairs are drawn.
_COLUMNS, _PAIRS = 6, 3
#: The most points of a curve, bars of a category, and groups of a pair's second column.
_POINTS, _BARS, _GROUPS = 24, 12, 3
#: The band and the whiskers hold the rows between these quantiles.
_SPREAD = [0.1, 0.9]


class EffectDisplay:
    """Each column's contributions against its values: a curve for numbers, bars for a category.

    The curve or bar is the rows' mean, and the band or whisker holds the middle 80% of them. It
    is wide where the column interacts with others. Missing values get a dashed line. The panel of a
    pair shows the sum of both columns' contributions, for a few groups of one of them: curves that
    are not parallel mean an interaction.

    Parameters
    ----------
    effects : list of (columns, contributions)
        For each panel, the values of one or two columns, and an array of shape (rows,).
    score : str
        What the contributions add to, such as "log odds of yes".

    Attributes
    ----------
    axes_ : array of matplotlib Axes
        One for each panel. Set by ``plot``.
    figure_ : matplotlib Figure
        The figure that holds them.

    See Also
    --------
    ExplanationDisplay : The contributions of one row.
    sklearn.inspection.PartialDependenceDisplay : Mean predictions as one column is set by hand.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import KFCRegressor
    >>> from kfc_core.plots import EffectDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = KFCRegressor(random_state=0).fit(X, y)
    >>> display = EffectDisplay.from_estimator(model, X, ["bmi", ("bmi", "bp")])
    >>> len(display.axes_)
    2
    """

    def __init__(self, effects: Sequence[tuple[Sequence[ColumnValues], Array]], score: str) -> None:
        self.effects = effects
        self.score = score

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Rows, features: Any = None, *, label: Any = None, ax: Any = None
    ) -> Self:
        """Explain up to 2,000 rows with a fitted KFC model, and draw the effects.

        Parameters
        ----------
        estimator : KFCClassifier or KFCRegressor
            The fitted model.
        X : table of shape (rows, columns)
            The rows over which effects are averaged.
        features : column, or list of columns and pairs of columns, optional
            By name or position. By default the six leading columns and the three strongest pairs.
        label : optional
            The class whose score is drawn. Three or more classes need it; of two, the default is
            ``classes_[1]``.
        ax : Axes, or sequence of Axes, optional
            One for each panel.
        """
        estimator.explain(take_rows(X := as_table(X), np.arange(1)), label=label).to_frame()
        if label is None and len(classes := getattr(estimator, "classes_", np.empty(0))) > 2:
            raise ValueError(f"Pass label= to choose the class to draw: one of {classes.tolist()}.")
        names = estimator.encoder_.input_names()
        if features is None:
            leading = np.argsort(-estimator.feature_importances_, kind="stable")[:_COLUMNS]
            features = [*(names[j] for j in leading), *pair_strengths(estimator).index[:_PAIRS]]
        panels = [
            [
                place_of(one, names)
                for one in (panel if pd.api.types.is_list_like(panel) else [panel])
            ]
            for panel in (features if pd.api.types.is_list_like(features) else [features])
        ]
        if not panels or any(not len({*own}) == len(own) in (1, 2) for own in panels):
            raise ValueError(f"features must list columns or pairs of columns, got {features!r}.")
        X = take_rows(X, np.arange(X.shape[0])[spread_rows(X.shape[0], _MOST_ROWS)])
        why, table = estimator.explain(X, label=label), estimator.encoder_.transform(X)
        terms = why.to_frame().to_numpy()
        effects = [
            (
                [ColumnValues.of(estimator.encoder_, table, j) for j in own],
                terms[:, own].sum(axis=1),
            )
            for own in panels
        ]
        return cls(effects, score_name(estimator, why[0].label)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on one axes for each panel, or on a new figure whose panels share their scale."""
        count = len(self.effects)
        across = min(count, 3) if count != 4 else 2
        if ax is None:
            down = -(-count // across)
            size = (3.6 * across + 0.6, 3 * down + 0.3)
            grid = pyplot().subplots(down, across, figsize=size, sharey=True, layout="constrained")
            ax, unused = np.split(np.ravel(grid[1]), [count])
            for panel in unused:
                panel.remove()
        panels = np.ravel(ax)
        if len(panels) != count:
            raise ValueError(f"ax must hold {count} axes, one per panel, got {len(panels)}.")
        for panel, (columns, terms) in zip(panels, self.effects, strict=True):
            _draw(panel, columns, terms)
        for panel in panels[::across]:
            panel.set_ylabel(f"contribution to\n{as_typed(self.score)}")
        self.axes_, self.figure_ = panels, panels[0].figure
        return self


def _draw(ax: Any, columns: Sequence[ColumnValues], terms: Array) -> None:
    # Of a pair, a column of numbers goes along the axis, and the other makes the groups.
    column, *others = sorted(columns, key=lambda one: not one.is_continuous)
    groups = others[0].groups(_GROUPS) if others else {"": np.ones(len(terms), dtype=bool)}
    ax.axhline(0, color="0.6", linewidth=0.8)
    (_curves if column.is_continuous else _bars)(ax, column, groups, terms)
    ax.set_xlabel(as_typed(column.name))
    if ax.get_legend_handles_labels()[0]:
        title = as_typed(others[0].name) if others else None
        ax.legend(title=title, fontsize="small", title_fontsize="small")


def _curves(ax: Any, column: ColumnValues, groups: dict[str, Array], terms: Array) -> None:
    known = ~np.isnan(column.numbers)
    for (name, rows), colour in zip(groups.items(), colours(len(groups)), strict=True):
        x, y = column.numbers[rows & known], terms[rows & known]
        if not len(x):
            continue
        # Bins of equal counts follow the bulk, and bins of equal widths the tails.
        count = int(np.clip(len(x) // 20, 3, _POINTS // 2))
        edges = [np.quantile(x, np.linspace(0, 1, count + 1)), np.linspace(x.min(), x.max(), count)]
        bins = x if len(np.unique(x)) <= _POINTS else np.unique(np.hstack(edges)).searchsorted(x)
        places, by_bin = pd.Series(x).groupby(bins).mean(), pd.Series(y).groupby(bins)
        ax.scatter(x, y, s=4, color=colour, alpha=0.15, linewidths=0, rasterized=True)
        ax.fill_between(
            places, *map(by_bin.quantile, _SPREAD), color=colour, alpha=0.2, linewidth=0
        )
        ax.plot(places, by_bin.mean(), color=colour, label=as_typed(name))
    words = sorted({*column.words[~known]}) if len(groups) == 1 else []
    for word, colour in zip(words, colours(len(words) + 1)[1:], strict=True):
        level = terms[column.words == word].mean()
        ax.axhline(level, color=colour, linestyle="--", label=as_typed(word))
    column.mark(ax.xaxis)


def _bars(ax: Any, column: ColumnValues, groups: dict[str, Array], terms: Array) -> None:
    levels = column.groups(_BARS // min(len(groups), 2))
    names = list(levels)
    if np.isnan(column.numbers).all():
        names.sort(key=lambda name: terms[levels[name]].mean())
    width = 0.8 / len(groups)
    for index, ((name, rows), colour) in enumerate(
        zip(groups.items(), colours(len(groups)), strict=True)
    ):
        own = (terms[rows & levels[level]] for level in names)
        cells = {at + (index + 0.5) * width - 0.4: one for at, one in enumerate(own) if len(one)}
        means = [one.mean() for one in cells.values()]
        ax.bar(list(cells), means, width, color=colour, label=as_typed(name))
        ends = np.array([np.quantile(one, _SPREAD) for one in cells.values()])
        ax.vlines(list(cells), *ends.T, color="black", linewidth=1)
    slant = {"rotation": 45, "ha": "right"} if max(map(len, names)) * len(names) > 30 else {}
    ax.set_xticks(range(len(names)), map(as_typed, names), rotation_mode="anchor", **slant)
