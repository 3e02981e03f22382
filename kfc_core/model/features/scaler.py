"""Standardise columns so that outliers, in training or later, do no harm."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.model import settings
from kfc_core.model.records import Record
from kfc_core.numerics.blocks import spread_rows

#: The rows from which quantiles and moments are taken. The extremes come from all rows.
SAMPLE_ROWS = 8192
_OUTWARD = np.array([[-1.0], [1.0]])


@dataclass
class Scaler(Record):
    """Per column: (x - mean) · factor, where an x beyond ``far`` is first replaced by ``edge``.

    ``far`` and ``edge`` have shape (2, columns): low, then high. A scaler of sparse tables has
    mean 0, and keeps them sparse.
    """

    mean: Array
    factor: Array
    far: Array
    edge: Array
    is_sparse: bool = False

    @classmethod
    def identity(cls, width: int) -> Self:
        """Return a scaler that changes nothing."""
        ends = _OUTWARD * np.full(width, np.inf)
        return cls(np.zeros(width), np.ones(width), ends, ends)

    @classmethod
    def of_sparse(cls, X: Rows) -> Self:
        """Clip each column to its range, and scale its stored entries to a mean square of 1."""
        width = X.shape[1]
        squares = np.bincount(X.indices, X.data.astype(np.float64) ** 2, width)
        factor = np.sqrt(np.bincount(X.indices, X.data != 0, width) / (squares + (squares == 0)))
        ends = np.array([X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()], float)
        return cls(np.zeros(width), factor, ends, ends, is_sparse=True)

    def take(self, columns: Array) -> Self:
        """Return the scaler of these columns."""
        names = "mean", "factor", "far", "edge"
        return self.replace(**{name: getattr(self, name)[..., columns] for name in names})

    def scale(self, V: Array) -> Array:
        """Scale float64 values of shape (columns, rows), in place."""
        low, high = self.far[..., None]
        for beyond, edge in zip((low > V, high < V), self.edge[..., None], strict=True):
            if beyond.any():
                np.copyto(V, edge, where=beyond)
        V -= self.mean[:, None]
        V *= self.factor[:, None]
        return V

    def __call__(self, X: Rows) -> Rows:
        """Return a scaled copy of a table, (rows, columns), in float64."""
        if not self.is_sparse:
            X = X.toarray() if sparse.issparse(X) else X
            return self.scale(np.array(X.T, dtype=np.float64)).T
        X = sparse.csr_array(X)
        data = np.maximum(X.data, self.far[0].take(X.indices))
        np.minimum(data, self.far[1].take(X.indices), out=data)
        data *= self.factor.take(X.indices)
        return sparse.csr_array((data, X.indices, X.indptr), shape=X.shape)


@dataclass
class Ranges:
    """What the training values of some columns span. Each range is (2, columns): low, then high.

    Attributes
    ----------
    ordered : (columns, rows)
        A sample of each column, sorted, and with the extremes of all rows at its ends.
    usual
        The range without the outliers, which lie far beyond the bulk of the distinct values.
    reach : (columns,)
        How far beyond its training values a column is believed.
    """

    ordered: Array
    usual: Array
    reach: Array

    @classmethod
    def of(cls, V: Array) -> Self:
        """Measure values of shape (columns, rows)."""
        ordered = np.array(V[:, spread_rows(V.shape[1], SAMPLE_ROWS)], np.float64, order="C")
        ordered.sort()
        ordered[:, 0], ordered[:, -1] = V.min(axis=1), V.max(axis=1)
        # Counting distinct values keeps a column whole that is mostly one value.
        rank = np.zeros(ordered.shape, dtype=np.int32)
        np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1, out=rank[:, 1:])
        columns, last = np.arange(len(V)), rank[:, -1:]

        def without(share: float) -> Array:
            cut = np.minimum(np.ceil(share * last), np.maximum(last - 1, 0) // 2)
            return ordered[columns, [(rank < cut).sum(axis=1), (rank < last - cut).sum(axis=1)]]

        bulk, middle = without(settings.TAIL_SHARE), without(10 * settings.TAIL_SHARE)
        low, high = (bulk + _OUTWARD * settings.FENCE * (bulk[1] - bulk[0]))[..., None]
        places = [(ordered < low).sum(axis=1), (ordered <= high).sum(axis=1) - 1]
        span = ordered[:, -1] - ordered[:, 0]
        # A normal column spans about three times its middle; a heavy-tailed one far more.
        heaviness = span / np.where(middle[1] > middle[0], 3 * (middle[1] - middle[0]), np.inf)
        return cls(ordered, ordered[columns, places], span * heaviness.clip(1, settings.MOST_REACH))

    @property
    def seen(self) -> Array:
        """The whole range."""
        return self.ordered[:, [0, -1]].T

    def scaler(self, *, clip: bool = False) -> Scaler:
        """Return the scaler that standardises the usual values; with ``clip``, it keeps to them."""
        low, high = self.usual[..., None]
        # Dividing by the range first keeps the squares finite. A constant column gets factor 0.
        span = np.where(high - low > 1e-14 * np.abs(high), high - low, np.inf)
        unit = (np.clip(self.ordered, low, high) - low) / span
        mean = (low + unit.mean(axis=1, keepdims=True) * (high - low))[:, 0]
        factor = 1 / (np.maximum(unit.std(axis=1), 1e-3) * span[:, 0])
        if clip:
            return Scaler(mean, factor, self.usual, self.usual)
        return Scaler(mean, factor, self.seen + _OUTWARD * self.reach, self.seen)
