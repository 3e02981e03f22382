"""The coordinates that KFC clusters in: standardised, evened out, and weighted by relevance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.clustering.divergences import Euclidean
from kfc_core.clustering.lloyd import Lloyd, nearest, planes
from kfc_core.features.ramps import Ramps
from kfc_core.features.scaler import spread_rows
from kfc_core.features.space import Space
from kfc_core.numerics.blocks import row_blocks
from kfc_core.numerics.cluster_ridge import cluster_ridge


@dataclass(frozen=True)
class Coordinates:
    """u = slope·z + bends @ ramps(z) - centre, column by column, for the core z of ``space``."""

    space: Space
    ramps: Ramps
    slope: Array
    bends: Rows
    centre: Array

    @classmethod
    def learn(cls, X: Rows, Y: Array | None, weights: Array, rng: np.random.RandomState) -> Self:
        """Learn from a table. Without the (rows, outputs) target, all columns weigh the same."""
        space = Space.learn(X, Y)
        rows = spread_rows(X.shape[0], 4000)
        Z = space.core(X[rows])
        width = Z.shape[1]
        # A skewed or heavy-tailed column moves toward its rank, or its tail takes all the centres.
        cubes = Z * Z * Z
        oddness = np.abs(cubes.mean(axis=0)) + np.maximum((cubes * Z).mean(axis=0) - 3, 0) / 10
        share = np.minimum(0.2 + 0.4 * oddness, 0.7) * (Y is not None)
        ramps = Ramps.learn(Z * (share > 0.3), 6)
        rises = np.sqrt(12) * share[ramps.columns] * ramps.rank
        cells = rises, (ramps.columns, np.arange(len(rises)))
        bends = sparse.csr_array(cells, shape=(width, len(rises)), dtype=np.float32)
        slope = np.where(np.isin(np.arange(width), ramps.columns), 1 - share, 1).astype(np.float32)
        U = cls(space, ramps, slope, bends, np.zeros(width, dtype=np.float32)).from_core(Z)
        centre, deviation = U.mean(axis=1), U.std(axis=1)
        factor = np.where(np.diff(bends.indptr) > 0, 1 / np.maximum(deviation, 1e-3), 1)
        if Y is not None:
            factor *= _relevance((U.T - centre) * factor, Y[rows], weights[rows], rng)
        bends.data *= factor[ramps.columns]
        return cls(space, ramps, slope * factor, bends, centre * factor)

    def from_core(self, Z: Array) -> Array:
        """Return the coordinates, (columns, rows) in float32, of the float32 core."""
        U = Z.T * self.slope[:, None] - self.centre[:, None]
        for rows in row_blocks(len(Z) if self.bends.nnz else 0, self.bends.nnz):
            U[:, rows] += self.bends @ self.ramps(Z[rows])
        return U

    def __call__(self, X: Rows) -> Array:
        """Return the coordinates of a table's rows, (columns, rows) in float32."""
        return self.from_core(self.space.core(X))


def _relevance(U: Array, Y: Array, weights: Array, rng: np.random.RandomState) -> Array:
    """Weigh each column, at most 1, by how steeply local linear models of ``Y`` follow it."""
    n_rows, width = U.shape
    X = np.ascontiguousarray(U / np.float32(np.sqrt(width)))
    w = weights.astype(np.float32)
    Y = Y - Y.mean(axis=0)
    overall, fitted = cluster_ridge(
        X, w[:, None] * Y, w, np.zeros(n_rows, int), 1, slope_penalty=0.5 / width, floor=1
    )
    pull = w[:, None] * (Y - fitted)
    count = int(np.clip(n_rows / (3 * width + 10), 2, 16))
    relevance = np.ones(width, dtype=np.float32)
    for _ in range(2):
        lloyd = Lloyd((U * relevance).astype(np.float64), Euclidean(), weights, quick=True)
        centres = lloyd.run(lloyd.X[rng.randint(n_rows, size=count)], 4, 0, rng)[0]
        labels = nearest(lloyd.A, planes(centres, lloyd.origin, Euclidean()).astype(np.float32))
        local, _ = cluster_ridge(X, pull, w, labels, count, slope_penalty=2 / width, floor=1)
        slopes = (local + overall)[:, :-1]
        energy = np.bincount(labels, w, count) @ (slopes * slopes).sum(axis=2)
        if energy.max() > 0:
            relevance = ((energy / energy.max()) ** 0.2).astype(np.float32)
    return relevance
