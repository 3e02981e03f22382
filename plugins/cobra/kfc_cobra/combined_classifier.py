"""The combined classifier, as a combiner and as a stand-alone estimator."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from kfc_cobra.base import KernelCombiner, positive_numbers
from kfc_cobra.distances import Numeric, Votes
from kfc_cobra.kernels import Kernel
from kfc_cobra.stand_alone import KernelEnsemble
from kfc_core import Array, Rows

_MOST_PATTERNS = 10_000


class CobraClassifierCombiner(KernelCombiner):
    """A vote among the training rows on which the members voted as they do now.

    Row i weighs k(bandwidth·H_i), where H_i members label it differently from the query. A missing
    vote differs from every label. Where the members have probabilities, their mean is a quarter of
    ``predict_proba``, so that rows with equal votes are still ranked. The rule is Mojirsheibani's
    combined classifier (1999).

    Parameters
    ----------
    distance : str or callable, default="hamming"
        ``"hamming"`` is H. Any other is taken between one-hot votes, and squared.
    kernel : str or callable, default="rbf"
        ``"naive"`` is the exact match: only rows with H = 0 count.
    bandwidth : "auto", float or list of float, default="auto"
        An inverse width: larger is more local. Of a list, the best is taken.
    anchor : "auto", float or None, default="auto"
        The query's own votes count as this many rows, so that a rare pattern falls back on the
        members' vote. None gives the published rule.
    loss : str or callable, default="brier"
        What tuning minimises: also ``"log_loss"``, ``"hinge"`` or ``"error"``.
    n_cv, optimizer, distance_params, kernel_params, loss_params, verbose, random_state
        The tuning, and the functions' arguments, as in `GradientCobraCombiner`.

    Attributes
    ----------
    bandwidth_, anchor_ : float
        The values in use, given or tuned.
    optimization_outputs_ : dict
        The record of the search, as in `GradientCobraCombiner`.

    See Also
    --------
    CombinedClassifier : This rule as an estimator that fits its own members.
    GradientCobraCombiner : The kernel rule for regression.

    Examples
    --------
    >>> from kfc_cobra import CobraClassifierCombiner
    >>> votes = [["ash", "ash", "oak"], ["ash", "ash", "ash"]] * 10
    >>> CobraClassifierCombiner().fit(votes, ["oak", "ash"] * 10).predict(votes[:2]).tolist()
    ['oak', 'ash']
    """

    reads = "labels"

    def __init__(
        self,
        distance: Any = "hamming",
        kernel: Any = "rbf",
        n_cv: Any = 5,
        *,
        bandwidth: Any = "auto",
        anchor: Any = "auto",
        loss: Any = "brier",
        optimizer: str = "auto",
        distance_params: Mapping[str, Any] | None = None,
        kernel_params: Mapping[str, Any] | None = None,
        loss_params: Mapping[str, Any] | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.distance = distance
        self.kernel = kernel
        self.n_cv = n_cv
        self.bandwidth = bandwidth
        self.anchor = anchor
        self.loss = loss
        self.optimizer = optimizer
        self.distance_params = distance_params
        self.kernel_params = kernel_params
        self.loss_params = loss_params
        self.verbose = verbose
        self.random_state = random_state

    @property
    def cobra(self) -> "CombinedClassifier":
        """This rule as a `CombinedClassifier`, fitted with ``as_predictions=True`` once it is."""
        cobra = CombinedClassifier(**self.get_params(deep=False))
        return cobra._adopt(copy.copy(self)) if hasattr(self, "smoother_") else cobra

    def _fit(
        self, P: Array, y: Array, sample_weight: Array | None = None, groups: Any = None
    ) -> None:
        kernel = Kernel.resolve(self.kernel, self.kernel_params)
        metric = Votes.like(
            Numeric.resolve(P.shape[1], self.distance, self.distance_params, kernel)
        )
        bandwidths = positive_numbers("bandwidth", self.bandwidth)
        if kernel.shape == "naive":  # one differing vote must fall outside t ≤ 1
            metric, bandwidths = Votes.counting(P.shape[1]), np.array([2.0])
        self._learn(self._rows(P), y, sample_weight, groups, [metric], kernel, bandwidths)

    def _proba(self, P: Array) -> Array:
        return self.smoother_.proba(self._rows(P))


class CombinedClassifier(ClassifierMixin, KernelEnsemble):
    """Classify by a vote among the training rows on which the members voted as they do now.

    Parameters
    ----------
    estimators, as_predictions, cv, n_jobs, verbose, random_state
        The members and their folds, as in `GradientCOBRA`.
    distance, kernel, n_cv, bandwidth, anchor, loss, optimizer
        The rule's parameters, as in `CobraClassifierCombiner`.
    distance_params, kernel_params, loss_params : dict, optional
        Keyword arguments of the distance, the kernel and the loss.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels.
    bandwidth_, anchor_, optimization_outputs_, combiner_, ensemble_, estimators_
        The tuned values, the fitted rule and the members, as in `GradientCOBRA`.

    See Also
    --------
    CobraClassifierCombiner : The same rule, for any ensemble or KFC model.
    GradientCOBRA : The estimator for regression.

    Examples
    --------
    >>> from kfc_cobra import CombinedClassifier
    >>> votes = [[0, 0, 1], [0, 0, 0]] * 10
    >>> CombinedClassifier().fit(votes, [1, 0] * 10, as_predictions=True).predict(votes[:2])
    array([1, 0])
    """

    _rule = CobraClassifierCombiner

    def __init__(
        self,
        estimators: Any = None,
        *,
        distance: Any = "hamming",
        kernel: Any = "rbf",
        n_cv: Any = 5,
        bandwidth: Any = "auto",
        anchor: Any = "auto",
        loss: Any = "brier",
        optimizer: str = "auto",
        distance_params: Mapping[str, Any] | None = None,
        kernel_params: Mapping[str, Any] | None = None,
        loss_params: Mapping[str, Any] | None = None,
        as_predictions: bool = False,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.distance = distance
        self.kernel = kernel
        self.n_cv = n_cv
        self.bandwidth = bandwidth
        self.anchor = anchor
        self.loss = loss
        self.optimizer = optimizer
        self.distance_params = distance_params
        self.kernel_params = kernel_params
        self.loss_params = loss_params
        self.as_predictions = as_predictions
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def predict_proba(self, X: Rows) -> Array:
        """Return class probabilities, (rows, classes)."""
        return self._ask("predict_proba", X, None)

    @property
    def pred_l_(self) -> Array:
        """The stored rows' votes, (rows, members); None where a member abstained."""
        smoother = self._smoother
        codes = smoother.points[smoother.index]
        labels = self.classes_ if codes.min() >= 0 else np.array([*self.classes_.tolist(), None])
        return labels[codes]

    @property
    def global_majority_class_(self) -> Any:
        """The class with the most weight among the stored rows."""
        winner = self._smoother.prior.argmax()
        return self.classes_[winner]

    @property
    def distance_matrix_(self) -> Array:
        """What the bandwidth multiplies, between distinct vote patterns in order of appearance."""
        patterns = self._smoother.points
        if len(patterns) > _MOST_PATTERNS:
            raise AttributeError(
                f"distance_matrix_ is given for up to {_MOST_PATTERNS:,} distinct vote patterns, "
                f"and there are {len(patterns):,}."
            )
        return self._smoother.choice.window.metric(patterns, patterns)

    @property
    def _smoother(self) -> Any:
        check_is_fitted(self, "model_")
        return self.combiner_.smoother_
