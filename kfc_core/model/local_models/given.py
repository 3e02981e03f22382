"""The core's linear models on partitions that are given: pooled, or each cluster on its own.

Labels are a list with each member's (rungs, rows). A negative label means no cluster.
"""

from collections.abc import Sequence

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model import settings
from kfc_core.model.features.curves import Features
from kfc_core.model.features.design import NEAR, learn_design
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.local_models.cluster_sums import ClusterSums, cluster_scores
from kfc_core.model.local_models.fitter import Rung, RungFitter
from kfc_core.model.local_models.rungs import FittedRungs
from kfc_core.model.local_models.target import Target
from kfc_core.protocols import Proposal

#: Newton's method ends after this many steps, or at a step this small in the target's unit.
_MOST_STEPS, _SMALL_STEP = 30, 1e-3
#: No step moves a cluster's scores by more than about this, lest a near-pure cluster overshoot.
_LONGEST_STEP = 4.0
#: With that guard, two classes need less of a floor than a growing member, and converge sooner.
_HESSIAN_FLOOR = 0.002


def pooled_rungs(
    target: Target, X: Rows, Y: Array, weights: Array, labels: Sequence[Array], strength: float
) -> FittedRungs:
    """Fit a global model, and then each rung in turn to what is left, by damped steps."""
    rows, weights = np.arange(X.shape[0]), weights.astype(np.float32)
    design = learn_design(X, Y, weights, [rows], np.random.default_rng(0), additive=True)
    table = design.table(X, 0, rows)
    baseline = target.loss.baseline(Y, weights)
    fitter = RungFitter(table, strength)

    def steps(proposal: Proposal, scores: Array) -> list[Rung]:
        rungs = []
        for _ in range(settings.PASSES):
            step = fitter.step(proposal, *target.derivatives(Y, scores, weights))
            if step.change is None:
                break
            scores += target.scale * step.change.astype(Y.dtype)
            rungs.append(step.rung)
        return rungs

    start = np.tile(baseline[:, None], len(rows)).astype(Y.dtype)
    shared = steps(Proposal("global", 0 * rows, 1, table.linear), start)
    members = []
    for ladder in labels:
        scores, rungs = start.copy(), []
        for own in ladder:
            count = int(own.max()) + 1
            # Rows in no cluster are fitted as one more, which is then dropped.
            proposal = Proposal("centres", np.where(own < 0, count, own), count + 1, table.near)
            total = np.zeros((count + 1, 1 + len(table.near), len(Y)))
            total += sum(rung.coefficients for rung in steps(proposal, scores))
            rungs.append(Rung(table.ids[table.near], total[:-1]))
        members.append((baseline, 1.0, shared + rungs))
    return FittedRungs.of(target, design.features, members)


def separate_rungs(
    target: Target, X: Rows, Y: Array, weights: Array, labels: Sequence[Array], strength: float
) -> FittedRungs:
    """Fit a model of its own in each cluster, and average the rungs.

    A cluster with too few rows, like an unknown one, gets the model of all rows.
    """
    design = learn_design(X, Y, weights, [np.arange(len(weights))], np.random.default_rng(0))
    near = design.features.take(np.flatnonzero(design.kind == NEAR))
    unbounded = Scaler.identity(len(near)).replace(mean=near.scaler.mean, factor=near.scaler.factor)
    features = Features.linear(near.sources, unbounded)
    V, baseline = features(X), target.loss.baseline(Y, weights)
    penalty = np.full(len(V), strength)

    def solve(own: Array, count: int) -> Array:
        B, small = np.zeros((count, 1 + len(V), len(Y))), own.astype(np.min_scalar_type(count))
        for _ in range(_MOST_STEPS):
            scores = baseline[:, None] + target.scale * cluster_scores(B, V, own)
            gradient, hessian = target.loss.derivatives(Y, scores)
            if target.classes is not None and len(Y) == 1:
                miss = np.abs(gradient[0])
                hessian = np.maximum(miss * (1 - miss), _HESSIAN_FLOOR)
            descent = gradient * (-weights / target.scale)
            sums = ClusterSums.of(V, small, count, descent, hessian * weights)
            sums.moments -= penalty[:, None] * B[:, 1:]
            levels, slopes = sums.solve(1e-9, penalty)
            squares = np.square(levels) + (slopes * sums.moments).sum(axis=1) / sums.mass[:, None]
            size = np.sqrt(np.maximum(squares.max(axis=1), 1e-30))[:, None, None]
            longest = np.inf if target.classes is None else _LONGEST_STEP / target.scale
            B += np.minimum(longest / size, 1) * sums.coefficients(levels, slopes)
            if size.max() < _SMALL_STEP:
                break
        return B

    everyone, members = solve(np.zeros(len(weights), dtype=np.uint8), 1), []
    for ladder in labels:
        rungs = []
        for own in ladder:
            count = int(own.max()) + 2
            own = np.where(own < 0, count - 1, own)
            B, sizes = solve(own, count), np.bincount(own, minlength=count)
            # One class alone needs no slopes, however few its rows.
            shares = np.array([np.bincount(own, one, count) for one in Y])
            pure = (target.classes is not None) & (shares % np.maximum(sizes, 1) == 0).all(axis=0)
            B[(sizes < fewest_rows(len(V))) & ~(pure & (sizes > 0))] = B[-1] = everyone[0]
            rungs.append((np.arange(len(V)), (B / len(ladder)).astype(np.float32)))
        members.append(rungs)
    baselines = np.tile(baseline, (len(members), 1))
    return FittedRungs(target, features, baselines, np.zeros((*baselines.shape, len(V))), members)


def fewest_rows(n_columns: int) -> int:
    """Return the size below which a cluster gets no unpooled model of its own."""
    return int(np.clip(n_columns + 2, *settings.SEPARATE_ROWS))
