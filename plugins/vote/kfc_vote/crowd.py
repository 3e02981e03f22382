"""The model of Dawid and Skene, fitted by expectation-maximisation on the ratings that exist.

``ratings`` is a sparse matrix with a row per item and a column per (label, rater). A rater's
entries for an item sum to 1. Class probabilities have shape (items, classes).
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from kfc_core import Array, lift_winners
from kfc_core.numerics import row_blocks
from kfc_vote.raters import (
    concentration,
    confusion_matrices,
    rule_probabilities,
    without_shared_bias,
)

#: The most cells in the confusion matrices, raters × classes².
MOST_CELLS = 50_000_000
#: The default ``tol``. Slower moves follow what the ratings barely determine, and do harm.
TOLERANCE = 0.01
#: How far class shares that look equal are drawn to equal ones, and how much of the raters' shared
#: bias is removed where they do not. The power sets how soon shares stop looking equal.
BALANCE_PULL, BIAS_REMOVED, BALANCE_POWER = 0.12, 0.9, 3.5
#: So many raters who all agree are overruled only by known labels.
UNANIMOUS = 3
#: The log-likelihood that the known labels must gain before they overturn the majority's reading.
OVERTURN = 10.0
#: Known items on which raters agree this many standard errors less than usual were picked for it.
PICKED = 2.5


class Crowd(NamedTuple):
    """What it takes to label items."""

    #: The log-likelihood of a rating, with a row per (label, rater) and a column per class.
    evidence: Array
    #: The class shares in each rater's queue, (raters, classes), and among all items.
    mixes: Array
    prior: Array
    #: The correlation between two ratings of one item being right, given its class.
    correlation: float = 0.0
    #: Whether a class (column) may overrule a unanimous label (row). With None, all may.
    overrules: Array | None = None


def check_size(n_raters: int, n_classes: int) -> None:
    """Refuse confusion matrices that would not fit in memory."""
    if n_raters * n_classes**2 > MOST_CELLS:
        raise ValueError(
            f"A crowd may have raters × classes² up to {MOST_CELLS:,}, got {n_raters:,} raters and "
            f"{n_classes:,} classes. For scores use aggregate_scores, and for so many labels "
            "majority_vote on a table with a column per rater."
        )


def fit_crowd(
    ratings: sparse.csr_array,
    votes: Array,
    gold: Array,
    weights: Array,
    smoothing: float | None = None,
    max_iter: int = 1000,
    tol: float | None = None,
) -> tuple[Crowd, Array, int]:
    """Return the model, its confusion matrices and the number of rounds.

    ``votes`` are the `label_counts`, ``gold`` holds each item's class or -1, and ``weights`` count
    repeated items.
    """
    n_classes, sizes = votes.shape[1], votes.sum(axis=1)
    weights = np.where(sizes > 0, weights, 0.0)
    if not weights.any():
        raise ValueError("There is no vote to learn from: all are missing, or have no weight.")
    settings = gold, weights, smoothing, max_iter, TOLERANCE if tol is None else tol
    shares = votes / np.maximum(sizes, 1)[:, None]
    known = np.flatnonzero(gold >= 0)
    typical = _gold_is_typical(shares, known, weights)
    fit = _iterate(ratings, shares, *settings)
    if typical:
        # Most raters may be wrong. Only a start from the known labels alone can find that out.
        other = _iterate(ratings, np.zeros_like(shares), *settings)
        before, after = (class_probabilities(ratings[known], run[0]) for run in (fit, other))
        gains = np.log(after / before)[np.arange(len(known)), gold[known]]
        if weights[known] @ gains > OVERTURN:
            fit = other
    crowd, confusion, proba, n_iter = fit

    # Where raters were unanimous on known items, which class was more often right than their label?
    rows, labels = _unanimous(votes[known])
    outcomes = np.zeros((n_classes, n_classes))
    np.add.at(outcomes, (labels, gold[known][rows]), weights[known][rows])
    overrules = outcomes > outcomes.diagonal()[:, None]
    correlation = _correlation(ratings, votes, proba, weights, confusion)
    return crowd._replace(correlation=correlation, overrules=overrules), confusion, n_iter


def class_probabilities(ratings: sparse.csr_array, crowd: Crowd) -> Array:
    """Return P(truth | ratings). An item's prior is the mean of its raters' class mixes."""
    n_items, n_classes = ratings.shape[0], len(crowd.prior)
    mixes = np.tile(crowd.mixes, (n_classes, 1))
    table = np.column_stack([crowd.evidence, mixes, np.ones(len(mixes))])
    proba = np.empty((n_items, n_classes))
    for rows in row_blocks(n_items, n_classes):
        block = ratings if n_items == rows.stop - rows.start else ratings[rows]
        sums = np.ascontiguousarray((block @ table).T)  # numpy is fast along a long last axis
        logs, prior, sizes = sums[:n_classes], sums[n_classes:-1], sums[-1]
        prior[:, sizes == 0] = crowd.prior[:, None]
        # n correlated ratings are worth n / (1 + (n - 1)·ρ) independent ones.
        logs /= 1 + np.maximum(sizes - 1, 0) * crowd.correlation
        logs -= logs.max(axis=0)
        odds = prior * np.exp(np.maximum(logs, -300))  # subnormal results are many times slower
        proba[rows] = (odds / sum(odds)).T  # in one order of addition, however many items there are
    if crowd.overrules is not None:
        items, labels = _unanimous(label_counts(ratings, n_classes))
        rivals = proba[items].argmax(axis=1)
        stands = (rivals != labels) & ~crowd.overrules[labels, rivals]
        items, labels = items[stands], labels[stands]
        # The raters and the model disagree, so the label wins by the least margin.
        proba[items, labels] = proba[items].max(axis=1)
        proba[items] = lift_winners(proba[items] / proba[items].sum(axis=1)[:, None], labels)
    return proba


def label_counts(ratings: sparse.csr_array, n_classes: int) -> Array:
    """Return each item's votes for each label, of shape (items, classes)."""
    labels = ratings.indices // (ratings.shape[1] // n_classes)
    shape = ratings.shape[0], n_classes
    counts = sparse.csr_array((ratings.data, labels, ratings.indptr), shape=shape).toarray()
    return counts.round(9, out=counts)  # three thirds of a vote tie with a whole one


