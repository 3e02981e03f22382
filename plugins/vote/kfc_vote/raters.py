"""Estimate the raters' confusion matrices from expected counts: the M-step of the crowd model.

A rater's matrix is shrunk toward the crowd's, adjusted for that rater's accuracy and preference
among the labels. How much raters differ in each of the three is estimated from the crowd itself, by
the method of moments (empirical Bayes). So raters who are alike get one matrix and a plain vote.

Arrays have the axes (truth, label, rater), so that numpy works along the long last one.
"""

from typing import NamedTuple

import numpy as np

from kfc_core import Array

#: The most that one rater counts in the crowd's matrix, in ratings. A busy spammer is one rater.
_MOST_SAY = 15.0
#: Pseudo-ratings per class that make the crowd's errors symmetric. A few votes an item hardly tell
#: a bias that all raters share from unequal class shares.
_SYMMETRY = 70.0
#: The pseudo-ratings behind a rater's accuracy, preference and matrix, until the crowd shows more.
_ACCURACY, _PREFERENCE, _MATRIX = 6.0, 8.0, 30.0
#: What those three defaults weigh in their estimates: about as much as one busy rater.
_DEFAULT_WEIGHT = 0.2
#: The bounds of an estimated number of pseudo-ratings.
_LEAST, _MOST = 1.0, 200.0
#: A rater who keeps to one label with less than this chance is taken to be a rule, which abstains.
_CHANCE = 1e-4
#: No rating is taken as certain: one surprise must not rule a class out.
_DOUBT = 1e-6


class Raters(NamedTuple):
    """What is known of each rater."""

    #: P(label | truth), of shape (truth, label, rater).
    confusion: Array
    #: The log-likelihood of a rating, up to a term that is the same for every truth.
    evidence: Array
    #: The share of each rater's ratings that are right, and the sample size that it is worth.
    accuracy: Array
    support: Array


def estimate_raters(counts: Array, squares: Array, smoothing: float | None = None) -> Raters:
    """Return the raters, from the sums of their items' class probabilities and of their squares.

    Both have shape (truth, label, rater). ``smoothing`` fixes the number of pseudo-ratings.
    """
    eye = np.eye(len(counts))
    by_truth, by_label = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    seen, right, right_squares = by_label.sum(axis=0), counts.trace(), squares.trace()

    say = 1 / (1 + seen / _MOST_SAY)
    mean = (say @ right + 1.5) / (say @ seen + 2)  # with no data, three ratings of four are right
    crowd = counts @ say + _SYMMETRY * np.where(eye, mean, (1 - mean) / max(len(eye) - 1, 1))

    excess = (right - seen * mean) ** 2 - (right_squares - 2 * mean * right + seen * mean**2)
    pairs = seen * (seen - 1) * (mean * (1 - mean))
    extra = smoothing or _pseudo_ratings(excess, pairs, seen, _ACCURACY)
    accuracy = ((right + extra * mean) / (seen + extra)).clip(_DOUBT, 1 - _DOUBT)
    # Items whose truth is in doubt say less about a rater (the missing information principle).
    doubt = (right - right_squares) / (accuracy * (1 - accuracy))
    support = np.maximum(seen - doubt, 0) + extra

    centre = np.repeat(crowd[..., None], len(seen), axis=2)
    np.einsum("kkj->kj", centre)[...] *= accuracy / (1 - accuracy) * ((1 - mean) / mean)
    centre /= centre.sum(axis=1, keepdims=True)
    centre *= _preferences(centre, by_truth[:, 0], by_label, seen, smoothing)
    centre /= centre.sum(axis=1, keepdims=True)

    extra = smoothing or _matrix_pseudo_ratings(counts, squares, centre, by_truth)
    confusion = counts + extra * centre
    confusion /= by_truth + extra
    evidence = np.log(confusion)
    if (rules := _are_rules(by_label, seen)).any():
        _add_coverage(evidence, counts, crowd, rules)
    return Raters(confusion, evidence, accuracy, support)


def _pseudo_ratings(excess: Array, pairs: Array, sizes: Array, default: float) -> float:
    """Return the concentration α of a Dirichlet prior, by the method of moments.

    A group's squared deviation from the prior's mean exceeds its sampling noise by
    ``pairs / (1 + α)`` on average. Groups count by the precision of that.
    """
    weights = (default / (sizes + default)) ** 2 / default**2
    spread = float(np.vdot(weights, excess)) + _DEFAULT_WEIGHT / (1 + default)
    spread /= max(float(np.vdot(weights, pairs)), 0) + _DEFAULT_WEIGHT
    return 1 / min(max(spread, 1 / (1 + _MOST)), 1 / (1 + _LEAST)) - 1


def _preferences(
    centre: Array, by_truth: Array, by_label: Array, seen: Array, smoothing: float | None
) -> Array:
    """Return how much more often than ``centre`` has it a rater gives a label, (label, rater)."""
    expected = np.einsum("kvj,kj->vj", centre, by_truth + _DOUBT)
    shares = expected / expected.sum(axis=0)
    noise = seen - np.einsum("kvj,kvj,kj->j", centre, centre, by_truth)
    excess = ((by_label - expected) ** 2).sum(axis=0) - noise
    pairs = seen * (seen - 1) * (1 - (shares**2).sum(axis=0))
    extra = (smoothing or _pseudo_ratings(excess, pairs, seen, _PREFERENCE)) * shares
    return (by_label + extra) / (expected + extra)


def _matrix_pseudo_ratings(counts: Array, squares: Array, centre: Array, by_truth: Array) -> float:
    """Return the pseudo-ratings that keep each row of a rater's matrix near ``centre``."""
    sizes, own, norms = by_truth[:, 0], squares.sum(axis=1), _dot(centre, centre)
    excess = _dot(counts, counts) - 2 * sizes * _dot(counts, centre) + sizes**2 * norms
    excess -= own * (1 + norms) - 2 * _dot(squares, centre)
    return _pseudo_ratings(excess, (sizes**2 - own) * (1 - norms), sizes, _MATRIX)


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("kvj,kvj->kj", first, second)


def _are_rules(by_label: Array, seen: Array) -> Array:
    """Mark the raters who name one class or abstain. Where most do, a few ratings show it."""
    one_label = np.count_nonzero(by_label, axis=0) == 1
    if not one_label.any():
        return one_label
    by_chance = (by_label.sum(axis=1, keepdims=True) / seen.sum()) ** np.maximum(seen, 1)
    if seen @ ~one_label < seen @ (1 - by_chance.sum(axis=0)) / 2:
        return one_label
    return one_label & ((by_chance * (by_label > 0)).sum(axis=0) < _CHANCE / len(by_label))


def _add_coverage(evidence: Array, counts: Array, crowd: Array, rules: Array) -> None:
    """Let who rates an item depend on its class: that a rule voted at all is its evidence.

    That is P(truth | the rule's label) / P(truth). The other raters share the remaining ratings.
    """
    totals, others = np.einsum("kvj->k", counts) + 1, counts.sum(axis=1) @ ~rules + 1
    shares = (totals / totals.sum())[:, None, None]
    typical = crowd / crowd.sum(axis=1, keepdims=True) * shares[:, 0]
    precision = counts[..., rules] + _ACCURACY * (typical / typical.sum(axis=0))[..., None]
    evidence += np.log(others / totals)[:, None, None]
    evidence[..., rules] = np.log(precision / precision.sum(axis=0) / shares)
