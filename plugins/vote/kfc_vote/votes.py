"""Votes on labels, with a tie rule."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from kfc_core import (
    Array,
    BaseCombiner,
    BaseTieBreaker,
    Rows,
    as_labels,
    call_with,
    check_member_weights,
    encode_votes,
    lift_winners,
)
from kfc_core.numerics import (
    first_mode,
    leaders,
    member_accuracy,
    require_votes,
    row_blocks,
    vote_shares,
)
from kfc_vote.ties import make_rule, possible_answers, settle


class _Vote(BaseCombiner):
    """A subclass finds the winners and the tied rows; the tie rule, if any, settles those."""

    reads = "labels"
    handles_absent = True
    tie_break: str | BaseTieBreaker | None
    tie_break_params: Mapping[str, Any] | None
    random_state: Any

    @property
    def requires_fit(self) -> bool:
        rule = self._rule()
        return rule is not None and rule.requires_fit

    @abstractmethod
    def _count(self, codes: Array, n_classes: int) -> tuple[Array, Array]:
        """Return each row's winning class index, and whether it is tied."""

    def _weights(self, n_members: int) -> Array | None:
        return None

    def _fit(self, P: Array, y: Array | None, sample_weight: Array | None = None) -> None:
        self.tie_break_ = rule = self._rule()
        if rule is not None:
            votes = as_labels(P)
            call_with(rule.fit, votes, y, sample_weight=sample_weight, classes=self.classes_)
            self.extra_labels_ = tuple(rule.extra_labels)

    def combine(self, P: Array) -> Array:
        codes, classes = encode_votes(P, self.fixed_classes)
        winners, labels = self._decide(codes, classes)
        return labels.take(winners)

    def _proba(self, P: Array) -> Array:
        codes, classes = encode_votes(P, self.classes_)
        winners, _ = self._decide(codes, classes)
        shares = vote_shares(codes, len(classes), self._weights(codes.shape[1]))
        return lift_winners(shares, np.where(winners < len(classes), winners, -1))

    def _rule(self) -> BaseTieBreaker | None:
        if "tie_break_" in vars(self):
            return self.tie_break_
        return make_rule(self.tie_break, self.tie_break_params, self.random_state)

    def _decide(self, codes: Array, classes: Array) -> tuple[Array, Array]:
        """Return each row's index into labels, and those: the classes, then the rule's own."""
        winners, tied = self._count(codes, len(classes))
        if (rule := self._rule()) is None:
            return winners, classes
        if "tie_break_" not in vars(self):  # a rule that learns nothing still checks its settings
            rule.fit(classes[None], None)
        labels = possible_answers(rule, classes)
        winners, open_rows = winners.astype(np.intp), np.flatnonzero(tied)
        weights = self._weights(codes.shape[1])
        for block in row_blocks(len(open_rows), max(len(classes), 8 * codes.shape[1]), 2**20):
            rows = open_rows[block]
            votes = codes.take(rows, axis=0)
            marks = leaders(votes, len(classes), weights)
            winners[rows] = settle(rule, marks, votes, classes, rows)
        return winners, labels


class MajorityVoteCombiner(_Vote):
    """The label with the most votes. It predicts without a fit, unless its tie rule learns.

    None or NaN is an abstention. After a fit, ``predict_proba`` gives the shares of the votes cast.
    Only a fit with ``y`` or ``classes`` restricts the labels that ``predict`` takes.

    Parameters
    ----------
    tie_break : str or BaseTieBreaker, optional
        An installed tie rule, or an instance. By default the label seen first in the row wins.
    tie_break_params : dict, optional
        The tie rule's parameters.
    random_state : int, optional
        Passed to a tie rule that takes it.

    Attributes
    ----------
    tie_break_ : BaseTieBreaker or None
        The fitted tie rule.

    See Also
    --------
    WeightedVoteCombiner : Gives the better members more say.
    aggregate_labels : Takes a table with a row per rating.

    Examples
    --------
    >>> from kfc_vote import MajorityVoteCombiner
    >>> MajorityVoteCombiner().predict([["ash", "oak", "oak"], ["oak", None, "ash"]]).tolist()
    ['oak', 'oak']
    """

    def __init__(
        self,
        tie_break: str | BaseTieBreaker | None = None,
        tie_break_params: Mapping[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.tie_break = tie_break
        self.tie_break_params = tie_break_params
        self.random_state = random_state

    def _count(self, codes: Array, n_classes: int) -> tuple[Array, Array]:
        return first_mode(codes, n_classes)


class WeightedVoteCombiner(_Vote):
    """A vote with given weights, or with weights learned from the members' accuracy.

    Parameters
    ----------
    weights : array-like of shape (members,), optional
        Non-negative weights. With them no fit is needed; without, they are learned.
    weighting : {"log_odds", "accuracy"}, default="log_odds"
        A member with accuracy p on C classes weighs log((C - 1)·p / (1 - p)), which is best for
        independent errors and all but silences a member at chance; or it weighs p.
    tie_break : str or BaseTieBreaker, optional
        An installed tie rule, or an instance. By default the first class wins.
    tie_break_params : dict, optional
        The tie rule's parameters.
    random_state : int, optional
        Passed to a tie rule that takes it.

    Attributes
    ----------
    weights_ : array of shape (members,)
        The weights, which sum to 1.
    tie_break_ : BaseTieBreaker or None
        The fitted tie rule.

    See Also
    --------
    MajorityVoteCombiner : Counts all members alike.
    DawidSkeneCombiner : Learns how the members err, even without the truth.

    Examples
    --------
    >>> from kfc_vote import WeightedVoteCombiner
    >>> WeightedVoteCombiner(weights=[3, 1, 1]).predict([["ash", "oak", "oak"]]).tolist()
    ['ash']
    """

    def __init__(
        self,
        weights: Rows = None,
        weighting: str = "log_odds",
        tie_break: str | BaseTieBreaker | None = None,
        tie_break_params: Mapping[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.weights = weights
        self.weighting = weighting
        self.tie_break = tie_break
        self.tie_break_params = tie_break_params
        self.random_state = random_state

    @property
    def requires_fit(self) -> bool:
        return self.weights is None or super().requires_fit

    def _fit(self, P: Array, y: Array | None, sample_weight: Array | None = None) -> None:
        super()._fit(P, y, sample_weight)
        weights = self.weights
        if weights is None:
            codes, truth = (encode_votes(labels, self.classes_)[0] for labels in (P, y))
            weights = member_accuracy(codes, truth, sample_weight)
            if self.weighting == "log_odds":
                odds = max(len(self.classes_) - 1, 1) * weights / np.maximum(1 - weights, 1e-16)
                # The floor lets poor members decide a row on which the good ones abstain.
                weights = np.maximum(np.log(odds), 1e-6 * weights)
        self.weights_ = check_member_weights(weights, P.shape[1])

    def _weights(self, n_members: int) -> Array:
        if self.weights is None or hasattr(self, "weights_"):
            return self.weights_
        return check_member_weights(self.weights, n_members)

    def _count(self, codes: Array, n_classes: int) -> tuple[Array, Array]:
        weights = self._weights(codes.shape[1])
        winners = np.empty(len(codes), dtype=np.intp)
        n_best = np.empty(len(codes), dtype=np.min_scalar_type(n_classes))
        for rows in row_blocks(len(codes), n_classes, 2**20):
            marks = leaders(codes[rows], max(n_classes, 1), weights)
            winners[rows] = marks.argmax(axis=1)
            n_best[rows] = np.einsum("nc->n", marks.view(np.uint8), dtype=n_best.dtype)
        require_votes(n_best > 0)
        return winners, n_best > 1
