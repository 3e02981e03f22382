"""Merge many stored rows into few, so that a query's cost stops growing with them."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.metrics import pairwise_distances_argmin

from kfc_cobra.search import sample
from kfc_cobra.window import Window, average
from kfc_core import Array

_SIZES = (64, 256, 1024, 2048, 4096)
_FEWEST_ROWS, _CANDIDATES, _PROBES = 4096, 16_384, 500


@dataclass(frozen=True)
class Merged:
    """Points and values that stand for all rows, where a query's weight is ``least_mass`` or more.

    A query with less lies where rows are scarce, and gets the exact sum.
    """

    points: Array
    values: Array
    least_mass: float


def merge_neighbours(
    window: Window, points: Array, values: Array, allowed: float, seed: int
) -> Merged | None:
    """Return the cheapest merge that moves no probe's answer by a third of ``allowed``, if any.

    The probes are random rows, the same rows displaced, and the rows farthest from any centre.
    """
    if len(points) < _FEWEST_ROWS or not allowed:
        return None
    rng = np.random.default_rng(seed)
    stretch = window.metric.stretch if window.metric.stretch is not None else 1.0
    pool = points[sample(np.arange(len(points)), _CANDIDATES, rng)]
    usual = pool[rng.choice(len(pool), _PROBES, replace=False)]
    displaced = usual + rng.uniform(0, 0.5, (_PROBES, 1)) * (usual - rng.permutation(usual))
    common = np.vstack([usual, displaced])
    common_sums = window.sums(common, points, values)
    spreader, at_centres = _Spreader(pool * stretch), np.empty((0, values.shape[1]))
    best, least_cost = None, len(points) / 2
    for size in _SIZES:
        if size >= least_cost:
            break
        centres = pool[spreader.first(size)]
        if window.is_gaussian:
            more = window.raw_sums(centres[len(at_centres) :], points, values)
            at_centres = np.vstack([at_centres, more])
            few, merged = centres, _interpolate(window, centres, at_centres)
        else:
            few, merged = _pool(centres, points, values)
        remote = pool[np.argsort(spreader.gaps)[-_PROBES // 2 :]]
        exact = np.vstack([common_sums, window.sums(remote, points, values)])
        rough = window.raw_sums(np.vstack([common, remote]), few, merged)
        mass = rough[:, 0] = np.maximum(rough[:, 0], 0)
        errors = np.abs(average(rough, window.anchor, 0) - average(exact, window.anchor, 0))[:, 0]
        least_mass = max(1.0, 0.9 * mass.min(), 1.5 * mass[errors > allowed / 3].max(initial=0))
        cost = len(few) + len(points) * np.mean(mass[:_PROBES] < least_mass)
        if cost < least_cost:
            best, least_cost = Merged(few, merged, float(least_mass)), cost
    return best


class _Spreader:
    """Farthest-point order: each next row is the one farthest from those before it."""

    def __init__(self, rows: Array) -> None:
        self.rows, self.norms = np.asfortranarray(rows), np.einsum("ij,ij->i", rows, rows)
        self.gaps = np.full(len(rows), np.inf)
        self.order: list[int] = []

    def first(self, count: int) -> list[int]:
        while len(self.order) < count and self.gaps[row := int(self.gaps.argmax())] > 1e-14:
            self.order.append(row)
            squares = self.rows @ (-2 * self.rows[row]) + self.norms + self.norms[row]
            np.minimum(self.gaps, squares, out=self.gaps)
            self.gaps[row] = 0
        return self.order


def _interpolate(window: Window, centres: Array, sums: Array) -> Array:
    """Return values for the centres that reproduce the exact sums at the centres.

    A sum of Gaussians is so smooth that this is far closer than pooling each centre's rows.
    """
    gram = window.weights(centres, centres)
    gram[gram < 1e-30] = 0  # products of such weights are subnormal, and slow
    gram.flat[:: len(gram) + 1] += 1e-8
    return linalg.lu_solve(linalg.lu_factor(gram.T, overwrite_a=True), sums)


def _pool(centres: Array, points: Array, values: Array) -> tuple[Array, Array]:
    """Return the centroid of the rows nearest to each centre, and their summed values."""
    cell = np.unique(pairwise_distances_argmin(points, centres), return_inverse=True)[1]
    totals = np.column_stack([np.bincount(cell, column) for column in values.T])
    moments = np.column_stack([np.bincount(cell, column * values[:, 0]) for column in points.T])
    return moments / totals[:, :1], totals
