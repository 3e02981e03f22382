"""The combiners of forecasts, for use alone and by name in `combine_forecasts`."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from kfc_core import Array, BaseCombiner
from kfc_forecast.arrays import linear_pool, member_median, shares
from kfc_forecast.online import Batch, Floored, Layout, Rule
from kfc_forecast.points import MLPoly, Stack
from kfc_forecast.quantiles import WeightedPool


class OnlineCombiner(BaseCombiner):
    """A rule over one series, for which each call of ``partial_fit`` is one round."""

    handles_absent = True
    #: A batch is learned in up to so many steps, each from all its rows at a part of their weight.
    #: That is like taking the rows in turn, but their order means nothing.
    _most_steps: ClassVar[int] = 16

    @abstractmethod
    def _rule(self, layout: Layout) -> Rule: ...

    def _partial_fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        if not hasattr(self, "rule_"):
            self.rule_ = self._rule(Layout(P.shape[1], levels=getattr(self, "quantiles_", None)))
        weight = np.ones(len(P)) if sample_weight is None else sample_weight
        n_steps = int(np.clip(weight.sum(), 1, self._most_steps))
        batch = replace(_one_series(P), weight=weight / n_steps)
        for step in range(n_steps):
            batch = replace(batch, elapsed=step == 0)
            self.rule_.learn(batch, y, self.rule_.predict(batch))
        self.weights_ = self.rule_.predict(_one_series(np.zeros_like(P[:1])))["weights"][0]

    def combine(self, P: Array) -> Array:
        return self.rule_.predict(_one_series(P))["value"]


def _one_series(P: Array) -> Batch:
    first = np.zeros(len(P), int)
    return Batch(P, series=first, horizon=first, weight=np.ones(len(P)))


class PointCombiner(OnlineCombiner):
    reads = "values"

    def __init__(self, loss: str = "absolute_error") -> None:
        self.loss = loss

    def _summary_losses(self, P: Array, y: Array) -> Array:
        return np.abs(P - y[:, None]) ** (2 if self.loss == "squared_error" else 1)


class MLPolyCombiner(PointCombiner):
    """ML-Poly: convex weights that follow each member's regret, with no rate to tune."""

    def _rule(self, layout: Layout) -> Rule:
        return MLPoly(layout, self.loss)


class OnlineStackingCombiner(PointCombiner):
    """Regressions with a short and a long memory, mixed with ML-Poly and the median."""

    def _rule(self, layout: Layout) -> Rule:
        return Floored(Stack(layout, self.loss), layout)


class WeightedPoolCombiner(OnlineCombiner):
    """A blend of the linear pool and the mean of quantiles, weighted by recent pinball loss."""

    reads = "quantiles"
    _most_steps = 1  # a member's loss does not depend on the weights

    def _rule(self, layout: Layout) -> Rule:
        return WeightedPool(layout)


class QuantileMeanCombiner(BaseCombiner):
    """The mean of the members' quantiles at each level."""

    reads = "quantiles"
    handles_absent = True

    def combine(self, P: Array) -> Array:
        return np.nanmean(P, axis=1)


class QuantileMedianCombiner(BaseCombiner):
    """The median of the members' quantiles at each level, as in the CDC's ensembles."""

    reads = "quantiles"
    handles_absent = True

    def combine(self, P: Array) -> Array:
        return member_median(P)


class LinearPoolCombiner(BaseCombiner):
    """The quantiles of an equal mixture of the members' distributions. ``fit`` gives the levels."""

    reads = "quantiles"
    handles_absent = True

    def combine(self, P: Array) -> Array:
        if len(self.quantiles_) < 2:
            raise ValueError("A linear pool needs two levels or more. Use quantile_mean for one.")
        return linear_pool(P, shares(np.ones(1), ~np.isnan(P[:, :, 0])), self.quantiles_)
