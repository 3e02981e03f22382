"""The space in which rows are near each other."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from kfc_core import Array, Rows

#: Sparse tables up to this wide are searched faster as dense ones.
_MOST_DENSE_COLUMNS = 128


class Space:
    """Learns a shift and a scale per column, and keeps tables in one format: dense or CSR."""

    def __init__(self, X: Rows, weights: Array, scale: bool) -> None:
        self.sparse = sparse.issparse(X) and X.shape[1] > _MOST_DENSE_COLUMNS
        X = self._formatted(X)
        # Distances ignore a shift, but their float32 estimates do not.
        self.centre = None if self.sparse else np.median(X[:: len(X) // 1000 + 1], axis=0)
        self.factors = np.ones(X.shape[1])
        if scale:
            spread = StandardScaler(with_mean=False).fit(X, sample_weight=weights).scale_
            # A rare category would otherwise lie far from everything.
            indicator = np.asarray(((X != 0) != (X == 1)).sum(axis=0)) == 0
            self.factors = np.where(indicator, 1.0, 1 / spread)

    def transform(self, X: Rows) -> Rows:
        X = self._formatted(X)
        if self.sparse:
            return (X @ sparse.diags_array(self.factors)).tocsr().sorted_indices()
        return (X - self.centre) * self.factors

    def _formatted(self, X: Rows) -> Rows:
        if self.sparse:
            return sparse.csr_array(X, dtype=np.float64)
        X = np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
        return X if X.shape[1] else np.zeros((len(X), 1))


def merge_equal_rows(X: Rows) -> tuple[Rows, sparse.csr_array]:
    """Return the distinct rows, and the 0/1 matrix (distinct rows, rows) that sums over each.

    Rows are told apart by a random projection, so those equal to rounding may merge too.
    """
    direction = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    keys = X @ direction if sparse.issparse(X) else np.einsum("nd,d->n", X, direction)
    found, _ = pd.factorize(keys)
    merge = sparse.csr_array((np.ones(len(found)), (found, np.arange(len(found)))))
    return X[merge.indices[merge.indptr[:-1]]], merge
