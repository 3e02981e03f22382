"""Intervals, and the draws of a bag's class shares that are free of any one method's bias.

Whatever the classifier, a bag's mean score is the mixture of the classes' mean scores. Solving that
equation under random row weights (a Bayesian bootstrap) shows every share that the data allow.
"""

import math
from typing import Any

import numpy as np

from kfc_core import Array, Rows, encode_votes, fresh_copy, take_rows
from kfc_core.numerics import row_blocks
from kfc_quantify.bags import Bags
from kfc_quantify.scores import balancing_factors, fit_classifier, out_of_fold_scores, read_scores
from kfc_quantify.shares import normalised

#: What an out-of-fold row counts for. The folds share training rows, and none of their classifiers
#: is the final one, so these scores understate the error.
_HELD_OUT_ROW = 1 / 3
#: What a pseudo-row counts for, as in Jeffreys's prior. It stands for a case that was never seen.
_PSEUDO_ROW = 0.5
#: The most rows of one class that a method without folds keeps for its intervals.
_KEPT_ROWS = 2500


def joined_interval(draws: Array, unbiased: Array | None, confidence: float) -> tuple[Array, Array]:
    """Return the bounds that hold the intervals of a method's draws and of the unbiased ones."""
    levels = [(1 - confidence) / 2, (1 + confidence) / 2]
    low, high = np.quantile(draws, levels, axis=0)
    if unbiased is None:
        return low, high
    least, most = np.quantile(unbiased, levels, axis=0)
    # The method's estimate is as uncertain as the unbiased one, so that spread goes round it too.
    bias = np.median(draws, axis=0) - np.median(unbiased, axis=0)
    low = np.minimum(low, least + bias.clip(max=0))
    high = np.maximum(high, most + bias.clip(min=0))
    return low.clip(min=0), high.clip(max=1)


def balanced(held_out: Array, scores: Array) -> tuple[Array, Array]:
    """Rescale both to equal class shares, under which the means of a rare class vary least."""
    factors = balancing_factors(held_out)
    return normalised(held_out * factors), normalised(scores * factors)


def unbiased_draws(held_out: Array, codes: Array, scores: Array, count: int, rng: Any) -> Array:
    """Return ``count`` draws of the shares, each clipped to [0, 1], of shape (count, classes).

    ``held_out`` and the bag's ``scores`` are probabilities; ``codes`` are the former's classes.
    """
    rng = np.random.default_rng(rng.randint(2**31 - 1))
    classes = [held_out[rows] for rows in Bags.by_class(codes, scores.shape[1])]
    centres = np.array([rows.mean(axis=0) for rows in classes])
    others = (centres.sum(axis=0) - centres) / (len(centres) - 1)
    columns = [
        _random_means(rows, _HELD_OUT_ROW, other[None], count, rng)
        for rows, other in zip(classes, others, strict=True)
    ]
    means = _random_means(scores, 1.0, centres, count, rng)
    # The noise makes classes with equal scores take any share, and keeps the matrix invertible.
    matrix = np.stack(columns, axis=2) + rng.normal(0, 1e-9, (count, *centres.shape))
    means += rng.normal(0, 1e-9, means.shape)
    matrix[:, -1] = means[:, -1] = 1  # the last equation follows from the rest: Σp = 1 replaces it
    return np.linalg.solve(matrix, means[..., None])[..., 0].clip(0, 1)


def _random_means(rows: Array, weight: float, pseudo_rows: Array, count: int, rng: Any) -> Array:
    """Return means under Dirichlet weights, of shape (count, columns)."""
    extra = rng.standard_gamma(_PSEUDO_ROW, (count, len(pseudo_rows)))
    sums = extra @ pseudo_rows
    for part in row_blocks(len(rows), count):
        sums += rng.standard_gamma(weight, (count, part.stop - part.start)) @ rows[part]
    return normalised(sums)


class KeptRows:
    """Training rows from which a method without folds gets held-out scores, once it needs them."""

    def __init__(self, classifier: Any, X: Rows, y: Array, groups: Rows) -> None:
        codes, classes = encode_votes(y)
        by_class = Bags.by_class(codes, len(classes))
        thinned = [rows[:: math.ceil(len(rows) / _KEPT_ROWS)] for rows in by_class]
        rows = np.sort(np.concatenate(thinned))
        self.classifier, self.X, self.y = fresh_copy(classifier), take_rows(X, rows), y[rows]
        self.groups = None if groups is None else groups[rows]
        self.fitted: tuple[Any, Array, Array] | None = None

    def draws(self, X: Rows, classes: Array, count: int, rng: Any) -> Array:
        if self.fitted is None:
            model = fit_classifier(self.classifier, self.X, self.y)
            scored = out_of_fold_scores(self.classifier, model, self.X, self.y, self.groups)
            self.fitted = model, *scored[:2]
        model, held_out, codes = self.fitted
        held_out, scores = balanced(held_out, read_scores(model, X, classes))
        return unbiased_draws(held_out, codes, scores, count, rng)
