"""The two combiners that the core ships, so that it works alone."""

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.combining.base import BaseCombiner, ProbabilityCombiner
from kfc_core.combining.predictions import check_member_weights


class _Average(BaseCombiner):
    requires_fit = False
    keeps_order = True

    def __init__(self, weights: Rows = None) -> None:
        self.weights = weights

    def _fit(self, P: Array, y: Array | None) -> None:
        check_member_weights(self.weights, P.shape[1])

    @property
    def used_members(self) -> Array | None:
        return None if self.weights is None else np.asarray(self.weights) > 0

    def _average(self, P: Array) -> Array:
        # einsum sums each row in the same order, whatever the batch; BLAS does not.
        weights = check_member_weights(self.weights, np.shape(P)[1])
        return np.einsum("nm...,m->n...", P, weights)


class SoftVoteCombiner(_Average, ProbabilityCombiner):
    """The average of the members' class probabilities.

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
        totals = np.einsum("nc->n", shares)
        if not totals.all():
            raise ValueError(f"No member gives any probability in row {totals.argmin()}.")
        return shares / totals[:, None]


class MeanCombiner(_Average):
    """The average of the members' values.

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
