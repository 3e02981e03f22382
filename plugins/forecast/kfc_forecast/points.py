"""Rules for point forecasts: ML-Poly, and a stack of it with regressions that forget."""

from dataclasses import replace

import numpy as np

from kfc_core import Array
from kfc_core.numerics import average_present
from kfc_forecast.arrays import divide, member_median, shares
from kfc_forecast.online import Answer, Batch, DiscountedSums, Layout, Scale
from kfc_forecast.ridge import LONG, SHORT, Ridge, irls_weights

#: A member's distance from the median is cut at this many usual errors, to bound a slip's harm.
_FARTHEST = 10


class Regrets:
    """ML-Poly (Gaillard, Stoltz and van Erven, 2014), with a set of weights for each group."""

    def __init__(self, n_groups: int, n_members: int, loss: str) -> None:
        self.regrets = DiscountedSums((n_groups, 2, n_members), half_life=np.inf)
        self.loss = loss

    def weights(self, groups: Array, present: Array) -> Array:
        sums = self.regrets[groups]
        return shares(divide(sums[:, 0].clip(min=0), sums[:, 1]), present)

    def learn(self, batch: Batch, groups: Array, gaps: Array, errors: Array) -> None:
        """Learn from how far the combination was above each member, and above the truth."""
        gradient = errors if self.loss == "squared_error" else np.sign(errors)
        regret = np.nan_to_num(gradient[:, None] * gaps)  # an absent member has none
        self.regrets.add(batch, groups, np.hstack([regret, regret**2]))


class MLPoly:
    """ML-Poly for each series."""

    def __init__(self, layout: Layout, loss: str) -> None:
        self.regrets = Regrets(layout.series, layout.members, loss)

    def predict(self, batch: Batch) -> Answer:
        weights = self.regrets.weights(batch.series, batch.present)
        return {"value": average_present(batch.P, weights), "weights": weights}

    def learn(self, batch: Batch, y: Array, answer: Answer) -> None:
        value = answer["value"]
        self.regrets.learn(batch, batch.series, value[:, None] - batch.P, value - y)


class Stack:
    """Four candidates, mixed by an ML-Poly that all series share and that so finds which suits.

    Two are regressions of the median's error on the members' distances from the median: one with a
    long memory for each series and horizon, and one with a short memory for each series. The others
    are ML-Poly for each series, which learns from fewer rows, and the median itself.
    """

    def __init__(self, layout: Layout, loss: str) -> None:
        n_cells = layout.series * layout.horizons
        self.n_horizons, self.loss = layout.horizons, loss
        self.slow = Ridge(layout.members, (layout.horizons, SHORT), (n_cells, LONG))
        self.quick = Ridge(layout.members, (1, SHORT), (layout.series, SHORT))
        self.poly = MLPoly(layout, loss)
        self.scale = Scale(n_cells)
        self.choice = Regrets(1, 4, loss)

    def predict(self, batch: Batch) -> Answer:
        present, cell = batch.present, self._cell(batch)
        median = member_median(batch.P)
        offsets = batch.P - median[:, None]
        distance = np.abs(offsets)
        limit = _FARTHEST * (self.scale[cell] + member_median(distance))[:, None]
        offsets = offsets.clip(-limit, limit)

        # The median's own weights: it lies on the nearest member on each side.
        above = offsets == np.where(offsets >= 0, offsets, np.inf).min(axis=1, keepdims=True)
        below = offsets == np.where(offsets <= 0, offsets, -np.inf).max(axis=1, keepdims=True)
        middle = (shares(above, present) + shares(below, present)) / 2
        slow = self.slow.coefficients(batch.horizon, cell) * present
        quick = self.quick.coefficients(batch.together, batch.series) * present
        stacked = [coef + (1 - coef.sum(axis=1, keepdims=True)) * middle for coef in (slow, quick)]
        weights = np.stack([*stacked, self.poly.regrets.weights(batch.series, present), middle])

        shifts = np.einsum("knm,nm->nk", weights, np.nan_to_num(offsets))
        choice = self.choice.weights(batch.together[:1], np.ones(len(weights), bool))[0]
        return {
            "value": median + shifts @ choice,
            "weights": np.tensordot(choice, weights, axes=1),
            "median": median,
            "offsets": offsets,
            "shifts": shifts,
        }

    def learn(self, batch: Batch, y: Array, answer: Answer) -> None:
        # All is measured from the median, so that the level of a series costs no precision.
        target, shift = y - answer["median"], answer["value"] - answer["median"]
        slow, quick, poly, _ = answer["shifts"].T
        cell, X = self._cell(batch), np.nan_to_num(answer["offsets"])
        # Where the median is exact, a trace of the members' spread keeps the regressions solvable.
        scale = self.scale.update(batch, cell, np.abs(target) + 1e-4 * np.linalg.norm(X, axis=1))

        weight = irls_weights(target - slow, scale, self.loss)
        self.slow.learn(batch, batch.horizon, cell, X, target, weight)
        weight = irls_weights(target - quick, scale, self.loss)
        self.quick.learn(batch, batch.together, batch.series, X, target, weight)
        self.poly.learn(replace(batch, P=answer["offsets"]), target, {"value": poly})

        gaps = divide(shift[:, None] - answer["shifts"], scale[:, None])
        self.choice.learn(batch, batch.together, gaps, divide(shift - target, scale))

    def _cell(self, batch: Batch) -> Array:
        return batch.series * self.n_horizons + batch.horizon
