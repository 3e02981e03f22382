"""The members' held-out predictions, beside the truth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kfc_core import Array
from kfc_core.numerics import row_blocks


@dataclass(frozen=True)
class HeldOut:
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
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @cached_property
    def weights(self) -> Array:
        """The rows' weights, summing to 1."""
        weights = np.ones(len(self.P)) if self.sample_weight is None else self.sample_weight
        return weights / weights.sum()

    @property
    def variance(self) -> float:
        return float(self.weights @ (self.truth - self.weights @ self.truth) ** 2)

    def by_member(self, members: Any = slice(None)) -> Array:
        """Return some members' values, (members, rows), or probabilities, with a last axis."""
        P = self.P[:, members].swapaxes(0, 1)
        return self.one_hot(P) if self.are_votes else P

    def one_hot(self, codes: Array) -> Array:
        flags = codes[..., None] == np.arange(self.n_classes)
        return np.where(codes[..., None] < 0, 1 / self.n_classes, flags)

    def error_gram(self) -> Array:
        """Return the members' mean products of errors, (members, members)."""
        if self.are_votes:
            return self._vote_gram()
        n_members, roots = self.P.shape[1], np.sqrt(self.weights)
        gram = np.zeros((n_members, n_members))
        for rows in row_blocks(len(self.P), self.P[0].size):
            target = self.truth[rows] if self.classes is None else self.one_hot(self.truth[rows])
            errors = np.subtract(self.P[rows].swapaxes(0, 1), target, order="C")
            errors = errors.reshape(n_members, -1)
            errors *= np.repeat(roots[rows], target[0].size)
            gram += errors @ errors.T
        return gram

    def _vote_gram(self) -> Array:
        """Count agreements in place of one-hot products, with the truth as one more voter."""
        size, weights = self.P.shape[1] + 1, self.weights
        agree, both = np.zeros((2, size, size))
        for rows in row_blocks(len(self.P), size):
            votes = np.vstack([self.P[rows].T, self.truth[rows]]).copy(order="C")
            cast = (votes >= 0) * weights[rows]
            both += cast @ (votes >= 0).T
            for voter in range(size):
                agree[voter, voter:] += (votes[voter:] == votes[voter]) @ cast[voter]
        # A missing vote is uniform, so its product with any other is 1 / classes.
        inner = agree + np.triu(agree, 1).T + (1 - both) / self.n_classes
        return inner[:-1, :-1] - inner[:-1, -1:] - inner[-1:, :-1] + inner[-1, -1]
