"""The F-step of a growing member: a damped, penalised Newton step in each cluster of a rung."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import settings
from kfc_core.model.local_models import monotonic
from kfc_core.model.local_models.cluster_sums import ClusterSums, cluster_scores
from kfc_core.model.local_models.wide import WideModel
from kfc_core.protocols import MemberTable, Proposal, Step


class Rung(NamedTuple):
    """A linear model of a few features in each cluster.

    ``coefficients`` is (clusters, 1 + features, outputs), the intercept first. A rung that needs no
    partition ``is_global``, and may have coefficients for all columns of a ``wide`` table too.
    ``limits``, (clusters, 2), holds the least and the most that each cluster may add.
    """

    features: Array
    coefficients: Array
    is_global: bool = False
    wide: Array | None = None
    limits: Array | None = None


class Overstatement:
    """How far one Hessian for all outputs overstates the curvature along each kind of rung.

    Most of many classes are unlikely in any row, and so have almost none. The fall of the gradient
    over a step shows the true curvature, and later steps of that kind are that much longer.
    """

    def __init__(self) -> None:
        self.by_kind: dict[str, float] = defaultdict(lambda: 1.0)
        self.pending: tuple[str, Array, float, float] | None = None

    def expect(self, kind: str, change: Array, descent: Array, hessian: Array) -> None:
        """Note a step, (outputs, rows), with the derivatives before it."""
        stated = float(np.einsum("cn,cn->n", change, change) @ hessian) + 1e-30
        self.pending = kind, change, stated, float(np.einsum("cn,cn->", change, descent))

    def observe(self, descent: Array) -> None:
        """Take the descent after that step."""
        if self.pending is not None:
            (kind, change, stated, before), self.pending = self.pending, None
            true = before - float(np.einsum("cn,cn->", change, descent))
            ratio = stated / min(max(true, stated / len(descent)), stated)
            self.by_kind[kind] = math.sqrt(self.by_kind[kind] * ratio)


class RungFitter:
    """Fits one member's rungs. ``strength`` multiplies the penalties, and ``haste`` the steps."""

    def __init__(self, table: MemberTable, strength: float, haste: float = 1.0) -> None:
        self.table, self.strength, self.haste = table, strength, haste
        self.shortness = 1 / (1 + (table.n_train / settings.SHORT_TABLE) ** 2)
        self.global_steps, self.overstatement = 0, Overstatement()
        # The global model's summed slopes, which constraints act on.
        self.global_slopes = np.zeros(len(table.linear))
        self.wide = (
            None if table.wide is None else WideModel(table.wide, table.wide_penalty, strength)
        )

    def step(self, proposal: Proposal, descent: Array, hessian: Array) -> Step:
        """Return the rung for a proposal, or none if it gains too little above chance."""
        table, kind, n = self.table, proposal.kind, self.table.n_train
        X, is_global = table.values[proposal.slopes], kind == "global"
        self.global_steps += is_global
        self.overstatement.observe(descent)
        if is_global and self.wide is not None and self.global_steps <= settings.WIDE_STEPS:
            return self._wide_step(self.wide, X, descent, hessian)
        sums = ClusterSums.of(X[:, :n], proposal.labels[:n], proposal.n_clusters, descent, hessian)
        noise = float(np.vdot(descent, descent)) / sums.mass.sum() + 1e-30
        information = np.concatenate([sums.mass[:, None], sums.spread], axis=1)
        penalties = self._penalties(kind, sums, information, noise)
        levels, slopes = sums.solve(penalties[0], penalties[1:])
        signs = table.signs[proposal.slopes]
        if any(proposal.order):
            levels = monotonic.ordered_levels(levels, sums.mass + penalties[0], proposal.order)
        elif is_global and signs.any():
            slopes = monotonic.bounded_slopes(sums, penalties[1:], signs, self.global_slopes)
        elif signs.any():
            slopes = np.where(slopes * signs[:, None] < 0, 0, slopes)

        # By chance alone, each term's gain would be about its degrees of freedom.
        gains = np.append(np.vdot(levels, sums.total), (slopes * sums.moments).sum(axis=(0, 2)))
        gains /= noise
        degrees = (information / (information + penalties)).sum(axis=0)
        evidence = (gains - degrees) / np.sqrt(2 * degrees + 1)
        size = self._size(kind, max(gains.sum(), 1e-9) / (degrees.sum() + 1e-9))
        if is_global:
            if signs.any():  # most ramps rest on their bound, so chance gains less than it seems
                size = self._damping(kind)
            slopes = slopes * self._lengthening(slopes, signs, gains, sums.mass[0])[:, None]
        if size <= 0:
            return Step(None, None, evidence)
        size *= self.overstatement.by_kind[kind]
        coefficients = size * sums.coefficients(levels, slopes)
        if is_global:
            self.global_slopes += coefficients[0, 1:, 0]
        else:
            coefficients = coefficients.astype(np.float32)
        labels, limits = proposal.labels.astype(np.intp), None
        change = cluster_scores(coefficients, X, labels)
        if len(change) > 1:
            self.overstatement.expect(kind, change[:, :n], descent, hessian)
        elif not is_global:
            # Slopes fitted to a few close rows would go astray on a new row far from them. So a
            # cluster changes no row by more than it changed one of its own.
            limits = np.sort(size * levels * [0, 1]).astype(np.float32)
            np.minimum.at(limits[:, 0], labels[:n], change[0, :n])
            np.maximum.at(limits[:, 1], labels[:n], change[0, :n])
            change[0, n:] = np.clip(change[0, n:], *limits.take(labels[n:], axis=0).T)
        rung = Rung(table.ids[proposal.slopes], coefficients, is_global, limits=limits)
        return Step(rung, change, evidence)

    def _penalties(self, kind: str, sums: ClusterSums, information: Array, noise: float) -> Array:
        """Return the ridge penalty of the level, and of each slope."""
        least = self.strength * settings.PENALTY[kind]
        if kind == "global":
            return np.append(least, self.strength * relevance_penalties(sums, noise))
        if kind != "levels":
            spreads = information.sum(axis=0)
            return least * (spreads / spreads[0] + settings.SPREAD_FLOOR)
        # Random effects: the noise over each term's variance between levels, by moments.
        squares = np.square(np.concatenate([sums.total[:, None], sums.moments], axis=1)).sum(axis=2)
        weights = 1 / (information + least)
        excess = ((squares / noise - information) * weights).sum(axis=0)
        return least + (information**2 * weights).sum(axis=0) / np.maximum(excess, 1e-9)

    def _size(self, kind: str, signal: float) -> float:
        """Return the share of the step to take, from the gain per degree of freedom."""
        size = settings.STEP[kind] * self.haste
        shrinkage, least = settings.SHRINKAGE[kind], 0.0
        if kind in ("grid", "centres"):
            size *= max(signal, 1) ** settings.BOLDNESS
            shrinkage += self.shortness * settings.SHORT_SHRINKAGE
        if kind == "grid":
            least = (1 - self.shortness) * settings.LEAST_STEP
        return min(size, 1) * max(1 - shrinkage / signal, least)

    def _damping(self, kind: str) -> float:
        return min(settings.STEP[kind] * self.haste, 1)

    def _lengthening(self, slopes: Array, signs: Array, gains: Array, mass: float) -> Array:
        """Return the factor that takes each global slope from a damped step toward a whole one."""
        damping = self._damping("global")
        if self.global_steps > 1:
            return np.where(slopes[0, :, 0] * signs < 0, settings.UNDO / damping, 1)
        clear = np.abs(gains[1:]) / max(1 - gains.sum() / mass, 1e-3)
        whole = np.maximum(clear / (clear + settings.CLEAR_GAIN), self.shortness)
        return 1 + whole * (1 / damping - 1)

    def _wide_step(self, wide: WideModel, X: Array, descent: Array, hessian: Array) -> Step:
        table = self.table
        free = table.signs[table.linear] == 0  # the constrained ones wait for a bounded step
        core, slopes, change = wide.step(X[free], descent, hessian)
        rung = Rung(table.ids[table.linear[free]], core[None].astype(np.float64), True, slopes)
        return Step(rung, change, np.zeros(1 + len(table.linear)))


