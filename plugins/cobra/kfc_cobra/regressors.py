"""COBRA and GradientCOBRA, as combiners."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kfc_cobra.base import KernelCombiner, positive_numbers
from kfc_cobra.distances import Agreement, Numeric
from kfc_cobra.kernels import Kernel
from kfc_core import Array


class _ValueCombiner(KernelCombiner):
    reads = "values"

    def _quantiles(self, P: Array, quantiles: Array) -> Array:
        return self.smoother_.quantiles(self._rows(P), quantiles)


class GradientCobraCombiner(_ValueCombiner):
    """A kernel average over the training rows whose predictions are near the query's.

    Row i weighs k(bandwidth·d_i²), where d_i is the distance between the two rows of predictions,
    in units of ``scale_``. This is Has's Gradient COBRA (2023).

    Parameters
    ----------
    distance : str or callable, default="euclidean"
        The distance between two rows, such as ``"manhattan"``, or a function like ``cdist``.
    kernel : str or callable, default="rbf"
        The function k, which turns a distance into a weight, such as ``"epanechnikov"``.
    n_cv : int or splitter, default=5
        The folds on which the bandwidth is tuned.
    bandwidth : "auto", float or list of float, default="auto"
        An inverse width: larger is more local. Of a list, the best is taken.
    anchor : "auto", float or None, default="auto"
        The rule starts from a linear blend of the members, and corrects it by its mean error on
        the neighbours. The blend itself counts as this many neighbours. None gives the published
        rule: the neighbours' mean target.
    loss : str or callable, default="mse"
        The held-out loss that tuning minimises, such as ``"mae"`` or ``"huber"``.
    optimizer : {"auto", "grid", "gradient"}, default="auto"
        How the bandwidth is searched for.
    tolerance : float, default=0.001
        Stored rows are merged while predictions move by less than this share of the target's
        standard deviation. 0 keeps every sum exact.
    distance_params, kernel_params, loss_params : dict, optional
        Keyword arguments of the distance, the kernel and the loss.
    verbose : bool, default=False
        Show a progress bar while tuning.
    random_state : int or RandomState, optional
        Seeds the folds and samples. None is a fixed seed.

    Attributes
    ----------
    bandwidth_, anchor_ : float
        The values in use, given or tuned.
    origin_, scale_ : float
        The mean and the standard deviation of the members' predictions.
    optimization_outputs_ : dict
        ``optimizer``, ``loss``, the best ``bandwidth`` and its ``score``, and the ``history``.

    See Also
    --------
    GradientCOBRA : This rule as an estimator that fits its own members.
    MixCobraCombiner : Compares the rows' inputs too.

    Examples
    --------
    >>> from kfc_cobra import GradientCobraCombiner
    >>> rule = GradientCobraCombiner(bandwidth=50, anchor=None)
    >>> rule.fit([[1, 1], [1, 1], [5, 6]], [0, 4, 9]).predict([[1.1, 0.9]]).round(3)
    array([2.])
    """

    def __init__(
        self,
        distance: Any = "euclidean",
        kernel: Any = "rbf",
        n_cv: Any = 5,
        *,
        bandwidth: Any = "auto",
        anchor: Any = "auto",
        loss: Any = "mse",
        optimizer: str = "auto",
        tolerance: float = 0.001,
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
        self.tolerance = tolerance
        self.distance_params = distance_params
        self.kernel_params = kernel_params
        self.loss_params = loss_params
        self.verbose = verbose
        self.random_state = random_state

    def _fit(
        self, P: Array, y: Array, sample_weight: Array | None = None, groups: Any = None
    ) -> None:
        self._learn_units(P, sample_weight)
        kernel = Kernel.resolve(self.kernel, self.kernel_params)
        metric = Numeric.resolve(P.shape[1], self.distance, self.distance_params, kernel)
        bandwidths = positive_numbers("bandwidth", self.bandwidth)
        self._learn(self._rows(P), y, sample_weight, groups, [metric], kernel, bandwidths)


class CobraCombiner(_ValueCombiner):
    """The average over the training rows on which enough members predict nearly as they do now.

    This is the COBRA of Biau, Fischer, Guedj and Malley (2016).

    Parameters
    ----------
    threshold : "auto", float or list of float, default="auto"
        A member agrees if its two predictions differ by at most this, in the target's units.
    share : "auto" or float, default="auto"
        The share of members that must agree; 1 is unanimity. The search tries every count of up to
        five members, and five evenly spaced counts of more.
    optimizer : {"auto", "grid"}, default="auto"
        How the threshold is searched for.
    n_cv, anchor, loss, loss_params, verbose, random_state
        The tuning of the threshold and the share, as in `GradientCobraCombiner`.
    tolerance : float, default=0.001
        Has no effect: this rule never merges rows, so its sums are exact.

    Attributes
    ----------
    threshold_, share_ : float
        The values in use, given or tuned.
    bandwidth_ : float
        (``scale_`` / ``threshold_``)².
    anchor_, origin_, scale_, optimization_outputs_
        As in `GradientCobraCombiner`.

    See Also
    --------
    GradientCobraCombiner : Smooth weights in place of a threshold.

    Examples
    --------
    >>> from kfc_cobra import CobraCombiner
    >>> rule = CobraCombiner(threshold=1, share=1, anchor=None)
    >>> rule.fit([[1, 1], [2, 1], [2, 6]], [0, 4, 9]).predict([[1.5, 1.5]]).round(3)
    array([2.])
    """

    def __init__(
        self,
        threshold: Any = "auto",
        share: Any = "auto",
        n_cv: Any = 5,
        *,
        anchor: Any = "auto",
        loss: Any = "mse",
        optimizer: str = "auto",
        tolerance: float = 0.001,
        loss_params: Mapping[str, Any] | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.threshold = threshold
        self.share = share
        self.n_cv = n_cv
        self.anchor = anchor
        self.loss = loss
        self.optimizer = optimizer
        self.tolerance = tolerance
        self.loss_params = loss_params
        self.verbose = verbose
        self.random_state = random_state

    def _fit(
        self, P: Array, y: Array, sample_weight: Array | None = None, groups: Any = None
    ) -> None:
        self._learn_units(P, sample_weight)
        members = P.shape[1]
        shares = np.linspace(1, 0.2, 5) if self.share == "auto" else np.array([self.share])
        counts = np.unique(np.ceil(shares * members * (1 - 1e-12)).astype(int))[::-1]
        metrics = [Agreement(members, count) for count in counts.tolist()]
        thresholds = positive_numbers("threshold", self.threshold)
        bandwidths = None if thresholds is None else (self.scale_ / thresholds[::-1]) ** 2
        kernel = Kernel.resolve("uniform")
        self._learn(self._rows(P), y, sample_weight, groups, metrics, kernel, bandwidths)
        self.threshold_ = self.scale_ / self.bandwidth_**0.5
        self.share_ = self.smoother_.choice.window.metric.needed / members
