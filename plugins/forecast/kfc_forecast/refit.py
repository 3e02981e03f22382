"""Any other combiner as a rule: it is fitted again at each origin, on the latest rows."""

import warnings
from collections import deque

import numpy as np

from kfc_core import Array, CStep
from kfc_core.numerics import average_present
from kfc_forecast.arrays import divide, member_median, shares
from kfc_forecast.online import Answer, Batch, Layout, Scale

#: With fewer rows than this, a combiner's own folds may fail, and the members' mean is used.
_FEWEST_ROWS = 20


class Refitted:
    """One fit for all series, on distances from the members' median, in each series' own scale."""

    def __init__(self, step: CStep, layout: Layout, window: int) -> None:
        self.step = step
        self.levels = layout.levels
        self.learns = step.requires_fit
        self.recent: deque[tuple[Array, Array]] = deque(maxlen=window)
        self.scale = Scale(layout.series)
        self.known = np.zeros(layout.members, bool)  # the members of the latest fit

    def predict(self, batch: Batch) -> Answer:
        if not self.learns:
            value = self.step.fit(batch.P, quantiles=self.levels).predict(batch.P)
            return {"value": value, "weights": self._weights(batch.present)}

        weights = shares(np.ones(1), batch.present)
        value = average_present(batch.P, weights)
        centre, scale = _centre(batch.P), self.scale[batch.series]
        # A new series has no errors yet, so its members' spread stands in.
        spread = np.nanstd(batch.P.reshape(len(scale), -1), axis=1)
        scale = np.where(scale > 0, scale, spread)
        rows = batch.present[:, self.known].any(axis=1)
        if rows.any():
            P = divide(batch.P.T - centre, scale).T[rows][:, self.known]
            value[rows] = (self.step.predict(P).T * scale[rows] + centre[rows]).T
            weights[rows] = 0
            weights[np.ix_(rows, self.known)] = self._weights(batch.present[rows][:, self.known])
        return {"value": value, "weights": weights}

    def learn(self, batch: Batch, y: Array, answer: Answer) -> None:
        if not self.learns:
            return
        centre = _centre(batch.P)
        scale = self.scale.update(batch, batch.series, y - centre)
        self.recent.append((divide(batch.P.T - centre, scale).T, divide(y - centre, scale)))
        P, y = map(np.concatenate, zip(*self.recent, strict=True))
        if len(y) < _FEWEST_ROWS:
            return
        known = ~np.isnan(P.reshape(*P.shape[:2], -1)).all(axis=(0, 2))
        try:
            self.step.fit(P[:, known], y, quantiles=self.levels)
            self.known = known
        except ValueError as error:
            if not self.known.any():
                raise
            # One odd stretch of history must not end the replay. A failed fit keeps the last one.
            warnings.warn(f"A window was refused, so an earlier fit serves: {error}", stacklevel=5)

    def _weights(self, present: Array) -> Array:
        """Return the combiner's weights, or NaN, with those of absent members shared out."""
        weights = self.step.strategy_.summary()["weight"].to_numpy()
        absent = (weights * ~present).sum(axis=1, keepdims=True)
        return weights * present + absent * shares(np.abs(weights), present)


def _centre(P: Array) -> Array:
    return member_median(P if P.ndim == 2 else P.mean(axis=2))
