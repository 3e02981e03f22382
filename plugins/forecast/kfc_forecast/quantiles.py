"""The rule for quantile forecasts: a pool, weighted by the members' recent losses."""

import numpy as np

from kfc_core import Array
from kfc_forecast.arrays import divide, linear_pool, member_median, pinball, shares
from kfc_forecast.online import Answer, Batch, DiscountedSums, Layout

#: Half-lives in rounds of the members' losses, and of the losses of the three sets of weights.
_SHORT, _LONG, _CHOICE = 2, 20, 100
#: A member is scored with the median moved this far toward it: it earns by erring the other way.
_STEP = 0.7
#: A weight is the median's loss over the member's, to this power: 8% less loss about doubles it.
_POWER = 9
#: The ratio starts at 1, and that of a series at the shared one, as if by this many rows.
_PRIOR_ROWS, _SERIES_PRIOR_ROWS = 10, 5
#: A loss counts up to this many times the median's loss and width, so that one slip is forgiven.
_WORST = 4
#: A row's unit is the median's width, and this share of its loss for where that width is 0.
_LOSS_IN_UNIT = 0.02
#: A set of weights whose loss trails by one standard error keeps e⁻³ of its share.
_RATE = 3
#: The linear pool alone is too wide, and the mean of the quantiles too narrow.
_POOL_SHARE = 0.7


class WeightedPool:
    """Three sets of weights, mixed by how well each has done, for a pool and a mean of quantiles.

    Two sets serve all series, with a short and a long memory. The third is each series' own.
    """

    def __init__(self, layout: Layout) -> None:
        self.levels = np.asarray(layout.levels)
        self.middle = np.abs(self.levels - 0.5).argmin()
        # Each member's losses, and the median's on the same rows.
        self.short = DiscountedSums((1, 2, layout.members), _SHORT)
        self.long = DiscountedSums((1, 2, layout.members), _LONG)
        self.by_series = DiscountedSums((layout.series, 2, layout.members), _LONG)
        # Each set's lead over the mean of the three, and its square, summed over the rounds.
        self.leads = np.zeros((2, 3))

    def predict(self, batch: Batch) -> Answer:
        sets = shares(self._loss_ratios(batch.series) ** -_POWER, batch.present[:, None])
        leads, squares = self.leads
        choice = np.exp(_RATE * divide(leads - leads.max(), np.sqrt(squares.mean())))
        choice /= choice.sum()
        weights = choice @ sets

        used = batch.present.any(axis=0)
        P = batch.P[:, used]
        median = member_median(P)
        P = self._near(median, P, weights[:, used])
        means = sets[:, :, used] @ np.nan_to_num(P)
        value = choice @ means
        if len(self.levels) > 1:  # one level makes no distribution to pool
            value += _POOL_SHARE * (linear_pool(P, weights[:, used], self.levels) - value)
        return {"value": value, "weights": weights, "median": median, "means": means}

    def learn(self, batch: Batch, y: Array, answer: Answer) -> None:
        median, present = answer["median"], batch.present
        loss = pinball(median, y, self.levels)
        # Five times its loss at its own centre is about the median's half-width.
        width = 5 * pinball(median, median[:, self.middle], self.levels)
        # A far horizon's forecast is old by the time of its truth, and says less of today's model.
        unit = (width + _LOSS_IN_UNIT * loss) * (1 + batch.horizon) / 5

        moved = _STEP * batch.P + (1 - _STEP) * median[:, None]
        losses = np.minimum(pinball(moved, y, self.levels), _WORST * (loss + width)[:, None])
        both = np.hstack([np.where(present, losses, 0), loss[:, None] * present])
        both = divide(both, unit[:, None])
        self.short.add(batch, batch.together, both)
        self.long.add(batch, batch.together, both)
        self.by_series.add(batch, batch.series, both)

        totals = divide(batch.weight, unit) @ pinball(answer["means"], y, self.levels)
        lead = totals.mean() - totals
        lead[np.abs(lead) < 1e-9 * totals.mean()] = 0  # equal sets differ by rounding alone
        self.leads = 0.5 ** (batch.elapsed / _CHOICE) * self.leads + [lead, lead**2]

    def _loss_ratios(self, series: Array) -> Array:
        """Return each member's loss over the median's, as (rows, sets, members)."""
        short, long = (np.divide(*(sums[0] + _PRIOR_ROWS)) for sums in (self.short, self.long))
        losses, median_losses = self.by_series[series].swapaxes(0, 1)
        local = (losses + _SERIES_PRIOR_ROWS * long) / (median_losses + _SERIES_PRIOR_ROWS)
        return np.stack(np.broadcast_arrays(short, long, local), axis=1)

    def _near(self, median: Array, P: Array, weights: Array) -> Array:
        """Keep members within the median's range of it, unless one has nearly all the weight."""
        centres = P[:, :, self.middle] - median[:, None, self.middle]
        reach = median[:, -1] - median[:, 0] + member_median(np.abs(centres))
        limit = (reach[:, None] / (1 - weights**4).clip(min=1e-6))[:, :, None]
        return P.clip(median[:, None] - limit, median[:, None] + limit)
