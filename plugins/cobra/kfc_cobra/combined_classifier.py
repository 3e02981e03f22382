"""Mojirsheibani's combined classifier, as a combiner."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kfc_cobra.base import KernelCombiner, positive_numbers
from kfc_cobra.distances import Numeric, Votes
from kfc_cobra.kernels import Kernel
from kfc_core import Array

if TYPE_CHECKING:
    from kfc_cobra.estimators import CombinedClassifier


class CobraClassifierCombiner(KernelCombiner):
    """A vote among the training rows on which the members voted as they do now.

    Row i weighs k(bandwidth·H_i), where H_i members label it differently from the query. A missing
    vote differs from every label. Where the members have probabilities, their mean is a quarter of
    ``predict_proba``, so that rows with equal votes are still ranked.

    Parameters
    ----------
    distance : str or callable, default="hamming"
        ``"hamming"`` is H. Any other is taken between one-hot votes, and squared.
    kernel : str or callable, default="rbf"
        ``"naive"`` is the exact match: only rows with H = 0 count.
    n_cv : int or splitter, default=5
        The folds on which the bandwidth is tuned.
    bandwidth : "auto", float or list of float, default="auto"
        An inverse width: larger is more local. Of a list, the best is taken.
    anchor : "auto", float or None, default="auto"
        The query's own votes count as this many rows, so that a rare pattern falls back on the
        members' vote. None gives the published rule.
    loss : str or callable, default="brier"
        The held-out loss that tuning minimises.
    optimizer : {"auto", "grid", "gradient"}, default="auto"
        How the bandwidth is searched for.
    distance_params, kernel_params, loss_params : dict, optional
        Keyword arguments of the distance, the kernel and the loss.
    verbose : bool, default=False
        Show a progress bar while tuning.
    random_state : int or RandomState, optional
        Seeds the folds. None is a fixed seed.

    Attributes
    ----------
    bandwidth_, anchor_ : float
        The values in use, given or tuned.
    optimization_outputs_ : dict
        ``optimizer``, ``loss``, the best ``bandwidth`` and its ``score``, and the ``history``.
    classes_ : array of shape (classes,)
        The sorted labels.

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
        from kfc_cobra.estimators import CombinedClassifier  # which is built on this module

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

    def combine(self, P: Array) -> Array:
        return self._answer(self._rows(P))

    def _proba(self, P: Array) -> Array:
        return self.smoother_.proba(self._rows(P))
