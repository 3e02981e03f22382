"""The crowd model as a combiner, on a table with a column per voter."""

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from kfc_core import Array, ProbabilityCombiner, encode_votes
from kfc_core.numerics import distinct_patterns, row_blocks
from kfc_vote import crowd
from kfc_vote.raters import accuracies


class DawidSkeneCombiner(ProbabilityCombiner):
    """Learns each voter's confusion matrix from the votes, and weighs the votes by it.

    ``fit`` needs no ``y``. Given one, it learns from the labels that are known, and None or NaN
    marks the others. None or NaN in the votes is an abstention. Without known labels it needs
    three voters or more, most of them better than chance.

    Parameters
    ----------
    smoothing : float, optional
        The pseudo-votes that shrink each row of a voter's confusion matrix toward the crowd's. By
        default they grow with the classes, the voter's votes, and how alike the voters are.
    max_iter : int, default=1000
        The most rounds of expectation-maximisation.
    tol : float, optional
        Stop once a row's class probabilities move by less than this in a round, summed over the
        classes and averaged over the rows. By default 0.01.

    Attributes
    ----------
    confusion_ : array of shape (voters, classes, classes)
        ``confusion_[j, k, v]`` is the probability that a vote of voter j is v when the truth is k.
    accuracy_ : array of shape (voters,)
        The estimated share of each voter's votes that are right.
    prior_ : array of shape (classes,)
        The estimated class shares.
    correlation_ : float
        How much the votes on one row are right or wrong together. It tempers the probabilities.
    n_iter_ : int
        The number of rounds that were run.

    See Also
    --------
    aggregate_labels : The same model, on a table with a row per rating.
    WeightedVoteCombiner : One weight per voter, learned from the truth.

    References
    ----------
    A. P. Dawid and A. M. Skene (1979). Maximum likelihood estimation of observer error-rates using
    the EM algorithm. Applied Statistics 28(1), 20-28.

    Examples
    --------
    >>> from kfc_vote import DawidSkeneCombiner
    >>> votes = [["cat", "cat", "dog"], ["dog", "dog", None], ["cat", None, "cat"]]
    >>> DawidSkeneCombiner().fit(votes, [None, "dog", None]).predict(votes).tolist()
    ['cat', 'dog', 'cat']
    """

    reads = "labels"
    handles_absent = True

    def __init__(
        self, smoothing: float | None = None, max_iter: int = 1000, tol: float | None = None
    ) -> None:
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, P: Array, y: Array | None, sample_weight: Array | None = None) -> None:
        n_voters, n_classes = P.shape[1], len(self.classes_)
        crowd.check_size(n_voters, n_classes)
        codes = encode_votes(P, self.classes_)[0]
        gold = np.full(len(codes), -1, np.int8) if y is None else encode_votes(y, self.classes_)[0]
        # Rows with the same votes are fitted once, with their summed weight.
        example, pattern = distinct_patterns(np.column_stack([codes, gold]))
        ratings, gold = _as_ratings(codes[example], n_classes), gold[example]
        weights = np.bincount(pattern, sample_weight)
        votes = crowd.label_counts(ratings, n_classes)
        model, confusion, self.n_iter_ = crowd.fit_crowd(
            ratings, votes, gold, weights, self.smoothing, self.max_iter, self.tol
        )
        self._evidence_, self._mixes_, self.prior_, self.correlation_, self._overrules_ = model
        self.confusion_ = confusion.transpose(2, 0, 1)
        truth = crowd.keep_gold(crowd.class_probabilities(ratings, model), gold)
        truth *= (weights * crowd.verifiable(votes, gold))[:, None]
        self.accuracy_, _ = accuracies(crowd.expected_counts(ratings, truth))

    def _proba(self, P: Array) -> Array:
        codes, classes = encode_votes(P, self.classes_)
        proba = np.empty((len(codes), len(classes)))
        model = crowd.Crowd(
            self._evidence_, self._mixes_, self.prior_, self.correlation_, self._overrules_
        )
        for rows in row_blocks(len(codes), max(len(classes), codes.shape[1])):
            proba[rows] = crowd.class_probabilities(_as_ratings(codes[rows], len(classes)), model)
        return proba

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def _as_ratings(codes: Array, n_classes: int) -> sparse.csr_array:
    """Return the votes that were cast, with a column per (label, voter)."""
    n_rows, n_voters = codes.shape
    columns = np.multiply(codes, n_voters, dtype=np.int32, order="C")
    columns += np.arange(n_voters, dtype=np.int32)
    cast = codes >= 0
    starts = np.append(0, np.einsum("nm->n", cast, dtype=np.intp).cumsum())
    parts = np.ones(starts[-1]), columns.compress(cast.ravel()), starts
    return sparse.csr_array(parts, shape=(n_rows, n_classes * n_voters))
