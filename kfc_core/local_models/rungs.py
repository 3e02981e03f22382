"""The coefficients of every cluster on every rung, and their use on new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array
from kfc_core.numerics.blocks import row_blocks
from kfc_core.numerics.cluster_ridge import cluster_batches


def stacked(labels: Array, count: int) -> Array:
    """Number the clusters of all members in one run, for labels (members, rows) below ``count``.

    Each member has one more place, for rows in no known cluster.
    """
    known = np.where((labels >= 0) & (labels < count), labels, count)
    return known + np.arange(len(labels))[:, None] * (count + 1)


class Rungs:
    """Per rung, coefficients of shape (members, clusters + 1, columns + 1, outputs).

    The last column is the intercept, and the last cluster stands for any unknown one. They have
    the precision of float32, and are stored so; scores are summed in float64.
    """

    def __init__(self, rungs: Sequence[Array]) -> None:
        self.shapes = [rung.shape for rung in rungs]
        flat = [rung.astype(np.float32).reshape(-1, *rung.shape[2:]) for rung in rungs]
        self.table = np.concatenate(flat, dtype=np.float64) if flat else np.empty((0, 0, 0))
        self.starts = np.cumsum([0, *map(len, flat)])

    def __reduce__(self) -> tuple[Any, ...]:
        return Rungs, ([rung.astype(np.float32) for rung in self.split()],)

    def __len__(self) -> int:
        return len(self.shapes)

    def split(self) -> list[Array]:
        """Return each rung's coefficients."""
        parts = np.split(self.table, self.starts[1:])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=False)]

    def places(self, labels: Array, rungs: Sequence[int]) -> Array:
        """Return rows of the table, (members, rows, rungs), for labels (rungs, members, rows)."""
        places = np.empty((*labels.shape[1:], len(rungs)), dtype=np.int32)
        for index, rung in enumerate(rungs):
            places[..., index] = stacked(labels[rung], self.shapes[rung][1] - 1) + self.starts[rung]
        return places

    def add_scores(self, Z: Array, labels: Array, rungs: Sequence[int], out: Array) -> None:
        """Add these rungs' scores for the core ``Z`` to ``out``, (members, rows, outputs)."""
        if not len(rungs):
            return
        X = np.ones((len(Z), Z.shape[1] + 1))
        X[:, :-1] = Z
        cells = self.table[0].size
        if cells <= 100 or len(Z) < 200:
            self._add_by_row(X, self.places(labels, rungs), out)
            return
        # Copying many coefficients to each row costs more than sorting the rows by cluster.
        scores = np.empty(out.shape[1:])
        for rung in rungs:
            count = self.shapes[rung][1] - 1
            for member, total in enumerate(out):
                table = self.table[self.starts[rung] + member * (count + 1) :]
                own = stacked(labels[rung, member][None], count)[0]
                for batch, rows, _ in cluster_batches(own, count + 1, X.shape[1] + len(out.T)):
                    scores[rows] = X.take(rows, axis=0) @ table.take(batch, axis=0)
                total += scores

    def _add_by_row(self, X: Array, places: Array, out: Array) -> None:
        n_members, _, depth = places.shape
        flat = self.table.reshape(len(self.table), -1)
        for rows in row_blocks(len(X), n_members * flat.shape[1], cells=2**18):
            index = places[:, rows].ravel()
            if depth == 1 or len(index) < 200:
                summed = flat.take(index, axis=0).reshape(-1, depth, flat.shape[1]).sum(axis=1)
            else:
                picks = np.ones(len(index)), index, np.arange(0, len(index) + 1, depth)
                summed = sparse.csr_array(picks, shape=(len(index) // depth, len(flat))) @ flat
            summed = summed.reshape(n_members, -1, *self.table.shape[1:])
            if summed.shape[3] == 1:
                out[:, rows, 0] += np.einsum("mnp,np->mn", summed[..., 0], X[rows])
            else:
                out[:, rows] += (X[rows, None] @ summed)[:, :, 0]
