"""The core's own local models: ridge and logistic regression, in all clusters at once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator
from kfc_core.features.ramps import Ramps
from kfc_core.features.screening import dense
from kfc_core.features.space import Space
from kfc_core.features.target import Target
from kfc_core.local_models.additive import Additive, fit_globals, global_sample
from kfc_core.local_models.blend import blend_scores, blend_values
from kfc_core.local_models.fitting import pooled_rungs, separate_rungs
from kfc_core.local_models.links import link_for, probabilities
from kfc_core.local_models.rungs import Rungs
from kfc_core.parallel import map_rows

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
    base: Array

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
        n_jobs: int | None,
    ) -> Self:
        """Fit on cluster labels of shape (rungs, members, rows)."""
        target = Target.learn(X, y, classes, bounded=pooling)
        Y, link = target(y), link_for(classes)
        space = Space.learn(X, Y, bounded=pooling)
        if not pooling:
            Z = space.core(X)
            ramps = Ramps.learn(Z[:, :0], 1)
            n_wide = 0 if space.wide is None else X.shape[1]
            nothing = Additive(ramps, np.zeros((1 + Z.shape[1] + n_wide, Y.shape[1])))
            rungs = separate_rungs(link, Z, Y, weights, labels, model.strength)
            return cls(
                target, space, nothing, Rungs([rung / len(rungs) for rung in rungs]), np.empty(0)
            )

        rows, odds = global_sample(Y, X.shape[1] if isinstance(X, np.ndarray) else 1, link)
        if space.wide is None:
            core, wide = space.core(X[rows]), None
        else:
            core, wide = (part.astype(np.float32) for part in space(X[rows]))
        overall, effects = fit_globals(
            link, space, core, wide, Y[rows], weights[rows] * odds, model.strength
        )
        # The global models fit their own rows too well; damped, they leave the rungs work to do.
        # The rungs cannot see the columns outside the core, so a wide table gets no damping.
        base = np.array([0.5, 0.25, 0.25] if wide is None else [0.0, 0.0, 1.0])
        # Slopes are freer along the columns that matter.
        scale = (effects / (effects.mean() or 1) + 0.05) ** 0.25
        scale = (scale / np.linalg.norm(scale)).astype(np.float32)
        parts = map_rows(_start, X, space, overall.mixed(base), scale, n_jobs=n_jobs)
        Z, scores = (np.concatenate(part) for part in zip(*parts, strict=True))
        del parts
        rungs, limits = pooled_rungs(link, Z, Y, weights, labels, scores, model.strength, n_jobs)
        for rung in rungs:
            rung[:, :, :-1] *= scale[:, None]
        return cls(target, space, overall, Rungs(rungs, limits), base)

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
            self.rungs.add_scores(self.space.scaler.near(Z), labels, [rung], running)
            stages[len(overall) + rung] = running
        return self._in_units(stages.astype(np.float64)) if self.target.classes is None else stages

    def learn_blend(self, stages: Array, y: Array, weights: Array) -> Array:
        """Return the stages' weights with the least loss, for the members' mean of ``stages``."""
        target, n_global = self.target, len(self.global_stages)
        if target.classes is None:
            P, y = target.clip(stages[..., 0].T) / target.scale, target.tame(y) / target.scale
            return blend_values(P, y, weights, n_global)
        return blend_scores(stages, target(y), weights, n_global)

    def blended(self, shares: Array) -> Self:
        """Return the models with these weights of the stages multiplied in."""
        n_global = len(GLOBAL_STAGES)
        onward = np.cumsum(shares[n_global:][::-1])[::-1]  # a rung counts in every later stage
        overall = self.overall.mixed(shares[:n_global] + onward[0] * self.base)
        return replace(self, overall=overall, rungs=self.rungs.scaled(onward))

    def scores(self, X: Rows, labels: Array) -> Array:
        """Return values before clipping, or class scores: (members, rows, outputs)."""
        scores = np.empty((labels.shape[1], X.shape[0], self.overall.coefficients.shape[1]))
        for rows in self.space.blocks(X, 2**17 if scores.shape[2] < 4 else 2**19):
            Z, wide = self.space(X[rows])
            scores[:, rows] = self.overall(Z, wide)
            Z = self.space.scaler.near(Z)
            self.rungs.add_scores(Z, labels[..., rows], range(self.depth), scores[:, rows])
        return scores if self.target.classes is not None else self._in_units(scores)

    def finish(self, scores: Array) -> Array:
        """Turn scores into values (..., 1) or probabilities (..., classes)."""
        if self.target.classes is None:
            return self.target.clip(scores)
        return probabilities(scores, len(self.target.classes))

    def contributions(self, X: Rows, labels: Array, outputs: Array) -> tuple[Array, Array]:
        """Split a score per row into terms (members, rows, columns) and intercepts.

        ``outputs`` holds each row's class index. A term is measured from the column's mean.
        """
        space, (Z, wide) = self.space, self.space(X)
        sign = np.full(len(Z), self.target.scale)
        if self.target.classes is not None and len(self.target.classes) == 2:
            sign, outputs = 2.0 * outputs - 1, np.zeros_like(outputs)
        level, slopes, bends, others = (B[..., outputs].T for B in self.overall.parts(Z.shape[1]))
        near = space.scaler.near(Z)
        local = self.rungs.lines(near, labels, outputs)
        ramps = self.overall.ramps
        at_mean = ramps(np.zeros((1, Z.shape[1])))[:, 0]
        owners = sparse.eye_array(Z.shape[1], format="csr")[ramps.columns]
        terms = local[..., :-1] * near
        terms += slopes * Z + (bends * (ramps(Z).T - at_mean)) @ owners
        intercepts = level + local[..., -1] + bends @ at_mean
        if wide is not None:
            plain, wide = space.n_plain, dense(wide)
            # A component is linear in the columns, and what its bounds cut goes to the intercept.
            slopes = (slopes + local[..., :-1]) * space.scaler.factor
            through = slopes[..., plain:] @ space.components.T * wide
            intercepts += terms[..., plain:].sum(axis=2) - through.sum(axis=2)
            through[..., space.columns] += terms[..., :plain]
            terms = through + others * wide
        return terms * sign[:, None], intercepts * sign + self.target.mean

    def _in_units(self, scores: Array) -> Array:
        scores *= self.target.scale
        scores += self.target.mean
        return scores


def _start(X: Rows, space: Space, start: Additive, scale: Array) -> tuple[Array, Array]:
    """Return what the rungs start from: the scaled core in C order, and the global scores."""
    Z = np.empty((X.shape[0], len(scale)), dtype=np.float32)
    scores = np.empty((len(Z), start.coefficients.shape[1]), dtype=np.float32)
    for rows in space.blocks(X, 2**17):
        core, wide = space(X[rows])
        core = core.astype(np.float32)
        scores[rows], Z[rows] = start(core, wide), core * scale
    return Z, scores
