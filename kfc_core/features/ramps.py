"""Piecewise-linear functions of single columns, with knots at quantiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.features.scaler import spread_rows
from kfc_core.numerics.blocks import row_blocks


@dataclass(frozen=True)
class Ramps:
    """Ramp j follows column ``columns[j]`` from ``start[j]`` to ``end[j]``, and is flat outside.

    ``rank[j]`` is the slope along it of the column's rank, as a share of the rows.
    """

    columns: Array
    start: Array
    end: Array
    rank: Array

    @classmethod
    def learn(cls, Z: Array, pieces: int) -> Self:
        """Cut each column with more than two values into at most ``pieces`` ramps."""
        ordered = np.sort(Z[spread_rows(len(Z), 4096)].T)
        knots = ordered[:, np.linspace(0, ordered.shape[1] - 1, pieces + 1).round().astype(int)]
        rising = np.diff(knots) > 1e-4
        rising &= ((ordered > ordered[:, :1]) & (ordered < ordered[:, -1:])).any(1, keepdims=True)
        columns, piece = np.nonzero(rising)
        start, end = knots[columns, piece].astype(float), knots[columns, piece + 1].astype(float)
        return cls(columns, start, end, 1 / (pieces * (end - start)))

    def __call__(self, Z: Array) -> Array:
        """Return how far along each ramp each row is, of shape (ramps, rows), in ``Z``'s dtype."""
        along = Z.T[self.columns]
        np.maximum(along, self.start[:, None].astype(Z.dtype), out=along)
        return np.minimum(along, self.end[:, None].astype(Z.dtype), out=along)

    def times(self, Z: Array, B: Array) -> Array:
        """Return ``self(Z).T @ B`` for (ramps, outputs) ``B``, in a third of the passes.

        A ramp is max(z, start) - max(z, end) + end, and neighbouring ramps share a knot.
        """
        if len(Z) < 500 or not len(B):
            return self(Z).T @ B
        used, first, owner = np.unique(self.columns, return_index=True, return_inverse=True)
        place = np.arange(len(owner)) - first[owner]
        knots = np.zeros((len(used), place.max() + 2, 1), dtype=Z.dtype)
        knots[owner, place + 1, 0], knots[owner, place, 0] = self.end, self.start
        hinges = np.zeros((*knots.shape[:2], B.shape[1]), dtype=B.dtype)
        hinges[owner, place] = B
        hinges[owner, place + 1] -= B
        columns, scores = Z.T[used, None], np.empty((len(Z), B.shape[1]), dtype=B.dtype)
        for rows in row_blocks(len(Z), knots.size):
            basis = np.maximum(columns[..., rows], knots).reshape(knots.size, -1)
            np.matmul(basis.T, hinges.reshape(knots.size, -1), out=scores[rows])
        return scores + (self.end @ B).astype(B.dtype)
