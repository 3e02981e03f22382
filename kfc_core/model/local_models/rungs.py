"""The fitted rungs of all members, and the scores of new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.model.features.curves import Features
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.local_models.fitter import Rung
from kfc_core.model.local_models.target import Target
from kfc_core.model.records import Record
from kfc_core.numerics.blocks import row_blocks


@dataclass
class FittedRungs(Record):
    """A member's scores: ``baseline`` + ``target.scale`` · (the global model + its other rungs).

    Attributes
    ----------
    baseline : (members, outputs)
    linear : (members, outputs, features)
        The slopes of the global rungs, summed; their intercepts are in the baseline.
    members : list of lists of (features, coefficients)
        The rungs that have a partition, in the order of the K-step's. The coefficients are float32,
        (clusters + 1, 1 + features, outputs): the last cluster stands for any unknown label.
    wide, wide_slopes : Scaler and (members, outputs, columns), or None
        The global model's part on all columns of a wide table.
    limits : list of lists of (clusters + 1, 2), or None
        For one output, the least and the most that each cluster of each rung may add.
    """

    target: Target
    features: Features
    baseline: Array
    linear: Array
    members: list[list[tuple[Array, Array]]]
    wide: Scaler | None = None
    wide_slopes: Array | None = None
    limits: list[list[Array]] | None = None

    @classmethod
    def of(
        cls,
        target: Target,
        features: Features,
        members: Sequence[tuple[Array, float, Sequence[Rung]]],
    ) -> Self:
        """Gather each member's baseline, factor and rungs, with only the features that they use."""
        used = [np.arange(0), *(rung.features for *_, own in members for rung in own)]
        ids = np.unique(np.concatenate(used))
        baseline = np.array([start for start, *_ in members], dtype=np.float64)
        linear, wide = np.zeros((*baseline.shape, len(ids))), features.sources.wide
        wide_slopes = np.zeros((*baseline.shape, features.sources.width * bool(wide)), np.float32)
        local: list[list[tuple[Array, Array]]] = [[] for _ in members]
        for member, (_, factor, own) in enumerate(members):
            for rung in own:
                places, B = ids.searchsorted(rung.features), factor * rung.coefficients
                if not rung.is_global:
                    local[member].append((places, _padded(B)))
                    continue
                baseline[member] += target.scale * B[0, 0]
                linear[member][:, places] += B[0, 1:].T
                if rung.wide is not None:
                    wide_slopes[member] += factor * rung.wide.T
        on_wide: tuple[Any, Any] = (wide, wide_slopes) if wide_slopes.any() else (None, None)
        limits = [
            [_padded(factor * one.limits) for one in own if one.limits is not None]
            for _, factor, own in members
        ]
        return cls(
            target,
            features.take(ids),
            baseline,
            linear,
            local,
            *on_wide,
            limits if any(limits) else None,
        )

    def __post_init__(self) -> None:
        """Lay the rungs out in flat tables, so that few numpy calls score them all."""
        rungs = [rung for own in self.members for rung in own]
        counts, widths = np.array([B.shape[:2] for _, B in rungs], dtype=np.intp).reshape(-1, 2).T
        self._owner = np.repeat(np.arange(len(self.members)), [len(own) for own in self.members])
        self._last = counts[:, None].astype(np.uint32) - 1
        outputs = self.baseline.shape[1]
        if outputs > 1:
            flat = [np.empty((0, outputs)), *(B.reshape(-1, outputs) for _, B in rungs)]
            self._table, self._widths = np.concatenate(flat), widths.astype(np.int32)
            self._term_features = np.array([j for own, _ in rungs for j in (-1, *own)], np.intp)
            firsts = (np.cumsum(counts * widths) - counts * widths) - (widths.cumsum() - widths)
            self._term_places = (firsts.repeat(widths) + np.arange(widths.sum())).astype(np.int32)
            return
        # Widest first, so that the rungs with a j-th slope are always the first few.
        self._order = order = np.argsort(-widths, kind="stable")
        self._firsts = (counts[order].cumsum() - counts[order])[:, None]
        self._terms = []
        for term in range(widths.max(initial=0)):
            own = [rungs[index] for index in order[: np.count_nonzero(widths > term)]]
            table = np.concatenate([B[:, term, 0] for _, B in own], dtype=np.float64)
            self._terms.append((table, np.array([at[term - 1] for at, _ in own if term], np.intp)))
        self._sums = (self._owner[order] == np.arange(len(self.members))[:, None]).astype(float)
        if self.limits is not None:
            limits = [one for own in self.limits for one in own]
            self._ends = np.concatenate([limits[index] for index in order], dtype=float).T.copy()

    def by_member(self, member: int) -> list[Array]:
        """Return one member's coefficients on each rung: (clusters, 1 + features, outputs)."""
        return [B[:-1] for _, B in self.members[member]]

    def scores(self, X: Rows, labels: Sequence[Array]) -> Array:
        """Return (outputs, members, rows), for each member's labels of shape (rungs, rows)."""
        scores = np.empty((*self.baseline.shape, X.shape[0]))
        one = self.baseline.shape[1] == 1
        add, cells = (self._add_one_output, 2**16) if one else (self._add_outputs, 2**15)
        for rows in row_blocks(X.shape[0], 1, cells=2**11):
            V, own = self.features(X[rows]), np.concatenate([each[:, rows] for each in labels])
            block = self.global_scores(X[rows], V)
            for part in row_blocks(V.shape[1] if len(own) else 0, len(own), cells):
                # A negative label wraps around, and so becomes the last, like one that is too high.
                known = np.minimum(own[:, part].astype(np.uint32), self._last).view(np.int32)
                add(V[:, part], known, block[..., part])
            scores[..., rows] = self.baseline[..., None] + self.target.scale * block
        return scores.transpose(1, 0, 2)

    def predictions(self, X: Rows, labels: Sequence[Array]) -> Array:
        """Return values or class probabilities, (outputs or classes, members, rows)."""
        return self.target.predictions(self.scores(X, labels))

    def global_scores(self, X: Rows, V: Array) -> Array:
        """Return the global model's part, (members, outputs, rows), given the features ``V``."""
        scores = self.linear @ V
        if self.wide is not None and self.wide_slopes is not None:
            slopes = self.wide_slopes.reshape(-1, X.shape[1]).T
            scores += (self.wide(X) @ slopes).T.reshape(scores.shape)
        return scores

    def _add_one_output(self, V: Array, labels: Array, out: Array) -> None:
        places = labels[self._order] + self._firsts
        total = self._terms[0][0].take(places, mode="wrap")
        for table, features in self._terms[1:]:
            term = table.take(places[: len(features)], mode="wrap")
            term *= V[features]
            total[: len(features)] += term
        if self.limits is not None:
            np.maximum(total, self._ends[0].take(places, mode="wrap"), out=total)
            np.minimum(total, self._ends[1].take(places, mode="wrap"), out=total)
        out[:, 0] += self._sums @ total

    def _add_outputs(self, V: Array, labels: Array, out: Array) -> None:
        """Multiply the table by a sparse matrix of the terms, with a row per member and row.

        It is listed term by term, so that no sum waits for the one before, and each term's part of
        the table is read while it is in the cache.
        """
        n_members, _, n_rows = out.shape
        values = np.concatenate([V, np.ones((1, n_rows))])[self._term_features]
        places = (labels * self._widths[:, None]).repeat(self._widths, axis=0)
        places += self._term_places[:, None]
        rows = np.arange(n_members * n_rows, dtype=np.int32).reshape(n_members, n_rows)
        rows = rows.repeat(np.bincount(self._owner, self._widths, n_members).astype(int), axis=0)
        cells = values.ravel(), (rows.ravel(), places.ravel())
        terms = sparse.coo_array(cells, shape=(n_members * n_rows, len(self._table)))
        out += (terms @ self._table).reshape(n_members, n_rows, -1).transpose(0, 2, 1)


def _padded(by_cluster: Array) -> Array:
    """Add zeros for the unknown cluster."""
    return np.concatenate([by_cluster, np.zeros_like(by_cluster[:1])], dtype=np.float32)
