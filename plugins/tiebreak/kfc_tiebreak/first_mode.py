"""The plain vote, for those who have no other vote installed."""

from kfc_core import Array, BaseCombiner, encode_votes, lift_winners
from kfc_core.numerics import first_mode, vote_shares


class FirstModeCombiner(BaseCombiner):
    """The commonest label of the row; of several, the one seen first, as ``statistics.mode``.

    It predicts without a fit. None or NaN is an abstention.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels.
    n_features_in_ : int
        The number of members.

    See Also
    --------
    kfc_vote.MajorityVoteCombiner : The same vote, with a choice of tie rules.

    Examples
    --------
    >>> from kfc_tiebreak import FirstModeCombiner
    >>> FirstModeCombiner().predict([[3, 1, 1, 3], [1, 2, 2, 0]])
    array([3, 2])
    """

    reads = "labels"
    handles_absent = True

    def combine(self, P: Array) -> Array:
        codes, classes = encode_votes(P, self.fixed_classes)
        winners, _ = first_mode(codes, len(classes))
        return classes.take(winners)

    def _proba(self, P: Array) -> Array:
        codes, classes = encode_votes(P, self.classes_)
        winners, _ = first_mode(codes, len(classes))
        return lift_winners(vote_shares(codes, len(classes)), winners)
