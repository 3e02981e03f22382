"""Put all the columns of a wide table on one scale, without making a sparse one dense."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.model.records import Record


@dataclass
class Scaler(Record):
    """Per column: (clip(x, low, high) - mean) · factor. For a sparse table the means are 0."""

    low: Array
    high: Array
    mean: Array
    factor: Array
    is_sparse: bool

    @classmethod
    def learn(cls, X: Rows) -> Self:
        """Standardise dense columns, or scale sparse ones' entries to a mean square of 1."""
        width = X.shape[1]
        if sparse.issparse(X):
            squares = np.bincount(X.indices, X.data.astype(np.float64) ** 2, width)
            counts = np.bincount(X.indices, X.data != 0, width)
            low, high = (end(axis=0).toarray().ravel().astype(float) for end in (X.min, X.max))
            factor = np.sqrt(counts / np.where(squares, squares, 1))
            return cls(low, high, np.zeros(width), factor, is_sparse=True)
        # The second value from each end bounds a column, so that no lone typo sets its scale.
        ordered = np.sort(X, axis=0).astype(np.float64, copy=False)
        inner = min(1, (len(X) - 1) // 2)
        low, high = ordered[inner], ordered[-1 - inner]
        span = np.where(high > low, high - low, np.inf)
        unit = (np.clip(ordered, low, high) - low) / span  # which keeps the squares finite
        mean = low + unit.mean(axis=0) * (high - low)
        factor = 1 / (np.maximum(unit.std(axis=0), 1e-3) * span)
        return cls(low.copy(), high.copy(), mean, factor, is_sparse=False)

    def __call__(self, X: Rows) -> Rows:
        """Return a scaled copy of a table, (rows, columns), in float64."""
        if self.is_sparse:
            X = sparse.csr_array(X)
            data = np.clip(X.data, self.low.take(X.indices), self.high.take(X.indices))
            data *= self.factor.take(X.indices)
            return sparse.csr_array((data, X.indices, X.indptr), shape=X.shape)
        scaled = np.clip(X.toarray() if sparse.issparse(X) else X, self.low, self.high)
        scaled -= self.mean
        scaled *= self.factor
        return scaled
