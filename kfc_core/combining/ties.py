"""The base class of tie rules, and how a rule's choice shows in the probabilities."""

from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator
from kfc_core.data.labels import as_labels, classes_of, encode_votes


class BaseTieBreaker(Estimator):
    """Chooses among the labels that share the most votes.

    Write ``choose``, for one row, or for speed ``choose_all``; each follows from the other. To
    learn, write ``fit``, which may also take ``sample_weight`` and ``classes``. ``choose_all`` may
    also take ``rows``, the tied rows' positions in the batch.

    Attributes
    ----------
    requires_fit : bool
        Whether the rule learns. Unless a subclass sets it, whether it defines ``fit``. A rule that
        sets it to False may still check its settings in ``fit``, where ``y`` can then be None.
    extra_labels : tuple
        Labels beside the classes that the rule may return.

    See Also
    --------
    lift_winners : Makes the argmax of tied probabilities agree with the rule's choice.

    Examples
    --------
    >>> from kfc_core import BaseTieBreaker
    >>> class Shortest(BaseTieBreaker):
    ...     def choose(self, tied, votes):
    ...         return min(tied, key=len)
    >>> Shortest().choose(["maple", "oak"], ["maple", "oak", None])
    'oak'
    """

    @property
    def requires_fit(self) -> bool:
        return type(self).fit is not BaseTieBreaker.fit

    @property
    def extra_labels(self) -> tuple[Any, ...]:
        return ()

    def fit(self, P: Rows, y: Rows = None) -> Self:
        """Learn from the members' labels, of shape (rows, members), and the truth."""
        return self

    def choose(self, tied: Rows, votes: Rows) -> Any:
        """Return the winning label of one row.

        Parameters
        ----------
        tied : array of shape (labels,)
            The labels that share the most votes, sorted.
        votes : array of shape (members,)
            The row's votes; None where a member abstains.
        """
        if type(self).choose_all is BaseTieBreaker.choose_all:
            raise NotImplementedError(f"{type(self).__name__} must define choose or choose_all.")
        tied, votes = as_labels(tied), as_labels(votes)
        classes = classes_of(tied, votes)
        mask = np.isin(np.arange(len(classes)), encode_votes(tied, classes)[0])
        return self.choose_all(mask[None], encode_votes(votes, classes)[0][None], classes)[0]

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        """Return the winning label of each tied row, of shape (rows,).

        Parameters
        ----------
        tied : boolean array of shape (rows, classes)
            Which classes share the most votes.
        codes : integer array of shape (rows, members)
            Each vote's index in ``classes``, or -1 where a member abstains.
        classes : array of shape (classes,)
            The sorted labels.
        """
        votes = classes[codes]
        if (codes < 0).any():
            votes = np.where(codes < 0, None, votes.astype(object))  # type: ignore[call-overload]
        rows = zip(tied, votes, strict=True)
        return as_labels([self.choose(classes[mask], row) for mask, row in rows])


def lift_winners(proba: Array, winners: Array) -> Array:
    """Raise each row's winner just above those tied with it, in place, so that argmax finds it.

    ``proba`` has shape (rows, classes). ``winners`` holds a class index per row, or -1 to leave
    the row tied.
    """
    rows = np.flatnonzero((proba.argmax(axis=1) != winners) & (winners >= 0))
    proba[rows, winners[rows]] = np.nextafter(proba[rows].max(axis=1), np.inf)
    return proba
