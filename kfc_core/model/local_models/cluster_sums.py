"""Penalised least squares in thousands of clusters at once, by batched matrix products."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kfc_core.arrays import Array

#: Each cluster's rows are padded into chunks of one length, within these bounds.
_CHUNK_ROWS = (8, 128)


def cluster_products(X: Array, labels: Array, count: int, descent: Array, hessian: Array) -> Array:
    """Return Σ h·a·aᵀ beside Σ a·descentᵀ for each cluster, where a = (1, x), in float64.

    ``X`` is (columns, rows), ``descent`` (outputs, rows), and the result (count, 1 + columns,
    1 + columns + outputs). ``labels`` of a small integer type sort fastest.
    """
    width, n_rows = len(X) + 1, len(hessian)
    scaled = np.empty((width + len(descent), n_rows + 1), dtype=X.dtype)
    scaled[:, -1] = 0
    root = np.sqrt(hessian, out=scaled[0, :-1])
    np.multiply(X, root, out=scaled[1:width, :-1])
    np.divide(descent, root, out=scaled[width:, :-1])
    if count == 1:
        return (scaled[:width] @ scaled.T)[None].astype(np.float64)
    length = min(max(n_rows // (3 * count), _CHUNK_ROWS[0]), _CHUNK_ROWS[1])
    sizes = np.bincount(labels, minlength=count)
    chunks = sizes // length + 1
    ends = chunks.cumsum()
    starts = ends - chunks
    rows = np.full(ends[-1] * length, n_rows)
    places = (starts * length - sizes.cumsum() + sizes).repeat(sizes)
    places += np.arange(n_rows)
    rows[places] = labels.argsort(kind="stable")
    padded = scaled.take(rows, axis=1, mode="wrap").reshape(len(scaled), -1, length)
    products = padded[:width].transpose(1, 0, 2) @ padded.transpose(1, 2, 0)
    return np.add.reduceat(products, starts).astype(np.float64)


@dataclass
class ClusterSums:
    """A Newton system in each cluster, centred there so that level and slopes are independent.

    Attributes
    ----------
    mass : (clusters,)
        The summed Hessian.
    centre : (clusters, columns)
    scatter : (clusters, columns, columns)
    total : (clusters, outputs)
        The summed descent, or negative gradient.
    moments : (clusters, columns, outputs)
        Its products with the centred columns.
    """

    mass: Array
    centre: Array
    scatter: Array
    total: Array
    moments: Array

    @classmethod
    def of(cls, X: Array, labels: Array, count: int, descent: Array, hessian: Array) -> Self:
        """Sum the rows; the shapes are those of `cluster_products`."""
        sums, width = cluster_products(X, labels, count, descent, hessian), len(X)
        mass = sums[:, 0, 0] + 1e-30
        centre = sums[:, 1:, 0] / mass[:, None]
        centred = sums[:, 1:, 1:] - centre[:, :, None] * sums[:, :1, 1:]
        # Centring cancels in the precision of X: this much of each square may be rounding.
        diagonal = np.einsum("kii->ki", centred[..., :width])
        diagonal += 8 * np.finfo(X.dtype).eps * np.einsum("kii->ki", sums[:, 1:, 1 : width + 1])
        return cls(
            mass, centre, centred[..., :width], sums[:, 0, width + 1 :], centred[..., width:]
        )

    @property
    def spread(self) -> Array:
        """Each column's centred sum of squares, (clusters, columns)."""
        return np.einsum("kii->ki", self.scatter)

    def solve(self, level_penalty: float, slope_penalty: Array) -> tuple[Array, Array]:
        """Return the levels at the centres, (clusters, outputs), and the slopes, as ``moments``."""
        system = self.scatter + np.diag(slope_penalty)
        levels = self.total / (self.mass + level_penalty)[:, None]
        return levels, np.linalg.solve(system, self.moments)

    def coefficients(self, levels: Array, slopes: Array) -> Array:
        """Return (clusters, 1 + columns, outputs): the intercept at the origin, then the slopes."""
        return np.concatenate([levels[:, None] - self.centre[:, None] @ slopes, slopes], axis=1)


def cluster_scores(coefficients: Array, X: Array, labels: Array) -> Array:
    """Return each row's scores from its own cluster's coefficients, (outputs, rows)."""
    table = np.ascontiguousarray(coefficients.transpose(1, 2, 0), dtype=X.dtype)
    if len(coefficients) == 1:
        return table[0] + table[1:, :, 0].T @ X
    labels = labels.astype(np.intp, copy=False)
    scores = table[0].take(labels, axis=1, mode="clip")
    for slopes, column in zip(table[1:], X, strict=True):
        term = slopes.take(labels, axis=1, mode="clip")
        term *= column
        scores += term
    return scores
