"""Rules that choose once, for all rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kfc_core import Array, Rows
from kfc_core.numerics import AnyLoss, SquaredLoss, greedy_weights
from kfc_selection.base import Selector
from kfc_selection.losses import Evidence, Loss

#: The most cells, rows × members × classes, that votes are expanded to for a general loss.
MOST_CELLS = 200_000_000
#: Losses this close, relative to their size, are equal.
_ROUNDING = 1e-10


class _Overall(Selector):
    weights_: Array

    def _evidence(self, P: Array, y: Array, sample_weight: Array | None) -> Evidence:
        classes = getattr(self, "classes_", None)
        return Evidence(self._coded(P), self._truth(y), classes, sample_weight)

    def _weights(self, P: Array, inputs: Rows) -> Array:
        return self.weights_

    def combine(self, P: Array) -> Array:
        return self._answers(P)

    def _proba(self, P: Array) -> Array:
        return self._shares(P)


def _least(losses: Array) -> Array:
    """Return the positions of the least loss, rounding apart."""
    return np.flatnonzero(losses <= losses.min() + _ROUNDING * abs(losses.min()))


class BestMemberCombiner(_Overall):
    """The one member with the least held-out loss. Where it abstains, the others vote.

    Parameters
    ----------
    loss : str or callable
        ``"auto"`` is the squared error for values, and for classes the error rate, with the squared
        error of the probabilities deciding between equals. Also ``"squared_error"``,
        ``"absolute_error"``, ``"log_loss"``, ``"error_rate"``, or ``loss(y_true, y_pred)``, which
        gets values or (rows, classes) probabilities, and ``sample_weight=`` if the fit has any.
    use : {"probabilities", "labels"}
        What a classifier's members give.
    task : {"classification", "regression"}, optional

    Attributes
    ----------
    best_index_ : int
    losses_ : array of shape (members,)
        With labels, any named loss is the error rate.
    weights_ : array of shape (members,)

    Examples
    --------
    >>> from kfc_selection import BestMemberCombiner
    >>> BestMemberCombiner().fit([[0.0, 1.4], [5.0, 2.6]], [1.5, 2.5]).predict([[7.0, 3.0]])
    array([3.])
    """

    def __init__(
        self, loss: Loss = "auto", use: str = "probabilities", task: str | None = None
    ) -> None:
        self.loss = loss
        self.use = use
        self.task = task

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        data = self._evidence(P, y, sample_weight)
        loss = "squared_error" if self.loss == "auto" else self.loss
        members = np.arange(P.shape[1])
        if self.reads != "values" and (
            self.loss == "auto" or (data.are_votes and not callable(loss))
        ):
            self.losses_ = np.einsum("n,nm->m", data.weights, self._misses(data.P, data.truth))
            best = _least(self.losses_)
            if len(best) > 1 and not data.are_votes:
                best = best[_least(data.single_losses(loss, best))]
        else:
            self.losses_ = data.single_losses(loss, members)
            best = _least(self.losses_)
        self.best_index_ = int(best[0])
        self.weights_ = (members == best[0]).astype(float)


class GreedySelectionCombiner(_Overall):
    """An average built by forward selection with replacement (Caruana et al., 2004).

    Each step adds the member that lowers the held-out loss most, and the best step is kept.

    Parameters
    ----------
    loss : str or callable
        ``"squared_error"`` (for classes, of the probabilities), ``"absolute_error"``,
        ``"log_loss"``, ``"error_rate"``, or ``loss(y_true, y_pred)``, which gets values or
        (rows, classes) probabilities, and ``sample_weight=`` if the fit has any. The squared error
        needs one pass over the rows; the others one per step and member.
    n_steps : int
        The most members added, repeats included.
    sorted_start : bool
        Start from the average of the N best members, with N chosen by the loss. This overfits less
        than a start from nothing, and is never worse on the training rows than the plain average.
    use : {"probabilities", "labels"}
        What a classifier's members give.
    task : {"classification", "regression"}, optional

    Attributes
    ----------
    weights_ : array of shape (members,)
        Each member's share of the picks.
    loss_ : float
        The loss of that average on the training rows.

    Examples
    --------
    >>> from kfc_selection import GreedySelectionCombiner
    >>> P = [[1.0, 2.0, 9.0], [3.0, 2.0, 0.0]]
    >>> GreedySelectionCombiner().fit(P, [1.5, 2.5]).weights_
    array([0.5, 0.5, 0. ])
    """

    def __init__(
        self,
        loss: Loss = "squared_error",
        n_steps: int = 50,
        sorted_start: bool = True,
        use: str = "probabilities",
        task: str | None = None,
    ) -> None:
        self.loss = loss
        self.n_steps = n_steps
        self.sorted_start = sorted_start
        self.use = use
        self.task = task

    def _fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        fresh = self._objectives(self._evidence(P, y, sample_weight))
        singles = fresh().losses(1)
        tol = _ROUNDING * abs(singles.min())
        start, start_loss = _best_few(fresh(), singles) if self.sorted_start else ([], np.inf)
        path = greedy_weights(_Started(fresh(), start), self.n_steps, tol=tol)
        better = path.losses[-1] < start_loss - tol
        picks = [*start, *path.picks] if better else start
        self.loss_ = float(path.losses[-1] if better else start_loss)
        self.weights_ = np.bincount(picks, minlength=len(singles)) / len(picks)

    def _objectives(self, data: Evidence) -> Callable[[], Any]:
        """Return a maker of empty averages."""
        if self.loss == "squared_error":
            gram = data.error_gram()
            return partial(SquaredLoss, gram.diagonal(), gram.__getitem__)
        if data.are_votes and (cells := data.P.size * len(self.classes_)) > MOST_CELLS:
            raise ValueError(
                f"With labels and this loss, greedy_selection takes rows × members × classes up "
                f"to {MOST_CELLS:,}, got {cells:,}. loss='squared_error' has no such limit."
            )
        return partial(AnyLoss, data.expanded(), data.scorer(self.loss))


def _best_few(objective: Any, singles: Array) -> tuple[list[int], float]:
    """Return the best members, as many as give the best plain average, and its loss."""
    left, order, losses = singles.copy(), [], []
    for size in range(1, len(singles) + 1):
        order.append(member := int(_least(left)[0]))
        losses.append(objective.losses(size)[member])
        objective.add(member)
        left[member] = np.inf
    last = _least(np.array(losses))[0]
    return order[: last + 1], losses[last]


class _Started:
    """An objective whose average already holds some members."""

    def __init__(self, objective: Any, members: list[int]) -> None:
        self._objective, self._size = objective, len(members)
        for member in members:
            objective.add(member)

    def losses(self, size: int) -> Array:
        return self._objective.losses(self._size + size)

    def add(self, candidate: int) -> None:
        self._objective.add(candidate)
