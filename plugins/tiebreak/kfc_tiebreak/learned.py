"""Tie rules that learn from the truth."""

from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kfc_core import (
    Array,
    BaseTieBreaker,
    Rows,
    atomic_fit,
    check_predictions,
    check_sample_weight,
    check_target,
    classes_of,
    encode_votes,
)
from kfc_core.numerics import first_among, member_accuracy


class PriorTieBreaker(BaseTieBreaker):
    """``tie_break="prior"``: the tied label that was commonest in training; of equals, the first.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels of ``y``.
    class_prior_ : array of shape (classes,)
        Their weighted shares of the training rows.
    """

    @atomic_fit
    def fit(self, P: Rows, y: Rows = None, sample_weight: Rows = None) -> Self:
        truth, self.classes_ = encode_votes(check_target(y, len(P), labels=True))
        totals = np.bincount(truth, check_sample_weight(sample_weight, len(P)))
        self.class_prior_ = totals / totals.sum()
        return self

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        check_is_fitted(self)
        prior = dict(zip(self.classes_.tolist(), self.class_prior_, strict=True))
        merit = np.array([prior.get(label, 0) for label in classes.tolist()])
        return classes[first_among(tied, codes, merit[codes])]


class MostAccurateTieBreaker(BaseTieBreaker):
    """``tie_break="most_accurate"``: the tied label of the most accurate member that votes for one.

    Of equally accurate members, the first decides.

    Attributes
    ----------
    accuracy_ : array of shape (members,)
        Each member's share of right votes in training, with one right and one wrong vote added.
    """

    @atomic_fit
    def fit(self, P: Rows, y: Rows = None, sample_weight: Rows = None) -> Self:
        P = check_predictions(P, "labels")
        y = check_target(y, len(P), labels=True)
        codes, classes = encode_votes(P, classes_of(y, P))
        weights = check_sample_weight(sample_weight, len(P))
        self.accuracy_ = member_accuracy(codes, encode_votes(y, classes)[0], weights)
        return self

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        check_is_fitted(self)
        if codes.shape[1] != len(self.accuracy_):
            raise ValueError(f"Expected {len(self.accuracy_)} votes a row, got {codes.shape[1]}.")
        return classes[first_among(tied, codes, self.accuracy_)]
