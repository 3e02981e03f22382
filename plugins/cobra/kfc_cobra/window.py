"""Kernel weighting, for every rule: weights, weighted sums, and the average that they give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from kfc_cobra.distances import Agreement, Metric, Votes
from kfc_cobra.kernels import EDGE, Kernel
from kfc_core import Array
from kfc_core.numerics import gaussian_sums, row_blocks

#: Below this total weight, a query's weights are taken to have underflowed.
FAINT = 1e-200
_TILE = 4096


def average(sums: Array, anchor: float, start: Array | float) -> Array:
    """Return (Σ w·target + anchor·start) / (Σ w + anchor), or ``start`` if nothing has weight.

    ``sums`` is (queries, 1 + outputs), with Σ w first. The result is (queries, outputs).
    """
    total = sums[:, :1] + anchor
    if anchor:
        return (sums[:, 1:] + anchor * start) / total
    return np.where(total > 0, sums[:, 1:] / np.where(total > 0, total, 1), start)


@dataclass(frozen=True)
class Window:
    """The weights k(bandwidth·s), and beside them the weight ``anchor`` of the query itself."""

    metric: Metric
    kernel: Kernel
    bandwidth: float
    anchor: float

    @property
    def gaussian_stretch(self) -> Array | None:
        """Factors of the columns after which the weights are a plain Gaussian, if there are any."""
        return self.metric.stretch if self.kernel.shape == "gaussian" else None

    def weights(self, queries: Array, points: Array, relative: bool = False) -> Array:
        """Return the weights, (queries, points), of a block. For ``relative`` see `Kernel`."""
        if isinstance(self.metric, Agreement):
            threshold = np.sqrt(EDGE / self.bandwidth)
            return self.metric.within(queries, points, threshold).astype(np.float64)
        if isinstance(self.metric, Votes) and not relative:
            table = self.kernel(self.bandwidth * self.metric.levels)
            return table.take(self.metric.differences(queries, points))
        return self.kernel(self.bandwidth * self.metric(queries, points), relative)

    def _raw_sums(self, queries: Array, points: Array, values: Any) -> Array:
        """Return Σ_i w_i·values_i for each query. ``values`` is (points, k), dense or CSR."""
        if (stretch := self.gaussian_stretch) is not None:
            return gaussian_sums(queries * stretch, points * stretch, values, self.bandwidth)
        sums = np.zeros((len(queries), values.shape[1]))
        for tile in row_blocks(len(points), 1, _TILE):
            near = np.asfortranarray(points[tile])
            part = values[tile].toarray() if sparse.issparse(values) else values[tile]
            for rows in row_blocks(len(queries), len(near)):
                sums[rows] += self.weights(queries[rows], near) @ part
        return sums

    def sums(self, queries: Array, points: Array, values: Any) -> Array:
        """Return sums fit for `average`: those of a far query are scaled up from underflow."""
        sums = self._raw_sums(queries, points, values)
        if self.kernel.never_zero and not self.anchor:
            far = np.flatnonzero(sums[:, 0] < FAINT)
            for rows in row_blocks(len(far), len(points)):
                sums[far[rows]] = self.weights(queries[far[rows]], points, relative=True) @ values
        return sums

    def quantile_rows(self, queries: Array, points: Array, weights: Array, levels: Array) -> Array:
        """Return the first point at which a query's weight reaches each level, (queries, levels).

        The anchor's weight is spread over all points, as is that of a query with no neighbour.
        With an anchor, a level counts the query as one more typical neighbour: n of them cut the
        line into n + 1 parts, and intervals from few would otherwise be too short.
        """
        found = np.empty((len(queries), len(levels)), dtype=np.intp)
        outward = levels - 0.5 if self.anchor else 0
        levels, points = levels * (1 - 1e-12), np.asfortranarray(points)
        for rows in row_blocks(len(queries), len(points), max(2**17, min(8 * len(points), 2**22))):
            block = self.weights(queries[rows], points, relative=not self.anchor)
            block += self.anchor / weights.sum()
            block[~block.any(axis=1)] = 1
            block *= weights
            for row, row_weights in enumerate(block, rows.start):
                below = np.cumsum(row_weights)
                typical = row_weights @ row_weights / below[-1]
                wanted = np.clip(levels * below[-1] + outward * typical, 1e-300, below[-1])
                found[row] = below.searchsorted(wanted)
        return found
