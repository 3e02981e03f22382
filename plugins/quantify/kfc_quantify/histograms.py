"""Match the bag's histogram of scores with a mixture of the two classes' histograms."""

import numbers
from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from kfc_core import Array
from kfc_quantify.aggregative import CrossFitted
from kfc_quantify.bags import Bags
from kfc_quantify.shares import normalised

#: The derivative of each distance's term in u, the mixture's bin, up to a positive factor.
_SLOPES = {
    "hellinger": lambda u, t: -np.sqrt(t / u),
    "topsoe": lambda u, t: np.log(2 * u / (u + t)),
}
#: Where a class is rare, HDy keeps at least this many of its rows per bin.
_ROWS_PER_BIN = 10


def histograms(scores: Array, bags: Bags, n_bins: int) -> Array:
    """Return each bag's histogram of ``scores`` (rows,): ``np.histogram``'s bins, summing to 1."""
    inner_edges = np.arange(1, n_bins) * (1 / n_bins)
    return bags.shares(inner_edges.searchsorted(scores, side="right"), n_bins)


class _HistogramMixture(CrossFitted):
    multiclass: str | None

    @abstractmethod
    def _bin_counts(self) -> list[int]:
        """Return the numbers of bins to try; the estimate is the median over them."""

    @abstractmethod
    def _match(self, negative: Array, positive: Array, targets: Array) -> Array:
        """Return the positive share (bags,) that best matches ``targets`` (bags, bins)."""

    def _check_params(self) -> None:
        if self.multiclass not in (None, "ovr"):
            raise ValueError(f"multiclass must be None or 'ovr', got {self.multiclass!r}.")
        if self.n_classes_ > 2 and self.multiclass is None:
            raise ValueError(
                f"{type(self).__name__} is a binary method, for two classes, but y has "
                f"{self.n_classes_}. Use KDEyML or PACC, or multiclass='ovr' (one against rest)."
            )

    def _fit_scores(self, scores: Array, classes: Bags) -> None:
        self.histograms_: dict[int, list[tuple[Array, Array]]] = {}
        for code in [1] if self.n_classes_ == 2 else range(self.n_classes_):
            others = np.where(np.arange(self.n_classes_) == code, 0, classes.sizes)
            each = [histograms(scores[:, code], classes, n_bins) for n_bins in self._bin_counts()]
            self.histograms_[code] = [(others / others.sum() @ bins, bins[code]) for bins in each]
        if all(abs(a - b).max() < 1e-9 for pairs in self.histograms_.values() for a, b in pairs):
            self._caveat_ = (
                "The classes have identical histograms of scores, so the shares are uniform. "
                "Use a classifier that tells them apart."
            )

    def _aggregate(self, scores: Array, bags: Bags) -> Array:
        shares = np.empty((len(bags), self.n_classes_))
        for code, pairs in self.histograms_.items():
            column = scores[:, code]
            found = [self._match(a, b, histograms(column, bags, len(a))) for a, b in pairs]
            shares[:, code] = np.sort(found, axis=0)[len(found) // 2]  # their number is odd
        if self.n_classes_ > 2:
            return normalised(shares)
        shares[:, 0] = 1 - shares[:, 1]
        return shares


class DyS(_HistogramMixture):
    """The mixture of the classes' histograms that is nearest to the bag's (Maletzke et al., 2019).

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.
    n_bins : int, default=8
        The number of equal bins on [0, 1].
    distance : {"hellinger", "topsoe"}, default="hellinger"
        The distance between histograms that is minimised.
    tol : float, default=1e-5
        The precision of the share.
    multiclass : {None, "ovr"}, default=None
        None refuses more than two classes. "ovr" matches each class's probability against the rest,
        and renormalises.
    rebalance, cv, n_jobs, verbose
        As in `ACC`.

    Attributes
    ----------
    histograms_ : dict
        For each matched class, pairs of histograms: that of the other classes, and its own. The
        other attributes are those of `ACC`.

    See Also
    --------
    HDy : Takes the median over several numbers of bins.
    KDEyML : For any number of classes.
    ACC : Describes what all methods with folds share.

    References
    ----------
    A. Maletzke, D. dos Reis, E. Cherman and G. Batista (2019). DyS: a framework for mixture models
    in quantification. AAAI Conference on Artificial Intelligence.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from kfc_quantify import DyS
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> DyS().fit(X[::2], y[::2]).predict(X[1::2]).round(1)
    array([0.4, 0.6])
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        n_bins: int = 8,
        distance: str = "hellinger",
        tol: float = 1e-5,
        multiclass: str | None = None,
        rebalance: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(classifier, rebalance=rebalance, cv=cv, n_jobs=n_jobs, verbose=verbose)
        self.n_bins = n_bins
        self.distance = distance
        self.tol = tol
        self.multiclass = multiclass

    def _bin_counts(self) -> list[int]:
        return [self.n_bins]

    def _check_params(self) -> None:
        super()._check_params()
        check_scalar(self.n_bins, "n_bins", numbers.Integral, min_val=2)
        check_scalar(self.tol, "tol", numbers.Real, min_val=1e-15)
        if self.distance not in _SLOPES:
            raise ValueError(f"distance must be one of {list(_SLOPES)}, got {self.distance!r}.")

    def _match(self, negative: Array, positive: Array, targets: Array) -> Array:
        """Bisect on the derivative: both distances are convex in the share."""
        differ = abs(positive - negative) > 1e-12
        start, targets = negative[differ], targets[:, differ]
        change = positive[differ] - start
        share, step = np.full((len(targets), 1), 0.5), 0.5
        while (step := step / 2) > self.tol / 4:
            slopes = _SLOPES[self.distance](start + share * change, targets)
            share -= step * np.sign(slopes @ change[:, None])
        return share[:, 0]


class HDy(_HistogramMixture):
    """The median of Hellinger matches with 10, 20, ..., 110 bins (González-Castro et al., 2013).

    Each match is the best of the shares 0, 0.01, ..., 1. Where it rebalances a rare class with few
    rows, it also uses fewer bins. Its fitted attributes are those of `DyS`.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.
    multiclass, rebalance, cv, n_jobs, verbose
        As in `DyS`.

    See Also
    --------
    DyS : Uses one number of bins, and a choice of distances.

    References
    ----------
    V. González-Castro, R. Alaiz-Rodríguez and E. Alegre (2013). Class distribution estimation based
    on the Hellinger distance. Information Sciences 218, 146-164.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from kfc_quantify import HDy
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> HDy().fit(X[::2], y[::2]).predict(X[1::2]).round(1)
    array([0.4, 0.6])
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        multiclass: str | None = None,
        rebalance: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(classifier, rebalance=rebalance, cv=cv, n_jobs=n_jobs, verbose=verbose)
        self.multiclass = multiclass

    def _bin_counts(self) -> list[int]:
        published = np.arange(10, 111, 10)
        if self._factors_ is None:
            return published.tolist()
        # Bins that a rare class leaves empty by chance would count against it.
        most = np.bincount(self._codes_).min() / _ROWS_PER_BIN
        return np.maximum(np.rint(published * min(most / 110, 1)), 2).astype(int).tolist()

    def _match(self, negative: Array, positive: Array, targets: Array) -> Array:
        grid = np.arange(101) / 100
        # Σ(√u - √t)² = 2 - 2·Σ√u·√t, so one product compares every bag with every share.
        mixtures = negative[:, None] * (1 - grid) + positive[:, None] * grid
        affinity = np.sqrt(targets) @ np.sqrt(mixtures)
        best = affinity >= affinity.max(axis=1, keepdims=True) - 1e-13
        return best @ grid / best.sum(axis=1)  # a tie favours neither class
