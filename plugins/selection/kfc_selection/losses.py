"""The loss of an average of members on the training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kfc_core import Array
from kfc_core.numerics import row_blocks

Loss = str | Callable[..., float]


@dataclass(frozen=True)
class Evidence:
    """Held-out predictions and the truth.

    ``P`` holds values, class indices or probabilities. ``classes`` is None for values; otherwise
    ``truth`` holds class indices. A vote counts as a one-hot row, and a missing one as uniform.
    """

    P: Array
    truth: Array
    classes: Array | None
    sample_weight: Array | None

    @property
    def are_votes(self) -> bool:
        return self.classes is not None and self.P.ndim == 2

    @property
    def weights(self) -> Array:
        """The rows' weights, summing to 1."""
        weights = np.ones(len(self.P)) if self.sample_weight is None else self.sample_weight
        return weights / weights.sum()

    def expanded(self, members: Any = slice(None)) -> Array:
        """Return some members' values or probabilities."""
        P = self.P[:, members]
        return self._one_hot(P) if self.are_votes else P

    def _one_hot(self, codes: Array) -> Array:
        assert self.classes is not None
        flags = codes[..., None] == np.arange(len(self.classes))
        return np.where(codes[..., None] < 0, 1 / len(self.classes), flags)

    def scorer(self, loss: Loss) -> Callable[[Array], float]:
        """Return the function from an average, (rows,) or (rows, classes), to its loss."""
        if callable(loss):
            return self._users(loss)
        weights, truth = self.weights, self.truth
        if loss in ("squared_error", "absolute_error"):
            target = truth if self.classes is None else self._one_hot(truth)
            size = np.square if loss == "squared_error" else np.abs
            return lambda average: float((weights @ size(average - target)).sum())
        if self.classes is None:
            raise ValueError(
                f"loss={loss!r} is for classification. For regression use 'squared_error', "
                "'absolute_error' or a function."
            )
        if loss == "error_rate":
            return lambda average: float(weights @ (average.argmax(axis=1) != truth))
        cells = np.arange(len(truth)), truth
        return lambda average: float(-weights @ np.log(np.maximum(average[cells], 1e-15)))

    def single_losses(self, loss: Loss, members: Array) -> Array:
        """Return the loss of each of these members alone."""
        score = self.scorer(loss)
        return np.array([score(self.expanded(member)) for member in members])

    def _users(self, loss: Callable[..., float]) -> Callable[[Array], float]:
        y = self.truth if self.classes is None else self.classes[self.truth]
        extra = {} if self.sample_weight is None else {"sample_weight": self.sample_weight}

        def score(average: Array) -> float:
            if not np.isfinite(value := float(loss(y, average, **extra))):
                raise ValueError(f"The loss function must return a finite number, got {value}.")
            return value

        return score

    def error_gram(self) -> Array:
        """Return the members' mean products of errors, (members, members)."""
        if self.are_votes:
            return self._vote_gram()
        n_members, roots = self.P.shape[1], np.sqrt(self.weights)
        gram = np.zeros((n_members, n_members))
        for rows in row_blocks(len(self.P), self.P[0].size):
            target = self.truth[rows] if self.classes is None else self._one_hot(self.truth[rows])
            errors = np.subtract(self.P[rows].swapaxes(0, 1), target, order="C")
            errors = errors.reshape(n_members, -1)
            errors *= np.repeat(roots[rows], target[0].size)
            gram += errors @ errors.T
        return gram

    def _vote_gram(self) -> Array:
        """Count agreements in place of one-hot products, with the truth as one more voter."""
        assert self.classes is not None
        size, weights = self.P.shape[1] + 1, self.weights
        agree, both = np.zeros((2, size, size))
        for rows in row_blocks(len(self.P), size):
            votes = np.vstack([self.P[rows].T, self.truth[rows]]).copy(order="C")
            cast = (votes >= 0) * weights[rows]
            both += cast @ (votes >= 0).T
            for one in range(size):
                agree[one, one:] += (votes[one:] == votes[one]) @ cast[one]
        inner = agree + np.triu(agree, 1).T + (1 - both) / len(self.classes)
        return inner[:-1, :-1] - inner[:-1, -1:] - inner[-1:, :-1] + inner[-1, -1]
