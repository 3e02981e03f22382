"""The core's linear models on partitions that are given: pooled, or each cluster on its own.

Labels are a list with each member's (rungs, rows). A negative label means no cluster.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model import kernels
from kfc_core.model.features.curves import Feature, Features
from kfc_core.model.features.design import Design, MemberTable
from kfc_core.model.growth import Growth, Member
from kfc_core.model.local_models.rungs import PackedRungs, Rung, RungTable
from kfc_core.model.partitions.base import Partition
from kfc_core.model.partitions.proposers import PASSES, FixedProposer
from kfc_core.model.protocols import Fitter, Proposal
from kfc_core.model.target import Target

#: Newton's method ends after this many steps, or at a step this small in the target's unit.
_MOST_STEPS, _SMALL_STEP = 30, 1e-3
#: No step moves a cluster's scores by more than about this, lest a near-pure cluster overshoot.
_LONGEST_STEP = 4.0
#: A cluster gets a model of its own from two more rows than columns, within these bounds.
_FEWEST_ROWS = (8, 30)


@dataclass
class _Given(Partition):
    """Stands for a partition whose labels the caller gives."""

    count: int
    is_given = True

    @property
    def n_clusters(self) -> int:
        return self.count


def pooled_rungs(
    target: Target,
    X: Rows,
    Y: Array,
    weights: Array,
    labels: Sequence[Array],
    make_fitter: Callable[[MemberTable], Fitter],
) -> RungTable:
    """Grow each member on all rows, with its partitions as the only proposals."""
    rows, nothing = np.arange(X.shape[0]), np.arange(0)
    design = Design.learn(X, curved=True)
    table = design.table(Y, weights, rows, (rows, nothing), np.random.default_rng(0))

    def proposal(clusters: Array) -> Proposal:
        # Rows in no cluster are fitted as one more, which is then dropped.
        count = int(clusters.max()) + 1
        clusters = np.where(clusters < 0, count, clusters)
        slopes = np.tile(table.standard, (count + 1, 1))
        return Proposal(_Given(nothing, count), clusters.astype(np.int32), slopes)

    def grow(ladder: Array) -> Member:
        proposer = FixedProposer(lambda *_: [proposal(clusters) for clusters in ladder])
        growth = Growth(target, table, Y, weights, None, proposer, make_fitter(table))
        growth.add_rungs(PASSES * (1 + len(ladder)), fine=False)
        member = growth.member()
        member.rungs = [Rung(rung.features[:-1], rung.coefficients[:-1]) for rung in member.rungs]
        return member

    return RungTable.of(target, [grow(ladder) for ladder in labels])


def separate_rungs(
    target: Target, X: Rows, Y: Array, weights: Array, labels: Sequence[Array], strength: float
) -> RungTable:
    """Fit a model of its own in each cluster, and average the rungs.

    A cluster with too few rows, like an unknown one, gets the model of all rows.
    """
    design = Design.learn(X)
    scales = [source.standard for source in design.sources_for(Y, np.arange(len(weights)))]
    features = Features.of([*map(_straight, scales)], X.shape[1], design.projection).unbounded()
    V, baseline = features(X).astype(np.float32), target.loss.baseline(Y, weights)
    every = np.arange(len(V), dtype=np.uint32)
    penalties = np.append(1e-9, np.full(len(V), strength))
    longest = np.inf if target.classes is None else _LONGEST_STEP / target.scale

    def solve(clusters: Array, count: int) -> Array:
        slopes, B = np.tile(every, (count, 1)), np.zeros((count, 1 + len(V), len(Y)), np.float32)
        for _ in range(_MOST_STEPS):
            change = kernels.cluster_change(V, clusters, slopes, B).astype(Y.dtype)
            scores = baseline[:, None] + target.scale * change
            gradient, hessian = target.loss.derivatives(Y, scores.astype(Y.dtype))
            residuals = (gradient * (-weights / target.scale)).astype(np.float32)
            hessian = np.atleast_2d(hessian * weights).astype(np.float32)
            if len(Y) > 1:  # the classes move at once, and each step ignores the others
                hessian *= 2
            sums = kernels.cluster_sums(V, clusters, slopes, residuals, hessian)
            sums[:, :, -1, 1:] -= strength * B[:, 1:].transpose(0, 2, 1)
            step = kernels.solve_clusters(sums, penalties, np.zeros_like(slopes, np.float32))[0]
            hessian_sum, total = sums[:, :, 0, 0] + 1e-30, sums[:, :, -1, 0]
            of_slopes = np.einsum("kca,kac->kc", sums[:, :, -1, 1:], step[:, 1:])
            gains = total**2 / hessian_sum + of_slopes
            size = np.sqrt(np.maximum((gains / hessian_sum).max(axis=1), 1e-30))
            B += np.minimum(longest / size, 1)[:, None, None] * step
            if size.max() < _SMALL_STEP:
                break
        return B

    overall, members = solve(np.zeros(len(weights), dtype=np.int32), 1), []
    for ladder in labels:
        rungs = []
        for clusters in ladder:
            count = int(clusters.max()) + 2
            clusters = np.where(clusters < 0, count - 1, clusters).astype(np.int32)
            B, sizes = solve(clusters, count), np.bincount(clusters, minlength=count)
            # One class alone needs no slopes, however few its rows.
            shares = np.array([np.bincount(clusters, indicator, count) for indicator in Y])
            pure = (target.classes is not None) & (shares % np.maximum(sizes, 1) == 0).all(axis=0)
            B[(sizes < fewest_rows(len(V))) & ~(pure & (sizes > 0))] = B[-1] = overall[0]
            rungs.append(Rung(np.tile(every, (count, 1)), B / len(ladder)))
        members.append(PackedRungs.of(rungs, len(Y), unknown=False))
    baselines = np.tile(baseline, (len(members), 1)).astype(np.float64)
    return RungTable(target, features, baselines, np.zeros((*baselines.shape, len(V))), members)


def _straight(standard: Feature) -> Feature:
    """Return the steepest piece of a standard scale, which is straight but for its outliers."""
    assert standard.knots is not None
    first = int(np.diff(standard.heights).argmax())
    return Feature(standard.column, standard.knots[first:][:2], standard.heights[first:][:2])


def fewest_rows(n_columns: int) -> int:
    """Return the size below which a cluster gets no unpooled model of its own."""
    return int(np.clip(n_columns + 2, *_FEWEST_ROWS))
