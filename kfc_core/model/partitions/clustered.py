"""Partitions of given sizes: weigh the sources, and cluster them under a divergence."""

from collections.abc import Callable, Sequence

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model import kernels, settings
from kfc_core.model.clustering.lloyd import Lloyd, nearest, planes
from kfc_core.model.divergences import BaseDivergence, Euclidean
from kfc_core.model.features.curves import Feature, Features
from kfc_core.model.features.design import Design, MemberTable
from kfc_core.model.partitions.base import Partition, Partitions
from kfc_core.model.partitions.centres import Centres
from kfc_core.model.protocols import Proposal

#: This many rows, or this many per cluster, place the centres well however long the table is.
_SAMPLE_ROWS, _ROWS_PER_CLUSTER = 5000, 30
#: A source's weight is its mean squared local slope to this power, which only tilts the clusters.
#: Those slopes come from at most so many clusters.
_RELEVANCE_POWER, _RELEVANCE_CLUSTERS = 0.2, 16


def clustered_proposals(
    table: MemberTable,
    divergence: BaseDivergence,
    sizes: Sequence[int],
    seed: int,
    residuals: Array,
    hessian: Array,
) -> list[Proposal]:
    """Return a growing member's partitions, each with slopes in all sources."""
    rng, rows = np.random.RandomState(seed), slice(min(_sample_size(sizes), table.n_train))
    weights = hessian[:, rows].mean(axis=0).astype(np.float64)
    factors = _relevance(
        table.values[table.ranked, rows], residuals[:, rows] / weights, weights, rng
    )
    places, V = table.add([_mapping(divergence, factor) for factor in factors], np.float64)
    free = table.signs[table.ranked] == 0  # a plane would not keep a constraint
    places, V = places[free], V[free]
    proposals = []
    for centres in Centres.learn(places, V[:, rows], weights, divergence, sizes, rng):
        slopes = np.tile(table.standard, (centres.n_clusters, 1))
        proposals.append(Proposal(centres, centres.label(V).astype(np.int32), slopes))
    return proposals


def clustered_partitions(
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
    rows = rng.permutation(n_rows)[: _sample_size(sizes)]
    X_sample, weights = X[rows], weights[rows]
    if scaling is None:
        line = np.array([0.0, 1.0])
        raw = [Feature(column, line, line) for column in range(width)]
        features = Features.of(raw, width, None).unbounded()
        places = [np.arange(width, dtype=np.uint32)] * len(divergences)
    else:
        design = Design.learn(X)
        sources = design.sources_for(Y, np.arange(n_rows))
        scales = [source.standard if Y is None else source.ranked for source in sources]
        factors = np.ones(len(scales))
        if Y is not None:
            U = Features.of(scales, width, design.projection)(X_sample)
            factors = _relevance(U, Y[:, rows] - Y.mean(axis=1, keepdims=True), weights, rng)
        mapped = [
            scale.mapped(_mapping(divergence, factor))
            for divergence in divergences
            for scale, factor in zip(scales, factors, strict=True)
        ]
        features = Features.of(mapped, width, design.projection)
        places = np.split(np.arange(len(mapped), dtype=np.uint32), len(divergences))
    V = features(X_sample)
    members: list[list[Partition]] = [
        list(Centres.learn(read, V[read], weights, divergence, sizes, rng))
        for read, divergence in zip(places, divergences, strict=True)
    ]
    return Partitions(features, members)


def _mapping(divergence: BaseDivergence, factor: float) -> Callable[[Array], Array]:
    return lambda heights: divergence.into_domain(factor * heights)


def _sample_size(sizes: Sequence[int]) -> int:
    """Return the most rows that k-means needs for partitions of these sizes."""
    return max(_SAMPLE_ROWS, _ROWS_PER_CLUSTER * max(sizes))


def _relevance(U: Array, residuals: Array, weights: Array, rng: np.random.RandomState) -> Array:
    """Weigh each feature, at most 1, by how steeply local linear models of the target follow it.

    ``U`` is (features, rows), and ``residuals``, the target less its mean, (outputs, rows).
    """
    width, n_rows = U.shape
    U, weights = U.astype(np.float32, order="C"), weights.astype(np.float32)
    residuals = (residuals / (np.ptp(residuals) or 1)).astype(np.float32, order="C")
    hessian = np.tile(weights, (len(residuals), 1))
    penalties = np.full(width + 1, settings.PENALTY)

    def slopes(labels: Array, count: int, target: Array) -> Array:
        features = np.tile(np.arange(width, dtype=np.uint32), (count, 1))
        sums = kernels.cluster_sums(U, labels.astype(np.int32), features, target * weights, hessian)
        free = np.zeros_like(features, np.float32)
        return kernels.solve_clusters(sums, penalties, free)[0][:, 1:]

    overall = slopes(np.zeros(n_rows), 1, residuals)
    residuals = residuals - (overall[0].T @ U).astype(np.float32)
    count = int(np.clip(n_rows / (3 * width + 10), 2, _RELEVANCE_CLUSTERS))
    found = np.ones(width)
    for _ in range(2):  # the second round clusters on the first round's weights
        lloyd = Lloyd(np.ascontiguousarray(U.T * found), Euclidean(), weights.astype(np.float64))
        centres = lloyd.run(lloyd.X[rng.randint(n_rows, size=count)], 4, 0, rng)[0]
        labels = nearest(lloyd.A, planes(centres, lloyd.origin, Euclidean()).astype(lloyd.A.dtype))
        steepness = np.square(slopes(labels, count, residuals) + overall).sum(axis=2)
        energy = np.bincount(labels, weights, count) @ steepness
        if energy.max(initial=0) > 0:
            found = (energy / energy.max()) ** _RELEVANCE_POWER
    return found
