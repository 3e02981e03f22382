"""What all selection rules share: they weigh the members, and the weighted average answers."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from kfc_core import Array, BaseCombiner, Rows, encode_votes
from kfc_core.numerics import require_votes, row_blocks, tally


class Selector(BaseCombiner):
    """A subclass writes ``_weights``. Inside, labels are always class indices."""

    use: str

    @property
    def reads(self) -> str:
        return "values" if super().reads == "values" else self.use

    @abstractmethod
    def _weights(self, P: Array, inputs: Rows) -> Array:
        """Return the members' weights for some rows: (members,) or (rows, members)."""

    def _coded(self, P: Array) -> Array:
        return encode_votes(P, self.classes_)[0] if self.reads == "labels" else P

    def _truth(self, y: Array) -> Array:
        return y if self.reads == "values" else encode_votes(y, self.classes_)[0]

    def _misses(self, P: Array, truth: Array) -> Array:
        """Flag each member's wrong or missing vote: (rows, members)."""
        return (P if self.reads == "labels" else P.argmax(axis=2)) != truth[:, None]

    def _answers(self, P: Array, inputs: Rows = None) -> Array:
        if self.reads == "values":
            return np.concatenate(list(self._averages(P, inputs)))
        winners = [shares.argmax(axis=1) for shares in self._averages(P, inputs)]
        return self.classes_.take(np.concatenate(winners))

    def _shares(self, P: Array, inputs: Rows = None) -> Array:
        return np.concatenate(list(self._averages(P, inputs)))

    def _averages(self, P: Array, inputs: Rows) -> Iterator[Array]:
        """Yield the weighted average of values, votes or probabilities, block by block."""
        P = self._coded(P)
        n_classes = len(getattr(self, "classes_", ()))
        if self.reads == "labels" and P.min() < 0:
            require_votes(P.max(axis=1) >= 0)
        for rows in row_blocks(len(P), max(P[0].size, n_classes), 2**18):
            block = P[rows]
            weights = self._weights(block, None if inputs is None else inputs[rows])
            weights = np.broadcast_to(weights, block.shape[:2])
            if self.reads == "labels":
                totals = tally(block, n_classes, weights)
                unheard = np.einsum("nc->n", totals) == 0  # the chosen abstain: all others vote
                totals[unheard] = tally(block[unheard], n_classes)
            else:
                totals = np.einsum("nm...,nm->n...", block, weights)
            sums = np.einsum("nk->n", weights if self.reads == "values" else totals)
            if not sums.all():
                row = rows.start + sums.argmin()
                raise ValueError(f"No chosen member gives any probability in row {row}.")
            yield (totals.T / sums).T
