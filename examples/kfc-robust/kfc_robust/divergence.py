"""A Bregman divergence is a convex function and its derivative."""

import numpy as np

from kfc_core import Array, BaseDivergence


class LogCosh(BaseDivergence):
    """The divergence of φ(x) = log cosh(x / scale), up to a constant."""

    def __init__(self, scale: float = 2.0) -> None:
        self.scale = scale

    def phi(self, X: Array) -> Array:
        return np.logaddexp(X / self.scale, -X / self.scale)

    def gradient(self, X: Array) -> Array:
        return np.tanh(X / self.scale) / self.scale
