"""A user's own classes, as written against the releases. Stored models name them."""

import numpy as np

import kfc_core
from kfc_core import BaseCombiner, BaseDivergence, BaseTieBreaker, FStep, ProbabilityCombiner


class Debiased(BaseCombiner):
    def _fit(self, P, y):
        self.bias_ = np.mean(P.mean(axis=1) - y)

    def combine(self, P):
        return P.mean(axis=1) - self.bias_


class Boldest(ProbabilityCombiner):
    reads = "probabilities"

    def _proba(self, P):
        return P.max(axis=1) / P.max(axis=1).sum(axis=1, keepdims=True)


class Highest(BaseTieBreaker):
    def choose(self, tied, votes):
        return max(tied)


class Quartic(BaseDivergence):
    def phi(self, X):
        return X**4 + X**2

    def gradient(self, X):
        return 4 * X**3 + 2 * X


class OwnFStep(FStep):
    pass


class Halves:
    """A K-step that only meets the protocol."""

    def fit(self, X, y=None, sample_weight=None):
        self.middle_ = np.median(X, axis=0)
        return self

    def predict(self, X):
        return {f"half{j}": (X[:, [j]] > self.middle_[j]).astype(int) for j in range(2)}


class LogCosh(getattr(kfc_core, "BaseLoss", object)):  # losses came with release 0.2.0
    def baseline(self, Y, weights):
        return np.median(Y, axis=1)

    def loss(self, Y, scores):
        return np.logaddexp(Y - scores, scores - Y)[0] - np.log(2)

    def derivatives(self, Y, scores):
        return np.tanh(scores - Y), 1 / (1 + np.abs(Y - scores)[0])
