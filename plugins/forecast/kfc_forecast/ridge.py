"""Ridge regressions that forget, and the correction of a forecast by its latest errors."""

import numpy as np

from kfc_core import Array
from kfc_forecast.arrays import divide
from kfc_forecast.online import Answer, Batch, DiscountedSums, Layout, Rule, Scale

#: Half-lives in rounds: one follows a change within a few origins, and one forgets next to nothing.
SHORT, LONG = 4, 100
#: A regression is drawn toward that of its wider group as if by this many rows.
_PRIOR_ROWS = 10
#: An error counts as at least this share of the scale, or a row hit by luck would rule the others.
_LEAST_ERROR = 0.4
#: An error is carried forward up to this many times the usual one: the truth has slips too.
_MOST_CARRIED = 5
#: A steady series' scale is seldom (6%) above twice the largest of its last three errors.
_RECENT_ERRORS, _MOST_ABOVE_RECENT = 3, 2
#: A regression stores this many numbers at most: 800 MB.
_MOST_NUMBERS = 10**8


class Ridge:
    """A regression for each group, shrunk toward that of a wider group, which is shrunk to 0.

    ``wide`` and ``narrow`` each give a number of groups and their half-life.
    """

    def __init__(self, n_columns: int, wide: tuple[int, float], narrow: tuple[int, float]) -> None:
        if (size := narrow[0] * n_columns**2) > _MOST_NUMBERS:
            raise ValueError(
                f"Stacking takes up to {_MOST_NUMBERS:,} series × horizons × models², got "
                f"{size:,}. Pass combiner='ml_poly', or combine fewer series at once."
            )
        self.n_columns = n_columns
        # Each group's X'X, with X'y as one more column.
        shape = n_columns, n_columns + 1
        self.moments = [DiscountedSums((count, *shape), memory) for count, memory in (wide, narrow)]

    def coefficients(self, wide: Array, narrow: Array) -> Array:
        """Return (rows, columns), given each row's two groups."""
        coef: Array = np.zeros((len(narrow), self.n_columns))
        penalty = _PRIOR_ROWS * np.eye(self.n_columns)
        for moments, groups in zip(self.moments, (wide, narrow), strict=True):
            used, first, position = np.unique(groups, return_index=True, return_inverse=True)
            sums = moments[used]
            target = sums[:, :, -1:] + _PRIOR_ROWS * coef[first, :, None]
            coef = np.linalg.solve(sums[:, :, :-1] + penalty, target)[position, :, 0]
        return coef

    def learn(
        self, batch: Batch, wide: Array, narrow: Array, X: Array, y: Array, weight: Array
    ) -> None:
        for moments, groups in zip(self.moments, (wide, narrow), strict=True):
            moments.add(batch, groups, np.column_stack([X, y]), factors=weight[:, None] * X)


def irls_weights(errors: Array, scale: Array, loss: str = "absolute_error") -> Array:
    """Return row weights under which least squares minimises the loss, in units of the scale."""
    if loss == "squared_error":
        return divide(1, scale**2)
    return divide(1, scale * np.maximum(np.abs(errors), _LEAST_ERROR * scale))  # |e| = e² / |e|


class Corrected:
    """A rule's forecast, moved by a share of its latest error in the series, and in all series.

    Members that miss a turn tend to miss it together and again, which no weights can mend. Each
    horizon learns its two shares, between 0 and ``most``. The rows must arrive in order of time.
    """

    def __init__(self, rule: Rule, layout: Layout, most: float) -> None:
        self.rule, self.most = rule, most
        self.middle = None if layout.levels is None else np.abs(layout.levels - 0.5).argmin()
        self.ridge = Ridge(2, (1, LONG), (layout.horizons, LONG))
        self.scale = Scale(layout.series)
        self.latest = np.zeros((layout.series, 2))
        self.recent = np.zeros((layout.series, _RECENT_ERRORS))

    def predict(self, batch: Batch) -> Answer:
        answer = self.rule.predict(batch)
        latest = self.latest[batch.series]
        share = self.ridge.coefficients(batch.together, batch.horizon).clip(0, self.most)
        shift = (share * latest).sum(axis=1)
        value = (answer["value"].T + shift).T
        return answer | {"value": value, "plain": answer["value"], "latest": latest, "shift": shift}

    def learn(self, batch: Batch, y: Array, answer: Answer) -> None:
        plain = answer["plain"]
        self.rule.learn(batch, y, answer | {"value": plain})
        errors = y - (plain if self.middle is None else plain[:, self.middle])
        limit = _MOST_CARRIED * self.scale[batch.series]
        carried = errors.clip(-limit, limit)
        # One slip must not inflate the scale, by which the other series' errors are carried over.
        scale = self.scale.update(batch, batch.series, np.where(limit > 0, carried, errors))
        weight = irls_weights(errors - answer["shift"], scale)
        self.ridge.learn(batch, batch.together, batch.horizon, answer["latest"], errors, weight)

        series, from_end = np.unique(batch.series[::-1], return_index=True)
        errors, scale = carried[-1 - from_end], scale[-1 - from_end]
        # The scale is slow to follow a series that has shrunk, so its recent errors set a bound.
        self.recent[series] = np.column_stack([np.abs(errors), self.recent[series, :-1]])
        unit = np.minimum(scale, _MOST_ABOVE_RECENT * self.recent[series].max(axis=1))
        common = divide(errors, scale).mean() * unit
        self.latest[series] = np.column_stack([errors, common])
