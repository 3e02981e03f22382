"""Bregman divergences: D(x, c) = Σ φ(x) - φ(c) - (x - c)·φ'(c), summed over the columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import DivergenceSpec


class BaseDivergence(Estimator, ABC):
    """A Bregman divergence. Write ``phi`` and ``gradient``; both work on each entry of an array.

    Attributes
    ----------
    domain : (float, float)
        The interval in which φ is defined. A bound itself is accepted if φ is finite there.

    See Also
    --------
    DivergenceSpec : Gives a divergence a name.
    BregmanKMeans : Clusters with one.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_core import BaseDivergence
    >>> class Cosh(BaseDivergence):
    ...     def phi(self, X):
    ...         return np.cosh(X)
    ...     def gradient(self, X):
    ...         return np.sinh(X)
    >>> print(Cosh()(1.0, 0.0).round(3))
    0.543
    """

    domain: tuple[float, float] = (-np.inf, np.inf)

    @abstractmethod
    def phi(self, X: Array) -> Array:
        """Return the convex function φ of each entry."""

    @abstractmethod
    def gradient(self, X: Array) -> Array:
        """Return φ' of each entry."""

    def into_domain(self, U: Array) -> Array:
        """Map standardised values, rising, to the inside of the domain."""
        low, high = self.domain
        if np.isfinite(low) and np.isfinite(high):
            return low + (high - low) * np.clip(0.5 + 0.5 * np.tanh(0.85 * U), 1e-3, 1 - 1e-3)
        if np.isfinite(low):
            return low + 1e-3 + _softplus(U + 1)
        return high - 1e-3 - _softplus(1 - U) if np.isfinite(high) else U

    def __call__(self, x: Rows, c: Rows) -> Array:
        """Return D(x, c), summed over the last axis. The point comes first, the centre second."""
        x, c = np.atleast_1d(np.asarray(x, dtype=float), np.asarray(c, dtype=float))
        return np.einsum("...j->...", self._terms(x, c))

    def _terms(self, x: Array, c: Array) -> Array:
        return self.phi(x) - self.phi(c) - (x - c) * self.gradient(c)

    def check(self, X: Array, names: Sequence[Any] | None = None) -> None:
        """Refuse a table with a value outside the domain, naming the column and the remedy."""
        low, high = self.domain
        ends = np.array([X.min(), X.max()])
        with np.errstate(all="ignore"):
            if low <= ends[0] and ends[1] <= high and np.isfinite(self.phi(ends)).all():
                return
            row, column = np.argwhere((low > X) | (high < X) | ~np.isfinite(self.phi(X)))[0]
        raise ValueError(
            f"{'Negative values in data: c' if X[row, column] < 0 <= low else 'C'}olumn "
            f"{int(column) if names is None else names[column]!r} holds {X[row, column]:g}, where "
            f"the divergence {type(self).__name__} is not finite (its domain runs from {low:g} to "
            f"{high:g}). Rescale the column, or let KFC do it with scaling='learned' or 'standard'."
        )


def resolve_divergence(given: Any, task: str | None = None) -> BaseDivergence:
    """Return a fresh divergence from its name or an instance."""
    divergence = resolve(DivergenceSpec, given, category=task)
    if not isinstance(divergence, BaseDivergence):
        raise TypeError(f"A divergence is a name or a BaseDivergence, got {given!r}.")
    return divergence


def _x_log_x(X: Array) -> Array:
    return X * np.log(X + (X == 0))  # several times faster than scipy's xlogy


def _softplus(U: Array) -> Array:
    soft = np.exp(np.clip(U, -30, 30))
    soft += 1
    return np.maximum(np.log(soft, out=soft), U, out=soft)


class Euclidean(BaseDivergence):
    """The squared Euclidean distance, (x - c)².

    Its name is ``"euclidean"``. It suits any real numbers.
    """

    def phi(self, X: Array) -> Array:
        return X * X

    def gradient(self, X: Array) -> Array:
        return 2 * X

    def _terms(self, x: Array, c: Array) -> Array:
        return np.square(x - c)  # exact however far from 0 the data lie


class GeneralisedKL(BaseDivergence):
    """The generalised Kullback-Leibler divergence, x ln(x/c) - x + c.

    Its name is ``"gkl"``. It suits counts, and takes no negative value.
    """

    domain = (0.0, np.inf)

    def phi(self, X: Array) -> Array:
        return _x_log_x(X)

    def gradient(self, X: Array) -> Array:
        return 1 + np.log(X)


class Logistic(BaseDivergence):
    """The logistic loss, x ln(x/c) + (1 - x) ln((1 - x)/(1 - c)).

    Its name is ``"logistic"``. It suits shares, from 0 to 1.
    """

    domain = (0.0, 1.0)

    def phi(self, X: Array) -> Array:
        return _x_log_x(X) + _x_log_x(1 - X)

    def gradient(self, X: Array) -> Array:
        return np.log(X) - np.log1p(-X)


class ItakuraSaito(BaseDivergence):
    """The Itakura-Saito divergence, x/c - ln(x/c) - 1.

    Its name is ``"is"``. It compares positive amounts by their ratio.
    """

    domain = (0.0, np.inf)

    def phi(self, X: Array) -> Array:
        return -np.log(X)

    def gradient(self, X: Array) -> Array:
        return -1 / X

    def into_domain(self, U: Array) -> Array:
        return 0.3 + _softplus(U + 1)  # nearer to 0, ratios would rule the partition


class Exponential(BaseDivergence):
    """The exponential divergence, exp(x) - exp(c)·(1 + x - c).

    Its name is ``"exponential"``. Differences among large values count most.
    """

    def phi(self, X: Array) -> Array:
        return np.exp(X)

    def gradient(self, X: Array) -> Array:
        return np.exp(X)

    def into_domain(self, U: Array) -> Array:
        return np.arcsinh(U)  # else the largest few values would take every centre


class Polynomial(BaseDivergence):
    """The divergence of φ(x) = abs(x) ** degree, for a degree above 1.

    Its name is ``"polynomial"``. Degree 2 is the Euclidean one.

    Parameters
    ----------
    degree : float, default=3
        The power in φ.
    """

    def __init__(self, degree: float = 3) -> None:
        self.degree = degree

    def phi(self, X: Array) -> Array:
        return np.abs(X) ** self.degree

    def gradient(self, X: Array) -> Array:
        return self.degree * np.sign(X) * np.abs(X) ** (self.degree - 1)
