"""Representations: what a method keeps of each class's rows."""

from abc import ABC, abstractmethod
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
        y : array-like of shape (rows,)
        classes : array-like, optional
            Every label, in the order wanted.
        sample_weight : array-like of shape (rows,), optional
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


class KDERepresentation(BaseRepresentation):
    """A kernel density estimate per class, weighted, and normalised in every dimension.

    Parameters
    ----------
    bandwidth : float, default=0.1
    kernel : {"gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine"}

    Attributes
    ----------
    class_representations_ : list
        A density per class, with ``bandwidth``, ``kernel`` and ``score_samples``.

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
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        self.class_representations_ = []
        for label in self.classes_.tolist():
            if not weights[own := y == label].any():
                raise ValueError(f"The class {label!r} is empty: it has no row of positive weight.")
            density = Density(X[own], weights[own], self.bandwidth, self.kernel)
            self.class_representations_.append(density)

    def transform(self, X: Rows) -> Array:
        """Return ``X`` as float64: a bag is represented by its own rows. This needs no fit."""
        return np.asarray(X, dtype=np.float64)

    def class_likelihoods(self, X: Rows) -> Array:
        """Return each class's density at each row, of shape (classes, rows)."""
        check_is_fitted(self)
        return np.exp([density.score_samples(X) for density in self.class_representations_])
