"""Weights for a ladder's stages, from their scores on held-out rows."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from kfc_core.arrays import Array
from kfc_core.numerics.simplex import simplex_least_squares

_EVENNESS = 3.0


def blend_values(P: Array, y: Array, weights: Array, n_global: int) -> Array:
    """Return convex weights of the (rows, stages) values, with the least squared error."""
    shares = simplex_least_squares(P, y, weights)
    return _pruned(shares, n_global, lambda shares: weights * (P @ shares - y) ** 2)


def blend_scores(stages: Array, Y: Array, weights: Array, n_global: int) -> Array:
    """Return non-negative weights of (stages, rows, outputs) scores, with the least log loss.

    Their sum is free: it is the temperature that calibrates the probabilities. A light penalty
    keeps it near 1, and the weights near equal, where few rows are wrong.
    """
    count = len(stages)
    flat = stages.reshape(count, -1).astype(np.float64)
    own = np.einsum("snc,nc->sn", stages, Y, dtype=np.float64)
    agreement = own @ weights

    def normalised(shares: Array) -> tuple[Array, Array]:
        """Return each row's log of the sum of odds, and its outputs' probabilities."""
        odds = np.exp(np.clip(shares @ flat, -600, 600)).reshape(Y.shape)
        total = np.einsum("nc->n", odds) + (Y.shape[1] == 1)
        return np.log(total), odds / total[:, None]

    def loss(shares: Array) -> tuple[float, Array]:
        logs, mean = normalised(shares)
        offset = shares - 1 / count
        value = weights @ logs - shares @ agreement + _EVENNESS * offset @ offset / 2
        return value, flat @ (mean * weights[:, None]).ravel() - agreement + _EVENNESS * offset

    start, bounds = np.full(count, 1 / count), [(0, None)] * count
    options = {"maxiter": 30, "ftol": 1e-5}
    shares = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    if not shares.any():
        return np.eye(count)[0]
    return _pruned(shares, n_global, lambda s: weights * (normalised(s)[0] - s @ own))


def _pruned(shares: Array, n_global: int, row_losses: Callable[[Array], Array]) -> Array:
    """Drop the finest rungs while that costs under half a standard error.

    A dropped rung's weight goes to the stage before it, and predictions no longer visit it.
    """
    full = row_losses(shares)
    for last in range(len(shares) - 1, n_global - 1, -1):
        shorter = shares.copy()
        shorter[last - 1 : last + 1] = shares[last - 1] + shares[last], 0
        harm = row_losses(shorter) - full
        if shares[last] and harm.sum() >= 0.5 * np.sqrt(len(harm)) * harm.std():
            break
        shares = shorter
    return shares
