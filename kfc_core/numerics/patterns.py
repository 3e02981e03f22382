"""Find the distinct rows of a table of class codes, in linear time."""

import numpy as np
import pandas as pd

from kfc_core.arrays import Array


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
