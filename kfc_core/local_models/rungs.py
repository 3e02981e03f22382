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

    ``limits``, for one output only, holds per rung (members, clusters + 1, 2): the least and the
    most that each cluster may add. Without them, slopes fitted to a few close rows run wild on a
    new row that lies far from those.
    """

    def __init__(self, rungs: Sequence[Array], limits: Sequence[Array] = ()) -> None:
        self.shapes = [rung.shape for rung in rungs]
        flat = [rung.astype(np.float32).reshape(-1, *rung.shape[2:]) for rung in rungs]
        self.table = np.concatenate(flat, dtype=np.float64) if flat else np.empty((0, 0, 0))
        self.starts = np.cumsum([0, *map(len, flat)])
        self.limits = [one.astype(np.float32) for one in limits]
        ends: list[Array] = [np.empty((0, 2)), *(one.reshape(-1, 2) for one in self.limits)]
        self.low, self.high = np.concatenate(ends).T.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return Rungs, ([rung.astype(np.float32) for rung in self.split()], self.limits)

    def __len__(self) -> int:
        return len(self.shapes)

    def split(self) -> list[Array]:
        """Return each rung's coefficients."""
        parts = np.split(self.table, self.starts[1:])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=False)]

    def scaled(self, factors: Array) -> "Rungs":
        """Return each rung times its factor, without the last ones, whose factor is 0."""
        kept = factors[factors > 0]
        rungs, limits = (
            [one * factor for one, factor in zip(parts, kept, strict=False)]
            for parts in (self.split(), self.limits)
        )
        return Rungs(rungs, limits)

    def lines(self, Z: Array, labels: Array, outputs: Array) -> Array:
        """Return the summed coefficients that give one output of each row, within the limits.

        The shape is (members, rows, columns + 1).
        """
        total = np.zeros((labels.shape[1], len(Z), Z.shape[1] + 1))
        for places in np.moveaxis(self.places(labels, range(len(self))), 2, 0):
            line = self.table[places, :, outputs]
            if self.limits:
                free = np.einsum("mnp,np->mn", line[..., :-1], Z) + line[..., -1]
                held = np.clip(free, self.low[places], self.high[places])
                line *= (held / np.where(free == 0, 1, free) + (free == 0))[..., None]
            total += line
        return total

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
        if self.limits:
            self._add_within_limits(X, self.places(labels, rungs), out[..., 0])
            return
        if self.table[0].size <= 100 or len(Z) < 200:
            self._add_by_row(X, self.places(labels, rungs), out)
            return
        # Copying many coefficients to each row costs more than sorting the rows by cluster.
        scores = np.empty(out.shape[1:])
        for member, total in enumerate(out):
            for own, table in self._crossed(labels, rungs, member):
                for batch, rows, _ in cluster_batches(own, len(table), X.shape[1] + len(out.T)):
                    scores[rows] = X.take(rows, axis=0) @ table.take(batch, axis=0)
                total += scores

    def _crossed(
        self, labels: Array, rungs: Sequence[int], member: int
    ) -> list[tuple[Array, Array]]:
        """Return a member's labels and coefficients by rung. Coarse rungs merge, to save passes."""
        parts: list[tuple[Array, Array]] = []
        tables = self.split()
        for rung in rungs:
            table = tables[rung][member]
            own = stacked(labels[rung, member][None], len(table) - 1)[0]
            if parts and len(parts[-1][1]) * len(table) <= len(own) / 50:
                before, coarser = parts.pop()
                own = before * len(table) + own
                table = (coarser[:, None] + table).reshape(-1, *table.shape[1:])
            parts.append((own, table))
        return parts

    def _add_within_limits(self, X: Array, places: Array, out: Array) -> None:
        for rows in row_blocks(len(X), places[:, 0].size * X.shape[1], cells=2**16):
            index = places[:, rows].transpose(1, 0, 2)
            lines = self.table.take(index.reshape(len(index), -1), axis=0)[..., 0]
            free = np.einsum("nkp,np->nk", lines, X[rows]).reshape(index.shape)
            held = np.minimum(np.maximum(free, self.low.take(index)), self.high.take(index))
            out[:, rows] += np.einsum("nmr->mn", held)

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
