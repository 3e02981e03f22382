"""How each divergence cuts the table, side by side."""

from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model.partitions.bisection import Bisection
from kfc_core.model.partitions.centres import Centres
from kfc_core.numerics.blocks import dense, spread_rows
from kfc_core.plots.canvas import as_typed, colours
from kfc_core.plots.columns import ColumnValues, panels_for, place_of

#: An axis names this many categories. About so many clusters are the easiest to follow.
_LEVELS, _CLUSTERS = 8, 6


class PartitionDisplay:
    """How each divergence cuts the table: its clusters along two columns, the others held fixed.

    Parameters
    ----------
    points, axis_names : array of shape (rows, 2), and pair of str
        Where each row is drawn, and the names of those two axes.
    clusters, spans : mappings by member
        Its labels, -1 throughout if it has no such rung; and, optionally, the columns that it cuts.
    levels : pair of lists, optional
        For an axis of categories, their names from 0 upward; otherwise an empty list.

    Attributes
    ----------
    axes_, figure_ : array of matplotlib Axes, and their Figure

    See Also
    --------
    EffectDisplay : What all the rungs make of a column.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import KFCRegressor
    >>> from kfc_core.plots import PartitionDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> display = PartitionDisplay.from_estimator(KFCRegressor(random_state=0).fit(X, y), X)
    """

    def __init__(
        self, points: Array, clusters: Any, axis_names: Any, spans: Any = None, levels: Any = None
    ) -> None:
        self.points, self.clusters, self.axis_names = points, clusters, axis_names
        self.spans, self.levels = spans, levels or ((), ())

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows,
        *,
        features: Any = None,
        rung: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw up to 3,000 rows of ``X``, labelled with all but two columns at their medians.

        ``features`` names those two; by default they are the most important. ``rung`` is a place
        among each member's partitions; by default, that of one which its divergence shaped.
        """
        encoder, names = estimator.encoder_, estimator.encoder_.input_names()
        if features is None:
            importances = getattr(estimator, "feature_importances_", np.zeros(len(names)))
            features = np.resize(np.argsort(-importances, kind="stable"), 2).tolist()
        if len(places := [place_of(feature, names) for feature in features]) != 2:
            raise ValueError(f"features must be two columns, got {features!r}.")
        table = encoder.transform(X)
        table = dense(table[spread_rows(table.shape[0], min(3000, 2**24 // table.shape[1]))])
        medians = np.quantile(table, 0.5, axis=0, method="lower")
        found = estimator.kstep_.predict(
            np.where(np.isin(encoder.sources_, places), table, medians)
        )
        ladders = [np.column_stack([labels]).T for labels in found.values()]
        if rung is not None and not -(depth := max(map(len, ladders))) <= rung < depth:
            raise ValueError(f"rung must be below {depth}, the number of rungs, got {rung}.")
        clusters = {name: np.full(len(table), -1) for name in found}
        for member, (name, ladder) in enumerate(zip(found, ladders, strict=True)):
            at = _clearest_rung(estimator, member, ladder, places) if rung is None else rung
            if -len(ladder) <= at < len(ladder):
                clusters[name] = ladder[at]
        axes = [_axis(ColumnValues.of(encoder, table, place), place) for place in places]
        titles, values, levels = zip(*axes, strict=True)
        return cls(np.column_stack(values), clusters, titles, levels=levels).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a sequence of axes, one for each divergence, or on a new figure."""
        panels, palette = panels_for(ax, len(self.clusters), len(self.clusters)), colours(7)
        for panel, (name, labels) in zip(panels, self.clusters.items(), strict=True):
            # Colours run from left to right, so that like partitions look alike.
            groups = [self.points[labels == label] for label in np.unique(labels)]
            groups.sort(key=lambda group: np.nansum(group[:, 0]) / len(group))
            for index, group in enumerate(groups):
                style = {"color": palette[index % 7], "marker": "os^vD"[index % 5]}
                panel.scatter(*group.T, s=14, linewidths=0, **style)
            title = f"{len(groups)} clusters" if (labels >= 0).any() else "no such rung"
            span = ", ".join(map(str, (self.spans or {}).get(name, [])))
            panel.set_title(as_typed(f"{name}: {title}\n{span}".strip()), wrap=True)
            panel.set_xlabel(as_typed(self.axis_names[0]))
            for axis, levels in zip((panel.xaxis, panel.yaxis), self.levels, strict=True):
                if levels:
                    axis.set_ticks(range(len(levels)), map(as_typed, levels))
            panel.tick_params("x", labelrotation=90 * bool(self.levels[0]))
        panels[0].set_ylabel(as_typed(self.axis_names[1]))
        self.axes_, self.figure_ = panels, panels[0].figure
        return self


def _clearest_rung(model: Any, member: int, ladder: Array, places: list[int]) -> int:
    """Return a rung that the divergence shaped, and that cuts these columns into a few clusters."""
    if (partitions := getattr(model.kstep_, "partitions_", None)) is None:
        return 0
    sources = np.append(model.encoder_.sources_, -1).take(partitions.features.columns, mode="clip")

    def rank(at: int) -> tuple[bool, int, float]:
        partition = partitions.members[member][at]
        uncut = len({*places} - {*sources[partition.features]})
        distance = abs(np.log(len(np.unique(ladder[at])) / _CLUSTERS))
        return not isinstance(partition, Bisection | Centres), uncut, distance

    return min(range(len(ladder)), key=rank, default=0)


def _axis(column: ColumnValues, seed: int) -> tuple[Any, Array, list[str]]:
    """Return an axis's name, the rows' places and its levels, around which the rows are spread."""
    if column.is_continuous:
        unit = {"date": " (days since 1970)", "duration": " (days)"}.get(column.kind, "")
        return f"{column.name}{unit}", column.numbers, []
    groups = column.groups(_LEVELS)
    spread = np.random.default_rng(seed).uniform(-0.3, 0.3, len(column.numbers))
    return column.name, np.argmax(list(groups.values()), axis=0) + spread, list(groups)
