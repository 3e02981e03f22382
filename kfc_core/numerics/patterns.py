"""Find the distinct rows of the members' predictions, in linear time."""

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.numerics.blocks import spread_rows
from kfc_core.numerics.equal_rows import distinct_rows

#: If so many rows hold no copy, the copies are too few, or the rows too many, to matter.
_SAMPLE = 2000


def effective_rows(P: Array, y: Array, sample_weight: Array | None = None) -> float:
    """Return how many independent rows these are worth, where a penalty or a test needs that.

    Copies of a row, or a weight on it, are one row. Equal predictions whose outcomes differ are no
    copies, but counts. Between the two, the share of such rows interpolates on the log scale.
    """
    if sample_weight is None:
        rows = spread_rows(len(P), _SAMPLE)
        for members in P[:, :1], P:  # one member is mostly enough to tell all rows apart
            if np.bincount(distinct_rows(members[rows])).max() == 1:
                return len(P)
        sample_weight = np.ones(len(P))
    live = sample_weight > 0
    cells, weights = distinct_rows(P)[live], sample_weight[live]
    outcomes, seen = pd.factorize(y[live])
    cases = pd.unique(cells * len(seen) + outcomes)
    varied = np.bincount(cases // len(seen))[cells] > 1
    return len(cases) * (weights.sum() / len(cases)) ** np.average(varied, weights=weights)


def distinct_patterns(codes: Array) -> tuple[Array, Array]:
    """Return a position of each distinct row, in order of appearance, and each row's index there.

    ``codes`` is (rows, members), with integers from -1 up.
    """
    index, seen = pd.factorize(_keys(codes))
    examples = np.empty(len(seen), dtype=np.intp)
    examples[index] = np.arange(len(codes))
    return examples, index


def _keys(codes: Array) -> Array:
    """Read each row as the digits of a number, renumbering whenever that would overflow."""
    radix = int(codes.max(initial=0)) + 2
    width = codes.shape[1]
    if codes.flags.c_contiguous and width > 4 and radix**width < 2**63:  # one pass, not many
        return np.einsum("nm,m->n", codes, radix ** np.arange(width), dtype=np.int64)
    keys, bound = np.zeros(len(codes), dtype=np.int64), 1
    for column in codes.T:
        if bound * radix >= 2**62:
            keys, seen = pd.factorize(keys)
            bound = len(seen)
        keys *= radix
        keys += column
        bound *= radix
    return keys
