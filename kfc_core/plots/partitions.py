"""The partitions of each divergence, side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.numerics.blocks import dense, spread_rows
from kfc_core.plots.canvas import as_typed, colours, pyplot
from kfc_core.plots.columns import ColumnValues, place_of

#: An axis of categories names this many, and a title this many columns.
_LEVELS, _NAMED = 8, 3


class PartitionDisplay:
    """One panel per divergence, with each row marked by its cluster on one rung.

    A rung is one of a member's partitions. It spans a few columns, which the panel's title names.

    Parameters
    ----------
    points : array of shape (rows, 2)
        Where each row is drawn.
    clusters : mapping of str to array of shape (rows,)
        Each member's labels; -1 throughout if it has no such rung.
    axis_names : pair of str
        The names of the two axes.
    spans : mapping of str to list, optional
        The columns that each member's rung partitions.
    levels : pair of lists, optional
        For an axis of categories, their names from 0 upward; otherwise an empty list.

    Attributes
    ----------
    axes_ : array of matplotlib Axes
        One for each divergence. Set by ``plot``.
    figure_ : matplotlib Figure
        The figure that holds them.

    See Also
    --------
    EffectDisplay : What all the rungs make of a column.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import KFCRegressor
    >>> from kfc_core.plots import PartitionDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = KFCRegressor(random_state=0).fit(X, y)
    >>> len(PartitionDisplay.from_estimator(model, X, features=["bmi", "s5"]).axes_)
    4
    """

    def __init__(
        self,
        points: Array,
        clusters: Mapping[str, Array],
        axis_names: Sequence[Any],
        spans: Mapping[str, Sequence[Any]] | None = None,
        levels: Sequence[Sequence[str]] = ((), ()),
    ) -> None:
        self.points = points
        self.clusters = clusters
        self.axis_names = axis_names
        self.spans = spans
        self.levels = levels

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows,
        *,
        features: Sequence[Any] | None = None,
        rung: int = 0,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted KFC model's clusters for up to 3,000 rows of ``X``.

        Parameters
        ----------
        features : pair of names or positions, optional
            Two columns to draw. By default the two that most members' rungs span.
        rung : int, default=0
            Which of each member's partitions to draw; the first are k-means clusters.
        ax : sequence of Axes, optional
            One for each divergence.
        """
        table = estimator.encoder_.transform(X)
        table = table[spread_rows(table.shape[0], 3000)]
        ladders = estimator.kstep_.predict(table)
        ladders = {name: np.column_stack([one]) for name, one in ladders.items()}
        if not -(depth := max(one.shape[1] for one in ladders.values())) <= rung < max(depth, 1):
            raise ValueError(f"rung must be below {depth}, the number of rungs, got {rung}.")
        clusters = {
            name: own[:, rung] if -own.shape[1] <= rung < own.shape[1] else np.full(len(own), -1)
            for name, own in ladders.items()
        }
        encoder, spans = estimator.encoder_, _spans(estimator, list(ladders), rung)
        names, encoded = encoder.input_names(), encoder.get_feature_names_out().tolist()
        if features is None:
            votes = Counter(name for own in spans.values() for name in own)
            features = [*sorted(names, key=lambda name: -votes[name]), names[0]][:2]
        if len(features) != 2:
            raise ValueError(f"features must be two columns, got {features!r}.")
        rng = np.random.default_rng(0)
        axes = [
            (one, dense(table[:, [encoded.index(one)]])[:, 0], [])
            if one in encoded and one not in names
            else _axis(ColumnValues.of(encoder, table, place_of(one, names)), rng)
            for one in features
        ]
        titles, values, levels = zip(*axes, strict=True)
        return cls(np.column_stack(values), clusters, titles, spans, levels).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a sequence of axes, one for each divergence, or on a new figure."""
        count = len(self.clusters)
        if ax is None:
            size = (3 * count + 0.4, 3.5)
            ax = pyplot().subplots(1, count, figsize=size, sharey=True, layout="constrained")[1]
        panels = np.ravel(ax)
        if len(panels) != count:
            raise ValueError(f"ax must hold {count} axes, one per divergence, got {len(panels)}.")
        palette = colours(7)
        for panel, (name, labels) in zip(panels, self.clusters.items(), strict=True):
            # Colours run from left to right, so that like partitions look alike.
            groups = [self.points[labels == label] for label in np.unique(labels)]
            for index, group in enumerate(
                sorted(groups, key=lambda group: np.nansum(group[:, 0]) / len(group))
            ):
                style = {"color": palette[index % 7], "marker": "os^vD"[index % 5]}
                panel.scatter(*group.T, s=12, linewidths=0, alpha=0.8, **style)
            title = f"{len(groups)} clusters" if (labels >= 0).any() else "no such rung"
            if span := (self.spans or {}).get(name, []):
                more = f" and {len(span) - _NAMED} more" * (len(span) > _NAMED)
                title += f"\non {', '.join(map(str, span[:_NAMED]))}{more}"
            panel.set_title(as_typed(f"{name}: {title}"), fontsize="medium")
            panel.set_xlabel(as_typed(self.axis_names[0]))
            for axis, own in zip((panel.xaxis, panel.yaxis), self.levels, strict=True):
                if own:
                    axis.set_ticks(range(len(own)), [as_typed(level) for level in own])
            panel.tick_params("x", labelrotation=90 * bool(self.levels[0]))
        panels[0].set_ylabel(as_typed(self.axis_names[1]))
        self.axes_, self.figure_ = panels, panels[0].figure
        return self


def _spans(model: Any, members: list[str], rung: int) -> dict[str, list[Any]]:
    """Return the user's columns that each member's rung partitions, if the K-step says."""
    if (partitions := getattr(model.kstep_, "partitions_", None)) is None:
        return {}
    names, sources, spans = model.encoder_.input_names(), model.encoder_.sources_, {}
    for member, own in zip(members, partitions.members, strict=True):
        if -len(own) <= rung < len(own):
            columns = partitions.features.columns[own[rung][1]]
            spanned = [names[sources[j]] if j < len(sources) else "components" for j in columns]
            spans[member] = list(dict.fromkeys(spanned))
    return spans


def _axis(column: ColumnValues, rng: np.random.Generator) -> tuple[Any, Array, list[str]]:
    """Return an axis's name, the rows' places and its levels, around which the rows are spread."""
    if column.is_continuous:
        unit = {"date": " (days since 1970)", "duration": " (days)"}.get(column.kind, "")
        return f"{column.name}{unit}", column.numbers, []
    groups = column.groups(_LEVELS)
    places = np.argmax(list(groups.values()), axis=0)
    return column.name, places + rng.uniform(-0.3, 0.3, len(places)), list(groups)
