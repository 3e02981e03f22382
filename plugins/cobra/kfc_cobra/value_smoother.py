"""Values and quantiles from the targets of the stored rows that lie near the query."""

from dataclasses import replace
from typing import Any

import numpy as np

from kfc_cobra.blend import linear_blend
from kfc_cobra.merging import merge_neighbours
from kfc_cobra.profiles import Fold, make_profile
from kfc_cobra.search import Choice, Search, sample
from kfc_cobra.window import Window, average
from kfc_core import Array


class ValueSmoother:
    """f = start + Σ w_i·(y_i - start_i) / (Σ w_i + anchor), kept within the targets' range.

    With an anchor, ``start`` is a linear blend of the members. Without one it is the mean target,
    which leaves the plain weighted mean. Rows hold the members' values, followed by any inputs.
    The values come in standard units, which ``origin + scale·value`` undoes.
    """

    def __init__(
        self,
        rows: Array,
        y: Array,
        weights: Array,
        groups: Any,
        search: Search,
        members: int,
        tolerance: float,
        units: tuple[float, float],
    ) -> None:
        origin, scale = units
        self.range = y.min(), y.max()
        mean = np.average(y, weights=weights)
        self.coef, self.intercept = np.zeros(members), float(mean)
        if search.anchored:
            coef, shift = linear_blend(rows[:, :members], (y - origin) / scale, weights)
            self.coef, self.intercept = coef * scale, origin + shift * scale
        residuals = y - self._start(rows)
        self.choice = search.untuned()
        self.interval_window = self.choice.window
        if splits := search.splits(rows, y, groups):
            self.choice, self.interval_window = self._tune(rows, y, weights, splits, search)
        window = self.choice.window
        order = np.argsort(residuals, kind="stable")  # as quantiles need them
        self.points = rows[order, : window.metric.width]
        self.residuals, self.weights = residuals[order], weights[order]
        allowed = tolerance * np.sqrt(np.average((y - mean) ** 2, weights=weights))
        self.merged = merge_neighbours(window, self.points, self._values(), allowed, search.seed)

    def predict(self, rows: Array) -> Array:
        window, queries = self.choice.window, rows[:, : self.points.shape[1]]
        if self.merged is None:
            sums = window.sums(queries, self.points, self._values())
        else:
            sums, scarce = self.merged.sums(queries)
            if scarce.any():
                sums[scarce] = window.sums(queries[scarce], self.points, self._values())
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
        self, rows: Array, y: Array, weights: Array, splits: Any, search: Search
    ) -> tuple[Choice, Window]:
        """Return the choice for predictions, and the window for quantiles."""
        starts = self._start(rows)
        residuals = y - starts
        targets = residuals[:, None]
        if search.anchored:
            sizes = np.abs(residuals)
            targets = np.column_stack([residuals, sizes - np.average(sizes, weights=weights)])
        rng = np.random.default_rng(search.seed)
        most_queries, most_points = search.sample_sizes(targets.shape[1])
        tests = [sample(test, most_queries / len(splits), rng) for _, test in splits]
        trains = [sample(train, most_points, rng) for train, _ in splits]
        folds = [
            Fold(rows[test], rows[train], weights[train], targets[train])
            for test, train in zip(tests, trains, strict=True)
        ]
        held = np.concatenate(tests)
        start = starts[held]
        mean_loss = search.loss.against(y[held], weights[held], start if search.anchored else None)

        def loss(sums: Array, anchor: float) -> float:
            return mean_loss(np.clip(start + average(sums[:, :2], anchor, 0)[:, 0], *self.range))

        outputs, verbose = targets.shape[1], search.verbose
        profiles = [make_profile(metric, folds, outputs, verbose) for metric in search.metrics]
        choice = search.best(profiles, loss)
        if not search.anchored:
            return choice, choice.window

        # Where the start is unbiased the best window is flat, and would give every row the same
        # interval. Quantiles get a window of their own, which must also predict the errors' size.
        wanted, shares = targets[held], weights[held]

        def spread_loss(sums: Array, anchor: float) -> float:
            return float((shares @ (average(sums, anchor, 0) - wanted) ** 2).sum())

        chosen = [profile for profile in profiles if profile.metric is choice.window.metric]
        return choice, replace(search, optimizer="auto").best(chosen, spread_loss).window
