"""Sum each held-out row's neighbours by distance, once. Any bandwidth then costs almost nothing.

Votes have few distances, so their profile is exact. Other distances fall into four bins an octave.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from kfc_cobra.distances import Metric, Votes
from kfc_cobra.kernels import Kernel
from kfc_cobra.window import FAINT
from kfc_core import Array
from kfc_core.numerics import row_blocks

_SHIFT = 50  # a float's bits above these are its exponent and two bits of its fraction
_BELOW, _ABOVE = 4 * 26, 4 * 10  # bins on each side of a typical distance


@dataclass(frozen=True)
class Fold:
    """Held-out ``queries``, and the ``points`` that predict them, with their ``weights``.

    ``targets`` holds class codes, (points,), or numbers, (points, outputs).
    """

    queries: Array
    points: Array
    weights: Array
    targets: Array


@dataclass(frozen=True)
class Profile:
    """``totals[query, :, j]`` holds Σ weight and Σ weight·target at the distance ``levels[j]``."""

    metric: Metric
    levels: Array
    totals: Array

    def sums(self, kernel: Kernel, bandwidth: float, relative: bool) -> Array:
        """Return the kernel sums, (queries, 1 + outputs). For ``relative`` see `Kernel`."""
        t = bandwidth * self.levels
        sums = (self.totals.reshape(-1, len(t)) @ kernel(t)).reshape(len(self.totals), -1)
        if relative and kernel.never_zero and (far := sums[:, 0] < FAINT).any():
            totals = self.totals[far]
            weights = kernel(np.where(totals[:, 0] > 0, t, np.inf), relative=True)
            sums[far] = np.einsum("qkj,qj->qk", totals, weights)
        return sums

    def span(self) -> tuple[float, float]:
        """Return the bandwidths that weigh all rows about alike, and only the nearest."""
        apart = self.levels > 0
        cumulative = np.cumsum(self.totals[:, 0].sum(axis=0)[apart])
        if not len(cumulative):
            return 1.0, 1.0
        shares = np.array([min(0.01, len(self.totals) / cumulative[-1]), 0.9])
        near, far = self.levels[apart][cumulative.searchsorted(shares * cumulative[-1])]
        return 0.05 / far, 10 / near


def count_levels(metric: Metric) -> int:
    """Return how many distances a profile tells apart."""
    return metric.width + 1 if isinstance(metric, Votes) else _BELOW + _ABOVE


def make_profile(metric: Metric, folds: Sequence[Fold], outputs: int, verbose: bool) -> Profile:
    """Return the profile of all the folds' queries, in order."""
    size, width = count_levels(metric), metric.width
    if isinstance(metric, Votes):
        levels = metric.levels
    else:
        first_fold = folds[0].queries, folds[0].points
        sample = metric(*(rows[:: len(rows) // 64 + 1, :width] for rows in first_fold))
        typical = np.median(sample[sample > 1e-13]) if sample.max() > 1e-13 else np.float64(1)
        # The leading bits of a float are its bin. Each bin's level is its middle.
        first = (typical.view(np.int64) >> _SHIFT) - _BELOW
        levels = ((2 * (first + np.arange(size)) + 1) << (_SHIFT - 1)).view(np.float64)
        levels[0] = 0
    totals = np.empty((sum(len(fold.queries) for fold in folds), 1 + outputs, size))
    done = 0
    for fold in tqdm(folds, "Tuning") if verbose else folds:
        points = np.asfortranarray(fold.points[:, :width])
        blocks = list(row_blocks(len(fold.queries), max(len(points), size), 2**15))
        columns = [fold.weights]
        if fold.targets.ndim == 2:
            columns += list(fold.weights * fold.targets.T)
        tiled = [np.tile(column, blocks[0].stop) for column in columns]
        for rows in blocks:
            queries = fold.queries[rows, :width]
            if isinstance(metric, Votes):
                bins = metric.differences(queries, points).astype(np.int64)
            else:
                bins = metric(queries, points).view(np.int64)
                bins >>= _SHIFT
                bins -= first
                np.clip(bins, 0, size - 1, out=bins)
            _add_up(bins, fold.targets, tiled, totals[done : done + len(bins)])
            done += len(bins)
    used = np.flatnonzero(totals[:, 0].any(axis=0))
    return Profile(metric, levels[used], totals.take(used, axis=2))


def _add_up(bins: Array, targets: Array, columns: list[Array], totals: Array) -> None:
    """Fill ``totals`` from each pair's bin. ``columns`` hold what to add, repeated per query."""
    n_queries, n_sums, size = totals.shape
    if targets.ndim == 1:
        bins += np.arange(n_queries)[:, None] * (n_sums * size)
        bins += (targets.astype(np.int64) + 1) * size
        found = np.bincount(bins.ravel(), columns[0][: bins.size], totals.size)
        totals[:] = found.reshape(totals.shape)
        totals[:, 0] = totals.sum(axis=1)
        return
    bins += np.arange(n_queries)[:, None] * size
    for index, column in enumerate(columns):
        found = np.bincount(bins.ravel(), column[: bins.size], n_queries * size)
        totals[:, index] = found.reshape(n_queries, size)
