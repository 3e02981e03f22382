"""Plain numerics on the members' forecasts, which are NaN where a member is absent."""

import numpy as np

from kfc_core import Array
from kfc_core.numerics import row_blocks

#: Quantiles closer than this share of their row's range count as one value, with a point mass.
_TIED = 1e-8


def divide(a: Array | float, b: Array) -> Array:
    """Return ``a / b`` for ``b`` that is not negative, and 0 where ``b`` is 0."""
    return a / np.where(b > np.finfo(float).tiny, b, np.inf)


def shares(weights: Array, present: Array) -> Array:
    """Scale the present members' weights to sum to 1. If all are 0, they share equally."""
    weights = weights * present
    weights = np.where(weights.any(axis=-1, keepdims=True), weights, present)
    return weights / weights.sum(axis=-1, keepdims=True)


def member_median(P: Array) -> Array:
    """Return ``np.nanmedian(P, axis=1)``, several times faster."""
    ordered = np.sort(P, axis=1)  # NaN comes last
    count = np.count_nonzero(~np.isnan(P), axis=1, keepdims=True)
    lower = np.take_along_axis(ordered, (count - 1) // 2, axis=1)
    upper = np.take_along_axis(ordered, count // 2, axis=1)
    return (lower + upper)[:, 0] / 2


def pinball(Q: Array, y: Array, levels: Array) -> Array:
    """Return the mean pinball loss over the last axis of ``Q``, whose first axis matches ``y``."""
    errors = y.reshape(-1, *[1] * (Q.ndim - 1)) - Q
    return (errors @ levels - errors.clip(max=0) @ np.ones(len(levels))) / len(levels)


def linear_pool(P: Array, weights: Array, levels: Array) -> Array:
    """Return the quantiles, (rows, levels), of the mixture of the members' distributions.

    ``P`` is (rows, members, levels). ``weights`` is (rows, members), sums to 1 in each row, and is
    0 for an absent member. A member's distribution function is linear between its quantiles.
    """
    blocks = row_blocks(len(P), P[0].size, 2**16)
    return np.concatenate([_pool(P[rows], weights[rows], levels) for rows in blocks])


def _pool(P: Array, weights: Array, levels: Array) -> Array:
    # Absent members are dropped where all rows lack them, and else moved to where they do no harm.
    used = weights.any(axis=0)
    P, weights = P[:, used], weights[:, used]
    lowest = np.nanmin(P[:, :, 0], axis=1)
    P = np.nan_to_num(P - lowest[:, None, None])

    # Each tail gets half the density of the stretch next to it, and so ends at level 0 or 1.
    level_gaps = np.diff(levels, prepend=0, append=1)
    bottom = P[:, :, :1] - 2 * level_gaps[0] / level_gaps[1] * (P[:, :, 1:2] - P[:, :, :1])
    top = P[:, :, -1:] + 2 * level_gaps[-1] / level_gaps[-2] * (P[:, :, -1:] - P[:, :, -2:-1])
    knots = np.concatenate([bottom, P, top], axis=2)

    # At each of its knots a member changes the mixture's density, or at a tie adds a point mass.
    widths, probabilities = np.diff(knots), weights[:, :, None] * level_gaps
    tied = widths <= _TIED * top.max(axis=1, keepdims=True)
    density = probabilities / np.where(tied, np.inf, widths)
    bends = np.diff(density, prepend=0, append=0)
    jumps = np.zeros_like(knots)
    jumps[:, :, 1:] = probabilities * tied

    # One sweep over each row's sorted knots gives the distribution function at them.
    order = knots.reshape(len(P), -1).argsort(axis=1)
    order += np.arange(len(P))[:, None] * order.shape[1]
    knots, jumps = knots.take(order), jumps.take(order)
    density = bends.take(order).cumsum(axis=1).clip(min=0)
    rises = density * np.diff(knots, append=knots[:, -1:])
    at_next = (jumps + rises).cumsum(axis=1)

    # Each level is reached in the stretch after some knot. Rounding must not carry it over a gap.
    after = np.array([np.searchsorted(row[:-2], levels - _TIED) for row in at_next])
    rows = np.arange(len(P))[:, None]
    unused = divide(at_next[rows, after] - levels, rises[rows, after]).clip(0, 1)
    unused[rises[rows, after] == 0] = 1
    start, end = knots[rows, after], knots[rows, after + 1]
    return lowest[:, None] + end - unused * (end - start)
