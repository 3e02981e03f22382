"""Sum over vote patterns without comparing every pair."""

from itertools import combinations
from typing import Any

import numpy as np

from kfc_cobra.distances import Votes
from kfc_cobra.window import FAINT, Window
from kfc_core import Array
from kfc_core.numerics import distinct_patterns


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
            seen, index = distinct_patterns(both[:, list(subset)])
            cells = steps[size] * entries.data, (index[n_queries:][entries.row], entries.col)
            merged = type(counts)(cells, shape=(len(seen), counts.shape[1]))
            sums += merged[index[:n_queries]].toarray()
    return sums
