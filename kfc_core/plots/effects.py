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
from kfc_core.plots.canvas import as_typed, colours
from kfc_core.plots.columns import ColumnValues, panels_for, place_of, score_name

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
    axes_, figure_ : array of matplotlib Axes, and their Figure

    See Also
    --------
    ExplanationDisplay : The contributions of one row.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import KFCRegressor
    >>> from kfc_core.plots import EffectDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = KFCRegressor(random_state=0).fit(X, y)
    >>> display = EffectDisplay.from_estimator(model, X, ["bmi", ("bmi", "bp")])
    """

    def __init__(self, effects: Sequence[tuple[Sequence[ColumnValues], Array]], score: str) -> None:
        self.effects = effects
        self.score = score

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Rows, features: Any = None, *, label: Any = None, ax: Any = None
    ) -> Self:
        """Explain up to 2,000 rows of ``X`` with a fitted KFC model, and draw the effects.

        ``features`` is a column, or a list of columns and pairs, by name or position; by default
        the six leading columns and the three strongest pairs. ``label`` is as in ``explain``, and
        three or more classes need it. ``ax`` holds one Axes for each panel.
        """
        X = take_rows(X := as_table(X), np.arange(X.shape[0])[spread_rows(X.shape[0], _MOST_ROWS)])
        why, encoder = estimator.explain(X, label=label), estimator.encoder_
        terms, names, table = why.to_frame().to_numpy(), why.column_names, encoder.transform(X)
        if why.by_row:
            classes = estimator.classes_.tolist()
            raise ValueError(f"Pass label= to choose the class to draw: one of {classes}.")
        if features is None:
            leading = np.argsort(-estimator.feature_importances_, kind="stable")[:_COLUMNS]
            features = [*(names[j] for j in leading), *pair_strengths(estimator).index[:_PAIRS]]
        panels = [[place_of(name, names) for name in _listed(panel)] for panel in _listed(features)]
        if not panels or any(not len({*places}) == len(places) in (1, 2) for places in panels):
            raise ValueError(f"features must list columns or pairs of columns, got {features!r}.")
        columns = [[ColumnValues.of(encoder, table, j) for j in places] for places in panels]
        effects = zip(columns, (terms[:, places].sum(axis=1) for places in panels), strict=True)
        return cls(list(effects), score_name(estimator, why[0].label)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on one axes for each panel, or on a new figure whose panels share their scale."""
        count = len(self.effects)
        panels = panels_for(ax, count, across := min(count, 3) if count != 4 else 2)
        for panel, (columns, terms) in zip(panels, self.effects, strict=True):
            _draw(panel, columns, terms)
        for panel in panels[::across]:
            panel.set_ylabel(f"contribution to\n{as_typed(self.score)}")
        self.axes_, self.figure_ = panels, panels[0].figure
        return self


def _listed(value: Any) -> Any:
    return value if pd.api.types.is_list_like(value) else [value]


def _draw(ax: Any, columns: Sequence[ColumnValues], terms: Array) -> None:
    # Of a pair, a column of numbers goes along the axis, and the other makes the groups.
    column, *others = sorted(columns, key=lambda values: not values.is_continuous)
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
        ax.fill_between(places, *map(by_bin.quantile, _SPREAD), facecolor=colour, alpha=0.2)
        ax.plot(places, by_bin.mean(), color=colour, label=as_typed(name))
    words = sorted({*column.words[~known]}) if len(groups) == 1 else []
    for word, colour in zip(words, colours(len(words) + 1)[1:], strict=True):
        level = terms[column.words == word].mean()
        ax.axhline(level, color=colour, linestyle="--", label=as_typed(word))
    if column.kind == "date":
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def _bars(ax: Any, column: ColumnValues, groups: dict[str, Array], terms: Array) -> None:
    levels = column.groups(_BARS // min(len(groups), 2))
    names = list(levels)
    if np.isnan(column.numbers).all():
        names.sort(key=lambda name: terms[levels[name]].mean())
    width = 0.8 / len(groups)
    for index, (name, rows) in enumerate(groups.items()):
        by_level = (terms[rows & levels[level]] for level in names)
        offset = (index + 0.5) * width - 0.4
        cells = {at + offset: part for at, part in enumerate(by_level) if len(part)}
        means = [part.mean() for part in cells.values()]
        ax.bar(list(cells), means, width, color=colours(len(groups))[index], label=as_typed(name))
        ends = np.array([np.quantile(part, _SPREAD) for part in cells.values()])
        ax.vlines(list(cells), *ends.T, color="black", linewidth=1)
    slant = {"rotation": 45, "ha": "right"} if max(map(len, names)) * len(names) > 30 else {}
    ax.set_xticks(range(len(names)), map(as_typed, names), rotation_mode="anchor", **slant)
