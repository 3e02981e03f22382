"""The model of Dawid and Skene (1979), fitted by expectation-maximisation."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from kfc_core import Array, ProbabilityCombiner, encode_votes
from kfc_core.numerics import distinct_patterns, row_blocks

#: The most cells, voters × classes², that the confusion matrices may have together.
MOST_CELLS = 50_000_000
#: No vote is taken as certain: one surprise must not rule a class out.
_DOUBT = 1e-6


class DawidSkeneCombiner(ProbabilityCombiner):
    """Learns each voter's confusion matrix from the votes alone, and weighs the votes by it.

    ``fit`` needs no ``y``, and takes only the names of the classes from one. None or NaN is a
    missing vote, and a row without votes gets the prior. The model takes the voters to err
    independently, and most of them to beat chance; it needs three voters or more to tell them
    apart.

    Parameters
    ----------
    smoothing : float
        Imagined votes per voter and true class, cast at that voter's overall accuracy. They steady
        the matrices of voters who saw few rows.
    max_iter : int
        The most rounds.
    tol : float
        Stop once the log-likelihood per row moves by less than this.

    Attributes
    ----------
    confusion_ : array of shape (voters, classes, classes)
        ``confusion_[j, k, v]`` is the chance that voter j says v when the truth is k.
    prior_ : array of shape (classes,)
    accuracy_ : array of shape (voters,)
        Each voter's estimated accuracy.
    n_iter_ : int

    Examples
    --------
    >>> from kfc_vote import DawidSkeneCombiner
    >>> votes = [["cat", "cat", "dog"], ["dog", "dog", None], ["cat", None, "cat"]]
    >>> DawidSkeneCombiner().fit(votes).predict(votes).tolist()
    ['cat', 'dog', 'cat']
    """

    reads = "labels"
    encodes_votes = True

    def __init__(self, smoothing: float = 10.0, max_iter: int = 1000, tol: float = 1e-5) -> None:
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, P: Array, y: Array | None, sample_weight: Array | None = None) -> None:
        n_voters, n_classes = P.shape[1], len(self.classes_)
        if n_voters * n_classes**2 > MOST_CELLS:
            raise ValueError(
                f"dawid_skene takes voters × classes² up to {MOST_CELLS:,}, got {n_voters:,} "
                f"voters and {n_classes:,} classes. Use majority_vote or weighted_vote."
            )
        blocks = _training_blocks(encode_votes(P, self.classes_)[0], n_classes, sample_weight)
        shape = n_voters, n_classes, n_classes
        identity = np.tile(np.eye(n_classes), (n_voters, 1))
        # To start, a row's vote shares are its class probabilities.
        counts, mass, _ = _expect(blocks, lambda votes: ((votes @ identity).T, 0.0))
        self._estimate(counts.reshape(shape).mT, mass)
        self.n_iter_, previous = 1, np.inf
        while self.n_iter_ < self.max_iter:
            beliefs = partial(_beliefs, evidence=self._evidence(), prior=self.prior_)
            counts, mass, likelihood = _expect(blocks, beliefs)
            self._estimate(counts.reshape(shape).mT, mass)
            self.n_iter_ += 1
            if abs(likelihood - previous) <= self.tol:
                return
            previous = likelihood
        warnings.warn(
            f"dawid_skene did not converge in {self.max_iter} rounds. Raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=2,
        )

    def _estimate(self, counts: Array, mass: Array) -> None:
        """Set the model from the expected counts of (voter, truth, vote), and of each class."""
        n_classes, extra = len(mass), self.smoothing
        right, cast = np.einsum("jkk->j", counts), counts.sum(axis=(1, 2))
        accuracy = (right + extra * right.sum() / cast.sum()) / (cast + extra)
        accuracy = accuracy.clip(_DOUBT, 1 - _DOUBT)[:, None, None]
        even = np.where(np.eye(n_classes), accuracy, (1 - accuracy) / max(n_classes - 1, 1))
        smoothed = counts + extra * even
        self.confusion_ = smoothed / smoothed.sum(axis=2, keepdims=True)
        self.prior_ = (mass + _DOUBT) / (mass + _DOUBT).sum()
        self.accuracy_ = np.einsum("jkk,k->j", self.confusion_, self.prior_)

    def _evidence(self) -> Array:
        """Return log P(vote | truth), with a row per (voter, vote) and a column per truth."""
        return np.log(self.confusion_.mT, order="C").reshape(-1, len(self.prior_))

    def _posteriors(self, codes: Array) -> Iterator[tuple[slice, Array]]:
        evidence, n_classes = self._evidence(), len(self.prior_)
        for rows in row_blocks(len(codes), max(n_classes, codes.shape[1])):
            belief, _ = _beliefs(_indicators(codes[rows], n_classes), evidence, self.prior_)
            yield rows, belief.T / np.einsum("nc->n", np.ascontiguousarray(belief.T))[:, None]

    def _proba(self, P: Array) -> Array:
        codes, classes = encode_votes(P, self.classes_)
        proba = np.empty((len(codes), len(classes)))
        for rows, posterior in self._posteriors(codes):
            proba[rows] = posterior
        return proba

    def combine(self, P: Array) -> Array:
        codes, classes = encode_votes(P, self.classes_)
        winners = [posterior.argmax(axis=1) for _, posterior in self._posteriors(codes)]
        return classes.take(np.concatenate(winners))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def _expect(
    blocks: list[tuple[sparse.csr_array, Array]], beliefs: Callable[..., tuple[Array, Any]]
) -> tuple[Array, Array, float]:
    """Return the expected counts of (voter and vote, truth) and truth, and the log-likelihood."""
    counts: Any = 0.0
    mass: Any = 0.0
    likelihood = 0.0
    for votes, weights in blocks:
        belief, shift = beliefs(votes)
        sums = belief.sum(axis=0)
        likelihood += weights @ (np.log(sums) + shift)
        belief *= weights / sums
        counts += votes.T @ belief.T
        mass += belief.sum(axis=1)
    return counts, mass, likelihood / mass.sum()


def _training_blocks(
    codes: Array, n_classes: int, sample_weight: Array | None
) -> list[tuple[sparse.csr_array, Array]]:
    """Return the rows that have votes and weight, as blocks of indicators with their weights."""
    n_voters = codes.shape[1]
    weights = np.ones(len(codes)) if sample_weight is None else sample_weight
    weights = weights / min(1.0, weights[weights > 0].mean())  # or smoothing outweighs the rows
    if (n_classes + 1) ** n_voters < 2**63:  # rows with the same votes need one turn, not many
        example, pattern = distinct_patterns(codes)
        codes, weights = codes.take(example, axis=0), np.bincount(pattern, weights)
    useful = (weights > 0) & (codes >= 0).any(axis=1)
    if not useful.any():
        raise ValueError("There is no vote to learn from: all are missing, or have no weight.")
    codes, weights = codes[useful], weights[useful]
    # Each block adds to all the counts, so it must be worth at least their size.
    cells = max(2**16, n_voters * n_classes**2)
    slices = list(row_blocks(len(codes), max(n_classes, n_voters // 8), cells))
    ones = np.ones(codes[slices[0]].size)
    return [(_indicators(codes[rows], n_classes, ones), weights[rows]) for rows in slices]


def _indicators(codes: Array, n_classes: int, ones: Array | None = None) -> sparse.csr_array:
    """Return a column per (voter, vote). Blocks that are kept share their ``ones``."""
    n_rows, n_voters = codes.shape
    columns = np.add(codes, n_classes * np.arange(n_voters), dtype=np.int32, order="C").ravel()
    starts = np.arange(0, codes.size + 1, n_voters, dtype=np.int32)
    if codes.min() < 0:
        cast = np.flatnonzero(codes >= 0)
        columns = columns[cast]
        np.cumsum(np.bincount(cast // n_voters, minlength=n_rows), out=starts[1:])
    data = np.ones(len(columns)) if ones is None else ones[: len(columns)]
    return sparse.csr_array((data, columns, starts), shape=(n_rows, n_voters * n_classes))


def _beliefs(votes: sparse.csr_array, evidence: Array, prior: Array) -> tuple[Array, Array]:
    """Return P(truth, votes) / exp(shift), of shape (classes, rows), and each row's shift."""
    logs = np.add((votes @ evidence).T, np.log(prior)[:, None], order="C")
    shift = logs.max(axis=0)
    logs -= shift
    np.maximum(logs, -700, out=logs)  # subnormal results are many times slower
    return np.exp(logs, out=logs), shift
