"""The critical-difference diagram of a benchmark."""

from typing import Any, Self

import numpy as np
import pandas as pd

from kfc_core.evaluation.bench.report import Benchmark
from kfc_core.evaluation.bench.significance import ALPHA, critical_difference
from kfc_core.plots.canvas import as_typed, axes, colours


class RankDisplay:
    """The combiners' mean ranks over many tables, as a critical-difference diagram.

    A bar joins combiners whose mean ranks are closer than the critical difference: Nemenyi's test
    cannot tell them apart. After ``plot`` it has ``ax_`` and ``figure_``.

    Parameters
    ----------
    ranks : DataFrame of shape (tables, combiners)
        Each combiner's rank on each table, 1 for the best.
    metric : str, optional
        Named on the axis.

    Attributes
    ----------
    critical_difference_ : float
        The least gap in mean rank that is beyond noise, at the 5% level.
    groups_ : list of list
        The names that each bar joins.
    """

    def __init__(self, ranks: pd.DataFrame, metric: str | None = None) -> None:
        self.ranks = ranks
        self.metric = metric

    @classmethod
    def from_benchmark(
        cls, result: Benchmark, metric: str | None = None, *, ax: Any = None
    ) -> Self:
        """Plot one metric of a result of `benchmark_combiners`: by default its first."""
        metric = metric or result.metrics[0]
        return cls(result.ranks(metric), metric).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the best mean rank at the top left, on ``ax`` or in a new figure."""
        n_tables, count = self.ranks.shape
        if count < 2:
            raise ValueError(f"A diagram of ranks needs two combiners or more, got {count}.")
        means = self.ranks.mean().sort_values(kind="stable")
        self.critical_difference_ = gap = critical_difference(count, n_tables)
        ends = np.searchsorted(means, means + gap)
        starts = np.flatnonzero((np.diff(ends, prepend=0) > 0) & (ends > np.arange(count) + 1))
        self.groups_ = [means.index[start : ends[start]].tolist() for start in starts]

        half, top = (count + 1) // 2, 0.4 * len(starts) + 0.8
        self.ax_ = ax = axes(ax, (8.5, 1.3 + 0.24 * (top + half)))
        self.figure_ = ax.figure
        for place, (name, mean) in enumerate(means.items()):
            left = place < half
            height = top + (place if left else count - 1 - place)
            edge = 0.8 if left else count + 0.2
            ax.plot([mean, mean, edge], [0, height, height], color="0.45", linewidth=0.9)
            label = f" {as_typed(name)} ({mean:.1f}) "
            ax.text(edge, height, label, ha="right" if left else "left", va="center")
        for row, start in enumerate(starts, start=1):
            span = means.iloc[[start, ends[start] - 1]]
            ax.plot(span, [0.4 * row] * 2, color=colours(1)[0], linewidth=3.5)
        ax.set(xlim=(0.8, count + 0.2), ylim=(top + half - 0.5, 0), yticks=[])
        ax.set_xticks(range(1, count + 1, 1 + count // 16))
        ax.spines[["left", "right", "bottom"]].set_visible(False)
        ax.xaxis.set(ticks_position="top", label_position="top")
        by = f" by {as_typed(self.metric)}" if self.metric else ""
        ax.set_xlabel(
            f"Mean rank{by} on {n_tables} tables\n"
            f"Bars join ranks within the critical difference, {gap:.1f} (at {ALPHA:.0%})"
        )
        return self