def relevance_penalties(sums: ClusterSums, noise: float) -> Array:
    """Return a penalty for each slope of one cluster, by automatic relevance determination.

    Each round sets a slope's prior variance to its squared estimate over its degrees of freedom,
    pooled a little with the other slopes' (MacKay's update). Columns of noise end near 0.
    The rounds start nearly unpenalised for a slope that is proven without a penalty.
    """
    scatter, moments, mass = sums.scatter[0], sums.moments[0], sums.mass[0]

    def solved(penalties: Array) -> tuple[Array, Array, Array, float]:
        """Return each slope's square, variance factor and degrees of freedom; and the noise."""
        inverse = np.linalg.inv(scatter + np.diag(penalties))
        slopes, degrees = inverse @ moments, 1 - penalties * inverse.diagonal()
        left = max(noise * mass - np.vdot(slopes, moments), 0) / max(mass - degrees.sum(), 1)
        return np.square(slopes).sum(axis=1), inverse.diagonal(), degrees, left

    squares, variances, degrees, left = solved(np.full(len(scatter), settings.PROVEN_PENALTY))
    proven = (squares > settings.PROOF**2 * left * variances) & (mass > 2 * degrees.sum())
    least = np.where(proven, settings.PROVEN_PENALTY, settings.LEAST_PENALTY)
    penalties = np.where(proven, least, settings.PENALTY["global"])
    for _ in range(settings.RELEVANCE_ROUNDS):
        (squares, _, degrees, left), pooling = solved(penalties), settings.RELEVANCE_POOLING
        pooled = squares + pooling * squares.sum() / max(degrees.sum(), 1e-9) + 1e-30
        penalties = least + left * (degrees + pooling) / pooled
    return penalties
