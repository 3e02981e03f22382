"""What all selection rules share: they weigh the members, and the weighted average answers."""

from collections.abc import Iterator

import numpy as np

from kfc_core import Array, BaseCombiner, Rows, encode_votes
from kfc_core.numerics import average_present, fill_absent, row_blocks, tally


class Selector(BaseCombiner):
    """A subclass learns ``weights_``, or writes ``_weights``. Inside, labels are class indices."""

    handles_absent = True
    use: str

    @property
    def reads(self) -> str:
        return "values" if super().reads == "values" else self.use

    def _weights(self, P: Array, inputs: Rows) -> Array:
        """Return the members' weights for some rows: (members,) or (rows, members)."""
        return self.weights_

    def _coded(self, P: Array) -> Array:
        return encode_votes(P, self.classes_)[0] if self.reads == "labels" else P

    def _filled(self, P: Array) -> Array:
        """Judge an absent member by what then answers for it: the others' mean. Votes stay -1."""
        return P if self.reads == "labels" else fill_absent(P)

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
        for rows in row_blocks(len(P), max(P[0].size, n_classes), 2**18):
            block = P[rows]
            weights = self._weights(block, None if inputs is None else inputs[rows])
            if self.reads == "labels":
                totals = tally(block, n_classes, np.broadcast_to(weights, block.shape))
                no_votes = np.einsum("nc->n", totals) == 0  # the chosen abstain: the others vote
                totals[no_votes] = tally(block[no_votes], n_classes)
            else:
                sums = np.einsum("...m->...", weights, dtype=np.float64)[..., None]
                totals = average_present(block, weights / sums)
            yield totals if totals.ndim == 1 else totals / np.einsum("nc->n", totals)[:, None]
