"""Gaussian kernel sums in blocks, so that no (queries, points) matrix is ever whole."""

from collections.abc import Iterator

import numpy as np

from kfc_core.arrays import Array
from kfc_core.numerics.blocks import row_blocks


def gaussian_exponents(
    queries: Array, points: Array, gamma: float
) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of query rows with -gamma·‖query - point‖², of shape (block, points).

    Each block is one matrix product, and is the caller's to overwrite.
    """
    centre = points.mean(axis=0)  # the expansion below cancels badly far from the origin
    points, queries = (points - centre) * np.sqrt(gamma), (queries - centre) * np.sqrt(gamma)
    right = np.vstack([2 * points.T, -np.einsum("ij,ij->i", points, points), -np.ones(len(points))])
    left = np.column_stack(
        [queries, np.ones(len(queries)), np.einsum("ij,ij->i", queries, queries)]
    )
    for rows in row_blocks(len(queries), len(points)):
        yield rows, left[rows] @ right


def gaussian_sums(queries: Array, points: Array, values: Array, gamma: float) -> Array:
    """Return Σ_i exp(-gamma·‖query - point_i‖²)·values_i for each query.

    ``queries`` is (queries, d), ``points`` (points, d), and ``values`` (points,) or (points, k).
    """
    sums = np.zeros((len(queries), *values.shape[1:]))
    for tile in row_blocks(len(points), 1, 8192):  # so that a block holds several queries
        for rows, block in gaussian_exponents(queries, points[tile], gamma):
            np.maximum(block, -700, out=block)  # subnormal results are many times slower
            sums[rows] += np.exp(block, out=block) @ values[tile]
    return sums
