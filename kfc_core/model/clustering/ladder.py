"""Partitions of given sizes on all features: Bregman k-means, once per divergence and size."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model import settings
from kfc_core.model.clustering.divergences import BaseDivergence, Euclidean
from kfc_core.model.clustering.lloyd import Lloyd, nearest, planes
from kfc_core.model.clustering.partitions import Partitions, coordinates
from kfc_core.model.features.curves import Features, Sources
from kfc_core.model.features.design import EVEN, NEAR, learn_design
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.local_models.cluster_sums import ClusterSums

MOST_CLUSTERS = 10_000
#: This many rows, or this many per cluster, place the centres well however long the table is.
_SAMPLE_ROWS, _ROWS_PER_CLUSTER = 5000, 30
#: Up to this many clusters, k-means takes the best of three starts; beyond, luck evens out.
_FEW_CLUSTERS = 16


def rung_sizes(n_clusters: Any, n_rows: int) -> list[int]:
    """Return the number of clusters on each rung, coarse to fine for ``"auto"``."""
    if isinstance(n_clusters, str) and n_clusters == "auto":
        return [k for k in settings.LADDER if k * settings.LADDER_ROWS <= n_rows] or [
            min(2, n_rows)
        ]
    given = list(n_clusters) if np.iterable(n_clusters) else [n_clusters]
    whole = all(isinstance(k, numbers.Integral) and not isinstance(k, bool) for k in given)
    if not given or not whole or min(given) < 1 or max(given) > MOST_CLUSTERS:
        raise ValueError(
            f"n_clusters must be 'auto', an int from 1 to the limit of {MOST_CLUSTERS:,}, or a "
            f"list of such ints, got {n_clusters!r}."
        )
    return [min(int(k), n_rows) for k in given]


def learn_ladders(
    X: Rows,
    Y: Array | None,
    weights: Array,
    divergences: Sequence[BaseDivergence],
    sizes: list[int],
    scaling: str | None,
    rng: np.random.RandomState,
) -> Partitions:
    """Cluster a table. With a target ``Y``, (outputs, rows), its columns are weighted first."""
    n_rows, width = X.shape
    rows = rng.permutation(n_rows)[: max(_SAMPLE_ROWS, _ROWS_PER_CLUSTER * max(sizes))]
    if scaling is None:
        features = Features.linear(Sources.plain(width), Scaler.identity(width))
    else:
        design = learn_design(X, Y, weights, [np.arange(n_rows)], np.random.default_rng(0))
        features = design.features.take(
            np.flatnonzero(design.kind == (NEAR if Y is None else EVEN))
        )
    V, weights = features(X[rows]), weights[rows]
    if Y is not None and len(V):
        relevance = _relevance(V, Y[:, rows], weights, rng)
        features, V = features.times(relevance), V * relevance[:, None]
    spaces: list[tuple[BaseDivergence | None, Any, float]] = []
    members = []
    for divergence in divergences:
        mapping = divergence if scaling else None
        lloyd = Lloyd(np.ascontiguousarray(coordinates(V, mapping, 0, 0).T), divergence, weights)
        ladder = []
        for count in sizes if len(V) else [1] * len(sizes):
            centres = np.empty((1, 0))
            if len(V):
                centres = lloyd.best_of(count, 3 if count <= _FEW_CLUSTERS else 1, 100, 1e-4, rng)[
                    0
                ]
            ladder.append(("centres", np.arange(len(V)), planes(centres, lloyd.origin, divergence)))
        spaces.append((mapping, lloyd.origin[:, None], 0.0))
        members.append(ladder)
    return Partitions(features, spaces, members)


def _relevance(U: Array, Y: Array, weights: Array, rng: np.random.RandomState) -> Array:
    """Weigh each feature, at most 1, by how steeply local linear models of ``Y`` follow it."""
    width, n_rows = U.shape
    Y = (Y - Y.mean(axis=1, keepdims=True)) / (np.ptp(Y) or 1)
    penalty = np.full(width, settings.PENALTY["fine"])
    overall = ClusterSums.of(U, np.zeros(n_rows, int), 1, Y * weights, weights).solve(0, penalty)[1]
    descent = (Y - overall[0].T @ U) * weights
    count = int(np.clip(n_rows / (3 * width + 10), 2, _FEW_CLUSTERS))
    relevance = np.ones(width)
    for _ in range(2):  # the second round clusters on the first round's weights
        lloyd = Lloyd(np.ascontiguousarray(U.T * relevance), Euclidean(), weights)
        centres = lloyd.run(lloyd.X[rng.randint(n_rows, size=count)], 4, 0, rng)[0]
        labels = nearest(lloyd.A, planes(centres, lloyd.origin, Euclidean()).astype(lloyd.A.dtype))
        sums = ClusterSums.of(U, labels, count, descent, weights)
        energy = sums.mass @ np.square(sums.solve(0, penalty)[1] + overall).sum(axis=2)
        if energy.max() > 0:
            relevance = (energy / energy.max()) ** settings.RELEVANCE_POWER
    return relevance
