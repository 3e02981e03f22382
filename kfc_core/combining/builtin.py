"""The two combiners that the core ships, so that it works alone."""

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.combining.base import BaseCombiner, ProbabilityCombiner
from kfc_core.combining.predictions import check_member_weights
from kfc_core.numerics.simplex import average_present


class _Average(BaseCombiner):
    requires_fit = False
    keeps_order = True
    handles_absent = True

    def __init__(self, weights: Rows = None) -> None:
        self.weights = weights

    def _fit(self, P: Array, y: Array | None) -> None:
        self.weights_ = check_member_weights(self.weights, P.shape[1])

    @property
    def used_members(self) -> Array | None:
        return None if self.weights is None else np.asarray(self.weights) > 0

    def _average(self, P: Array) -> Array:
        weights = vars(self).get("weights_")
        if weights is None:
            weights = check_member_weights(self.weights, np.shape(P)[1])
        return average_present(np.asarray(P), weights)


class SoftVoteCombiner(_Average, ProbabilityCombiner):
    """The average of the class probabilities of the members that are present.

    Parameters
    ----------
    weights : array-like of shape (members,), optional
        Non-negative weights; equal by default.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels. Without a fit, ``predict`` numbers the classes from 0.

    See Also
    --------
    MeanCombiner : The same for regression.

    Examples
    --------
    >>> from kfc_core import SoftVoteCombiner
    >>> P = {"forest": [0.2, 0.9], "linear": [0.6, 0.7]}
    >>> SoftVoteCombiner().fit(P, ["no", "yes"]).predict_proba(P)
    array([[0.6, 0.4],
           [0.2, 0.8]])
    """

    reads = "probabilities"

    def _proba(self, P: Array) -> Array:
        shares = self._average(P)
        return shares / np.einsum("nc->n", shares)[:, None]


class MeanCombiner(_Average):
    """The average of the values of the members that are present.

    Parameters
    ----------
    weights : array-like of shape (members,), optional
        Non-negative weights; equal by default.

    See Also
    --------
    SoftVoteCombiner : The same for classification.

    Examples
    --------
    >>> from kfc_core import MeanCombiner
    >>> MeanCombiner(weights=[3, 1]).predict([[1.0, 5.0], [2.0, 2.0]])
    array([2., 2.])
    """

    reads = "values"

    def combine(self, P: Array) -> Array:
        return self._average(P)
