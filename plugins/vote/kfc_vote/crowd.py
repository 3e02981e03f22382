"""The model of Dawid and Skene, fitted by expectation-maximisation on the ratings that exist.

``ratings`` is a sparse matrix of counts, with a row per item and a column per (label, rater).
Class probabilities have shape (classes, items).
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from kfc_core import Array
from kfc_core.numerics import row_blocks
from kfc_vote.raters import Raters, estimate_raters

#: The most cells in the confusion matrices, raters × classes².
MOST_CELLS = 50_000_000
#: Pseudo-items in the class shares, some spread evenly and some as the start has them. Both are
#: times √items, so they hold the shares where the ratings leave them open and fade as items grow.
_EVEN_ITEMS, _START_ITEMS = 0.8, 2.0
#: Rounds stop once the probabilities move by less than this over √items, which is sampling noise.
#: Slower moves follow what the ratings barely determine, and make the labels worse on average.
_NOISE = 0.4
#: On millions of items, smaller moves than this change no label that matters.
_FINEST = 5e-4
#: An item with one rating shows no agreement, and would confirm any start. Together such items
#: count as much as all the others, and this many more.
_LONE_ITEMS = 30.0
#: The log-likelihood that the known labels must gain before they overturn the majority's reading.
_OVERTURN = 10.0
#: Known items on which raters agree this many standard errors less than usual were picked for it.
_PICKED = 2.5


class Crowd(NamedTuple):
    """A fitted model."""

    raters: Raters
    prior: Array
    #: The correlation between two ratings of one item being right, given its class.
    correlation: float
    n_iter: int


def check_size(n_raters: int, n_classes: int) -> None:
    """Refuse confusion matrices that would not fit in memory."""
    if n_raters * n_classes**2 > MOST_CELLS:
        raise ValueError(
            f"A crowd may have raters × classes² up to {MOST_CELLS:,}, got {n_raters:,} raters and "
            f"{n_classes:,} classes. Use majority_vote on a table with a column per rater."
        )


def fit_crowd(
    ratings: sparse.csr_array,
    n_classes: int,
    gold: Array | None = None,
    weights: Array | None = None,
    smoothing: float | None = None,
    max_iter: int = 1000,
    tol: float | None = None,
) -> Crowd:
    """Fit the model. ``gold`` holds each item's class, or -1; ``weights`` count repeated items."""
    items = _Items(ratings, n_classes, gold, weights)
    if tol is None:
        tol = max(_NOISE / np.sqrt(items.weights.sum()), _FINEST)
    proba = items.vote_shares()
    typical = items.gold_is_typical(proba)
    crowd, converged = _iterate(items, proba, smoothing, max_iter, tol)
    if typical:
        # Most raters may be wrong. Only a start from the known labels alone can find that out.
        proba[:] = 0
        other, settled = _iterate(items, proba, smoothing, max_iter, tol)
        if items.gold_likelihood(other) > items.gold_likelihood(crowd) + _OVERTURN:
            crowd, converged = other, settled
    if not converged:
        warnings.warn(
            f"dawid_skene did not converge in {max_iter} rounds. Raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return crowd


def class_probabilities(
    ratings: sparse.csr_array, evidence: Array, prior: Array, correlation: float = 0.0
) -> Array:
    """Return P(truth | ratings). ``evidence`` has a row per (label, rater), a column per truth."""
    logs = np.ascontiguousarray((ratings @ evidence).T)
    if correlation:  # n correlated ratings are worth n / (1 + (n - 1)·ρ) independent ones
        logs /= 1 + np.maximum(_sizes(ratings) - 1, 0) * correlation
    logs += np.log(prior)[:, None]
    logs -= logs.max(axis=0)
    np.maximum(logs, -300, out=logs)  # subnormal results are many times slower
    np.exp(logs, out=logs)
    logs /= sum(logs)  # in one order of addition, however many items there are
    return logs


def by_rating(table: Array) -> Array:
    """Lay (truth, label, rater) out with a row per column of the ratings."""
    return np.ascontiguousarray(table.reshape(len(table), -1).T)


def label_counts(ratings: sparse.csr_array, n_classes: int) -> Array:
    """Return each item's number of ratings with each label, of shape (items, classes)."""
    labels = ratings.indices // (ratings.shape[1] // n_classes)
    shape = ratings.shape[0], n_classes
    return sparse.csr_array((ratings.data, labels, ratings.indptr), shape=shape).toarray()


def expected_counts(transposed: sparse.csc_array, proba: Array, weights: Array) -> Array:
    """Return the sums of the probabilities and of their squares, (2, truth, label, rater)."""
    both = np.empty((len(weights), 2, len(proba)))
    both[:, 0] = (weighted := proba * weights).T
    both[:, 1] = np.multiply(weighted, proba, out=weighted).T
    return (transposed @ both.reshape(len(both), -1)).T.reshape(2, len(proba), len(proba), -1)


def _sizes(ratings: sparse.csr_array) -> Array:
    return ratings @ np.ones(ratings.shape[1])


class _Items:
    """The training items, in blocks that bound the memory of a round."""

    def __init__(
        self, ratings: sparse.csr_array, n_classes: int, gold: Array | None, weights: Array | None
    ) -> None:
        self.ratings, self.n_classes, self.sizes = ratings, n_classes, _sizes(ratings)
        self.gold = np.full(len(self.sizes), -1) if gold is None else gold
        self.known = np.flatnonzero(self.gold >= 0)
        self.weights = np.where(self.sizes > 0, 1 if weights is None else weights, 0.0)
        if not self.weights.any():
            raise ValueError("There is no vote to learn from: all are missing, or have no weight.")
        lone = (self.sizes == 1) & (self.gold < 0)
        if (alone := self.weights @ lone) > (most := self.weights @ ~lone + _LONE_ITEMS):
            self.weights[lone] *= most / alone
        self.unknown_weight = self.weights @ (self.gold < 0)
        # Each block adds to all the counts, so it must be worth several times their size.
        cells = max(2**17, 2 * ratings.shape[1] * n_classes)
        parts = list(row_blocks(len(self.sizes), n_classes, cells))
        blocks = [ratings] if len(parts) == 1 else [ratings[rows] for rows in parts]
        self.blocks = [(rows, block, block.T) for rows, block in zip(parts, blocks, strict=True)]

    def vote_shares(self) -> Array:
        counts = label_counts(self.ratings, self.n_classes)
        return np.divide(counts.T, np.maximum(self.sizes, 1), order="C")

    def keep_gold(self, proba: Array, rows: slice) -> Array:
        if len(self.known):
            known = np.flatnonzero((gold := self.gold[rows]) >= 0)
            proba[:, known] = 0
            proba[gold[known], known] = 1
        return proba

    def gold_is_typical(self, vote_shares: Array) -> bool:
        """Whether some items are known, and are like the others: no list of the vote's mistakes."""
        known = self.weights * (self.gold >= 0)
        if not (known.any() and self.unknown_weight):
            return False
        agreement = vote_shares.max(axis=0)
        agreement -= np.average(agreement, weights=self.weights)
        variance = np.average(agreement**2, weights=self.weights)
        return bool(known @ agreement >= -_PICKED * np.sqrt(variance * known.sum()) - 1e-9)

    def gold_likelihood(self, crowd: Crowd) -> float:
        evidence = by_rating(crowd.raters.evidence)
        proba = class_probabilities(self.ratings[self.known], evidence, crowd.prior)
        right = proba[self.gold[self.known], np.arange(len(self.known))]
        return float(self.weights[self.known] @ np.log(right))

    def correlation(self, proba: Array, confusion: Array) -> float:
        """Return how much more an item's number of right ratings varies than the model expects."""
        chance = np.tile(np.einsum("kkj->jk", confusion), (self.n_classes, 1))
        spread, excess, pairs = chance * (1 - chance), 0.0, 1.0
        for rows, block, _ in self.blocks:
            mass, variance = (proba[:, rows] * self.weights[rows]).T, block @ spread
            deviation = label_counts(block, self.n_classes) - block @ chance
            excess += np.einsum("nk,nk->", mass, deviation**2 - variance)
            pairs += np.einsum("nk,nk,n->", mass, variance, self.sizes[rows] - 1)
        return min(max(excess / pairs, 0.0), 1.0)


def _iterate(
    items: _Items, proba: Array, smoothing: float | None, max_iter: int, tol: float
) -> tuple[Crowd, bool]:
    """Run rounds from ``proba``, which they overwrite. Return the model, and whether it settled."""
    items.keep_gold(proba, slice(None))
    weights, n_iter, moved = items.weights, 0, np.inf
    start = (proba @ weights) / weights.sum()
    root = np.sqrt(items.unknown_weight)
    pseudo_items = (1 + _EVEN_ITEMS * root) / items.n_classes + _START_ITEMS * root * start
    while n_iter < max_iter and moved > tol:
        sums = sum(expected_counts(T, proba[:, rows], weights[rows]) for rows, _, T in items.blocks)
        counts, squares = np.ascontiguousarray(sums)
        raters = estimate_raters(counts, squares, smoothing)
        prior = proba @ weights + pseudo_items
        prior /= prior.sum()
        evidence, n_iter, moved = by_rating(raters.evidence), n_iter + 1, 0.0
        for rows, block, _ in items.blocks:
            new = items.keep_gold(class_probabilities(block, evidence, prior), rows)
            moved += (abs(new - proba[:, rows]) @ weights[rows]).sum()
            proba[:, rows] = new
        moved /= items.unknown_weight or 1
    return Crowd(raters, prior, items.correlation(proba, raters.confusion), n_iter), moved <= tol
