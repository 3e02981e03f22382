"""Fixed rules for regression that are robust to outliers among the members' predictions."""

import numpy as np

from kfc_core import Array, BaseCombiner
from kfc_core.numerics import row_blocks


def _middle_mean(P: Array, proportion: float) -> Array:
    """Average each row's present values without a share at each end, keeping one or two."""
    places, means = np.arange(P.shape[1]), np.empty(len(P))
    for rows in row_blocks(*P.shape):
        block = np.array(P[rows], order="C")
        block.sort(axis=1)  # vectorised, and so faster than np.median. NaN goes last.
        complete = not np.isnan(block[:, -1]).any()
        count = len(places) if complete else np.count_nonzero(~np.isnan(block), axis=1)
        start = np.minimum(proportion * count, (count - 1) // 2).astype(int)
        stop = count - start
        if complete:
            middle = block[:, start:stop]
        else:
            middle = np.where((start[:, None] <= places) & (places < stop[:, None]), block, 0)
        means[rows] = np.einsum("nm->n", middle) / (stop - start)
    return means


class MedianCombiner(BaseCombiner):
    """The median of the members' values.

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
    handles_absent = True

    def combine(self, P: Array) -> Array:
        return _middle_mean(P, 0.5)


class TrimmedMeanCombiner(BaseCombiner):
    """The mean of the members' values, without the lowest and the highest.

    Parameters
    ----------
    proportion : float in [0, 0.5], default=0.25
        The share of the present members cut from each end, rounded down. 0 gives the mean, and 0.5
        the median.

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
    handles_absent = True

    def __init__(self, proportion: float = 0.25) -> None:
        self.proportion = proportion

    def combine(self, P: Array) -> Array:
        return _middle_mean(P, self.proportion)
