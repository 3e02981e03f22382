"""The partitions of each divergence, side by side."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.decomposition import PCA

from kfc_core.arrays import Array, Rows
from kfc_core.features.design import EVEN, learn_design
from kfc_core.numerics.blocks import dense, spread_rows
from kfc_core.plots.canvas import as_typed, colours, pyplot


class PartitionDisplay:
    """One panel per divergence, with each row marked by its cluster.

    Parameters
    ----------
    points : array of shape (rows, 2)
    clusters : mapping of str to array of shape (rows,)
    axis_names : pair of str

    Attributes
    ----------
    axes_, figure_
        Set by ``plot``.
    """

    def __init__(
        self, points: Array, clusters: Mapping[str, Array], axis_names: Sequence[Any]
    ) -> None:
        self.points = points
        self.clusters = clusters
        self.axis_names = axis_names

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
            Two encoded columns to draw. By default the first two principal components, unless the
            table has just two columns.
        rung : int, default=0
            Which of each member's partitions to draw; the first are k-means clusters.
        ax : sequence of Axes, optional
            One for each divergence.
        """
        table = estimator.encoder_.transform(X)
        table = table[spread_rows(table.shape[0], 3000)]
        ladders = estimator.kstep_.predict(table)
        ladders = {name: np.reshape(one, (table.shape[0], -1)) for name, one in ladders.items()}
        if not -(depth := min(one.shape[1] for one in ladders.values())) <= rung < depth:
            raise ValueError(f"rung must be below {depth}, the number of rungs, got {rung}.")
        clusters = {name: labels[:, rung] for name, labels in ladders.items()}
        names = list(estimator.encoder_.get_feature_names_out())
        if features is None and len(names) > 2:
            rows, rng = np.arange(table.shape[0]), np.random.default_rng(0)
            design = learn_design(table, None, np.ones(len(rows)), [rows], rng)
            points = PCA(2, random_state=0).fit_transform(
                design.features(table)[design.kind == EVEN].T
            )
            return cls(points, clusters, ["component 1", "component 2"]).plot(ax)
        wanted = [0, len(names) - 1] if features is None else list(features)
        columns = [names.index(one) if one in names else one for one in wanted]
        if len(columns) != 2 or not all(column in range(len(names)) for column in columns):
            raise ValueError(
                f"features must be two of encoder_.get_feature_names_out(), such as {names[:5]}, "
                f"got {features!r}."
            )
        return cls(dense(table[:, columns]), clusters, [names[j] for j in columns]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a sequence of axes, one for each divergence, or on a new figure."""
        count = len(self.clusters)
        if ax is None:
            size = (3 * count + 0.4, 3.2)
            ax = pyplot().subplots(1, count, figsize=size, sharey=True, layout="constrained")[1]
        panels = np.ravel(ax)
        if len(panels) != count:
            raise ValueError(f"ax must hold {count} axes, one per divergence, got {len(panels)}.")
        palette = colours(7)
        for panel, (name, labels) in zip(panels, self.clusters.items(), strict=True):
            # Colours run from left to right, so that like partitions look alike.
            groups = [self.points[labels == label] for label in np.unique(labels)]
            for index, group in enumerate(sorted(groups, key=lambda group: group[:, 0].mean())):
                style = {"color": palette[index % 7], "marker": "os^vD"[index % 5]}
                panel.scatter(*group.T, s=12, linewidths=0, alpha=0.8, **style)
            panel.set_title(f"{as_typed(name)}: {len(groups)} clusters")
            panel.set_xlabel(as_typed(self.axis_names[0]))
        panels[0].set_ylabel(as_typed(self.axis_names[1]))
        self.axes_, self.figure_ = panels, panels[0].figure
        return self
