"""Rules that choose once, for all rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kfc_core import Array
from kfc_core.numerics import SquaredLoss, average_present, fill_absent, greedy_weights, row_blocks
from kfc_selection.base import Selector
from kfc_selection.held_out import HeldOut
from kfc_selection.metrics import OF_SQUARED_ERROR, Loss, Metric, metric

#: The most cells, rows × members × classes, that votes are expanded to for a general loss.
MOST_CELLS = 200_000_000
#: Losses this close, relative to their size, are equal.
_ROUNDING = 1e-10
#: The rows that it takes to trust the record of a member that is mostly absent.
_PRIOR_ROWS = 30
#: Of votes, all these rank the members as the error rate does.
_PLAIN_LOSSES = ("auto", "squared_error", "absolute_error", "log_loss", "error_rate")


class _Overall(Selector):
    keeps_order = True
    weights_: Array

    @property
    def used_members(self) -> Array:
        """A mask of the members that an ensemble must run at predict."""
        return self.weights_ > 0

    def _held_out(self, P: Array, y: Array, sample_weight: Array | None) -> HeldOut:
        classes = getattr(self, "classes_", None)
        return HeldOut(self._filled(self._coded(P)), self._truth(y), classes, sample_weight)

    def _presence(self, P: Array, sample_weight: Array | None) -> tuple[Array, Array] | None:
        """Return each member's share of the rows and the trust that it earns, if any is absent."""
        if self.reads == "labels" or not np.isnan(P.min()):
            return None
        present = ~np.isnan(P.reshape(*P.shape[:2], -1)[..., 0])
        shares = np.average(present, axis=0, weights=sample_weight)
        return shares, shares / (shares + (1 - shares) * _PRIOR_ROWS / len(P))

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
        error rate for labels. The other choices are those of `GreedySelectionCombiner`.
    use : {"probabilities", "labels"}, default="probabilities"
        What the members of a classifier give.
    task : {"classification", "regression"}, optional
        By default that of the estimator, or else inferred from the data.

    Attributes
    ----------
    best_index_ : int
        The position of the chosen member.
    losses_ : array of shape (members,)
        Each member's loss. With labels it is the error rate, unless ``loss`` is a scorer's name or
        a function. Of a member that was absent at times, it is estimated from its other rows.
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
        if presence := self._presence(P, sample_weight):
            # A member is judged by what it loses, on its own rows, to the mean of the regular ones.
            shares, trust = presence
            regular = shares**2 / (shares @ shares)
            (of_mean,) = self._losses(average_present(P, regular)[:, None], y, sample_weight)
            filled = self._losses(fill_absent(P, regular), y, sample_weight)
            excess = (filled - of_mean) / np.maximum(shares, _ROUNDING)
            estimates = of_mean + trust * excess + (1 - trust) * (regular @ excess)
            self.losses_ = np.where(shares > 0, estimates, np.inf)
        else:
            self.losses_ = self._losses(P, y, sample_weight)
        self.best_index_ = int(_least(self.losses_)[0])
        self.weights_ = (np.arange(P.shape[1]) == self.best_index_).astype(float)

    def _losses(self, P: Array, y: Array, sample_weight: Array | None) -> Array:
        data = self._held_out(P, y, sample_weight)
        if data.are_votes and self.loss in _PLAIN_LOSSES:
            return np.einsum("n,nm->m", data.weights, self._misses(data.P, data.truth))
        auto = "squared_error" if data.classes is None else "log_loss"
        scorer = metric(auto if self.loss == "auto" else self.loss, data)
        blocks = row_blocks(P.shape[1], len(y) * max(1, data.n_classes))
        terms = (np.array(scorer.terms(data.by_member(block)), order="C") for block in blocks)
        return np.concatenate(list(map(scorer.losses, terms)))


class GreedySelectionCombiner(_Overall):
    """An average built by forward selection with replacement.

    Each step adds the member that lowers the held-out loss most, and the best step is kept. This
    is the ensemble selection of Caruana, Niculescu-Mizil, Crew and Ksikes (2004).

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
        Each member's share of the picks. One that was absent from most rows passes some of it on.
    loss_ : float
        The loss of that average on the training rows.

    See Also
    --------
    BestMemberCombiner : The one best member.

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
        data = self._held_out(P, y, sample_weight)
        by_gram = self.loss == "squared_error" or (
            data.classes is None and self.loss in OF_SQUARED_ERROR
        )
        new_objective: Callable[[], Any]
        if by_gram:  # one pass over the rows, in place of one for each step and member
            gram = data.error_gram()
            new_objective = partial(SquaredLoss, gram.diagonal(), gram.__getitem__)
        else:
            if data.are_votes and (cells := data.P.size * data.n_classes) > MOST_CELLS:
                raise ValueError(
                    f"With labels and this loss, greedy_selection takes rows × members × classes "
                    f"up to {MOST_CELLS:,}, got {cells:,}. loss='squared_error' has no such limit."
                )
            scorer = metric(self.loss, data)
            terms = np.ascontiguousarray(scorer.terms(data.by_member()))
            new_objective = partial(_Averages, terms, scorer)

        member_losses = new_objective().losses(1)
        tol = _ROUNDING * abs(member_losses.min())
        picks: list[int] = []
        loss: Any = np.inf
        if self.sorted_start:
            picks, loss = _best_few(new_objective(), member_losses)
        path = greedy_weights(_Started(new_objective(), picks), self.n_steps, tol=tol)
        if path.losses[-1] < loss - tol:
            picks, loss = [*picks, *path.picks], path.losses[-1]
        if by_gram:
            loss = OF_SQUARED_ERROR[str(self.loss)](loss, data.variance)
        self.loss_ = float(loss)
        self.weights_ = np.bincount(picks, minlength=len(member_losses)) / len(picks)
        if presence := self._presence(P, sample_weight):
            # To pick a member that was hardly seen was to pick the mean that stood in for it.
            trusted = self.weights_ * presence[1]
            self.weights_ = trusted + (1 - trusted.sum()) * presence[1] / presence[1].sum()


class _Averages:
    """The loss of a growing average under any metric, for a block of candidates at a time."""

    def __init__(self, terms: Array, scorer: Metric) -> None:
        self._terms, self._scorer, self._total = terms, scorer, np.zeros(terms.shape[1:])

    def losses(self, size: int, members: slice = slice(None)) -> Array:
        terms, parts = self._terms[members], []
        for block in row_blocks(len(terms), self._total.size, 2**16):
            averages = terms[block] + self._total
            averages *= 1 / size
            parts.append(self._scorer.losses(averages))
        return np.concatenate(parts)

    def add(self, candidate: int) -> None:
        self._total += self._terms[candidate]


def _best_few(objective: Any, member_losses: Array) -> tuple[list[int], float]:
    """Return the best members, as many as give the best plain average, and its loss."""
    left, order, losses = member_losses.copy(), [], []
    for size in range(1, len(member_losses) + 1):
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
