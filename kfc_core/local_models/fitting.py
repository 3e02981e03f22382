"""Fit a linear model in every cluster: pooled along the ladder, or each on its own.

Labels have shape (rungs, members, rows). Each rung comes back as ``Rungs`` stores it.
"""

import itertools

import numpy as np

from kfc_core.arrays import Array
from kfc_core.features.scaler import MARGIN
from kfc_core.local_models.glm import fit_glm
from kfc_core.local_models.links import Link
from kfc_core.local_models.rungs import stacked
from kfc_core.numerics.cluster_ridge import cluster_ridge
from kfc_core.parallel import LONG_TABLE, run_jobs


def pooled_rungs(
    link: Link,
    Z: Array,
    Y: Array,
    weights: Array,
    labels: Array,
    start: Array,
    strength: float,
    n_jobs: int | None,
) -> tuple[list[Array], list[Array]]:
    """Fit each rung to what the rungs before it left of ``start``; return them and their limits.

    That is one penalised Newton step in each cluster, which is exact for squared error. For the
    log loss, further steps gained nothing: the next rung takes them.
    """
    counts = [int(rung.max()) + 1 for rung in labels]
    shared = link, Z, Y, weights.astype(np.float32), start.astype(np.float32), counts, strength
    if Y.size < 30_000:  # all members at once: fewer, larger numpy calls
        return _climb(labels, *shared)
    jobs = [(labels[:, [member]], *shared) for member in range(labels.shape[1])]
    ladders = run_jobs(_climb, jobs, n_jobs=n_jobs if len(Y) >= LONG_TABLE else 1, prefer="threads")
    rungs, limits = (
        [np.concatenate(members) for members in zip(*parts, strict=True)]
        for parts in zip(*ladders, strict=True)
    )
    return rungs, limits


def _climb(
    labels: Array,
    link: Link,
    Z: Array,
    Y: Array,
    weights: Array,
    start: Array,
    counts: list[int],
    strength: float,
) -> tuple[list[Array], list[Array]]:
    # A log odds is the difference of two softmax scores, so it gets half their penalty.
    slope, level = (0.2, 1) if type(link) is Link else (0.025 if Y.shape[1] == 1 else 0.05, 0.5)
    n_members = labels.shape[1]
    scores, rungs, limits = np.tile(start, (n_members, 1, 1)), [], []
    for own, count, step in zip(labels, counts, _steps(counts), strict=True):
        mean = link.mean(scores)
        # The floor keeps a step short where the model is sure, and wrong.
        curvature = np.maximum(link.curvature(mean), 0.05) * weights
        pull = Y - mean
        pull *= step * weights[:, None]
        places = stacked(own, count).ravel()
        coefficients, change = cluster_ridge(
            Z,
            pull.reshape(-1, Y.shape[1]),
            curvature.ravel(),
            places,
            n_members * (count + 1),
            slope_penalty=strength * slope,
            level_penalty=strength * level,
        )
        rungs.append(coefficients.reshape(n_members, count + 1, *coefficients.shape[1:]))
        rungs[-1][:, -1] = 0
        change[own.ravel() < 0] = 0
        scores += change.reshape(scores.shape)
        if Y.shape[1] == 1:
            ends = np.zeros((2, len(coefficients)), dtype=change.dtype)
            np.minimum.at(ends[0], places, change[:, 0])
            np.maximum.at(ends[1], places, change[:, 0])
            limits.append((1 + MARGIN) * ends.T.reshape(n_members, -1, 2))
    return rungs, limits


def _steps(counts: list[int]) -> list[float]:
    """Return each rung's share of a full step: half, if a neighbour has about its clusters."""
    twins = [abs(a - b) <= 0.1 * a for a, b in itertools.pairwise(counts)]
    return [0.5 if any(sides) else 1.0 for sides in itertools.pairwise([False, *twins, False])]


def separate_rungs(
    link: Link, Z: Array, Y: Array, weights: Array, labels: Array, strength: float
) -> list[Array]:
    """Fit a model of its own in each cluster; one with too few rows gets the model of all rows."""
    X = np.ones((len(Z), Z.shape[1] + 1), dtype=np.float32)
    X[:, :-1] = Z
    penalty = np.append(np.full(Z.shape[1], strength), 1e-6)

    def solve(rows: Array | slice) -> Array:
        part, start = X[rows].copy(), np.zeros((X.shape[1], Y.shape[1]))
        start[-1] = link.start(Y[rows], weights[rows])
        centre = np.append(part[:, :-1].mean(axis=0), np.float32(0))
        part -= centre
        B = fit_glm(link, part, Y[rows], weights[rows], penalty, start, max_iter=100, tol=1e-7)
        B[-1] -= centre @ B
        return B

    everyone = solve(slice(None))
    rungs = []
    for members in labels:
        rung = np.tile(everyone, (len(members), int(members.max()) + 2, 1, 1))
        for member, own in enumerate(members):
            for cluster in np.unique(own[own >= 0]):
                rows = np.flatnonzero(own == cluster)
                pure = type(link) is not Link and (Y[rows] == Y[rows[0]]).all()
                if pure or len(rows) >= fewest_rows(Z.shape[1]):
                    rung[member, cluster] = solve(rows)
        rungs.append(rung)
    return rungs


def fewest_rows(n_columns: int) -> int:
    """Return the size below which a cluster gets no unpooled model of its own."""
    return int(np.clip(n_columns + 2, 8, 30))
