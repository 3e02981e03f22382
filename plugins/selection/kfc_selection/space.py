"""The space in which rows are near each other."""

import numpy as np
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
