"""Tie rules that learn nothing."""

import copy
import numbers
from typing import Any, Self

import numpy as np
from pandas.util import hash_array
from sklearn.utils import check_random_state

from kfc_core import Array, BaseTieBreaker, Rows, as_labels, encode_votes
from kfc_core.numerics import first_among


class LastTieBreaker(BaseTieBreaker):
    """``tie_break="last"``: the tied label of the last member that votes for one."""

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        return classes[first_among(tied, codes[:, ::-1])]


class LowestTieBreaker(BaseTieBreaker):
    """``tie_break="lowest"``: the tied label that sorts first, as in scikit-learn's hard vote."""

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        return classes[tied.argmax(axis=1)]


class PriorityTieBreaker(BaseTieBreaker):
    """``tie_break="priority"``: the tied label that comes first in your order of the classes.

    Parameters
    ----------
    order : array-like
        Labels, the preferred first. Classes left out come last, and among them the one seen first
        in the row wins. An order that both leaves a class out and has an unknown label is taken to
        be misspelt, and refused at fit.
    """

    requires_fit = False

    def __init__(self, order: Rows = None) -> None:
        self.order = order

    def _labels(self) -> list[Any]:
        order: Rows = [] if self.order is None else as_labels(self.order)
        if np.ndim(order) != 1 or not len(order) or len(set(order)) < len(order):
            raise ValueError(
                "The tie rule 'priority' needs a list of distinct labels, the preferred first: "
                f"tie_break_params={{'order': [...]}}. Got order={self.order!r}."
            )
        return np.asarray(order).tolist()

    def fit(self, P: Rows, y: Rows = None, classes: Array | None = None) -> Self:
        """Check the order, and its spelling where all the classes are known."""
        order, known = self._labels(), [] if classes is None else classes.tolist()
        unknown = [label for label in order if label not in known]
        if unknown and (unlisted := [label for label in known if label not in order]):
            raise ValueError(
                f"The order of the tie rule 'priority' has the unknown label {unknown[0]!r}, and "
                f"lacks {unlisted[:10]}. Correct the spelling, or list every class."
            )
        return self

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        ranks = {label: rank for rank, label in enumerate(reversed(self._labels()), start=1)}
        merit = np.array([ranks.get(label, 0) for label in classes.tolist()])
        return classes[first_among(tied, codes, merit[codes])]


class RandomTieBreaker(BaseTieBreaker):
    """``tie_break="random"``: a tied label drawn from the seed and the row's own votes.

    So a row's answer depends neither on its batch nor on the classes' names, only on their order.
    Rows with the same pattern of votes, such as (a, b) and (b, c), get the same draw.

    Parameters
    ----------
    random_state : int or RandomState, optional
        The seed of the draws. None counts as 0.
    """

    def __init__(self, random_state: Any = None) -> None:
        self.random_state = random_state

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        generator = check_random_state(copy.deepcopy(self.random_state) or 0)
        salts = generator.randint(2**63, size=codes.shape[1], dtype=np.uint64) * 2 + 1
        # Hash each vote's rank within its row: before a fit the codes depend on the batch.
        order = np.argsort(codes, axis=1, kind="stable")
        rises = np.diff(np.take_along_axis(codes, order, axis=1), axis=1, prepend=-1) > 0
        ranks = np.empty(codes.shape, dtype=np.uint64)
        np.put_along_axis(ranks, order, np.cumsum(rises, axis=1), axis=1)
        draws = hash_array((hash_array(ranks @ salts)[:, None] ^ ranks).ravel())
        return classes[first_among(tied, codes, draws.reshape(codes.shape))]


class AbstainTieBreaker(BaseTieBreaker):
    """``tie_break="abstain"``: a label of your choice. The vote shares stay tied.

    Parameters
    ----------
    label : label
        Of the classes' dtype: text for text, a whole number for integers.
    """

    requires_fit = False

    def __init__(self, label: Any = None) -> None:
        self.label = label

    @property
    def extra_labels(self) -> tuple[Any, ...]:
        return (self.label,)

    def fit(self, P: Rows, y: Rows = None, classes: Array | None = None) -> Self:
        """Check the label against the classes, or else against the votes."""
        self._check(encode_votes(P)[1] if classes is None else classes)
        return self

    def _check(self, classes: Array) -> None:
        if not _fits(self.label, classes):
            raise ValueError(
                "The tie rule 'abstain' needs a label of the same dtype as the classes "
                f"{classes[:10].tolist()} ({classes.dtype}): tie_break_params={{'label': ...}}. "
                f"Got label={self.label!r}."
            )

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        self._check(classes)
        return np.full(len(tied), self.label, None if classes.dtype.kind in "US" else classes.dtype)


def _fits(label: Any, classes: Array) -> bool:
    """Whether the label can stand in an array beside the classes, unchanged."""
    if classes.dtype.kind not in "biuf":
        return isinstance(label, type(np.asarray(classes[0]).item()) | type(classes[0]))
    if not isinstance(label, numbers.Real | np.bool_):
        return False
    with np.errstate(invalid="ignore"):
        return bool(np.asarray(label).astype(classes.dtype).item() == label)


class RaiseTieBreaker(BaseTieBreaker):
    """``tie_break="raise"``: a ValueError that names the first tied row."""

    def choose_all(
        self, tied: Array, codes: Array, classes: Array, rows: Array | None = None
    ) -> Array:
        where = "" if rows is None else f" in row {rows[0]}"
        raise ValueError(
            f"The vote{where} is tied between {classes[tied[0]].tolist()}, and the tie rule is "
            "'raise'."
        )
