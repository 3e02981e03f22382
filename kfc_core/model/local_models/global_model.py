"""The global linear model of a growing member, which takes a step between its other rungs."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from kfc_core.arrays import Array
from kfc_core.model import settings
from kfc_core.model.features.design import MemberTable
from kfc_core.model.local_models.rungs import GlobalRung
from kfc_core.model.local_models.wide import WideModel
from kfc_core.model.protocols import Step
from kfc_core.numerics.blocks import row_blocks

#: The features are float32, so a difference of two below this share of their squares is rounding.
_ROUNDING = 1e-7
#: The penalties follow the slopes for this many rounds, in which the columns' mean counts as this
#: many degrees of freedom.
_RELEVANCE_ROUNDS, _POOLING = 3, 0.15
#: A slope of this many standard errors has this penalty as its floor.
_PROOF, _PROVEN_PENALTY = 5.0, 1e-3
#: On a wide table, so many first steps are on all its columns.
_WIDE_STEPS = 7
#: A step that flattens a constrained column takes this share, as no other rung can do that.
_UNDO = 0.95
#: The features' scatter matrix, which is most of a step's cost, serves until the rows' Hessians
#: have moved by this share of their sum. A damped step hardly feels that.
_STALE = 0.1


class GlobalModel:
    """Takes Newton steps on all of a table's ``linear`` features."""

    def __init__(self, table: MemberTable, strength: float) -> None:
        self.table, self.strength, self.n_steps = table, strength, 0
        self.X = table.values[2 * len(table.ranked) :][: len(table.linear)]
        self.signs = table.signs[table.linear]
        self.slopes = np.zeros(len(self.X))  # summed over the steps; constraints act on these
        self.hessian = np.zeros(table.n_train, dtype=np.float32)  # that of the last scatter matrix
        self.wide = None
        if table.wide is not None:
            self.wide = WideModel(table.wide, table.wide_penalty, strength)

    def step(self, residuals: Array, hessian: Array, noise: float) -> Step:
        """Return the next step, or none if it gains no more than chance."""
        self.n_steps += 1
        shared = hessian.mean(axis=0)  # one matrix serves all classes
        if self.wide is not None and self.n_steps <= _WIDE_STEPS:
            free = self.signs == 0  # the constrained ones wait for a bounded step
            core, slopes, change = self.wide.step(self.X[free], residuals, shared)
            lengths = _newton_lengths(change, residuals, hessian)
            self.wide.take(slopes * lengths)
            rung = GlobalRung(self.table.linear[free], core * lengths, slopes * lengths)
            return Step(rung, change * lengths[:, None], np.inf)

        hessian_sum, centre, scatter, moments = self._sums(residuals, shared)
        penalties = self.strength * _relevance_penalties(
            scatter, moments, hessian_sum, noise * len(hessian)
        )
        inverse = np.linalg.inv(scatter + np.diag(penalties))
        slopes = inverse @ moments
        gains = (slopes * moments).sum(axis=1) / (noise * len(hessian))
        gain, degrees = gains.sum() + 1e-30, (1 - penalties * inverse.diagonal()).sum()
        if self.signs.any():
            slopes = self._bounded(scatter + np.diag(penalties), moments)
            rates = np.where(slopes[:, 0] * self.signs < 0, _UNDO, settings.GLOBAL_RATE)
        elif gain <= degrees:
            return Step(None, None, 0.0)
        else:
            rates = np.full(len(slopes), settings.GLOBAL_RATE)
            if self.n_steps == 1:
                # A clear trend is taken whole, by the model that extends it beyond the data.
                clear = np.abs(gains) / max(1 - gain / hessian_sum, 1e-3)
                rates += (1 - rates) * clear / (clear + settings.CLEAR_GAIN)
            rates *= 1 - degrees / gain
        slopes = slopes * rates[:, None]
        intercept = settings.GLOBAL_RATE * residuals.sum(axis=1) / hessian_sum - centre @ slopes
        change = slopes.T.astype(np.float32) @ self.X + intercept[:, None].astype(np.float32)
        coefficients = np.vstack([intercept, slopes])
        if len(change) > 1:
            lengths = _newton_lengths(change, residuals, hessian) * rates.mean()
            coefficients *= lengths
            change *= lengths[:, None]
        self.slopes += coefficients[1:, 0]
        evidence = (gain - degrees) / (2 * degrees + 1) ** 0.5
        return Step(GlobalRung(self.table.linear, coefficients), change, evidence)

    def _sums(self, residuals: Array, hessian: Array) -> tuple[float, Array, Array, Array]:
        """Return Σ h, the features' weighted mean, and their centred Σ h·x·xᵀ and Σ x·rᵀ."""
        X = self.X[:, : len(hessian)]
        renew = np.abs(hessian - self.hessian).sum() >= _STALE * hessian.sum()
        if renew:
            self.hessian, self.hessian_sum = hessian, float(hessian.sum()) + 1e-30
            self.centre = X @ hessian / np.float32(self.hessian_sum)
            self.scatter = np.zeros((len(X), len(X)))
        moments = np.zeros((len(X), len(residuals)))
        for rows in row_blocks(len(hessian), len(X), 2**16):
            # In float32, the sums of collinear features could come out indefinite.
            centred = np.subtract(X[:, rows], self.centre[:, None], dtype=np.float64)
            moments += centred @ residuals[:, rows].T
            if renew:
                centred *= np.sqrt(hessian[rows])
                self.scatter += centred @ centred.T
        if renew:
            self.scatter[np.diag_indices(len(X))] *= 1 + _ROUNDING
        return self.hessian_sum, self.centre, self.scatter, moments

    def _bounded(self, system: Array, moments: Array) -> Array:
        """Return the best step that leaves each summed slope of its sign, or 0.

        With the free slopes first, the last block of the Cholesky factor is a non-negative least
        squares problem in the others' sums, and the free ones follow by substitution.
        """
        order, n_free = np.argsort(self.signs != 0, kind="stable"), np.sum(self.signs == 0)
        root = cholesky(system[np.ix_(order, order)])
        target = solve_triangular(root, moments[order, 0], trans="T")
        block, bound = root[n_free:, n_free:], order[n_free:]
        signs, sums = self.signs[bound], self.slopes[bound]
        sizes = nnls(block * signs, target[n_free:] + block @ sums, maxiter=30 * len(bound))[0]
        target[n_free:] = block @ (signs * sizes - sums)
        step = np.empty(len(order))
        step[order] = solve_triangular(root, target)
        step[bound] = signs * sizes - sums  # free of that solve's rounding
        return step[:, None]


