"""Rules that choose once, for all rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kfc_core import Array, Rows
from kfc_core.numerics import SquaredLoss, greedy_weights, row_blocks
from kfc_selection.base import Selector
from kfc_selection.evidence import Evidence
from kfc_selection.metrics import OF_SQUARED_ERROR, Loss, Metric, metric

#: The most cells, rows × members × classes, that votes are expanded to for a general loss.
MOST_CELLS = 200_000_000
#: Losses this close, relative to their size, are equal.
_ROUNDING = 1e-10
_OWN_NAMES = ("squared_error", "absolute_error", "log_loss", "error_rate")


class _Overall(Selector):
    keeps_order = True
    weights_: Array

    @property
    def used_members(self) -> Array:
        """A mask of the members that an ensemble must run at predict."""
        return self.weights_ > 0

    def _evidence(self, P: Array, y: Array, sample_weight: Array | None) -> Evidence:
        classes = getattr(self, "classes_", None)
        return Evidence(self._filled(self._coded(P)), self._truth(y), classes, sample_weight)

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
    loss : str or callable, default="auto"
        ``"auto"`` is the squared error for regression, the log loss for probabilities, and the
        error rate for labels.
        The name of any scikit-learn scorer, such as ``"roc_auc"``, whose loss is
        minus its score and whose positive class is the second. Or ``"squared_error"`` (for
        classification, of the probabilities), ``"absolute_error"``, ``"log_loss"`` or
        ``"error_rate"``. Or a function ``loss(y_true, y_pred)``, which gets values or probabilities
        of shape (rows, classes), and ``sample_weight=`` if the fit has any.
    use : {"probabilities", "labels"}, default="probabilities"
        What the members of a classifier give.
    task : {"classification", "regression"}, optional
        By default that of the estimator, or else inferred from the data.

    Attributes
    ----------
    best_index_ : int
        The position of the chosen member.
    losses_ : array of shape (members,)
        Each member's loss. With labels, the four losses named above are all the error rate.
    weights_ : array of shape (members,)
        1 for the chosen member, and 0 for the others.

    See Also
    --------
    GreedySelectionCombiner : An average of several members, chosen by the same losses.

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
        members = np.arange(P.shape[1])
        if data.are_votes and self.loss in ("auto", *_OWN_NAMES):
            self.losses_ = np.einsum("n,nm->m", data.weights, self._misses(data.P, data.truth))
        else:
            auto = "squared_error" if data.classes is None else "log_loss"
            rule = metric(auto if self.loss == "auto" else self.loss, data)
            blocks = row_blocks(len(members), len(y) * max(1, data.n_classes))
            terms = (np.array(rule.terms(data.by_member(block)), order="C") for block in blocks)
            self.losses_ = np.concatenate(list(map(rule.losses, terms)))
        self.best_index_ = int(_least(self.losses_)[0])
        self.weights_ = (members == self.best_index_).astype(float)


class GreedySelectionCombiner(_Overall):
    """An average built by forward selection with replacement.

    Each step adds the member that lowers the held-out loss most, and the best step is kept.

    Parameters
    ----------
    loss : str or callable, default="squared_error"
        The name of any scikit-learn scorer, such as ``"roc_auc"``, whose loss is
        minus its score and whose positive class is the second. Or ``"squared_error"`` (for
        classification, of the probabilities), ``"absolute_error"``, ``"log_loss"`` or
        ``"error_rate"``. Or a function ``loss(y_true, y_pred)``, which gets values or probabilities
        of shape (rows, classes), and ``sample_weight=`` if the fit has any.
    n_steps : int, default=50
        The most members added, repeats included.
    sorted_start : bool, default=True
        Start from the average of the N best members, with N chosen by the loss. This overfits less
        than a start from nothing, and is never worse on the training rows than the plain average.
    use : {"probabilities", "labels"}, default="probabilities"
        What the members of a classifier give.
    task : {"classification", "regression"}, optional
        By default that of the estimator, or else inferred from the data.

    Attributes
    ----------
    weights_ : array of shape (members,)
        Each member's share of the picks.
    loss_ : float
        The loss of that average on the training rows.

    See Also
    --------
    BestMemberCombiner : The one best member.

    References
    ----------
    Caruana, Niculescu-Mizil, Crew and Ksikes (2004). Ensemble selection from libraries of models.
    International Conference on Machine Learning.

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
        data = self._evidence(P, y, sample_weight)
        by_gram = self.loss == "squared_error" or (
            data.classes is None and self.loss in OF_SQUARED_ERROR
        )
        if by_gram:  # one pass over the rows, in place of one for each step and member
            gram = data.error_gram()
            fresh: Callable[[], Any] = partial(SquaredLoss, gram.diagonal(), gram.__getitem__)
        else:
            if data.are_votes and (cells := data.P.size * data.n_classes) > MOST_CELLS:
                raise ValueError(
                    f"With labels and this loss, greedy_selection takes rows × members × classes "
                    f"up to {MOST_CELLS:,}, got {cells:,}. loss='squared_error' has no such limit."
                )
            rule = metric(self.loss, data)
            fresh = partial(_Averages, np.ascontiguousarray(rule.terms(data.by_member())), rule)
        singles = fresh().losses(1)
        tol = _ROUNDING * abs(singles.min())
        start, start_loss = _best_few(fresh(), singles) if self.sorted_start else ([], np.inf)
        path = greedy_weights(_Started(fresh(), start), self.n_steps, tol=tol)
        better = path.losses[-1] < start_loss - tol
        picks = [*start, *path.picks] if better else start
        loss: Any = path.losses[-1] if better else start_loss
        self.loss_ = float(
            OF_SQUARED_ERROR[str(self.loss)](loss, data.variance) if by_gram else loss
        )
        self.weights_ = np.bincount(picks, minlength=len(singles)) / len(picks)


class _Averages:
    """The loss of a growing average under any metric, for a block of candidates at a time."""

    def __init__(self, terms: Array, rule: Metric) -> None:
        self._terms, self._rule, self._total = terms, rule, np.zeros(terms.shape[1:])

    def losses(self, size: int, members: slice = slice(None)) -> Array:
        terms, parts = self._terms[members], []
        for block in row_blocks(len(terms), self._total.size, 2**16):
            averages = terms[block] + self._total
            averages *= 1 / size
            parts.append(self._rule.losses(averages))
        return np.concatenate(parts)

    def add(self, candidate: int) -> None:
        self._total += self._terms[candidate]


def _best_few(objective: Any, singles: Array) -> tuple[list[int], float]:
    """Return the best members, as many as give the best plain average, and its loss."""
    left, order, losses = singles.copy(), [], []
    for size in range(1, len(singles) + 1):
        order.append(member := int(_least(left)[0]))
        losses.append(objective.losses(size, slice(member, member + 1))[0])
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
