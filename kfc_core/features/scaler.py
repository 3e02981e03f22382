"""Standardise columns so that one wild value, in training or later, does no harm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kfc_core.arrays import Array

#: Values are held within the training range, widened by this share of it on each side.
MARGIN = 0.25


def spread_rows(n_rows: int, most: int) -> Array | slice:
    """Return an index of at most ``most`` rows, the same each time, and blind to periodic order."""
    if n_rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False, shuffle=False))


def tame_range(X: Array) -> tuple[Array, Array]:
    """Return each column's least and greatest value that is not wild.

    A value is wild if it lies ten spans beyond the span of the middle 98% of the column's distinct
    values. Counting distinct values keeps rare indicators and mostly-zero columns whole.
    """
    ordered = np.sort(np.asarray(X[spread_rows(len(X), 4096)].T, dtype=np.float64, order="C"))
    rank = np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) > 0, axis=1, dtype=np.int16)
    last = rank[:, -1:]
    trim = np.where(last >= 4, np.ceil(0.01 * last), 0)
    columns = np.arange(len(ordered))
    inner_low = ordered[columns, (rank >= trim).argmax(axis=1)]
    inner_high = ordered[columns, (rank >= last - trim).argmax(axis=1)]
    reach = np.where(trim[:, 0] > 0, 10 * (inner_high - inner_low), np.inf)
    if len(X) > 4096:
        low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    else:
        low, high = ordered[:, 0].copy(), ordered[:, -1].copy()
    for j in np.flatnonzero((low < inner_low - reach) | (high > inner_high + reach)):
        tame = X[(X[:, j] >= inner_low[j] - reach[j]) & (X[:, j] <= inner_high[j] + reach[j]), j]
        low[j], high[j] = tame.min(), tame.max()
    return low, high


def widen(low: Array, high: Array) -> tuple[Array, Array]:
    """Return the range within which new values and predictions are held."""
    return low - MARGIN * (high - low), high + MARGIN * (high - low)


@dataclass(frozen=True)
class Scaler:
    """Clip each column to [low, high], subtract its mean and multiply by ``factor``.

    A constant column has factor 0.
    """

    low: Array
    high: Array
    mean: Array
    factor: Array

    @classmethod
    def learn(cls, X: Array, *, bounded: bool = True) -> Self:
        """Learn from a dense table. Without ``bounded``, this is plain standardising."""
        if bounded:
            low, high = tame_range(X)
        else:
            low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
        # Shifting by a value of the column, and dividing by its range, keeps the squares finite.
        span = np.where(high - low > 1e-14 * np.abs(high), high - low, np.inf)
        unit = (np.clip(X[spread_rows(len(X), 50_000)], low, high) - low) / span
        mean = np.einsum("ij->j", unit) / len(unit)
        unit -= mean
        deviation = np.sqrt((np.einsum("ij,ij->j", unit, unit) + 1e-12) / len(unit))
        factor = 1 / (np.maximum(deviation, 1e-3) * span)
        limits = widen(low, high) if bounded else (low - np.inf, high + np.inf)
        return cls(*limits, low + mean * (high - low), factor)

    def __call__(self, X: Array) -> Array:
        """Return the standardised table in float64, with each column contiguous."""
        Z = np.array(X.T, dtype=np.float64, order="C")
        np.maximum(Z, self.low[:, None], out=Z)
        np.minimum(Z, self.high[:, None], out=Z)
        Z -= self.mean[:, None]
        Z *= self.factor[:, None]
        return Z.T
