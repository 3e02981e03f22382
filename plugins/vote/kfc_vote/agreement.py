"""Krippendorff's alpha: 1 minus the disagreement within items over that between any two ratings.

Only items with two raters or more count. Alpha is NaN where their ratings never differ.
"""

import numpy as np
from scipy import sparse

from kfc_core import Array


def nominal_alpha(ratings: sparse.csr_array, votes: Array) -> float:
    """Return alpha for labels, from the crowd model's ratings and their `label_counts`."""
    sizes = votes @ np.ones(votes.shape[1])
    paired = sizes > 1.5
    # Pairs with one label, less those that a rater's repeats form among themselves.
    agreeing = np.einsum("nk,nk->n", votes, votes) - ratings.power(2).sum(axis=1)
    within = np.sum(sizes[paired] - agreeing[paired] / (sizes[paired] - 1))
    totals = paired @ votes
    return _alpha(within, totals @ (totals.sum() - totals), totals.sum())


def interval_alpha(scores: sparse.csr_array) -> float:
    """Return alpha for scores, which have a row per item and a column per rater."""
    sizes = np.diff(scores.indptr)
    paired = sizes > 1
    sizes, sums, squares = sizes[paired], scores.sum(axis=1)[paired], scores.power(2).sum(axis=1)
    within = np.sum((sizes * squares[paired] - sums**2) / (sizes - 1))
    return _alpha(within, sizes.sum() * squares[paired].sum() - sums.sum() ** 2, sizes.sum())


def _alpha(within: float, between: float, n_ratings: float) -> float:
    return float(1 - (n_ratings - 1) * within / between) if between > 0 else np.nan
