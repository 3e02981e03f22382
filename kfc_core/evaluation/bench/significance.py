"""Tests over tables, as in Demšar (2006): Wilcoxon's with Holm's correction, and Nemenyi's."""

import numpy as np
from scipy import stats

from kfc_core.arrays import Array

#: The level below which a p-value counts as beyond noise.
ALPHA = 0.05


def signed_ranks(gaps: Array) -> Array:
    """Return the rank of each gap's size, with its sign. Tied tables are left out."""
    gaps = gaps[gaps != 0]
    return np.sign(gaps) * stats.rankdata(np.abs(gaps))


def wilcoxon(gaps: Array) -> float:
    """Return the two-sided p-value of the signed-rank test. A gap may be infinite."""
    return float(stats.wilcoxon(signed_ranks(gaps), method="exact").pvalue) if gaps.any() else 1.0


def holm(p_values: Array) -> Array:
    """Return p-values corrected for their number, by Holm's step-down method."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def critical_difference(n_combiners: int, n_tables: int) -> float:
    """Return the least gap between two mean ranks that Nemenyi's test finds beyond noise."""
    q = stats.studentized_range.ppf(1 - ALPHA, n_combiners, np.inf) / np.sqrt(2)
    return float(q * np.sqrt(n_combiners * (n_combiners + 1) / (6 * n_tables)))
