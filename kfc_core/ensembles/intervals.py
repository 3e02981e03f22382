"""Quantiles of a regression's target, from the residuals of held-out rows.

A quantile is the prediction, plus the row's scale of noise times a quantile of the scaled
residuals. The scale is a product of factors, each read from one binned column. The scaled
residuals are those of rows with a like prediction, so that skew and limits are followed too.

For a target that is never negative, a residual may instead be the target's ratio to the prediction.
The scale is then a power below 1 and a factor above it, so that only a target of 0 gives a 0.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from kfc_core.arrays import Array, Rows
from kfc_core.combining.kinds import check_levels
from kfc_core.numerics.blocks import spread_rows

#: More residuals than this would move a 90% interval's coverage by under half a point.
MOST_RESIDUALS = 8192
#: In a wider table, the noise is read from the prediction alone.
MOST_NOISE_COLUMNS = 1000
#: With fewer, not even an 80% interval has a residual beyond each end.
FEWEST_RESIDUALS = 10
#: A number is cut at its deciles and near its ends. A category's later levels share the last bin.
_CUTS, _BINS, _CUT_ROWS = np.r_[0.02, 1:10, 0.98] / np.r_[1, [10] * 9, 1], 32, 512
#: The scale has so many factors at most, from the columns that looked best at first.
_FACTORS, _CANDIDATES = 8, 12
#: A bin's factor is shrunk by so many rows and damped by this power; no residual counts beyond
#: so many times its scale. A factor is judged, and applied to the residuals, out of fold.
_PRIOR_ROWS, _DAMPING, _LARGEST, _FOLDS = 20, 0.7, 8, 5
#: A band of predictions has about 20 residuals in a 5% tail, and a quarter of that at least.
_BAND_ROWS, _MOST_BANDS = 400, 8
#: A target at an end of the range counts as beyond it by this share of the targets' mean deviation,
#: so that a quantile reaches an end on which many lie, and does not stop just short of it.
_BEYOND_LIMIT = 0.02
#: Ratios are to the prediction, or to this share of the mean target if that is more.
_LEAST_BASE = 0.01
#: They serve unless their pinball loss at these levels is so many times that of differences.
_JUDGED_LEVELS, _RATIO_MARGIN = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99]), 1.01
#: The stored levels, closer together in the tails.
_LEVELS = np.r_[0, expit(np.linspace(-7, 7, 113)), 1]


@dataclass(frozen=True)
class Residuals:
    """Held-out rows of the training table, and their targets minus their predictions.

    The model's errors on new rows are ``shrinkage`` times the size of these.
    """

    rows: Array
    predictions: Array
    errors: Array
    shrinkage: float = 1.0


@dataclass(frozen=True)
class Intervals:
    """What is kept of the residuals. A model stores ``vars`` of it, which are plain arrays.

    Attributes
    ----------
    factors : list of (column, edges, factor of each bin)
        Column 0 is the prediction; the table's follow.
    centres, quantiles : (bands,) and (bands, levels)
        Each band's median prediction, and the quantiles of its scaled residuals.
    floor : float
        If positive, the residuals are ratios: to the prediction, or to this if it is more.
    ends, ties : (float, float)
        The least and the largest target, and how many rows have each. The more do, the farther out
        a level must be for its quantile to pass that end.
    seen : (float, float)
        The range of the targets and the held-out predictions. Beyond it, the ends give way.
    n_rows : float
        The effective number of residuals.
    keeps_order : bool
        Whether each quantile must rise with the prediction.
    """

    factors: list[tuple[int, Array, Array]]
    centres: Array
    levels: Array
    quantiles: Array
    bounds: tuple[float, float]
    floor: float = 0.0
    ends: tuple[float, float] = (-np.inf, np.inf)
    ties: tuple[float, float] = (1, 1)
    seen: tuple[float, float] = (-np.inf, np.inf)
    n_rows: float = np.inf
    keeps_order: bool = False

    @classmethod
    def learn(
        cls,
        held: Residuals,
        X: Array,
        n_levels: Array,
        weights: Array,
        units: Array,
        targets: Array,
        keeps_order: bool,
    ) -> Self:
        """Learn from residuals and their rows' numeric table. Rows of one unit share a fold.

        ``targets`` are those of all training rows.
        """
        bounds, ends = sign_bounds(targets), (float(targets.min()), float(targets.max()))
        ties = int(np.sum(targets == ends[0])), int(np.sum(targets == ends[1]))
        seen = min(ends[0], held.predictions.min()), max(ends[1], held.predictions.max())
        columns, weights = np.vstack([held.predictions, X.T]), weights / weights.mean()
        folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % _FOLDS
        if keeps_order:  # a step in the scale would not
            columns[0] = 0
        n_rows = float(weights.sum() ** 2 / (weights @ weights))
        cuts = _band_cuts(held.predictions, int(min(n_rows / _BAND_ROWS + 1.5, _MOST_BANDS)))
        band, y = cuts.searchsorted(held.predictions), held.predictions + held.errors
        at_low, at_high = (np.abs(y - end) <= 1e-12 * np.abs(y).max() for end in ends)
        beyond = y + _BEYOND_LIMIT * np.abs(y - y.mean()).mean() * (1 * at_high - at_low)

        def learned(floor: float) -> Any:
            errors = beyond - held.predictions
            if floor:
                errors = np.maximum(beyond, 0) / np.maximum(held.predictions, floor) - 1
            sizes = np.abs(errors)
            factors, scale = _learn_scale(columns, np.append(0, n_levels), sizes, weights, folds)
            scale /= held.shrinkage
            scaled = _stretched(1 + errors, 1 / scale) if floor else errors / scale
            order = scaled.argsort()
            bands = [order[band[order] == index] for index in np.unique(band)]
            centres = np.array([np.median(held.predictions[rows]) for rows in bands])
            quantiles = [np.interp(_LEVELS, _ranks(weights[rows]), scaled[rows]) for rows in bands]
            return cls(
                factors, centres, _LEVELS, np.array(quantiles), bounds, floor, ends, ties, seen
            )

        def pinball(intervals: Intervals) -> float:
            errors = y[:, None] - intervals(held.predictions, X, _JUDGED_LEVELS)
            return float(weights @ (errors * (_JUDGED_LEVELS - (errors < 0))).sum(axis=1))

        best = learned(0.0)
        if not keeps_order and bounds[0] == 0 and y.any():
            ratios = learned(_LEAST_BASE * float(y.mean()))
            best = ratios if pinball(ratios) <= _RATIO_MARGIN * pinball(best) else best
        return replace(best, n_rows=n_rows, keeps_order=keeps_order)

    def __call__(self, predictions: Array, X: Array, quantiles: Rows) -> Array:
        """Return the quantiles of new rows, (rows, quantiles)."""
        levels = check_levels(quantiles)
        if min(levels.min(), 1 - levels.max()) < (least := 1 / (self.n_rows + 1)) * (1 - 1e-9):
            warnings.warn(
                f"{self.n_rows:.0f} held-out rows support only quantiles from {least:.2g} to "
                f"{1 - least:.6g}. Those farther out are no wider, and so cover less than asked.",
                stacklevel=3,
            )
        scale = np.ones(len(predictions))
        for column, edges, by_bin in self.factors:
            scale *= by_bin[edges.searchsorted(X[:, column - 1] if column else predictions)]
        by_band = np.array([np.interp(levels, self.levels, row) for row in self.quantiles])
        # Unlike np.interp, a weighted sum cannot be rounded into crossing quantiles.
        place = np.interp(predictions, self.centres, np.arange(len(by_band)))
        below, share = place.astype(np.intp), place[:, None] % 1
        scaled = (1 - share) * by_band[below] + share * by_band[np.ceil(place).astype(np.intp)]
        if self.floor:
            base = np.maximum(predictions, self.floor)
            found = base[:, None] * _stretched(scaled, scale[:, None])
        elif self.keeps_order:
            found = self._in_order(predictions, scale, by_band, place)
        else:
            found = predictions[:, None] + scale[:, None] * scaled
        low = (self.ends[0] + 2 * np.minimum(predictions - self.seen[0], 0))[:, None]
        high = (self.ends[1] + 2 * np.maximum(predictions - self.seen[1], 0))[:, None]
        below = np.minimum(found - low, 0) * np.maximum(1 - (self.ties[0] - 1) * levels, 0)
        above = np.maximum(found - high, 0) * np.maximum(1 - (self.ties[1] - 1) * (1 - levels), 0)
        found = np.clip(found, low, high) + below + above
        return np.clip(found, *self.bounds)

    def _in_order(self, predictions: Array, scale: Array, by_band: Array, place: Array) -> Array:
        """Return the quantiles of differences, evened out where they fall from band to band."""
        at_centres = self.centres[:, None] + scale[:, None, None] * by_band
        from_below = np.maximum.accumulate(at_centres, axis=1)
        from_above = np.minimum.accumulate(at_centres[:, ::-1], axis=1)[:, ::-1]
        shares = np.maximum(1 - np.abs(place[:, None] - np.arange(len(by_band))), 0)
        inside = np.einsum("nb,nbq->nq", shares, from_below + from_above) / 2
        return inside + (predictions - np.clip(predictions, *self.centres[[0, -1]]))[:, None]


def sign_bounds(y: Array) -> tuple[float, float]:
    """Return the range of a quantile of these targets: those of one sign keep it."""
    return 0.0 if y.min() >= 0 else -np.inf, 0.0 if y.max() <= 0 else np.inf


def _band_cuts(predictions: Array, n_bands: int) -> Array:
    """Cut evenly in the mean of rank and value, so that a cut falls into any wide gap."""
    ordered, fewest = np.sort(predictions), _BAND_ROWS // 4
    places = np.linspace(0, 1, len(ordered)) + (ordered - ordered[0]) / (np.ptp(ordered) or 1)
    cuts = [0]
    for place in places.searchsorted(places[-1] * np.arange(1, n_bands) / n_bands):
        if (place := min(place, len(ordered) - fewest)) >= cuts[-1] + fewest:
            cuts.append(place)
    return ordered[np.array(cuts[1:], dtype=np.intp) - 1]


def _stretched(ratios: Array, scale: Array) -> Array:
    """Move ratios ``scale`` times as far from 1: on the log scale below it, so that 0 stays 0."""
    return np.minimum(ratios, 1) ** scale + scale * np.maximum(ratios - 1, 0)


def _ranks(weights: Array) -> Array:
    """Return the chance of a new value below each sorted one: unweighted, i / (n + 1)."""
    typical = weights @ weights / weights.sum()
    return (weights.cumsum() + (typical - weights) / 2) / (weights.sum() + typical)


def _learn_scale(
    columns: Array, n_levels: Array, sizes: Array, weights: Array, folds: Array
) -> tuple[list[Any], Array]:
    """Return the factors, and each row's scale out of fold.

    Each step adds the column whose factors most lower the gamma deviance of the residuals' sizes.
    """
    sample = np.sort(columns[:, spread_rows(len(sizes), _CUT_ROWS)])
    edges = [
        np.arange(min(count, _BINS - 1)) - 0.5 if count else np.unique(cuts)
        for count, cuts in zip(
            n_levels, sample[:, (_CUTS * sample.shape[1]).astype(int)], strict=True
        )
    ]
    cells = np.array([borders.searchsorted(x) for borders, x in zip(edges, columns, strict=True)])
    cells += folds * _BINS

    def totals(candidates: Array, values: Array) -> Array:
        sums = [np.bincount(cells[j], values, _FOLDS * _BINS) for j in candidates]
        return np.reshape(sums, (-1, _FOLDS, _BINS))

    def factor(total: Array, weight: Array) -> Array:
        return ((total + _PRIOR_ROWS) / (weight + _PRIOR_ROWS)) ** _DAMPING

    candidates, scale, factors = np.arange(len(columns)), np.ones(len(sizes)), []
    weight = totals(candidates, weights)
    for _ in range(_FACTORS * bool(sizes.any())):
        left = sizes / scale
        left = np.minimum(left / np.average(left, weights=weights), _LARGEST)
        left /= np.average(left, weights=weights)
        total = totals(candidates, weights * left)
        others = factor(*(sums.sum(axis=1, keepdims=True) - sums for sums in (total, weight)))
        gains = (total - total / others - weight * np.log(others)).sum(axis=(1, 2))
        best = np.argsort(-gains, kind="stable")[:_CANDIDATES]
        if gains[top := best[0]] <= np.mean((weights * (left - 1)) ** 2):  # as chance would gain
            break
        column = int(candidates[top])
        scale *= others[top].ravel()[cells[column]]
        factors.append((column, edges[column], factor(total[top].sum(0), weight[top].sum(0))))
        candidates, weight = candidates[best], weight[best]
    return factors, scale
