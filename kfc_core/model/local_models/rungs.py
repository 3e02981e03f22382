"""The one table of fitted rungs, which serves predicting, explaining and export."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model import kernels
from kfc_core.model.features.curves import Features, joined, pack_used, starts_of
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.records import Record
from kfc_core.model.target import Target
from kfc_core.numerics.blocks import row_blocks
from kfc_core.numerics.jobs import BLOCK_ROWS


class Rung(NamedTuple):
    """A linear model in each cluster of a partition.

    Attributes
    ----------
    features : (clusters, slopes)
    coefficients : (clusters, 1 + slopes, outputs)
        The intercept comes first.
    limits : (clusters, 2), or None
        For one output, the least and the most that each cluster adds.
    """

    features: Array
    coefficients: Array
    limits: Array | None = None

    def times(self, factor: float) -> "Rung":
        """Return a multiple of a rung that has no limits."""
        return Rung(self.features, factor * self.coefficients)

    def plus(self, other: "Rung") -> "Rung":
        """Return the sum of two steps, without limits, in the same clusters and features."""
        return Rung(self.features, self.coefficients + other.coefficients)


class GlobalRung(NamedTuple):
    """A step of the global model: (1 + features, outputs), and (columns, outputs) if ``wide``."""

    features: Array
    coefficients: Array
    wide: Array | None = None


@dataclass
class PackedRungs(Record):
    """Rungs one after the other, as their kernel reads them.

    Attributes
    ----------
    layout : (rungs, 4)
        Each rung's first cluster, its number of clusters, its first term, and a cluster's number of
        terms: an intercept and its slopes. A rung's last cluster stands for any unknown label.
    features : (terms,)
        The feature of each slope. An intercept has 0.
    coefficients : float32 array of shape (terms, outputs)
    limits : float32 array of shape (clusters, 2)
    """

    layout: Array
    features: Array
    coefficients: Array
    limits: Array

    @classmethod
    def of(cls, rungs: Sequence[Rung], n_outputs: int, *, unknown: bool = True) -> Self:
        """Pack rungs. With ``unknown`` each gets a last cluster, which adds nothing."""
        sizes = np.array([rung.coefficients.shape[:2] for rung in rungs], dtype=np.intp)
        n_clusters, n_terms = sizes.reshape(-1, 2).T + np.array([[unknown], [0]])
        clusters, terms = starts_of(n_clusters), starts_of(n_clusters * n_terms)
        packed = cls(
            np.column_stack([clusters[:-1], n_clusters, terms[:-1], n_terms]).astype(np.uint32),
            np.zeros(terms[-1], dtype=np.uint32),
            np.zeros((terms[-1], n_outputs), dtype=np.float32),
            np.tile(np.array([-np.inf, np.inf], dtype=np.float32), (clusters[-1], 1)),
        )
        for place, rung in zip(packed, rungs, strict=True):
            count = len(rung.coefficients)
            place.features[:count], place.coefficients[:count] = rung.features, rung.coefficients
            if rung.limits is not None:
                place.limits[:count] = rung.limits
        return packed

    def __len__(self) -> int:
        return len(self.layout)

    def __iter__(self) -> Any:
        """Yield a view of each rung, its last cluster included."""
        for cluster, n_clusters, term, n_terms in self.layout.tolist():
            terms = slice(term, term + n_clusters * n_terms)
            yield Rung(
                self.features[terms].reshape(n_clusters, n_terms)[:, 1:],
                self.coefficients[terms].reshape(n_clusters, n_terms, -1),
                self.limits[cluster : cluster + n_clusters],
            )

    @functools.cached_property
    def _n_features(self) -> int:
        return int(self.features.max()) + 1 if self.features.any() else 0

    def add(self, V: Array, labels: Array, out: Array) -> None:
        """Add the rungs to ``out``, (rows, outputs), for features and labels (any, rows)."""
        if len(V) < self._n_features:
            raise ValueError("The rungs read features that the model lacks. It may be damaged.")
        labels = np.ascontiguousarray(labels, dtype=np.int32)
        kernels.add_rungs(
            V, labels, self.layout, self.features, self.coefficients, self.limits, out
        )


@dataclass
class RungTable(Record):
    """A member's scores: ``baseline`` + ``target.scale`` · (the global model + its other rungs).

    Attributes
    ----------
    baseline : (members, outputs)
    linear : (members, outputs, features)
        The slopes of the global model's steps, summed; their intercepts are in the baseline.
    members : list of PackedRungs
        The rungs that have a partition, in the order of the K-step's.
    wide, wide_slopes : Scaler and (members, outputs, columns), or None
        The global model's part on all columns of a wide table.
    """

    target: Target
    features: Features
    baseline: Array
    linear: Array
    members: list[PackedRungs]
    wide: Scaler | None = None
    wide_slopes: Array | None = None

    @classmethod
    def of(cls, target: Target, members: Sequence[Any]) -> Self:
        """Gather grown members, with only the features that they use."""
        used = [
            joined([rung.features for rung in (*member.global_rungs, *member.rungs)], np.intp)
            for member in members
        ]
        features, renumbered = pack_used([member.features for member in members], used)
        projection = members[0].features.projection
        baseline = np.array([member.baseline for member in members], dtype=np.float64)
        linear = np.zeros((*baseline.shape, len(features)))
        wide_slopes = np.zeros((*baseline.shape, features.width * bool(projection)), np.float32)
        packed = []
        for index, (member, places) in enumerate(zip(members, renumbered, strict=True)):
            for step in member.global_rungs:
                coefficients = member.factor * step.coefficients
                baseline[index] += target.scale * coefficients[0]
                np.add.at(linear[index].T, places[step.features], coefficients[1:])
                if step.wide is not None:
                    wide_slopes[index] += member.factor * step.wide.T
            rungs = PackedRungs.of(member.rungs, baseline.shape[1])
            rungs.features = places[rungs.features]
            rungs.coefficients *= member.factor
            rungs.limits *= member.factor
            packed.append(rungs)
        if not wide_slopes.any():
            return cls(target, features, baseline, linear, packed)
        return cls(target, features, baseline, linear, packed, projection.scaler, wide_slopes)

    def by_member(self, member: int) -> list[Array]:
        """Return one member's coefficients on each rung: (clusters, 1 + slopes, outputs)."""
        return [rung.coefficients[:-1] for rung in self.members[member]]

    def scores(self, X: Rows, labels: Sequence[Array]) -> Array:
        """Return (outputs, members, rows), for each member's labels of shape (rungs, rows)."""
        n_members, n_outputs = self.baseline.shape
        scores = np.empty((n_members, X.shape[0], n_outputs))
        for rows in row_blocks(X.shape[0], 1, BLOCK_ROWS):
            V = self.features(X[rows])
            scores[:, rows] = self.global_scores(X[rows], V).transpose(0, 2, 1)
            for rungs, ladder, out in zip(self.members, labels, scores[:, rows], strict=True):
                rungs.add(V, ladder[:, rows], out)
        scores *= self.target.scale
        scores += self.baseline[:, None]
        return scores.transpose(2, 0, 1)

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
