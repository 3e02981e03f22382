"""The built-in policies: how an ensemble combines its members' estimates."""

import numbers
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.spatial.distance import cdist

from kfc_core import Array
from kfc_core.numerics import average_present, fill_absent
from kfc_quantify.policy import BasePolicy


def check_red_size(red_size: Any, n_members: int) -> None:
    """Refuse a number of members to keep that the ensemble cannot give."""
    if not (isinstance(red_size, numbers.Integral) and 1 <= int(red_size) <= n_members):
        raise ValueError(
            f"This policy keeps red_size members: give an int from 1 to n_estimators={n_members}, "
            f"got {red_size!r}."
        )


class AveragePolicy(BasePolicy):
    """The mean of all members.

    See Also
    --------
    MedianPolicy : Is robust to a few poor members.

    References
    ----------
    P. Pérez-Gállego, J. R. Quevedo and J. J. del Coz (2017). Using ensembles for problems with
    characterizable changes in data distribution: a case study on quantification. Information Fusion
    34, 87-100.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import CC, EoQ, AveragePolicy
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EoQ(CC(), 3, selection_policy=AveragePolicy(), random_state=0)
    >>> model.fit(X[:100], y[:100]).predict(X[:50]).round(1)
    array([1., 0.])
    """

    def combine(self, P: Array) -> Array:
        return P.mean(axis=1)


class MedianPolicy(BasePolicy):
    """Each class's median over the members, renormalised.

    See Also
    --------
    AveragePolicy : The mean of the members.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import CC, EoQ, MedianPolicy
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EoQ(CC(), 3, selection_policy=MedianPolicy(), random_state=0)
    >>> model.fit(X[:100], y[:100]).predict(X[:50]).round(1)
    array([1., 0.])
    """

    handles_absent = True

    def combine(self, P: Array) -> Array:
        return _median(P)


def _median(P: Array) -> Array:
    """Members that each bet on another class leave no median: the mean then stands in."""
    medians = (np.nanmedian if np.isnan(P.min()) else np.median)(P, axis=1)
    return np.where(medians.any(axis=1, keepdims=True), medians, fill_absent(P).mean(axis=1))


class _Selecting(BasePolicy):
    def __init__(self, red_size: int | None = None, aggregate: str = "mean") -> None:
        self.red_size = red_size
        self.aggregate = aggregate

    def _best(self, losses: Array) -> Array:
        """Return the members of least loss, along the last axis; ties go to the lower index."""
        return np.argsort(losses, kind="stable")[..., : self.red_size]

    def _pool(self, P: Array) -> Array:
        return _median(P) if self.aggregate == "median" else P.mean(axis=1)

    def _pool_nearest(self, P: Array, bags: Array, members: Array) -> Array:
        nearest = self._best(cdist(bags, members, "sqeuclidean"))
        return self._pool(np.take_along_axis(P, nearest[:, :, None], axis=1))


class PerformancePolicy(_Selecting):
    """Keep, for good, the members with the least error on validation bags.

    Parameters
    ----------
    red_size : int
        The number of members to keep.
    aggregate : {"mean", "median"}, default="mean"
        How the kept members' estimates are pooled.

    Attributes
    ----------
    selected_ : array of shape (red_size,)
        The members that are kept.

    See Also
    --------
    PtrPolicy, DsPolicy : Choose anew for each bag.

    References
    ----------
    P. Pérez-Gállego, A. Castaño, J. R. Quevedo and J. J. del Coz (2019). Dynamic ensemble selection
    for quantification tasks. Information Fusion 45, 1-15.

    Examples
    --------
    >>> from kfc_quantify import PerformancePolicy
    >>> PerformancePolicy(red_size=2).fit(errors=[0.3, 0.1, 0.2]).selected_
    array([1, 2])
    """

    def _fit(self, errors: Array) -> None:
        check_red_size(self.red_size, len(errors))
        self.selected_ = np.sort(self._best(errors))

    def combine(self, P: Array) -> Array:
        return self._pool(P)


class PtrPolicy(_Selecting):
    """For each bag, the members whose training shares are nearest to the mean estimate.

    Parameters
    ----------
    red_size : int
        The number of members to keep.
    aggregate : {"mean", "median"}, default="mean"
        How the kept members' estimates are pooled.

    See Also
    --------
    DsPolicy : Compares histograms of scores.

    References
    ----------
    P. Pérez-Gállego, A. Castaño, J. R. Quevedo and J. J. del Coz (2019). Dynamic ensemble selection
    for quantification tasks. Information Fusion 45, 1-15.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import CC, EoQ, PtrPolicy
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EoQ(CC(), 3, selection_policy=PtrPolicy(red_size=2), random_state=0)
    >>> model.fit(X[:100], y[:100]).predict(X[:50]).round(1)
    array([1., 0.])
    """

    def _fit(self, train_prevalences: Array) -> None:
        check_red_size(self.red_size, len(train_prevalences))
        self.train_prevalences_ = train_prevalences

    def combine(self, P: Array) -> Array:
        return self._pool_nearest(P, P.mean(axis=1), self.train_prevalences_)


class DsPolicy(_Selecting):
    """For each bag, the members whose training scores are nearest to its own (Hellinger).

    For two classes.

    Parameters
    ----------
    red_size : int
        The number of members to keep.
    aggregate : {"mean", "median"}, default="mean"
        How the kept members' estimates are pooled.

    See Also
    --------
    PtrPolicy : Compares class shares, for any number of classes.

    References
    ----------
    P. Pérez-Gállego, A. Castaño, J. R. Quevedo and J. J. del Coz (2019). Dynamic ensemble selection
    for quantification tasks. Information Fusion 45, 1-15.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import CC, EoQ, DsPolicy
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EoQ(CC(), 3, selection_policy=DsPolicy(red_size=2), random_state=0)
    >>> model.fit(X[:100], y[:100]).predict(X[:50]).round(1)
    array([1., 0.])
    """

    def _fit(self, histograms: Array) -> None:
        check_red_size(self.red_size, len(histograms))
        self.histograms_ = histograms

    def combine(self, P: Array, inputs: Array | None = None) -> Array:
        if inputs is None:
            raise ValueError("The policy 'ds' needs each bag's histogram of scores as inputs=.")
        return self._pool_nearest(P, np.sqrt(inputs), np.sqrt(self.histograms_))


class ReliabilityPolicy(BasePolicy):
    """Weight each member by how little its confusion matrix magnifies noise.

    The weight is the harmonic mean of the matrix's squared singular values, over changes of shares
    that sum to 0. For two classes that is (tpr - fpr)².

    Attributes
    ----------
    weights_ : array of shape (members,)
        The members' weights.
    selected_ : array
        The members of positive weight.

    See Also
    --------
    PerformancePolicy : Judges the members on validation bags.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import CC, EoQ, ReliabilityPolicy
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EoQ(CC(), 3, selection_policy=ReliabilityPolicy(), random_state=0)
    >>> model.fit(X[:100], y[:100]).predict(X[:50]).round(1)
    array([1., 0.])
    """

    handles_absent = True

    def _fit(self, confusions: Array) -> None:
        gains = np.linalg.svdvals(confusions @ helmert(confusions.shape[2]).T)
        weights = 1 / np.mean(np.maximum(gains, 1e-12) ** -2, axis=1)
        weights[gains.min(axis=1) < 1e-9] = 0
        weights = weights if weights.any() else np.ones(len(weights))
        self.weights_ = weights / weights.sum()
        self.selected_ = np.flatnonzero(weights)

    def combine(self, P: Array) -> Array:
        return average_present(P, self.weights_[self.selected_])
