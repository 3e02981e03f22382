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
    """The mean of all members: ``EoQ(..., selection_policy="average")``."""

    def combine(self, P: Array) -> Array:
        return P.mean(axis=1)


class MedianPolicy(BasePolicy):
    """Each class's median over the members, renormalised: ``selection_policy="median"``."""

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
    """Keep only the members with the least error on validation bags, as ``selected_``.

    Use it as ``EoQ(..., selection_policy="performance", red_size=10)``.

    Parameters
    ----------
    red_size : int
        The number of members to keep.
    aggregate : {"mean", "median"}, default="mean"
        How the kept members' estimates are pooled.
    """

    def _fit(self, errors: Array) -> None:
        check_red_size(self.red_size, len(errors))
        self.selected_ = np.sort(self._best(errors))

    def combine(self, P: Array) -> Array:
        return self._pool(P)


class PtrPolicy(_Selecting):
    """For each bag, the members whose training shares are nearest to the mean estimate.

    Use it as ``EoQ(..., selection_policy="ptr", red_size=10)``.

    Parameters
    ----------
    red_size, aggregate
        As in `PerformancePolicy`.
    """

    def _fit(self, train_prevalences: Array) -> None:
        check_red_size(self.red_size, len(train_prevalences))
        self.train_prevalences_ = train_prevalences

    def combine(self, P: Array) -> Array:
        return self._pool_nearest(P, P.mean(axis=1), self.train_prevalences_)


class DsPolicy(_Selecting):
    """For each bag, the members whose training scores are nearest to its own (Hellinger).

    Use it as ``EoQ(..., selection_policy="ds", red_size=10)``. It needs two classes.

    Parameters
    ----------
    red_size, aggregate
        As in `PerformancePolicy`.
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
    that sum to 0. For two classes that is (tpr - fpr)². Use it as
    ``EoQ(..., selection_policy="reliability")``.

    Attributes
    ----------
    weights_ : array of shape (members,)
        The members' weights. Those of positive weight are ``selected_``.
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
