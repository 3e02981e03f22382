"""What the rules that learn over time share: their interface, and sums that forget."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from kfc_core import Array
from kfc_forecast.arrays import divide

#: What a rule said of some rows, an array per name: the combined "value", the members' "weights",
#: and whatever else it needs in order to learn when the truth of those rows arrives.
Answer = dict[str, Array]


@dataclass(frozen=True)
class Layout:
    """How many members, series and horizons a rule may meet, and the quantiles' levels, if any."""

    members: int
    series: int = 1
    horizons: int = 1
    levels: Array | None = None


@dataclass(frozen=True)
class Batch:
    """Rows to forecast, or to learn from. A row is a series at one time, seen from one origin."""

    P: Array  # (rows, members) or (rows, members, levels); NaN where a member is absent
    series: Array  # numbered from 0, as are the horizons
    horizon: Array
    weight: Array
    elapsed: float = 1  # how many rounds older these rows make what was learned before

    @property
    def present(self) -> Array:
        return ~np.isnan(self.P if self.P.ndim == 2 else self.P[:, :, 0])

    @property
    def together(self) -> Array:
        """The grouping that puts all rows in one group."""
        return np.zeros_like(self.series)


class Rule(Protocol):
    """A combiner that knows of series and horizons. ``predict`` changes nothing."""

    def predict(self, batch: Batch) -> Answer: ...

    def learn(self, batch: Batch, y: Array, answer: Answer) -> None: ...


class DiscountedSums:
    """Sums by group, in which a row counts half as much ``half_life`` rounds later.

    A group ages only in the rounds that bring it rows. So a pause erases nothing, and a round
    costs no more than its own rows.
    """

    def __init__(self, shape: tuple[int, ...], half_life: float) -> None:
        self.sums = np.zeros(shape)
        self.half_life = half_life

    def __getitem__(self, groups: Array | int) -> Array:
        return self.sums[groups]

    def add(self, batch: Batch, groups: Array, values: Array, factors: Array | None = None) -> None:
        """Add each row's ``values``, or their outer product with its ``factors``, to its group."""
        weighted = batch.weight[:, None] * (1 if factors is None else factors)
        n_rows, width = weighted.shape
        kept = 0.5 ** (batch.elapsed / self.half_life)
        if n_rows and groups.min() == groups.max():  # as for one series, or a rule that pools all
            added = weighted.T @ values.reshape(n_rows, -1)
            self.sums[groups[0]] = kept * self.sums[groups[0]] + added.reshape(self.sums.shape[1:])
            return
        touched, position = np.unique(groups, return_inverse=True)
        # A sparse product sums the outer products without ever holding one for each row.
        targets = position[:, None] * width + np.arange(width)
        starts = np.arange(n_rows + 1) * width
        summing = sparse.csc_array((weighted.ravel(), targets.ravel(), starts))
        added = (summing @ values.reshape(n_rows, -1)).reshape(-1, *self.sums.shape[1:])
        self.sums[touched] = kept * self.sums[touched] + added


class Scale:
    """Each group's recent root mean squared error: the unit that makes series comparable."""

    #: In rounds. Long enough to remember last year's peak in monthly data.
    _HALF_LIFE = 24

    def __init__(self, n_groups: int) -> None:
        self.totals = DiscountedSums((n_groups, 2), self._HALF_LIFE)

    def __getitem__(self, groups: Array) -> Array:
        return np.sqrt(divide(*self.totals[groups].T))

    def update(self, batch: Batch, groups: Array, errors: Array) -> Array:
        """Take in new errors, and return each row's scale, which is 0 where all errors were."""
        self.totals.add(batch, groups, np.column_stack([errors**2, np.ones_like(errors)]))
        return self[groups]


class Floored:
    """A rule that goes below 0 only where a member does, or the series' truth has done."""

    def __init__(self, rule: Rule, layout: Layout) -> None:
        self.rule = rule
        self.signed = np.zeros(layout.series, bool)

    def predict(self, batch: Batch) -> Answer:
        answer = self.rule.predict(batch)
        negative = (batch.P < 0).reshape(len(batch.P), -1).any(axis=1)
        floor = np.where(negative | self.signed[batch.series], -np.inf, 0)
        return answer | {"value": np.maximum(answer["value"].T, floor).T}

    def learn(self, batch: Batch, y: Array, answer: Answer) -> None:
        self.rule.learn(batch, y, answer)
        self.signed[batch.series[(y < 0) & (batch.weight > 0)]] = True
