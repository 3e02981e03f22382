"""Fixed rules for class probabilities."""

from typing import Any

import numpy as np
from scipy.special import softmax

from kfc_core import Array, ProbabilityCombiner
from kfc_core.numerics import average_present, row_blocks

#: Up to this many classes, comparing all pairs is faster than sorting.
_FEW_CLASSES = 24


class ProductCombiner(ProbabilityCombiner):
    """The normalised product of the members' class probabilities.

    Parameters
    ----------
    geometric : bool, default=False
        Take the geometric mean. The labels are the same, but members that err together no longer
        multiply each other's confidence.
    floor : float, default=1e-12
        Smaller probabilities are raised to this, so that members who rule out each other's classes
        still leave an answer.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels.
    n_features_in_ : int
        The number of members.

    See Also
    --------
    kfc_core.SoftVoteCombiner : The arithmetic mean of the probabilities.
    BordaCombiner : Uses only each member's ranking of the classes.

    References
    ----------
    J. Kittler, M. Hatef, R. Duin and J. Matas (1998). On combining classifiers. IEEE Transactions
    on Pattern Analysis and Machine Intelligence 20(3), 226-239.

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

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels.
    n_features_in_ : int
        The number of members.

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
        points = np.empty((n_rows, n_classes))
        for rows in row_blocks(n_rows, n_members * n_classes):
            block, count = P[rows], _count(P[rows])
            # An absent member ties all classes, and then those equal points are taken back.
            block = block if np.ndim(count) == 0 else np.nan_to_num(block)
            points[rows] = (_points(block) - (n_members - count) * (n_classes - 1) / 2) / count
        points /= n_classes * (n_classes - 1) / 2
        return points


def _count(P: Array) -> Any:
    """Return the number of present members: one for all rows, or else (rows, 1)."""
    absent = np.isnan(P[:, :, 0])
    return np.count_nonzero(~absent, axis=1, keepdims=True) if absent.any() else P.shape[1]


def _points_by_sorting(P: Array) -> Array:
    """Sort each member's classes; a run of equal probabilities shares the mean of its places."""
    n_rows, n_members, n_classes = P.shape
    ranked = np.sort(P, axis=2).ravel()  # quicker than a look-up through argsort
    places = np.tile(np.arange(n_classes, dtype=float), n_rows * n_members)
    opens = np.append(True, ranked[1:] != ranked[:-1])
    opens[::n_classes] = True
    if not opens.all():
        starts = np.flatnonzero(opens)
        lengths = np.diff(starts, append=len(opens))
        places = np.repeat(places[starts] + (lengths - 1) / 2, lengths)
    cells = P.argsort(axis=2) + n_classes * np.arange(n_rows)[:, None, None]
    return np.bincount(cells.ravel(), places).reshape(n_rows, n_classes)


def _points(P: Array) -> Array:
    """Return the Borda points, (rows, classes), of probabilities (rows, members, classes)."""
    _, n_members, n_classes = P.shape
    if n_classes > _FEW_CLASSES:
        return _points_by_sorting(P)
    by_class = np.ascontiguousarray(P.T)
    lead = np.zeros(by_class.shape, dtype=np.int8)  # classes below, less classes above
    for index, own in enumerate(by_class[:-1]):
        later = by_class[index + 1 :]
        sign = (later > own).view(np.int8) - (later < own).view(np.int8)
        lead[index + 1 :] += sign
        lead[index] -= sign.sum(axis=0, dtype=np.int8)
    return (lead.sum(axis=1, dtype=np.int32).T + n_members * (n_classes - 1)) / 2
