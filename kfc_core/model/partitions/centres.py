"""Nearest centres, from Bregman k-means on all sources: the partitions of a given size."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.clustering.lloyd import Lloyd, nearest, planes
from kfc_core.model.divergences import BaseDivergence
from kfc_core.model.features.curves import starts_of
from kfc_core.model.partitions.base import Partition

MOST_CLUSTERS = 10_000
#: ``KStep`` alone makes partitions of these sizes, while a cluster has so many rows.
_LADDER, _LADDER_ROWS = (4, 12, 36, 108, 324), 10
#: Up to this many clusters, k-means takes the best of three starts; beyond, luck evens out.
_FEW_CLUSTERS = 16


@dataclass
class Centres(Partition):
    """A label is the argmax of ``planes``, (clusters, features + 1), times (x - ``origin``, 1)."""

    origin: Array
    planes: Array
    is_given = True

    @property
    def n_clusters(self) -> int:
        return len(self.planes)

    @classmethod
    def learn(
        cls,
        features: Array,
        V: Array,
        weights: Array,
        divergence: BaseDivergence,
        sizes: Sequence[int],
        rng: np.random.RandomState,
    ) -> Iterator[Self]:
        """Yield a partition of each size, from a sample of the features, (features, rows)."""
        if not len(V):
            yield from (cls(features, np.empty(0), np.zeros((1, 1))) for _ in sizes)
            return
        lloyd = Lloyd(np.ascontiguousarray(V.T), divergence, weights)
        for size in sizes:
            starts = 3 if size <= _FEW_CLUSTERS else 1
            centres = lloyd.best_of(size, starts, max_iter=100, tol=1e-4, rng=rng)[0]
            yield cls(features, lloyd.origin, planes(centres, lloyd.origin, divergence))

    def label(self, V: Array) -> Array:
        lifted = np.ones((len(V) + 1, V.shape[1]))
        np.subtract(V, self.origin[:, None], out=lifted[:-1])
        return nearest(lifted, self.planes)

    @classmethod
    def onnx(cls, g: Any, V: str, partitions: Sequence[Self]) -> str:
        features = [centres.features for centres in partitions]
        origins = np.concatenate([centres.origin for centres in partitions])
        points = g("Sub", g.take(V, np.concatenate(features)), origins)
        columns = np.split(np.arange(len(origins)), starts_of([*map(len, features)])[1:-1])
        return g.highest(points, columns, [centres.planes for centres in partitions])


def cluster_counts(n_clusters: Any, n_rows: int) -> list[int]:
    """Return the number of clusters of each partition, coarse to fine for ``"auto"``."""
    if isinstance(n_clusters, str) and n_clusters == "auto":
        sizes = [size for size in _LADDER if size * _LADDER_ROWS <= n_rows]
        return sizes or [min(2, n_rows)]
    given = list(n_clusters) if np.iterable(n_clusters) else [n_clusters]
    whole = all(isinstance(k, numbers.Integral) and not isinstance(k, bool) for k in given)
    if not given or not whole or min(given) < 1 or max(given) > MOST_CLUSTERS:
        raise ValueError(
            f"n_clusters must be 'auto', an int from 1 to the limit of {MOST_CLUSTERS:,}, or a "
            f"list of such ints, got {n_clusters!r}."
        )
    return [min(int(k), n_rows) for k in given]