def expected_counts(ratings: sparse.csr_array, proba: Array) -> Array:
    """Return the sums of the items' class probabilities, by (truth, label, rater)."""
    n_classes = proba.shape[1]
    return np.ascontiguousarray((ratings.T @ proba).T).reshape(n_classes, n_classes, -1)


def verifiable(votes: Array, gold: Array) -> Array:
    """Mark the items that can show a rater to be wrong: those with gold, or a second rater."""
    return (votes @ np.ones(votes.shape[1]) > 1.5) | (gold >= 0)


def keep_gold(proba: Array, gold: Array) -> Array:
    """Make the known items certain, in place."""
    known = np.flatnonzero(gold >= 0)
    proba[known] = 0
    proba[known, gold[known]] = 1
    return proba


def _iterate(
    ratings: sparse.csr_array,
    proba: Array,
    gold: Array,
    weights: Array,
    smoothing: float | None,
    max_iter: int,
    tol: float,
) -> tuple[Crowd, Array, Array, int]:
    """Run rounds from ``proba``. Return the model, its matrices, probabilities and rounds."""
    n_classes, unknown = proba.shape[1], weights @ (gold < 0)
    rules = rule_probabilities((weights @ ratings).reshape(n_classes, -1))
    keep_gold(proba, gold)
    for n_iter in range(1, max_iter + 1):
        counts = expected_counts(ratings, proba * weights[:, None])
        confusion = confusion_matrices(counts, rules, smoothing)
        crowd = _crowd(counts, confusion, rules, weights @ proba + 1, unknown / weights.sum())
        moves = proba
        proba = keep_gold(class_probabilities(ratings, crowd), gold)
        moves -= proba
        if (weights @ np.abs(moves, out=moves)).sum() <= tol * unknown:
            return crowd, confusion, proba, n_iter
    message = f"dawid_skene did not converge in {max_iter} rounds. Raise max_iter or tol."
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return crowd, confusion, proba, max_iter


def _crowd(counts: Array, confusion: Array, rules: Array, sizes: Array, unknown: float) -> Crowd:
    """Return the model. ``sizes`` are the classes', and a share of the items is ``unknown``."""
    n_classes, prior = len(sizes), sizes / sizes.sum()
    by_truth = counts.sum(axis=1)
    mixes = by_truth + concentration(counts.sum(axis=0)) * prior[:, None]
    mixes /= mixes.sum(axis=0)

    # Ratings hardly tell unequal classes from a bias that all raters share. Where the classes look
    # equal, take the rest for bias. Where they do not, doubt the bias: with it a rare class would
    # fill with the hard items of a common one. Known labels need neither assumption.
    balance = (n_classes * np.exp(np.log(prior).mean())) ** BALANCE_POWER
    removed = unknown * (1 - balance) * BIAS_REMOVED
    confusion = without_shared_bias(confusion, by_truth.sum(axis=0), prior, removed)
    tilt = 1 + unknown * balance * BALANCE_PULL * (1 / (n_classes * prior) - 1)

    # A rule's label never varies. Its evidence is that it fired, and that the other rules did not.
    fired = np.log(mixes / prior[:, None])
    evidence = (1 - rules) * np.log(confusion) + (rules * fired)[:, None]
    rates = by_truth @ rules / sizes
    tilt *= np.exp(np.maximum(rates.min() - rates, -300))
    mixes = ((1 - rules) * mixes + rules * prior[:, None]) * tilt[:, None]
    return Crowd(evidence.reshape(n_classes, -1).T, mixes.T, prior)


def _unanimous(votes: Array) -> tuple[Array, ...]:
    """Return the items on which enough raters all agree, and their labels."""
    sizes = votes @ np.ones(votes.shape[1])
    return np.nonzero(votes >= np.maximum(sizes, UNANIMOUS)[:, None])


def _gold_is_typical(shares: Array, known: Array, weights: Array) -> bool:
    """Whether some items are known, and are like the others: no list of the vote's mistakes."""
    if not 0 < weights[known].sum() < weights.sum():
        return False
    agreement = shares.max(axis=1)
    agreement -= np.average(agreement, weights=weights)
    error = np.sqrt(np.average(agreement**2, weights=weights) * weights[known].sum())
    return bool(weights[known] @ agreement[known] >= -PICKED * error - 1e-9)


def _correlation(
    ratings: sparse.csr_array, votes: Array, proba: Array, weights: Array, confusion: Array
) -> float:
    """Return how much more an item's number of right ratings varies than the model expects."""
    chance = np.tile(confusion.diagonal(), (len(confusion), 1))
    spread = chance * (1 - chance)
    excess, pairs = 0.0, 0.0
    for rows in row_blocks(*votes.shape):
        block, counted = ratings[rows], proba[rows] * weights[rows, None]
        variance = block @ spread
        excess += np.vdot(counted, (block @ chance - votes[rows]) ** 2 - variance)
        pairs += np.sum((votes[rows].sum(axis=1) - 1) @ (counted * variance))
    return float(np.clip(excess / (pairs + 1), 0, 1))
