"""Class probabilities from the classes of the stored rows whose votes are like the query's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from kfc_cobra.distances import Metric, Votes
from kfc_cobra.mixed_sums import MixedSums
from kfc_cobra.patterns import pattern_sums
from kfc_cobra.profiles import Fold, make_profile
from kfc_cobra.search import Choice, Settings, best_of, sample, sample_sizes, search
from kfc_cobra.window import average
from kfc_core import Array
from kfc_core.numerics import distinct_patterns, row_blocks, tally


class ClassSmoother:
    """P(c) = (Σ w_i·1[y_i = c] + anchor·the share of the query's votes for c) / (Σ w_i + anchor).

    Rows hold the class codes of ``members`` votes, followed by any inputs. ``y`` holds class codes.
    """

    fast: MixedSums | None = None

    def __init__(
        self,
        rows: Array,
        y: Array,
        weights: Array,
        groups: Any,
        n_classes: int,
        metrics: Sequence[Metric],
        settings: Settings,
        members: int,
        tolerance: float,
    ) -> None:
        self.members, self.anchored = members, settings.anchored
        self.prior = np.bincount(y, weights, n_classes) / weights.sum()
        points, index = self._distinct(rows)
        self.choice = self._tune(points, index, y, weights, groups, metrics, settings)
        if self.choice.window.metric.width < rows.shape[1]:
            points, index = self._distinct(rows[:, :members])
        self.points, self.index = points, index.astype(np.min_scalar_type(len(points)))
        counts = sparse.csr_array((weights, (index, y)), shape=(len(points), n_classes))
        mass = sparse.csr_array(counts.sum(axis=1)[:, None])
        self.counts = sparse.hstack([mass, counts], format="csr")
        self.fast = MixedSums.build(self.choice.window, points, self.counts, members, tolerance)

    def proba(self, rows: Array) -> Array:
        """Return the probabilities, (rows, classes)."""
        queries, index = self._distinct(rows[:, : self.points.shape[1]])
        return np.concatenate(list(self._blocks(queries))).take(index, axis=0)

    def winners(self, rows: Array) -> Array:
        """Return the argmax of `proba`, without holding all of that."""
        queries, index = self._distinct(rows[:, : self.points.shape[1]])
        return np.concatenate([block.argmax(axis=1) for block in self._blocks(queries)]).take(index)

    def _blocks(self, queries: Array) -> Any:
        window = self.choice.window
        rounding = 1e-12 if self.fast is None else 1e-6
        width = len(self.prior) if self.fast is None else queries.shape[1] * (len(self.prior) + 1)
        for rows in row_blocks(len(queries), width, 2**23):
            proba = average(self._sums(queries[rows]), window.anchor, self._start(queries[rows]))
            # The order of a sum depends on the batch. It must not decide between tied classes.
            top = proba.max(axis=1, keepdims=True)
            proba = np.where(proba > top - rounding, top, proba)
            yield proba if self.fast is None else proba / proba.sum(axis=1, keepdims=True)

    def _sums(self, queries: Array) -> Array:
        if self.fast is None:
            return pattern_sums(self.choice.window, queries, self.points, self.counts)
        sums, rough = self.fast.sums(queries)
        if rough.any():
            sums[rough] = self.choice.window.sums(queries[rough], self.points, self.counts)
        return sums

    def _distinct(self, rows: Array) -> tuple[Array, Array]:
        if rows.shape[1] > self.members:
            return rows, np.arange(len(rows))
        codes = rows.astype(np.min_scalar_type(-len(self.prior) - 1), copy=False)
        examples, index = distinct_patterns(codes)
        return codes[examples], index

    def _start(self, queries: Array) -> Array:
        """Return what a query says without neighbours: its vote shares, or else the prior."""
        if not self.anchored:
            return self.prior
        votes = tally(queries[:, : self.members].astype(np.int32), len(self.prior))
        cast = votes.sum(axis=1, keepdims=True)
        return np.where(cast > 0, votes / np.maximum(cast, 1), self.prior)

    def _tune(
        self,
        points: Array,
        index: Array,
        y: Array,
        weights: Array,
        groups: Any,
        metrics: Sequence[Metric],
        settings: Settings,
    ) -> Choice:
        if not (splits := settings.splits(metrics, y, groups)):
            return settings.untuned(metrics[0])
        n_classes, rng = len(self.prior), np.random.default_rng(settings.seed)
        most_queries, most_points = sample_sizes(metrics, n_classes)
        # Rows with equal votes and class are one cell. A user's loss must see single rows.
        merge = isinstance(metrics[-1], Votes) and isinstance(settings.loss.name, str)
        example = cell_of = np.arange(len(y))
        if merge:
            example, cell_of = distinct_patterns(np.column_stack([index, y]))
        n_cells = len(example)

        def cells(rows: Array, most: float) -> tuple[Array, Array, Array]:
            mass = np.bincount(cell_of[rows], weights[rows], n_cells)
            if np.count_nonzero(mass) > most:
                rows = sample(rows, most, rng)
                mass = np.bincount(cell_of[rows], weights[rows], n_cells)
            kept = np.flatnonzero(mass)
            return points[index[example[kept]]], mass[kept], y[example[kept]]

        tests = [cells(test, most_queries / len(splits)) for _, test in splits]
        folds = [
            Fold(test[0], *cells(train, most_points))
            for test, (train, _) in zip(tests, splits, strict=True)
        ]
        queries, mass, truth = map(np.concatenate, zip(*tests, strict=True))
        start, mean_loss = self._start(queries), settings.loss.against(truth, mass)

        def loss(sums: Array, anchor: float) -> float:
            return mean_loss(average(sums, anchor, start))

        def tuned(metric: Metric) -> Choice:
            profile = make_profile(metric, folds, n_classes, settings.verbose)
            return search(metric, profile, settings, loss)

        return best_of([tuned(metric) for metric in metrics], settings)
