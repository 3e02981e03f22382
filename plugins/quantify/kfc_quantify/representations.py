"""Representations: what a method keeps of each class's rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kfc_core import (
    Array,
    Estimator,
    Rows,
    as_labels,
    atomic_fit,
    call_with,
    check_sample_weight,
    check_target,
    classes_of,
    encode_votes,
)
from kfc_quantify.densities import Density, as_points, check_kernel

#: Probabilities in float32 may lie this far outside [0, 1].
_ROUNDING = 1e-6


class BaseRepresentation(Estimator, ABC):
    """Describes each class by one object.

    Write ``_fit(X, y, sample_weight=None)``, which sets ``class_representations_``, and
    ``transform``.

    Attributes
    ----------
    classes_ : array
        The labels, in the order given to ``fit``, or else sorted.
    class_representations_ : sequence
        One entry per class.

    See Also
    --------
    HistogramRepresentation, KDERepresentation : The built-in representations.

    Examples
    --------
    >>> from kfc_quantify import BaseRepresentation
    >>> class Means(BaseRepresentation):
    ...     def _fit(self, X, y):
    ...         self.class_representations_ = [self.transform(X[y == c]) for c in self.classes_]
    ...     def transform(self, X):
    ...         return float(X.mean())
    >>> Means().fit([1, 3, 8], ["a", "a", "b"]).class_representations_
    [2.0, 8.0]
    """

    class_representations_: Any

    @abstractmethod
    def _fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> None:
        """Set ``class_representations_``, in the order of ``classes_``."""

    @abstractmethod
    def transform(self, X: Rows) -> Array:
        """Return the representation of a bag."""

    @atomic_fit
    def fit(self, X: Rows, y: Rows, classes: Rows = None, sample_weight: Rows = None) -> Self:
        """Describe each class.

        Parameters
        ----------
        X : array-like of shape (rows, d) or (rows,)
            The training rows' scores or features.
        y : array-like of shape (rows,)
            Their labels.
        classes : array-like, optional
            Every label, in the order wanted.
        sample_weight : array-like of shape (rows,), optional
            How much each row counts within its class.
        """
        X = as_points(X)
        y = check_target(y, len(X), labels=True)
        self.classes_ = classes_of(y) if classes is None else as_labels(classes).copy()
        if len(known := classes_of(self.classes_)) < len(self.classes_):
            raise ValueError(f"classes repeats a label: {self.classes_.tolist()}.")
        encode_votes(y, known)
        call_with(self._fit, X, y, sample_weight=check_sample_weight(sample_weight, len(X)))
        if not hasattr(self, "class_representations_"):
            raise AttributeError(f"{type(self).__name__}._fit must set class_representations_.")
        return self

    def _by_class(
        self, X: Array, y: Array, sample_weight: Array | None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield each class's rows and their weights."""
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        for label in self.classes_.tolist():
            rows = y == label
            if not weights[rows].any():
                raise ValueError(f"The class {label!r} is empty: it has no row of positive weight.")
            yield X[rows], weights[rows]


class HistogramRepresentation(BaseRepresentation):
    """A histogram of each column per class, with equal bins.

    Parameters
    ----------
    bins : int or sequence of int, default=10
        The number of bins. With several numbers, each column gets a histogram for each.
    range : (float, float), default=(0.0, 1.0)
        The outer edges of the bins. A value beyond them is an error.

    Attributes
    ----------
    class_representations_ : array of shape (classes, bins)
        Each class's histograms, end to end and column by column. Each histogram sums to 1.

    See Also
    --------
    BaseRepresentation : Describes ``fit`` and ``classes_``.

    Examples
    --------
    >>> from kfc_quantify import HistogramRepresentation
    >>> histograms = HistogramRepresentation(bins=2).fit([0.1, 0.2, 0.4, 0.9], [0, 0, 1, 1])
    >>> histograms.class_representations_
    array([[1. , 0. ],
           [0.5, 0.5]])
    >>> histograms.transform([0.3, 0.6, 0.7, 1.0])
    array([0.25, 0.75])
    """

    def __init__(self, bins: Any = 10, range: tuple[float, float] = (0.0, 1.0)) -> None:
        self.bins = bins
        self.range = range

    def _fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> None:
        self.n_features_in_ = X.shape[1]
        each = [self._histograms(*part) for part in self._by_class(X, y, sample_weight)]
        self.class_representations_ = np.array(each)

    def transform(self, X: Rows) -> Array:
        """Return the bag's histograms, of shape (bins,). This needs no fit."""
        X = as_points(X)
        if X.shape[1] != (expected := getattr(self, "n_features_in_", X.shape[1])):
            raise ValueError(f"X has {X.shape[1]} columns, but at fit it had {expected}.")
        return self._histograms(X, np.ones(len(X)))

    def _histograms(self, X: Array, weights: Array) -> Array:
        sizes, (low, high) = np.atleast_1d(self.bins), self.range
        if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or sizes.min() < 1:
            raise ValueError(f"bins must be one positive integer or several, got {self.bins!r}.")
        if not low < high:
            raise ValueError(f"range must be (low, high) with low < high, got {self.range!r}.")
        slack = _ROUNDING * (high - low)
        if X.min() < low - slack or X.max() > high + slack:
            raise ValueError(
                f"X runs from {X.min():g} to {X.max():g}, beyond range={self.range!r}. Widen range."
            )
        counts = [
            np.histogram(column, size, (low, high), weights=weights)[0]
            for column in X.clip(low, high).T
            for size in sizes
        ]
        return np.concatenate(counts) / weights.sum()


class KDERepresentation(BaseRepresentation):
    """A kernel density estimate per class, weighted, and normalised in every dimension.

    Parameters
    ----------
    bandwidth : float, default=0.1
        The width of the kernel, in the units of ``X``.
    kernel : {"gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine"}
        The shape of the kernel; Gaussian by default.

    Attributes
    ----------
    class_representations_ : list
        A density per class, with ``bandwidth``, ``kernel`` and ``score_samples``.

    See Also
    --------
    BaseRepresentation : Describes ``fit`` and ``classes_``.

    Examples
    --------
    >>> from kfc_quantify import KDERepresentation
    >>> densities = KDERepresentation(bandwidth=1.5).fit([0, 1, 2, 4], [0, 0, 1, 1])
    >>> densities.class_likelihoods([1.25]).round(3)
    array([[0.225],
           [0.142]])
    """

    def __init__(self, bandwidth: float = 0.1, kernel: str = "gaussian") -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel

    def _fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> None:
        check_kernel(self.bandwidth, self.kernel)
        self.class_representations_ = [
            Density(points, weights, self.bandwidth, self.kernel)
            for points, weights in self._by_class(X, y, sample_weight)
        ]

    def transform(self, X: Rows) -> Array:
        """Return ``X`` as float64: a bag is represented by its own rows. This needs no fit."""
        return np.asarray(X, dtype=np.float64)

    def class_likelihoods(self, X: Rows) -> Array:
        """Return each class's density at each row, of shape (classes, rows)."""
        check_is_fitted(self)
        return np.exp([density.score_samples(X) for density in self.class_representations_])
