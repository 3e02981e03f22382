"""Fixed rules for class probabilities."""

from typing import Any

import numpy as np
from scipy.special import softmax

from kfc_core import Array, ProbabilityCombiner
from kfc_core.numerics import average_present, row_blocks

#: Up to this many classes, comparing all pairs is faster than sorting.
_FEW_CLASSES = 24


class ProductCombiner(ProbabilityCombiner):
    """The normalised product of the members' class probabilities (Kittler et al., 1998).

    Parameters
    ----------
    geometric : bool, default=False
        Take the geometric mean. The labels are the same, but members that err together no longer
        multiply each other's confidence.
    floor : float, default=1e-12
        Smaller probabilities are raised to this, so that members who rule out each other's classes
        still leave an answer.

    See Also
    --------
    kfc_core.SoftVoteCombiner : The arithmetic mean of the probabilities.
    BordaCombiner : Uses only each member's ranking of the classes.

    Examples
    --------
    >>> from kfc_vote import ProductCombiner
    >>> P = [[[0.8, 0.2], [0.5, 0.5], [0.5, 0.5]]]
    >>> ProductCombiner().fit(P, classes=["no", "yes"]).predict_proba(P)
    array([[0.8, 0.2]])
    """

    reads = "probabilities"
    keeps_order = True
    handles_absent = True

    def __init__(self, geometric: bool = False, floor: float = 1e-12) -> None:
        self.geometric = geometric
        self.floor = floor

    def _proba(self, P: Array) -> Array:
        n_rows, n_members, n_classes = P.shape
        proba = np.empty((n_rows, n_classes))
        for rows in row_blocks(n_rows, n_members * n_classes):
            logs = np.log(np.maximum(P[rows], self.floor, order="C"))
            means = average_present(logs, np.full(n_members, 1 / n_members))
            proba[rows] = softmax(means if self.geometric else means * _count(P[rows]), axis=1)
        return proba


class BordaCombiner(ProbabilityCombiner):
    """Each member ranks the classes by probability, and the ranks are summed.

    A class gets a point for each class that a member puts below it, and half for each equal one.
    ``predict_proba`` gives the shares of the points, which rank rows but are not calibrated.

    See Also
    --------
    ProductCombiner : Uses the probabilities themselves.
    MajorityVoteCombiner : Uses only each member's likeliest class.

    Examples
    --------
    >>> from kfc_vote import BordaCombiner
    >>> BordaCombiner().predict([[[0.9, 0.1, 0.0], [0.2, 0.5, 0.3]]])
    array([1])
    """

    probability_share = 1e-9  # ranks, like votes, hardly vary when a class is rare
    reads = "probabilities"
    handles_absent = True

    def _proba(self, P: Array) -> Array:
        n_rows, n_members, n_classes = P.shape
        if n_classes == 1:
            return np.ones((n_rows, 1))
        mean_leads = np.empty((n_rows, n_classes))
        leads = _leads_by_pairs if n_classes <= _FEW_CLASSES else _leads_by_sorting
        for rows in row_blocks(n_rows, n_members * n_classes):
            mean_leads[rows] = leads(P[rows]) / _count(P[rows])
        return (mean_leads + n_classes - 1) / (n_classes * (n_classes - 1))


def _count(P: Array) -> Any:
    """Return the number of present members: one for all rows, or else (rows, 1)."""
    absent = np.isnan(P[:, :, 0])
    return np.count_nonzero(~absent, axis=1, keepdims=True) if absent.any() else P.shape[1]


def _leads_by_pairs(P: Array) -> Array:
    """Return the classes below each class less those above it, summed over the present members."""
    by_class = np.ascontiguousarray(P.T)
    leads = np.zeros(by_class.shape, dtype=np.int8)
    for index, current in enumerate(by_class[:-1]):
        later = by_class[index + 1 :]
        sign = (later > current).view(np.int8) - (later < current).view(np.int8)
        leads[index + 1 :] += sign
        leads[index] -= sign.sum(axis=0, dtype=np.int8)
    return leads.sum(axis=1, dtype=np.int32).T


def _leads_by_sorting(P: Array) -> Array:
    """Return the same from each member's order, in a third of the time of scipy's ``rankdata``."""
    n_rows, n_members, n_classes = P.shape
    P = np.nan_to_num(P) if np.isnan(P[:, :, 0]).any() else P  # an absent member ties all classes
    ranked = np.sort(P, axis=2).ravel()  # quicker than a look-up through argsort
    leads = np.tile(np.arange(1.0 - n_classes, n_classes, 2), n_rows * n_members)
    opens = np.append(True, ranked[1:] != ranked[:-1])
    opens[::n_classes] = True
    if not opens.all():  # a run of equal probabilities shares the mean of its leads
        starts = np.flatnonzero(opens)
        lengths = np.diff(starts, append=len(opens))
        leads = np.repeat(leads[starts] + lengths - 1, lengths)
    cells = P.argsort(axis=2) + n_classes * np.arange(n_rows)[:, None, None]
    return np.bincount(cells.ravel(), leads).reshape(n_rows, n_classes)
