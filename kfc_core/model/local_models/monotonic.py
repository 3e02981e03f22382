"""Steps that keep a score monotonic in the constrained columns. Each has one output.

Every feature rises with its column. So a member is monotonic if its global model's summed slopes
have the right sign, its local slopes each have, and no partition depends on a constrained column,
bar grids of constants that are in order.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from kfc_core.arrays import Array
from kfc_core.model.local_models.cluster_sums import ClusterSums


def bounded_slopes(sums: ClusterSums, penalties: Array, signs: Array, so_far: Array) -> Array:
    """Return the global model's best step that leaves each summed slope of its sign, or 0."""
    root = cholesky(sums.scatter[0] + np.diag(penalties), lower=True)
    target = solve_triangular(root, sums.moments[0, :, 0], lower=True)
    bounds = np.where(signs > 0, -so_far, -np.inf), np.where(signs < 0, -so_far, np.inf)
    return np.clip(lsq_linear(root.T, target, bounds, method="bvls").x, *bounds)[None, :, None]


def ordered_levels(levels: Array, weights: Array, order: tuple[int, ...]) -> Array:
    """Return a grid's levels, (cells, 1), moved little so that each constrained cut is in order."""
    shape = (2,) * len(order)
    levels, weights = levels.reshape(shape).copy(), weights.reshape(shape)
    cuts = [
        (np.moveaxis(levels, axis, 0)[::sign], np.moveaxis(weights, axis, 0)[::sign])
        for axis, sign in enumerate(order)
        if sign
    ]
    for pair, mass in cuts * len(cuts):  # pool the cells that are out of order, cut by cut
        np.copyto(pair, (pair * mass).sum(axis=0) / mass.sum(axis=0), where=pair[:1] > pair[1:])
    for pair, _ in cuts:  # pooling along one cut may upset another; this cannot
        np.maximum(pair[:1], pair[1:], out=pair[1:])
    return levels.reshape(-1, 1)
