"""The global models: a constant, a linear one, and one that bends along each column."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.features.ramps import Ramps
from kfc_core.features.scaler import spread_rows
from kfc_core.features.space import Space
from kfc_core.local_models.glm import fit_glm
from kfc_core.local_models.links import Link


@dataclass(frozen=True)
class Additive:
    """Scores that are sums of one function per column.

    ``coefficients`` is (1 + core columns + ramps + wide columns, outputs), the intercept first.
    """

    ramps: Ramps
    coefficients: Array

    def parts(self, width: int) -> list[Array]:
        """Split the coefficients: the intercept, the core's, the ramps', and the wide table's."""
        ends = 1, 1 + width, 1 + width + len(self.ramps.columns)
        B = self.coefficients
        return [B[0], B[1 : ends[1]], B[ends[1] : ends[2]], B[ends[2] :]]

    def __call__(self, Z: Array, wide: Rows) -> Array:
        """Return the scores, (rows, outputs), in the dtype of the core ``Z``."""
        level, slopes, bends, others = (B.astype(Z.dtype) for B in self.parts(Z.shape[1]))
        scores = Z @ slopes + level
        if bends.any():
            scores += self.ramps.times(Z, bends)
        return scores if wide is None else scores + (wide @ others).astype(Z.dtype)

    def mixed(self, shares: Array) -> Self:
        """Return the weighted sum of the models that stand side by side in the outputs."""
        models = self.coefficients.reshape(len(self.coefficients), len(shares), -1)
        return replace(self, coefficients=np.einsum("pmc,m->pc", models, shares))


def fit_globals(
    link: Link, space: Space, Z: Array, wide: Rows, Y: Array, weights: Array, strength: float
) -> tuple[Additive, Array]:
    """Return the constant, linear and additive models side by side, and each core column's effect.

    The effect is the variance of the column's term in the additive model.
    """
    n_rows, width = Z.shape
    logistic = type(link) is not Link
    pieces = int(np.clip(n_rows ** (1 / 3) / 1.5 + 1, 4, np.clip(400 // width, 4, 11)))
    ramps = Ramps.learn(Z[:, : space.n_plain], pieces)
    X = np.empty((1 + width + len(ramps.columns), n_rows), dtype=np.float32)
    X[0], X[1 : 1 + width], X[1 + width :] = 1, Z.T, ramps(Z)
    # Each ramp rises by 1, so that the penalty makes a column's curve a random walk over ranks.
    means, factor = X[1 + width :].mean(axis=1), 1 / (ramps.end - ramps.start)
    X[1 + width :] -= means[:, None]
    X[1 + width :] *= factor[:, None].astype(np.float32)

    n_wide = 0 if wide is None else wide.shape[1]
    bend_penalty = 20 if not logistic else 0.3 if Y.shape[1] == 1 else 0.6
    penalty = strength * np.repeat([0, 1, bend_penalty, 1], [1, width, len(factor), n_wide]) + 1e-6
    models = np.zeros((3, len(penalty), Y.shape[1]))
    models[:, 0] = link.start(Y, weights)
    flat = np.r_[: 1 + width, len(X) : len(penalty)]
    # The rungs go on from here, so these two need not converge fully.
    limits, tol = (12, 8) if wide is None else (60, 40), 1e-4 if logistic else 1e-7
    models[1, flat] = fit_glm(
        link, X[: 1 + width].T, Y, weights, penalty[flat], models[0, flat], wide,
        max_iter=limits[0], tol=tol,
    )  # fmt: skip
    noise = float(link.curvature(link.mean(models[0, :1]))[0])
    penalty[len(X) :] = strength * max(space.penalty * noise, 1)
    start = models[1 if wide is None else 0]
    models[2] = fit_glm(link, X.T, Y, weights, penalty, start, wide, max_iter=limits[1], tol=tol)

    sample, B = X[1:, :: n_rows // 1000 + 1], models[2, 1 : len(X)]
    owner = np.r_[np.arange(width), ramps.columns]
    covariance = (sample @ sample.T) * (owner[:, None] == owner) / sample.shape[1]
    effects = np.bincount(owner, (covariance @ B * B).sum(axis=1))

    models[:, 1 + width : len(X)] *= factor[:, None]
    models[:, 0] -= means @ models[:, 1 + width : len(X)]
    return Additive(ramps, np.hstack(list(models))), np.maximum(effects, 0)


def global_sample(Y: Array, dense_width: int, link: Link) -> tuple[Array | slice, Array | float]:
    """Return rows enough for the global models, rare classes whole, and a weight for each."""
    most = int(np.clip(4e7 // max(dense_width, 1), 5000, 60_000 if dense_width > 1 else 500_000))
    if len(Y) <= most or type(link) is Link:
        return spread_rows(len(Y), most), 1.0
    codes = (Y @ np.arange(1, Y.shape[1] + 1)).astype(np.intp)
    chance = np.clip(1000 / np.bincount(codes)[codes], most / len(Y), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(Y)) < chance)
    return rows, most / len(Y) / chance[rows]
