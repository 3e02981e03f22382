"""The crowd model as a combiner, on a table with a column per voter."""

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from kfc_core import Array, ProbabilityCombiner, encode_votes
from kfc_core.numerics import distinct_patterns, row_blocks
from kfc_vote.crowd import by_rating, check_size, class_probabilities, fit_crowd


class DawidSkeneCombiner(ProbabilityCombiner):
    """Learns each voter's confusion matrix from the votes, and weighs the votes by it.

    ``fit`` needs no ``y``. Given one, it learns from the labels that are known, and None or NaN
    marks the others. None or NaN in the votes is an abstention, and a row without votes gets the
    prior. Without known labels it needs three voters or more, most of them better than chance.

    Parameters
    ----------
    smoothing : float, optional
        The pseudo-votes that shrink each voter's accuracy, preference among the labels and
        confusion matrix toward the crowd's. By default they are estimated from how much the voters
        differ.
    max_iter : int, default=1000
        The most rounds of expectation-maximisation.
    tol : float, optional
        Stop once a row's class probabilities move by less than this in a round, summed over the
        classes and averaged over the rows. By default 0.4 / √rows, and at least 0.0005.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels.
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
        check_size(n_voters, n_classes)
        codes, weights = encode_votes(P, self.classes_)[0], sample_weight
        gold = None if y is None else encode_votes(y, self.classes_)[0]
        if (n_classes + 1) ** n_voters < 2**63:  # rows with the same votes need one turn, not many
            keys = codes if gold is None else np.column_stack([codes, gold])
            example, pattern = distinct_patterns(keys)
            codes, weights = codes.take(example, axis=0), np.bincount(pattern, weights)
            gold = None if gold is None else gold[example]
        ratings = _as_ratings(codes, n_classes)
        crowd = fit_crowd(
            ratings, n_classes, gold, weights, self.smoothing, self.max_iter, self.tol
        )
        raters, self.prior_, self.correlation_, self.n_iter_ = crowd
        self.confusion_, self.accuracy_ = raters.confusion.transpose(2, 0, 1), raters.accuracy
        self._evidence_ = by_rating(raters.evidence)

    def _proba(self, P: Array) -> Array:
        codes, classes = encode_votes(P, self.classes_)
        proba = np.empty((len(codes), len(classes)))
        model = self._evidence_, self.prior_, self.correlation_
        for rows in row_blocks(len(codes), max(len(classes), codes.shape[1])):
            proba[rows] = class_probabilities(_as_ratings(codes[rows], len(classes)), *model).T
        return proba

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def _as_ratings(codes: Array, n_classes: int) -> sparse.csr_array:
    """Return the votes that were cast, with a column per (label, voter)."""
    n_rows, n_voters = codes.shape
    if codes.min() < 0:
        rows, voters = np.divmod(cast := np.flatnonzero(codes >= 0), n_voters)
        columns = codes.ravel()[cast] * np.int32(n_voters) + voters
        starts = np.append(0, np.bincount(rows, minlength=n_rows).cumsum())
    else:
        columns = np.multiply(codes, n_voters, dtype=np.int32, order="C")
        columns += np.arange(n_voters, dtype=np.int32)
        starts = np.arange(0, codes.size + 1, n_voters, dtype=np.min_scalar_type(-codes.size - 1))
    parts = np.ones(columns.size), columns.ravel(), starts
    return sparse.csr_array(parts, shape=(n_rows, n_classes * n_voters))
