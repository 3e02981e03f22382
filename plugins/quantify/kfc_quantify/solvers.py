"""Minimise a smooth convex function over the simplex, for many bags at once."""

from collections.abc import Callable

import numpy as np

from kfc_core import Array


def convex_minima(
    derivatives: Callable[..., tuple[Array, Array]], n_classes: int, *data: Array
) -> Array:
    """Return each bag's minimiser, of shape (bags, classes), by primal-dual interior points.

    ``derivatives(p, *data)`` returns the gradients (bags, classes) and the Hessians (bags, classes,
    classes). Each array of ``data`` has one entry per bag, dropped once that bag is solved.
    Classes that the function cannot tell apart end with equal shares.
    """
    n_bags = len(data[0])
    p, dual = np.full((2, n_bags, n_classes), 1 / n_classes)
    minima, unsolved, eye = p.copy(), np.arange(n_bags), np.eye(n_classes)
    for _ in range(200):
        gradient, hessian = derivatives(p, *data)
        gradient = gradient - gradient.min(axis=1, keepdims=True)
        # By convexity, the function is within this gap of its minimum.
        gap = np.einsum("bc,bc->b", gradient, p)
        minima[unsolved] = p
        if not (going := gap > 1e-10).all():
            if not going.any():
                break
            unsolved, p, dual = unsolved[going], p[going], dual[going]
            gradient, hessian, gap = gradient[going], hessian[going], gap[going]
            data = tuple(array[going] for array in data)
        # Newton's step towards p·dual = barrier, with the step summing to 0.
        barrier = np.minimum(gap, 1)[:, None] * 0.05 / n_classes
        curvature = dual / p
        sides = np.stack([barrier / p - gradient, np.ones_like(p)], axis=2)
        both = np.linalg.solve(hessian + (curvature[:, None] + 1e-13) * eye, sides)
        totals = both.sum(axis=1)
        step = both[..., 0] - both[..., 1] * (totals[:, :1] / totals[:, 1:])
        dual = _advance(dual, barrier / p - dual - curvature * step)
        p = _advance(p, step)
    return minima / minima.sum(axis=1, keepdims=True)


def _advance(point: Array, step: Array) -> Array:
    """Take the step, or as much of it as leaves each entry a twentieth of its value."""
    return point + step / np.maximum((step / point).min(axis=1, keepdims=True) / -0.95, 1)
