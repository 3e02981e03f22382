"""MixCOBRA's Gaussian sums for classification, as matrix products in single precision.

The number of agreeing votes is a product of one-hot votes, so the whole exponent is one product.
numpy's exponential is vectorised in single precision on far more processors than in double.
"""

from typing import Any, Self

import numpy as np

from kfc_cobra.distances import Mixed
from kfc_cobra.window import Window
from kfc_core import Array
from kfc_core.numerics import row_blocks

#: Below this many stored rows, and above this many one-hot columns, the exact sum is kept.
_FEWEST_ROWS, _MOST_COLUMNS = 4096, 128
#: The queries and points of a block, which stays in the processor's cache.
_QUERIES, _POINTS = 64, 1024
#: Weights are raised to exp(_FLOOR), as subnormal numbers are slow. It must not show in a total.
_FLOOR, _LEAST_TOTAL = -60.0, 1e-9
#: An exponent is off by at most about this share of the query's squared norm.
_ROUNDING = 8 * float(np.finfo(np.float32).eps)
#: Farther inputs could overflow when squared. No query that is summed here is near them.
_FARTHEST = 1e9


class MixedSums:
    """The stored rows, laid out for those products."""

    def __init__(
        self, window: Window, points: Array, values: Any, members: int, tolerance: float
    ) -> None:
        self.window, self.members, self.tolerance = window, members, tolerance
        self.n_classes = values.shape[1] - 1
        inputs, votes = self._parts(points)
        terms = np.column_stack([2 * inputs, votes, -_squares(inputs), np.ones(len(points))])
        self.tiles = [
            (terms[rows].T.astype(np.float32, "C"), values[rows].toarray().astype(np.float32))
            for rows in row_blocks(len(points), 1, _POINTS)
        ]

    @classmethod
    def build(
        cls, window: Window, points: Array, values: Any, members: int, tolerance: float
    ) -> Self | None:
        """Return None where the window, the size or the tolerance asks for the exact sum."""
        metric = window.metric
        if not isinstance(metric, Mixed) or metric.inputs.stretch is None or not tolerance:
            return None
        fits = len(points) >= _FEWEST_ROWS and members * values.shape[1] <= _MOST_COLUMNS
        gaussian = window.kernel.shape == "gaussian"
        return cls(window, points, values, members, tolerance) if fits and gaussian else None

    def sums(self, queries: Array) -> tuple[Array, Array]:
        """Return the sums, (queries, 1 + classes), and which of the queries need exact ones."""
        (inputs, votes), bandwidth = self._parts(queries), self.window.bandwidth
        norms = _squares(inputs) + bandwidth * self.members
        imprecise = norms * _ROUNDING > self.tolerance
        terms = np.column_stack([inputs, bandwidth * votes, np.ones(len(queries)), -norms])
        terms[imprecise] = 0
        terms, sums = terms.astype(np.float32), np.zeros((len(queries), self.n_classes + 1))
        blocks = list(row_blocks(len(queries), 1, _QUERIES))
        for points, values in self.tiles:
            floor = np.full(len(values), _FLOOR, dtype=np.float32)  # faster than a scalar
            for rows in blocks:
                weights = terms[rows] @ points
                sums[rows] += np.exp(np.maximum(weights, floor, out=weights), out=weights) @ values
        sums[:, 0] = sums[:, 1:].sum(axis=1)  # so that the probabilities sum to 1
        return sums, imprecise | (sums[:, 0] + self.window.anchor < _LEAST_TOTAL)

    def _parts(self, rows: Array) -> tuple[Array, Array]:
        """Return the inputs in the kernel's units, and the votes, with abstention as a class."""
        metric: Any = self.window.metric
        inputs = rows[:, self.members :] * np.sqrt(self.window.bandwidth * metric.input_weight)
        votes = rows[:, : self.members, None] == np.arange(-1, self.n_classes)
        return inputs.clip(-_FARTHEST, _FARTHEST), votes.reshape(len(rows), -1)


def _squares(X: Array) -> Array:
    return np.einsum("nd,nd->n", X, X)
