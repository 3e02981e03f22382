"""The mean of the members' ranks."""

import numpy as np

from kfc_core import Array, ProbabilityCombiner
from kfc_core.numerics import average_present

#: The most points of a member's distribution that are kept. Ranks between them are interpolated.
_MOST_POINTS = 2000


class RankMeanCombiner(ProbabilityCombiner):
    """Average the ranks of the members' probabilities, so that each member's scale is ignored.

    It suits members that rank rows well but are calibrated differently, when ROC AUC is the
    measure. A probability's rank is its place among that member's training predictions for that
    class, so a row's answer does not depend on its batch. The mean rank is then read back as a
    probability, from the members' average distribution. For two classes this keeps the order of
    the mean ranks, and a rare class stays rare.

    Attributes
    ----------
    ranks_ : list of list of (array, array)
        For each class and member, ascending probabilities and their ranks between 0 and 1.
    quantiles_ : array of shape (classes, points)
        The members' mean probability at evenly spaced ranks.

    See Also
    --------
    BordaCombiner : Ranks the classes within each row, and not the rows within each class.

    Examples
    --------
    >>> from kfc_vote import RankMeanCombiner
    >>> P = [[[1 - p, p], [1 - q, q]] for p, q in [(0.1, 0.4), (0.5, 0.5), (0.9, 0.6)]]
    >>> RankMeanCombiner().fit(P, [0, 0, 1]).predict_proba(P)[:, 1].round(2)
    array([0.25, 0.5 , 0.75])
    """

    reads = "probabilities"
    handles_absent = True

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        if sample_weight is not None:
            P, sample_weight = P[sample_weight > 0], sample_weight[sample_weight > 0]
        levels = np.linspace(0, 1, _MOST_POINTS)
        self.ranks_ = [[_ranks(member, sample_weight) for member in members] for members in P.T]
        self.quantiles_ = np.empty((len(self.ranks_), len(levels)))
        for k, curves in enumerate(self.ranks_):
            by_member = [np.interp(levels, ranks, points) for points, ranks in curves]
            self.quantiles_[k] = np.mean(by_member, axis=0)

    def _proba(self, P: Array) -> Array:
        levels = np.linspace(0, 1, self.quantiles_.shape[1])

        def read(k: int) -> Array:
            ranks = [np.interp(P[:, m, k], *curve) for m, curve in enumerate(self.ranks_[k])]
            mean = average_present(np.column_stack(ranks), np.full(len(ranks), 1 / len(ranks)))
            return np.interp(mean, levels, self.quantiles_[k])

        if P.shape[2] == 2:
            second = np.clip(read(1), 0, 1)
            return np.column_stack([1 - second, second])
        shares = np.column_stack([read(k) for k in range(P.shape[2])]) + np.finfo(float).tiny
        return shares / shares.sum(axis=1, keepdims=True)


def _ranks(proba: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return ascending probabilities, and the share of the weight below each, ties counting half.

    The ranks run on to 0 and 1 at the probabilities 0 and 1, so that rows beyond all training rows
    keep their order.
    """
    if (absent := np.isnan(proba)).all():  # nothing is known of it, so a probability is its rank
        return np.array([0.0, 1.0]), np.array([0.0, 1.0])
    if absent.any():
        proba, weights = proba[~absent], None if weights is None else weights[~absent]
    values = np.append(np.clip(proba, 0, 1), [0, 1])
    if weights is None:  # sorting the values is several times as fast as finding their order
        points, totals = np.unique(values, return_counts=True)
        totals[[0, -1]] -= 1
    else:
        points, index = np.unique(values, return_inverse=True)
        totals = np.bincount(index[:-2], weights, len(points))
    ranks = (totals.cumsum() - totals / 2) / totals.sum()
    if len(points) > _MOST_POINTS:
        kept = np.append(ranks[:-1].searchsorted(np.linspace(0, 1, _MOST_POINTS)), [0, 1, -2, -1])
        kept = np.unique(kept % len(points))
        points, ranks = points[kept], ranks[kept]
    return points, ranks
