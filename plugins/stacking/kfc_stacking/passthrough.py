"""Put the rows' own inputs beside the members' predictions, for a meta-model."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from kfc_core import Array, Estimator, Rows, TableEncoder

#: The spread of an input for a default meta-model, in units of a probability or of the members'
#: error. Under its ridge penalty, that trusts the inputs less than the members.
INPUT_SPREAD = 0.3


class Passthrough(Estimator):
    """Encodes a raw table. With a ``spread``, each column gets that standard deviation."""

    def __init__(self, spread: float | None = None) -> None:
        self.spread = spread

    def fit(self, inputs: Rows, sample_weight: Array | None = None) -> "Passthrough":
        self.encoder_ = TableEncoder().fit(required(inputs))
        if self.spread is not None:
            X = self.encoder_.transform(inputs)
            self.scaler_ = StandardScaler(with_mean=not sparse.issparse(X))
            self.scaler_.fit(X, sample_weight=sample_weight)
        return self

    def beside(self, features: Rows, inputs: Rows) -> Rows:
        """Return the members' features, followed by the inputs."""
        X = self.encoder_.transform(required(inputs))
        if self.spread is not None:
            X = self.scaler_.transform(X) * self.spread
        if sparse.issparse(X) or sparse.issparse(features):
            return sparse.hstack([sparse.csr_matrix(part) for part in (features, X)], format="csr")
        return np.hstack([features, X])


def required(inputs: Rows) -> Rows:
    """Return the inputs, or refuse their absence."""
    if inputs is None:
        raise ValueError("With passthrough=True the combiner needs the rows' inputs: pass inputs=.")
    return inputs
