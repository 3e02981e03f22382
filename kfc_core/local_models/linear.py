"""The core's own local models: ridge and logistic regression, in all clusters at once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator
from kfc_core.features.ramps import Ramps
from kfc_core.features.scaler import spread_rows
from kfc_core.features.screening import dense
from kfc_core.features.space import Space
from kfc_core.features.target import Target
from kfc_core.local_models.additive import Additive, fit_globals
from kfc_core.local_models.glm import fit_glm
from kfc_core.local_models.links import Link, link_for, probabilities
from kfc_core.local_models.rungs import Rungs, stacked
from kfc_core.numerics.cluster_ridge import cluster_ridge
from kfc_core.numerics.simplex import simplex_least_squares
from kfc_core.tune import T

GLOBAL_STAGES = ("constant", "linear", "additive")


class LocalRidge(Estimator):
    """The local model ``"ridge"``. ``alpha`` multiplies every penalty."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    @property
    def strength(self) -> float:
        return self.alpha


class LocalLogistic(Estimator):
    """The local model ``"logistic_regression"``. ``C`` divides every penalty."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    @property
    def strength(self) -> float:
        return 1 / self.C


@dataclass(frozen=True)
class LinearModels:
    """Each member's score: the global models' share, plus one linear model per rung.

    Pooled, each rung corrects what the rungs before it left, starting from ``base``, a damped mix
    of the global models. The stages to blend are the global models and the sum after each rung.
    Unpooled, each rung has a model of its own in every cluster, and there is nothing to blend.
    """

    target: Target
    space: Space
    overall: Additive
    rungs: Rungs
    base: Array | None = None

    @classmethod
    def fit(
        cls,
        model: Any,
        X: Rows,
        y: Array,
        labels: Array,
        weights: Array,
        classes: Array | None,
        pooling: bool,
    ) -> Self:
        """Fit on cluster labels of shape (rungs, members, rows)."""
        target = Target.learn(y, classes, bounded=pooling)
        Y, link = target(y), link_for(classes)
        space = Space.learn(X, Y, bounded=pooling)
        Z = space.core(X)
        if not pooling:
            ramps = Ramps.learn(Z[:, :0], 1)
            n_wide = 0 if space.wide is None else X.shape[1]
            nothing = Additive(ramps, np.zeros((1 + Z.shape[1] + n_wide, Y.shape[1])))
            rungs = _separate_rungs(link, Z, Y, weights, labels, model.strength)
            return cls(target, space, nothing, Rungs([rung / len(rungs) for rung in rungs]))

        rows, odds = _global_sample(Y, X.shape[1] if isinstance(X, np.ndarray) else 1, link)
        wide = None if space.wide is None else space(X[rows])[1].astype(np.float32)
        overall, effects = fit_globals(
            link, space, Z[rows], wide, Y[rows], weights[rows] * odds, model.strength
        )
        # The global models fit their own rows too well; damped, they leave the rungs work to do.
        damping = T["base"] if wide is None else 1.0
        mix = T["gmix"] if wide is None else 1.0
        base = np.array([1 - damping, damping * (1 - mix), damping * mix])
        start = overall.mixed(base)
        if wide is None:
            scores = start(Z, None)
        else:
            scores = np.vstack([start(*space(X[part])) for part in space.blocks(X, 2**18)])
        # Slopes are freer along the columns that matter.
        scale = (effects / (effects.mean() or 1) + 0.05) ** T["sw"]
        scale = (scale / np.linalg.norm(scale)).astype(np.float32)
        Z = np.multiply(Z, scale, order="C")
        rungs = _pooled_rungs(link, Z, Y, weights, labels, scores, model.strength)
        for rung in rungs:
            rung[:, :, :-1] *= scale[:, None]
        return cls(target, space, overall, Rungs(rungs), base)

    @property
    def depth(self) -> int:
        """How many rungs a prediction looks at."""
        return len(self.rungs)

    @property
    def global_stages(self) -> tuple[str, ...]:
        return GLOBAL_STAGES

    def by_member(self, member: int) -> list[Array]:
        """Return one member's coefficients on each rung: (clusters, core columns + 1, outputs)."""
        return [rung[member, :-1] for rung in self.rungs.split()]

    def stages(self, X: Rows, labels: Array) -> Array:
        """Return the scores of each stage, (stages, members, rows, outputs), before any blend."""
        Z, wide = self.space(X)
        overall = self.overall(Z, wide).reshape(len(Z), len(GLOBAL_STAGES), -1).transpose(1, 0, 2)
        running = np.tile(np.tensordot(self.base, overall, 1), (labels.shape[1], 1, 1))
        stages = np.empty((len(overall) + self.depth, *running.shape), dtype=np.float32)
        stages[: len(overall)] = overall[:, None]
        for rung in range(self.depth):
            self.rungs.add_scores(Z, labels, [rung], running)
            stages[len(overall) + rung] = running
        return self._in_units(stages.astype(np.float64)) if self.target.classes is None else stages

    def learn_blend(self, stages: Array, y: Array, weights: Array) -> Array:
        """Return the stages' weights with the least loss, for the members' mean of ``stages``."""
        if self.target.classes is None:
            tame = np.clip(y, self.target.low, self.target.high)
            return simplex_least_squares(self.target.clip(stages[..., 0].T), tame, weights)
        return _log_loss_blend(stages, self.target(y), weights)

    def blended(self, shares: Array) -> Self:
        """Return the models with these weights of the stages multiplied in."""
        n_global = len(GLOBAL_STAGES)
        onward = np.cumsum(shares[n_global:][::-1])[::-1]  # a rung counts in every later stage
        rungs = [
            rung * share for rung, share in zip(self.rungs.split(), onward, strict=True) if share
        ]
        overall = self.overall.mixed(shares[:n_global] + onward[0] * self.base)
        return replace(self, overall=overall, rungs=Rungs(rungs), base=None)

    def scores(self, X: Rows, labels: Array) -> Array:
        """Return values before clipping, or class scores: (members, rows, outputs)."""
        scores = np.empty((labels.shape[1], X.shape[0], self.overall.coefficients.shape[1]))
        for rows in self.space.blocks(X, 2**17 if scores.shape[2] < 4 else 2**19):
            Z, wide = self.space(X[rows])
            scores[:, rows] = self.overall(Z, wide)
            self.rungs.add_scores(Z, labels[..., rows], range(self.depth), scores[:, rows])
        return scores if self.target.classes is not None else self._in_units(scores)

    def finish(self, scores: Array) -> Array:
        """Turn scores into values (..., 1) or probabilities (..., classes)."""
        if self.target.classes is None:
            return self.target.clip(scores)
        return probabilities(scores, len(self.target.classes))

    def contributions(self, X: Rows, labels: Array, outputs: Array) -> tuple[Array, Array]:
        """Split one score per row into (members, rows, columns) terms and (members, rows) intercepts.

        ``outputs`` holds each row's class index. A term is measured from the column's mean.
        """
        space, (Z, wide) = self.space, self.space(X)
        sign = np.full(len(Z), self.target.scale)
        if self.target.classes is not None and len(self.target.classes) == 2:
            sign, outputs = 2.0 * outputs - 1, np.zeros_like(outputs)
        level, slopes, bends, others = (B[..., outputs].T for B in self.overall.parts(Z.shape[1]))
        local = np.zeros((labels.shape[1], len(Z), Z.shape[1] + 1))
        for places in np.moveaxis(self.rungs.places(labels, range(self.depth)), 2, 0):
            local += self.rungs.table[places, :, outputs]
        slopes = slopes + local[..., :-1]
        ramps = self.overall.ramps
        at_mean = ramps(np.zeros((1, Z.shape[1])))[:, 0]
        owners = sparse.eye_array(Z.shape[1], format="csr")[ramps.columns]
        terms = slopes * Z + (bends * (ramps(Z).T - at_mean)) @ owners
        intercepts = level + local[..., -1] + bends @ at_mean
        if wide is not None:
            plain, wide = space.n_plain, dense(wide)
            # A component is linear in the columns, and what its bounds cut goes to the intercept.
            through = (slopes * space.scaler.factor)[..., plain:] @ space.components.T * wide
            intercepts += terms[..., plain:].sum(axis=2) - through.sum(axis=2)
            through[..., space.columns] += terms[..., :plain]
            terms = through + others * wide
        return terms * sign[:, None], intercepts * sign + self.target.mean

    def _in_units(self, scores: Array) -> Array:
        scores *= self.target.scale
        scores += self.target.mean
        return scores


