"""Standardise columns so that one wild value, in training or later, does no harm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kfc_core.arrays import Array

#: New values are held within the training range, widened by this share of it on each side.
MARGIN = 0.25
_OUTWARD = np.array([[-1.0], [1.0]])


def spread_rows(n_rows: int, most: int) -> Array | slice:
    """Return an index of at most ``most`` rows, the same each time, and blind to periodic order."""
    if n_rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False, shuffle=False))


def extremes(X: Array) -> Array:
    """Return each column's least and greatest value, (2, columns), in float64."""
    if len(X) >= 4096 and X.flags.c_contiguous:  # numpy is slow over short rows: join them by 64
        whole = len(X) - len(X) % 64
        joined = X[:whole].reshape(whole // 64, -1)
        ends = np.array([joined.min(axis=0), joined.max(axis=0)]).reshape(128, -1)
        X = np.concatenate([ends, X[whole:]])
    return np.array([X.min(axis=0), X.max(axis=0)], dtype=np.float64)


@dataclass(frozen=True)
class Bounds:
    """Per column, each as (low, high): the tame training values, and how far new ones may go.

    ``near`` widens ``seen`` by the margin. ``far`` is the same, but lies much farther out
    on a heavy tail, where values beyond those seen are to be expected.
    """

    seen: Array
    near: Array
    far: Array

    @classmethod
    def learn(cls, X: Array) -> Self:
        """Learn from the columns' distinct values, which keeps mostly-zero columns whole.

        A value is wild if it lies ten spans beyond the middle 98%, or more on a heavy tail.
        """
        ordered = np.sort(np.asarray(X[spread_rows(len(X), 4096)].T, dtype=np.float64, order="C"))
        rank = np.zeros(ordered.shape, dtype=np.int16)
        np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1, out=rank[:, 1:])
        last = rank[:, -1].astype(int)
        outer, inner = (np.ceil(share * last).astype(int) for share in (0.01, 0.1))
        wanted = np.array([[outer, last - outer], [inner, last - inner], [last // 2, last // 2]])
        # One search for all columns: an offset per column makes the ranks one ascending run.
        offsets = np.arange(len(ordered)) * 4096
        places = np.searchsorted((rank + offsets[:, None]).ravel(), wanted.clip(0, last) + offsets)
        tail, shoulder, middle = ordered.ravel()[places]
        with np.errstate(all="ignore"):
            # About 1.8 for a normal column, 2.4 for an exponential and 3.5 for a log-normal one.
            heaviness = np.nan_to_num((tail - middle) / (shoulder - middle), posinf=1).clip(1, 10)
        reach = np.maximum(10 * (tail[1] - tail[0]), 2 * heaviness**2 * np.abs(tail - middle))
        fence = tail + _OUTWARD * np.where(last >= 4, reach, np.inf)
        seen = extremes(X)
        for j in np.flatnonzero((seen[0] < fence[0]) | (seen[1] > fence[1])):
            tame = X[(X[:, j] >= fence[0, j]) & (X[:, j] <= fence[1, j]), j]
            seen[:, j] = tame.min(), tame.max()
        near = seen + _OUTWARD * MARGIN * (seen[1] - seen[0])
        # Too few rows reach no 99th percentile; a lopsided range then shows the long tail.
        lopsided = np.abs(seen - middle) > 4 * np.abs(seen - middle)[::-1]
        heavy = ((heaviness > 2.5) | lopsided) & (last >= 10) & (_OUTWARD * (fence - near) > 0)
        return cls(seen, near, np.where(heavy, fence, near))


@dataclass(frozen=True)
class Scaler:
    """Bound each column, subtract its mean and multiply by ``factor``, which is 0 if constant."""

    mean: Array
    factor: Array
    bounds: Bounds | None

    @classmethod
    def learn(cls, X: Array, *, bounded: bool = True) -> Self:
        """Learn from a dense table. Without ``bounded``, this is plain standardising."""
        bounds = Bounds.learn(X) if bounded else None
        low, high = bounds.seen if bounds else extremes(X)
        # Shifting by a value of the column, and dividing by its range, keeps the squares finite.
        span = np.where(high - low > 1e-14 * np.abs(high), high - low, np.inf)
        unit = (np.clip(X[spread_rows(len(X), 50_000)], low, high) - low) / span
        mean = np.einsum("ij->j", unit) / len(unit)
        unit -= mean
        deviation = np.sqrt(np.einsum("ij,ij->j", unit, unit) / len(unit))
        return cls(low + mean * (high - low), 1 / (np.maximum(deviation, 1e-3) * span), bounds)

    def __call__(self, X: Array) -> Array:
        """Return the standardised table in float64, with each column contiguous.

        A value beyond ``far`` is taken for a mistake, and replaced by ``near``.
        """
        Z = np.array(X.T, dtype=np.float64, order="C")
        if self.bounds is not None:
            far, near = self.bounds.far[..., None], self.bounds.near[..., None]
            for beyond, value in ((far[0] > Z, near[0]), (far[1] < Z, near[1])):
                if beyond.any():
                    np.copyto(Z, value, where=beyond)
        Z -= self.mean[:, None]
        Z *= self.factor[:, None]
        return Z.T

    def near(self, Z: Array) -> Array:
        """Hold standardised values near the training range, for the local models."""
        if self.bounds is None or np.array_equal(self.bounds.near, self.bounds.far):
            return Z
        return np.clip(Z, *(self.bounds.near - self.mean) * self.factor)
