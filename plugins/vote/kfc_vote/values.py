"""Fixed rules for regression that are robust to outliers among the members' predictions."""

import numpy as np

from kfc_core import Array, BaseCombiner
from kfc_core.numerics import row_blocks


def _middle_mean(P: Array, cut: int) -> Array:
    """Average each row without its ``cut`` lowest and highest values, keeping one or two."""
    n_members = P.shape[1]
    cut = min(cut, (n_members - 1) // 2)
    means = np.empty(len(P))
    for rows in row_blocks(len(P), n_members):
        block = np.array(P[rows], order="C")
        block.sort(axis=1)  # vectorised, and so faster than the partition in np.median
        means[rows] = np.einsum("nm->n", block[:, cut : n_members - cut])
    return means / (n_members - 2 * cut)


class MedianCombiner(BaseCombiner):
    """The median of the members' values.

    Attributes
    ----------
    n_features_in_ : int
        The number of members.

    See Also
    --------
    TrimmedMeanCombiner : Between the median and the mean.

    Examples
    --------
    >>> from kfc_vote import MedianCombiner
    >>> MedianCombiner().predict([[1.0, 2.0, 90.0]])
    array([2.])
    """

    reads = "values"
    keeps_order = True

    def combine(self, P: Array) -> Array:
        return _middle_mean(P, P.shape[1])


class TrimmedMeanCombiner(BaseCombiner):
    """The mean of the members' values, without the lowest and the highest.

    Parameters
    ----------
    proportion : float in [0, 0.5], default=0.25
        The share of the members cut from each end, rounded down. 0 gives the mean, and 0.5 the
        median.

    Attributes
    ----------
    n_features_in_ : int
        The number of members.

    See Also
    --------
    MedianCombiner : Keeps only the middle prediction.
    kfc_core.MeanCombiner : Keeps every prediction.

    Examples
    --------
    >>> from kfc_vote import TrimmedMeanCombiner
    >>> TrimmedMeanCombiner().predict([[0.0, 2.0, 3.0, 7.0, 90.0]])
    array([4.])
    """

    reads = "values"
    keeps_order = True

    def __init__(self, proportion: float = 0.25) -> None:
        self.proportion = proportion

    def combine(self, P: Array) -> Array:
        return _middle_mean(P, int(self.proportion * P.shape[1]))