def _newton_lengths(change: Array, residuals: Array, hessian: Array) -> Array:
    """Return the multiple of each output's change that is best by its own Hessian."""
    change = change[:, : hessian.shape[1]]
    if len(change) == 1:
        return np.ones(1, dtype=np.float32)
    curvature = np.einsum("cn,cn,cn->c", change, change, hessian)
    return np.maximum(np.einsum("cn,cn->c", change, residuals), 0) / (curvature + np.float32(1e-20))


def _relevance_penalties(scatter: Array, moments: Array, n_rows: float, noise: float) -> Array:
    """Return a penalty for each slope, by automatic relevance determination.

    Each round sets a slope's prior variance to its squared estimate over its degrees of freedom,
    pooled a little with the other slopes' (MacKay's update). Columns of noise end near 0.
    """

    def solved(penalties: Array) -> tuple[Array, Array, Array, float]:
        """Return each slope's square, variance factor and degrees of freedom; and the noise."""
        inverse = np.linalg.inv(scatter + np.diag(penalties))
        slopes, degrees = inverse @ moments, 1 - penalties * inverse.diagonal()
        left = max(noise * n_rows - np.vdot(slopes, moments), 0) / max(n_rows - degrees.sum(), 1)
        return np.square(slopes).sum(axis=1), inverse.diagonal(), degrees, left

    # The difference of two close columns, as of a start and an end, has far less information than
    # one row. So a slope that is proven without a penalty starts with hardly any.
    squares, variances, degrees, left = solved(np.full(len(scatter), _PROVEN_PENALTY))
    proven = (squares > _PROOF**2 * left * variances) & (n_rows > 2 * degrees.sum())
    least = np.where(proven, _PROVEN_PENALTY, settings.LEAST_PENALTY)
    penalties, pooling = 10 * least, _POOLING
    for _ in range(_RELEVANCE_ROUNDS):
        squares, _, degrees, left = solved(penalties)
        pooled = squares + pooling * squares.sum() / max(degrees.sum(), 1e-9) + 1e-30
        penalties = least + left * (degrees + pooling) / pooled
    return penalties
