"""Gaussian sums in few dimensions: rows are spread on a lattice, blurred once, and read back.

With cubic B-splines B on the nodes, k(q - x) ≈ Σ_a Σ_b B_a(q)·g(a - b)·B_b(x). A query reads the
4^d nodes around it, however many rows there are.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage, sparse

from kfc_core import Array
from kfc_core.numerics import gaussian_sums, row_blocks

# The step between nodes, in standard deviations of the Gaussian, and the share of rows left outside
# each face of the box. The first layout that is small enough is taken.
_LAYOUTS = ((0.5, 1e-4), (0.5, 1e-3), (0.6, 1e-3), (0.7, 1e-3), (0.7, 1e-2))
_MAIN_STEP = 0.4  # the target changes fastest along the main axis
_MOST_DIMENSIONS = 5


@dataclass(frozen=True)
class Lattice:
    """Sums at the nodes of a box along the rows' main axes, and the few rows outside that box."""

    gamma: float
    axes: Array
    corner: Array
    shape: Array
    nodes: Array
    units: Array
    outliers: Array
    outlier_values: Array

    @classmethod
    def build(cls, points: Array, values: Array, gamma: float) -> Self | None:
        """Return the lattice for Σ exp(-gamma·‖q - point‖²)·value, or None if it is too large."""
        if points.shape[1] > _MOST_DIMENSIONS:
            return None
        most_nodes = np.clip(2**22, 8 * len(points), 40 * len(points))
        directions = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))[1]
        for step, trim in _LAYOUTS:
            steps = np.append(np.full(points.shape[1] - 1, step), _MAIN_STEP)
            axes = directions * np.sqrt(2 * gamma) / steps
            places = points @ axes
            low, high = np.quantile(places, [trim, 1 - trim], axis=0)
            shape = np.ceil(high - low) + 5
            if shape.prod() <= most_nodes:
                break
        else:
            return None
        corner, shape = (low + high + 1 - shape) / 2, shape.astype(np.int32)
        places -= corner
        inside = _inside(places, shape)
        places, kept = places[inside], values[inside]
        nodes = np.zeros((shape.prod(), values.shape[1]))
        for rows in row_blocks(len(places), 4 ** len(shape), max(2**18, len(nodes))):
            nodes += _splines(places[rows], shape).T @ kept[rows]
        units = np.abs(nodes).max(axis=0) + 1e-300  # single precision is ample, but not its range
        blurred = (nodes / units).astype(np.float32).reshape(*shape, -1)
        for axis, step in enumerate(steps):
            taps = np.exp(-((step * np.arange(-32.0, 33)) ** 2) / 2)
            taps = ndimage.spline_filter1d(ndimage.spline_filter1d(taps))[18:-18]
            blurred = ndimage.correlate1d(blurred, taps, axis, mode="constant")
        nodes = blurred.reshape(nodes.shape)
        return cls(gamma, axes, corner, shape, nodes, units, points[~inside], values[~inside])

    @property
    def cost(self) -> int:
        """The work for one query, in rows of an exact sum."""
        return 2 * 4 ** len(self.shape) + len(self.outliers)

    def sums(self, queries: Array) -> Array:
        """Return the sums, (queries, k). A query outside the box gets zeros."""
        places = np.einsum("ij,jk->ik", queries, self.axes) - self.corner
        inside = np.flatnonzero(_inside(places, self.shape))
        sums = np.zeros((len(queries), len(self.units)))
        for rows in row_blocks(len(inside), 4 ** len(self.shape)):
            splines = _splines(places[inside[rows]], self.shape)
            sums[inside[rows]] = splines @ self.nodes * self.units
        sums[inside] += gaussian_sums(
            queries[inside], self.outliers, self.outlier_values, self.gamma
        )
        return sums


def _inside(places: Array, shape: Array) -> Array:
    return np.logical_and.reduce((places >= 1) & (places < shape - 2), axis=1)


def _splines(places: Array, shape: Array) -> sparse.csr_array:
    """Return each node's B-spline at each place, (places, nodes)."""
    cells = places.astype(np.int32)
    t = (places - cells).astype(np.float32)
    u = 1 - t
    cubics = np.stack([u**3, 4 - 6 * t**2 + 3 * t**3, 4 - 6 * u**2 + 3 * u**3, t**3], axis=2) / 6
    weights: Array = np.ones((len(places), 1), dtype=np.float32)
    for axis in reversed(range(len(shape))):
        weights = (cubics[:, axis, :, None] * weights[:, None, :]).reshape(len(places), -1)
    around = np.ravel_multi_index(tuple(np.indices([4] * len(shape))), tuple(shape)).ravel()
    first = np.ravel_multi_index(tuple(cells.T - 1), tuple(shape))
    entries = weights.ravel(), (first[:, None] + around).ravel()
    starts = np.arange(len(places) + 1) * len(around)
    return sparse.csr_array((*entries, starts), shape=(len(places), shape.prod()))
