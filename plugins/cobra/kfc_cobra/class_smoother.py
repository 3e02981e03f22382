"""Class probabilities from the classes of the stored rows whose votes are like the query's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from kfc_cobra.mixed_sums import MixedSums
from kfc_cobra.patterns import pattern_sums
from kfc_cobra.profiles import Fold, make_profile
from kfc_cobra.search import Choice, Search, sample
from kfc_cobra.window import average
from kfc_core import Array, encode_votes
from kfc_core.numerics import distinct_patterns, row_blocks, tally


class ClassSmoother:
    """P(c) = (Σ w_i·1[y_i = c] + anchor·the share of the query's votes for c) / (Σ w_i + anchor).

    Rows hold the class codes of ``members`` votes, followed by any inputs.
    """

    fast: MixedSums | None = None

    def __init__(
        self,
        rows: Array,
        y: Array,
        weights: Array,
        groups: Any,
        search: Search,
        members: int,
        tolerance: float,
        classes: Array,
    ) -> None:
        y = encode_votes(y, classes)[0]
        self.members, self.anchored = members, search.anchored
        self.prior = np.bincount(y, weights, len(classes)) / weights.sum()
        points, index = self._distinct(rows)
        self.choice = search.untuned()
        if splits := search.splits(rows, y, groups):
            self.choice = self._tune(points, index, y, weights, splits, search)
        if self.choice.window.metric.width < rows.shape[1]:  # the inputs did not help
            points, index = self._distinct(rows[:, :members])
        self.points, self.index = points, index.astype(np.min_scalar_type(len(points)))
        counts = sparse.csr_array((weights, (index, y)), shape=(len(points), len(classes)))
        totals = sparse.csr_array(counts.sum(axis=1)[:, None])
        self.counts = sparse.hstack([totals, counts], format="csr")
        self.fast = MixedSums.build(self.choice.window, points, self.counts, members, tolerance)

    def proba(self, rows: Array) -> Array:
        """Return the probabilities, (rows, classes)."""
        queries, index = self._distinct(rows[:, : self.points.shape[1]])
        return np.concatenate(list(self._blocks(queries))).take(index, axis=0)

    def winners(self, rows: Array) -> Array:
        """Return the argmax of `proba`, without holding all of that."""
        queries, index = self._distinct(rows[:, : self.points.shape[1]])
        return np.concatenate([block.argmax(axis=1) for block in self._blocks(queries)]).take(index)

    def _blocks(self, queries: Array) -> Iterator[Array]:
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
        sums, imprecise = self.fast.sums(queries)
        if imprecise.any():
            sums[imprecise] = self.choice.window.sums(queries[imprecise], self.points, self.counts)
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
        self, points: Array, index: Array, y: Array, weights: Array, splits: Any, search: Search
    ) -> Choice:
        n_classes, rng = len(self.prior), np.random.default_rng(search.seed)
        most_queries, most_points = search.sample_sizes(n_classes)
        # Rows with equal votes and class are one cell. A user's loss must see single rows.
        example = cell_of = np.arange(len(y))
        if search.on_votes_alone and isinstance(search.loss.name, str):
            example, cell_of = distinct_patterns(np.column_stack([index, y]))

        def cells(rows: Array, most: float) -> tuple[Array, Array, Array]:
            """Return the points, weights and classes of at most ``most`` cells of these rows."""
            totals = np.bincount(cell_of[rows], weights[rows])
            if np.count_nonzero(totals) > most:
                rows = sample(rows, most, rng)
                totals = np.bincount(cell_of[rows], weights[rows])
            kept = np.flatnonzero(totals)
            return points[index[example[kept]]], totals[kept], y[example[kept]]

        tests = [cells(test, most_queries / len(splits)) for _, test in splits]
        folds = [
            Fold(test[0], *cells(train, most_points))
            for test, (train, _) in zip(tests, splits, strict=True)
        ]
        queries, query_weights, truth = map(np.concatenate, zip(*tests, strict=True))
        start, mean_loss = self._start(queries), search.loss.against(truth, query_weights)
        profiles = (
            make_profile(metric, folds, n_classes, search.verbose) for metric in search.metrics
        )
        return search.best(profiles, lambda sums, anchor: mean_loss(average(sums, anchor, start)))