def _global_sample(Y: Array, dense_width: int, link: Link) -> tuple[Array | slice, Array | float]:
    """Choose rows enough for the global models, rare classes whole, and the weight that each gains."""
    most = int(np.clip(4e7 // max(dense_width, 1), 5000, 60_000 if dense_width > 1 else 500_000))
    if len(Y) <= most or type(link) is Link:
        return spread_rows(len(Y), most), 1.0
    codes = (Y @ np.arange(1, Y.shape[1] + 1)).astype(np.intp)
    chance = np.clip(1000 / np.bincount(codes)[codes], most / len(Y), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(Y)) < chance)
    return rows, most / len(Y) / chance[rows]


def _pooled_rungs(
    link: Link, Z: Array, Y: Array, weights: Array, labels: Array, start: Array, strength: float
) -> list[Array]:
    """Fit each rung to what the rungs before it left: one penalised Newton step in each cluster."""
    n_members, n_rows = labels.shape[1:]
    w = weights.astype(np.float32)
    linear = type(link) is Link
    penalty = strength * (T["rlam"] if linear else T["lam"] / (2 if Y.shape[1] == 1 else 1))
    penalty *= (10 / Z.shape[1]) ** T["norm"]
    counts = [int(rung.max()) + 1 for rung in labels]
    rungs = [np.empty((n_members, k + 1, Z.shape[1] + 1, Y.shape[1]), np.float32) for k in counts]
    together = n_members if Y.size < 30_000 else 1  # small tables: fewer, larger numpy calls
    for first in range(0, n_members, together):
        members = slice(first, first + together)
        scores = np.tile(start.astype(np.float32), (together, 1, 1))
        for own, count, rung in zip(labels[:, members], counts, rungs, strict=True):
            mean = link.mean(scores)
            pull = (Y - mean) * w[:, None]
            # The floor keeps a step short where the model is sure, and wrong.
            h = np.maximum(link.curvature(mean), T["hfl"]) * w
            coefficients, change = cluster_ridge(
                Z, pull.reshape(together * n_rows, -1), h.ravel(), stacked(own, count).ravel(),
                together * (count + 1), penalty, T["floor"], strength * T["icr" if linear else "ic"],
            )  # fmt: skip
            rung[members] = coefficients.reshape(rung[members].shape) * T["lr"]
            rung[members, -1] = 0
            scores += change.reshape(scores.shape) * (own >= 0)[..., None] * np.float32(T["lr"])
    return rungs


def _separate_rungs(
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


def _log_loss_blend(stages: Array, Y: Array, weights: Array) -> Array:
    """Return non-negative weights of (stages, rows, outputs) scores with the least log loss.

    Their sum is free: it is the temperature that calibrates the probabilities. A light penalty
    keeps it near 1, and the weights near equal, where few rows are wrong.
    """
    count, n_classes = len(stages), max(Y.shape[1], 2)
    flat = stages.reshape(count, -1)
    w = weights.astype(np.float32)
    agreement = flat @ (Y * w[:, None]).ravel().astype(np.float64)

    def loss(shares: Array) -> tuple[float, Array]:
        scores = (shares @ flat).reshape(Y.shape)
        if n_classes == 2:
            normaliser = np.logaddexp(0, scores[:, 0])
        else:
            normaliser = np.log(np.einsum("nc->n", np.exp(np.clip(scores, -600, 600))))
        mean = np.exp(np.minimum(scores - normaliser[:, None], 0)) * w[:, None]
        offset = shares - 1 / count
        value = w @ normaliser - shares @ agreement + T["shr"] * offset @ offset / 2
        return value, flat @ mean.ravel() - agreement + T["shr"] * offset

    flat = flat.astype(np.float64)
    start, bounds = np.full(count, 1 / count), [(0, None)] * count
    options = {"maxiter": 30, "ftol": 1e-5}
    shares = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return shares if shares.any() else np.eye(count)[0]
