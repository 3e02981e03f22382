"""The combiners of forecasts, for use alone and by name in `combine_forecasts`."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from kfc_core import Array, BaseCombiner
from kfc_forecast.arrays import linear_pool, member_median, shares
from kfc_forecast.online import Batch, Floored, Layout, Rule
from kfc_forecast.points import MLPoly, Stack
from kfc_forecast.quantiles import WeightedPool

#: The steps in which a first batch is learned, unless it has fewer rows.
_MOST_STEPS = 16


class OnlineCombiner(BaseCombiner):
    """A rule over one series, for which each call of ``partial_fit`` is one round.

    A batch is learned in steps, each from all its rows at a part of their weight. That is like
    taking the rows one by one, but their order means nothing.
    """

    handles_absent = True

    @abstractmethod
    def _rule(self, layout: Layout) -> Rule: ...

    def _steps(self, share: float) -> float:
        """Return the steps for a batch that holds this share of all rows so far."""
        return _MOST_STEPS

    def _partial_fit(self, P: Array, y: Array, sample_weight: Array | None = None) -> None:
        if not hasattr(self, "rule_"):
            self.rule_ = self._rule(Layout(P.shape[1], levels=getattr(self, "quantiles_", None)))
            self.n_samples_seen_ = 0.0
        weight = np.ones(len(P)) if sample_weight is None else sample_weight
        n_rows = weight.sum()
        self.n_samples_seen_ += n_rows
        n_steps = int(np.clip(n_rows, 1, np.ceil(self._steps(n_rows / self.n_samples_seen_))))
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

    def _steps(self, share: float) -> float:
        # Later steps score the regressions on rows that they have seen. That is needed only as far
        # as the batch changes them.
        return _MOST_STEPS * share


class WeightedPoolCombiner(OnlineCombiner):
    """A blend of the linear pool and the mean of quantiles, weighted by recent pinball loss."""

    reads = "quantiles"

    def _rule(self, layout: Layout) -> Rule:
        return WeightedPool(layout)

    def _steps(self, share: float) -> float:
        return 1  # a member's loss does not depend on the weights


class FixedQuantileCombiner(BaseCombiner):
    reads = "quantiles"
    handles_absent = True


class QuantileMeanCombiner(FixedQuantileCombiner):
    """The mean of the members' quantiles at each level."""

    def combine(self, P: Array) -> Array:
        return np.nanmean(P, axis=1)


class QuantileMedianCombiner(FixedQuantileCombiner):
    """The median of the members' quantiles at each level, as in the CDC's ensembles."""

    def combine(self, P: Array) -> Array:
        return member_median(P)


class LinearPoolCombiner(FixedQuantileCombiner):
    """The quantiles of an equal mixture of the members' distributions. ``fit`` gives the levels."""

    def combine(self, P: Array) -> Array:
        if len(self.quantiles_) < 2:
            raise ValueError("A linear pool needs two levels or more. Use quantile_mean for one.")
        return linear_pool(P, shares(np.ones(1), ~np.isnan(P[:, :, 0])), self.quantiles_)
