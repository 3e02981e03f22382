"""Forward selection with replacement (Caruana et al., 2004), for any loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kfc_core.arrays import Array


class Objective(Protocol):
    """The loss of a growing average of candidates."""

    def losses(self, size: int) -> Array:
        """Return, per candidate, the loss if it joined as the average's ``size``-th term."""

    def add(self, candidate: int) -> None:
        """Let a candidate join."""


class SquaredLoss:
    """Squared error, from the Gram matrix of the candidates' errors.

    A step costs one pass over the candidates, and none over the rows.

    Parameters
    ----------
    diagonal : array of shape (candidates,)
        That matrix's diagonal.
    column : callable
        ``column(j)`` is its column j. It is asked for once, and only for a chosen candidate.
    """

    def __init__(self, diagonal: Array, column: Callable[[int], Array]) -> None:
        self._diagonal, self._column = diagonal, column
        self._columns: dict[int, Array] = {}
        self._cross = np.zeros(len(diagonal))
        self._norm = 0.0

    def losses(self, size: int, candidates: slice = slice(None)) -> Array:
        return (self._norm + 2 * self._cross[candidates] + self._diagonal[candidates]) / size**2

    def add(self, candidate: int) -> None:
        if candidate not in self._columns:
            self._columns[candidate] = self._column(candidate)
        self._norm += 2 * self._cross[candidate] + self._diagonal[candidate]
        self._cross += self._columns[candidate]


class AnyLoss:
    """Any loss of the candidates' average.

    Parameters
    ----------
    P : array of shape (rows, candidates, ...)
        The candidates' predictions.
    loss : callable
        Returns a number for an average of shape (rows, ...). Lower is better.
    """

    def __init__(self, P: Array, loss: Callable[[Array], float]) -> None:
        self._candidates, self._loss = np.ascontiguousarray(np.moveaxis(P, 1, 0)), loss
        self._total = np.zeros(self._candidates.shape[1:])

    def losses(self, size: int) -> Array:
        averages = ((self._total + candidate) / size for candidate in self._candidates)
        return np.array([self._loss(average) for average in averages])

    def add(self, candidate: int) -> None:
        self._total += self._candidates[candidate]


@dataclass(frozen=True)
class GreedyPath:
    """The steps of a greedy selection, up to the one with the least loss.

    Attributes
    ----------
    picks, losses : array of shape (steps,)
        Each step's candidate, and the loss after it.
    weights : array of shape (candidates,)
        Each candidate's share of the picks.
    """

    picks: Array
    losses: Array
    weights: Array


def greedy_weights(
    objective: Objective, n_steps: int, max_distinct: int | None = None, tol: float = 1e-12
) -> GreedyPath:
    """Add the best candidate ``n_steps`` times, repeats allowed, and keep the best prefix.

    Once ``max_distinct`` candidates are in, only they compete. Among losses within ``tol`` the
    earliest candidate wins, and so does the earliest step. A loss of NaN counts as infinite.
    """
    if n_steps < 1 or (max_distinct is not None and max_distinct < 1):
        raise ValueError(f"n_steps and max_distinct must be 1 or more: {n_steps}, {max_distinct}.")
    picks: list[int] = []
    members: set[int] = set()
    path: list[float] = []
    kept = 1
    for size in range(1, n_steps + 1):
        if picks:
            objective.add(picks[-1])
        losses = objective.losses(size)
        allowed = sorted(members) if len(members) == max_distinct else None
        open_losses = np.fmin(losses if allowed is None else losses[allowed], np.inf)
        best = int((open_losses <= open_losses.min() + tol).argmax())
        picks.append(best if allowed is None else allowed[best])
        members.add(picks[-1])
        path.append(float(open_losses[best]))
        if path[-1] < path[kept - 1] - tol:
            kept = size
    weights = np.bincount(picks[:kept], minlength=len(losses)) / kept
    return GreedyPath(np.array(picks[:kept]), np.array(path[:kept]), weights)
