"""Values and quantiles from the targets of the stored rows that lie near the query."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kfc_cobra.blend import linear_blend
from kfc_cobra.distances import Metric
from kfc_cobra.merging import merge_neighbours
from kfc_cobra.profiles import Fold, make_profile
from kfc_cobra.search import Choice, Settings, best_of, sample, sample_sizes, search
from kfc_cobra.window import Window, average
from kfc_core import Array


def _copies(rows: Array, y: Array) -> Array | None:
    """Return groups that keep the copies of a row in one fold, or None if there is no need.

    Copies that were held out together share their predictions and their error, which no new row
    does. They would draw the search to a tiny window. Where most rows repeat, new ones will too.
    """
    mixed = np.einsum("ij,j->i", rows, np.sqrt(np.arange(rows.shape[1]) + np.pi))
    groups, seen = pd.factorize(mixed + 1j * y)
    return groups if len(y) / 2 < len(seen) < len(y) else None


class ValueSmoother:
    """f = start + Σ w_i·(y_i - start_i) / (Σ w_i + anchor), kept within the targets' range.

    With an anchor, ``start`` is a linear blend of the members. Without one it is the mean target,
    which leaves the plain weighted mean. Rows hold the members' values, followed by any inputs;
    both they and ``y`` come in standard units, which ``origin + scale·value`` undoes.
    """

    def __init__(
        self,
        rows: Array,
        y: Array,
        weights: Array,
        groups: Any,
        metrics: Sequence[Metric],
        settings: Settings,
        members: int,
        units: tuple[float, float],
        tolerance: float,
    ) -> None:
        origin, scale = units
        self.range = y.min(), y.max()
        mean = np.average(y, weights=weights)
        self.coef, self.intercept = np.zeros(members), float(mean)
        if settings.anchored:
            coef, shift = linear_blend(rows[:, :members], (y - origin) / scale, weights)
            self.coef, self.intercept = coef * scale, origin + shift * scale
        residuals = y - self._start(rows)
        self.choice, self.interval_window = self._tune(
            rows, y, residuals, weights, groups, metrics, settings
        )
        window = self.choice.window
        order = np.argsort(residuals, kind="stable")  # as quantiles need them
        self.points = rows[order, : window.metric.width]
        self.residuals, self.weights = residuals[order], weights[order]
        allowed = tolerance * np.sqrt(np.average((y - mean) ** 2, weights=weights))
        self.merged = merge_neighbours(window, self.points, self._values(), allowed, settings.seed)

    def predict(self, rows: Array) -> Array:
        window, queries = self.choice.window, rows[:, : self.points.shape[1]]
        if self.merged is None:
            sums = window.sums(queries, self.points, self._values())
        else:
            sums, remote = self.merged.sums(queries)
            if remote.any():
                sums[remote] = window.sums(queries[remote], self.points, self._values())
        return np.clip(self._start(rows) + average(sums, window.anchor, 0)[:, 0], *self.range)

    def quantiles(self, rows: Array, levels: Array) -> Array:
        queries = rows[:, : self.points.shape[1]]
        found = self.interval_window.quantile_rows(queries, self.points, self.weights, levels)
        return np.clip(self._start(rows)[:, None] + self.residuals[found], *self.range)

    def _start(self, rows: Array) -> Array:
        blend = np.einsum("ij,j->i", rows[:, : len(self.coef)], self.coef) + self.intercept
        return np.clip(blend, *self.range)

    def _values(self) -> Array:
        return np.column_stack([self.weights, self.weights * self.residuals])

    def _tune(
        self,
        rows: Array,
        y: Array,
        residuals: Array,
        weights: Array,
        groups: Any,
        metrics: Sequence[Metric],
        settings: Settings,
    ) -> tuple[Choice, Window]:
        """Return the choice for predictions, and the window for quantiles."""
        groups = _copies(rows, y) if groups is None and isinstance(settings.n_cv, int) else groups
        if not (splits := settings.splits(metrics, y, groups)):
            choice = settings.untuned(metrics[0])
            return choice, choice.window
        targets = residuals[:, None]
        if settings.anchored:
            sizes = np.abs(residuals)
            targets = np.column_stack([residuals, sizes - np.average(sizes, weights=weights)])
        rng = np.random.default_rng(settings.seed)
        most_queries, most_points = sample_sizes(metrics, targets.shape[1])
        tests = [sample(test, most_queries / len(splits), rng) for _, test in splits]
        trains = [sample(train, most_points, rng) for train, _ in splits]
        folds = [
            Fold(rows[test], rows[train], weights[train], targets[train])
            for test, train in zip(tests, trains, strict=True)
        ]
        held = np.concatenate(tests)
        start = self._start(rows[held])
        rival = start if settings.anchored else None
        mean_loss = settings.loss.against(y[held], weights[held], rival)

        def loss(sums: Array, anchor: float) -> float:
            return mean_loss(np.clip(start + average(sums[:, :2], anchor, 0)[:, 0], *self.range))

        profiles = {
            id(one): make_profile(one, folds, targets.shape[1], settings.verbose) for one in metrics
        }
        choice = best_of(
            [search(one, profiles[id(one)], settings, loss) for one in metrics], settings
        )
        if not settings.anchored:
            return choice, choice.window

        # Where the start is unbiased the best window is flat, and would give every row the same
        # interval. Quantiles get a window of their own, which must also predict the errors' size.
        wanted, shares = targets[held], weights[held]

        def spread_loss(sums: Array, anchor: float) -> float:
            return float((shares @ (average(sums, anchor, 0) - wanted) ** 2).sum())

        metric, coarse = choice.window.metric, replace(settings, optimizer="auto")
        return choice, search(metric, profiles[id(metric)], coarse, spread_loss).window
