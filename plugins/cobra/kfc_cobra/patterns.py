"""Vote patterns: find the distinct ones, and sum over them without comparing every pair."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kfc_cobra.distances import Votes
from kfc_cobra.window import FAINT, Window
from kfc_core import Array


def distinct_rows(codes: Array) -> tuple[Array, Array]:
    """Return the distinct rows of class codes, in order of appearance, and each row's index."""
    radix = int(codes.max(initial=0)) + 2  # codes start at -1
    keys, bound = np.zeros(len(codes), dtype=np.int64), 1
    for column in codes.T:
        if bound * radix >= 2**62:
            keys, seen = pd.factorize(keys)
            bound = len(seen)
        keys *= radix
        keys += column
        bound *= radix
    index, seen = pd.factorize(keys)
    example = np.empty(len(seen), dtype=np.intp)
    example[index] = np.arange(len(codes))
    return codes[example], index


def pattern_sums(window: Window, queries: Array, patterns: Array, counts: Any) -> Array:
    """Return ``window.sums``, in linear time if the members are few and the kernel allows.

    A weight g(a), for a agreeing members, equals Σ Δ^|S| g(0) over the subsets S of those members
    (Newton's formula). So the sum over patterns is one look-up of equal votes for each subset.
    """
    metric, n_queries, n_patterns = window.metric, len(queries), len(patterns)
    look_ups = 2 ** min(metric.width, 64) * (n_queries + n_patterns) * (30 + counts.shape[1])
    if not isinstance(metric, Votes) or look_ups > n_queries * n_patterns:
        return window.sums(queries, patterns, counts)
    g = window.kernel(window.bandwidth * metric.levels)[::-1]
    steps = [np.diff(g, size)[0] for size in range(len(g))]
    underflows = window.kernel.never_zero and not window.anchor and g[0] < FAINT
    if underflows or min(steps) < 0:  # terms of both signs would cancel
        return window.sums(queries, patterns, counts)
    both, entries = np.vstack([queries, patterns]), counts.tocoo()
    sums = np.zeros((n_queries, counts.shape[1]))
    for size in np.flatnonzero(steps).tolist():
        for subset in combinations(range(metric.width), size):
            seen, index = distinct_rows(both[:, list(subset)])
            cells = steps[size] * entries.data, (index[n_queries:][entries.row], entries.col)
            merged = type(counts)(cells, shape=(len(seen), counts.shape[1]))
            sums += merged[index[:n_queries]].toarray()
    return sums
