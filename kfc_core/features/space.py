"""The features of a table: a narrow dense core, and for a wide table all its other columns."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from kfc_core.arrays import Array, Rows
from kfc_core.features.scaler import Scaler, spread_rows
from kfc_core.features.screening import dense, screen
from kfc_core.numerics.blocks import row_blocks

#: Clusters and local models see at most this many columns; their cost grows with its square.
MOST_COLUMNS = 128
_COMPONENTS = 32


@dataclass(frozen=True)
class SparseScaler:
    """Bound the stored entries of each column, and scale them to a mean square of 1."""

    low: Array
    high: Array
    factor: Array

    @classmethod
    def learn(cls, X: Rows) -> Self:
        width = X.shape[1]
        squares = np.bincount(X.indices, X.data.astype(np.float64) ** 2, width)
        counts = np.bincount(X.indices, X.data != 0, width)
        factor = np.sqrt(counts / np.where(squares > 0, squares, np.inf))
        return cls(X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel(), factor)

    def __call__(self, X: Rows) -> Rows:
        X = sparse.csr_array(X)
        data = np.clip(X.data, self.low[X.indices], self.high[X.indices]) * self.factor[X.indices]
        return sparse.csr_array((data, X.indices, X.indptr), shape=X.shape)


@dataclass(frozen=True)
class Space:
    """Maps a numeric table to its core: the chosen columns, then any principal components.

    Attributes
    ----------
    columns : array or None
        The chosen columns; None means all, and then there is nothing else.
    components : array of shape (table columns, components)
        Loadings on the output of ``wide``.
    wide : callable
        Scales every column of the table, for the global models.
    penalty : float
        The ridge penalty that suits the columns outside the core.
    """

    scaler: Scaler
    columns: Array | None = None
    wide: Scaler | SparseScaler | None = None
    components: Array = field(default_factory=lambda: np.empty((0, 0)))
    penalty: float = 1.0

    @classmethod
    def learn(cls, X: Rows, Y: Array | None, *, bounded: bool = True) -> Self:
        """Learn from a table and, if given, its (rows, outputs) target, which guides the choice."""
        n_rows, width = X.shape
        is_wide = width > MOST_COLUMNS
        if sparse.issparse(X) and not is_wide:
            rows = spread_rows(n_rows, 50_000)
            return cls.learn(X[rows].toarray(), None if Y is None else Y[rows], bounded=bounded)
        wide: Any = (
            SparseScaler.learn(X) if sparse.issparse(X) else Scaler.learn(X, bounded=bounded)
        )
        if not is_wide and (Y is None or not bounded):
            return cls(wide)
        most = 100_000 if sparse.issparse(X) else int(np.clip(10**7 // width, 2000, 100_000))
        rows = spread_rows(n_rows, most)
        sample = X[rows]
        S = wide(sample).astype(np.float32)
        components = np.empty((width, 0), dtype=np.float32)
        if is_wide:
            components = randomized_svd(S, _COMPONENTS, n_iter=2, random_state=0)[2].T
        columns, penalty = np.arange(0), 1.0
        if Y is not None:
            chosen, penalty = screen(S, Y[rows], MOST_COLUMNS - components.shape[1])
            if chosen is None:
                return cls(wide)
            columns = chosen
            if is_wide:
                useful, _ = screen(_unit(S @ components), Y[rows], _COMPONENTS)
                components = components if useful is None else components[:, useful]
        if sparse.issparse(X):  # full columns beside many indicators: their scale hid them above
            full = np.flatnonzero(np.bincount(S.indices, minlength=width) > S.shape[0] / 2)
            columns = np.union1d(columns, full[:_COMPONENTS])
        core = np.column_stack([dense(sample[:, columns]), S @ components])
        return cls(Scaler.learn(core, bounded=bounded), columns, wide, components, penalty)

    @property
    def n_plain(self) -> int:
        """How many of the core's columns are columns of the table."""
        return len(self.scaler.mean if self.columns is None else self.columns)

    def __call__(self, X: Rows) -> tuple[Array, Rows]:
        """Return the core in float64, (rows, core), and the scaled table if it has more columns."""
        if self.wide is None:
            return self.scaler(dense(X)), None
        S = self.wide(X if isinstance(self.wide, SparseScaler) else dense(X))
        return self.scaler(np.column_stack([dense(X[:, self.columns]), S @ self.components])), S

    def core(self, X: Rows) -> Array:
        """Return the core alone, in float32, with no whole copy of the table on the way."""
        Z = np.empty((len(self.scaler.mean), X.shape[0]), dtype=np.float32).T
        for rows in self.blocks(X, 2**16):
            Z[rows] = self(X[rows])[0]
        return Z

    def blocks(self, X: Rows, cells: int) -> list[slice]:
        """Return slices of the rows that each make about ``cells`` dense cells, or more if wide."""
        width = len(self.scaler.mean) if isinstance(self.wide, SparseScaler) else X.shape[1]
        return list(row_blocks(X.shape[0], min(width, 256), cells))


def _unit(X: Array) -> Array:
    return (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-12)
