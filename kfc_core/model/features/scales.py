"""The scales on which a model reads a number, so that no outlier, now or later, does harm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import settings
from kfc_core.model.features.curves import Feature

#: The quantiles between which a scale is straight; closer in the tails.
_KNOTS = np.array([0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1])
#: A column that varies by less than this share of its size, or than the second, is constant.
_ROUNDING, _TINY = 1e-14, 1e-280
#: The bulk of a column is all but this share of its distinct values on each side. Values this many
#: times its span beyond it are outliers: neither trusted nor discarded, they get their own slope.
_TAIL_SHARE, _FENCE = 0.01, 10.0
#: A line goes on beyond the training range for one span, or up to this many on a heavy tail. From
#: there on it is flat, so that a typo does bounded harm.
_MOST_REACH = 10.0
#: A number with more values than this has no levels.
_MOST_LEVELS = 1024


@dataclass(frozen=True)
class Source:
    """A number that a model reads: a column, a component, or a statistic of a category.

    Attributes
    ----------
    ranked : Feature
        Half rank and half standard score, for partitions and for the slopes in their clusters.
    standard : Feature
        The standard score, within the usual range.
    linear : list of Feature
        Straight pieces, for the global model. The outer ones go on beyond the training range.
    sign : int
        1 or -1 if the score may only rise or fall with it, otherwise 0.
    stand_ins : array or None
        For a target statistic, the code whose value each training row gets in place of its own.
    levels : Feature or None
        For a number of few values, a curve whose whole part numbers them; others get the nearest.
    """

    ranked: Feature
    standard: Feature
    linear: list[Feature]
    sign: int = 0
    stand_ins: Array | None = None
    levels: Feature | None = None

    @classmethod
    def of_number(cls, column: int, ordered: Array, sign: int = 0, n_knots: int = 2) -> Self | None:
        """Learn from a sorted sample that has the column's extremes. A constant gives None."""
        low, high, reach = usual_range(ordered)
        if high - low <= max(_ROUNDING * abs(high), _TINY):
            return None
        usual = np.clip(ordered, low, high)
        unit = (usual - low) / (high - low)  # which keeps the squares finite
        mean, deviation = _moments(unit)
        mean, deviation = low + mean * (high - low), deviation * (high - low)

        quantiles = usual[np.rint(_KNOTS * (len(usual) - 1)).astype(np.intp)]
        knots = _apart(np.concatenate([ordered[:1], quantiles, ordered[-1:]]), deviation)
        scores = (np.clip(knots, low, high) - mean) / deviation
        standard = Feature(column, knots, scores)
        ranked = Feature(column, knots, _ranked_heights(ordered, knots, scores))

        # Outliers on one side take over the line there, with a slope of their own.
        ends = np.array([ordered[0], low, high, ordered[-1]])
        joints = _apart(ends, deviation)
        joints[0] -= (joints[1] - joints[0]) * reach
        joints[-1] += (joints[-1] - max(joints[-2], ordered[0])) * reach
        pieces = [joints[k : k + 2] for k in range(len(joints) - 1)]
        if n_knots > 2:  # short pieces bend the line, and do not go on
            spread = np.linspace(0, len(usual) - 1, n_knots).astype(np.intp)
            joints = _apart(usual[spread], deviation)
            pieces += [joints[k : k + 2] for k in range(len(joints) - 1)]
        linear = [_ramp(column, ordered, piece) for piece in pieces]
        values, levels = _apart(ordered, deviation), None
        if not sign and 2 < len(values) <= min(len(ordered) / settings.LEVEL_ROWS, _MOST_LEVELS):
            levels = Feature(column, values, np.arange(len(values)) + 0.5)
        return cls(ranked, standard, linear, sign, None, levels)

    @classmethod
    def of_lookup(
        cls, column: int, table: Array, codes: Array, stand_ins: Array | None = None
    ) -> Self | None:
        """Learn from a value for each code, and a sample of the codes. A constant gives None."""
        ordered = np.sort(table[codes])
        if ordered[-1] - ordered[0] <= _ROUNDING * np.abs(table).max():
            return None
        mean, deviation = _moments(ordered)
        standard = Feature(column, None, (table - mean) / deviation)
        knots = np.unique(table)
        heights = _ranked_heights(ordered, knots, (knots - mean) / deviation)
        ranked = Feature(column, None, heights[knots.searchsorted(table)])
        return cls(ranked, standard, [standard], 0, stand_ins)


def usual_range(ordered: Array) -> tuple[float, float, float]:
    """Return a sorted column's ends without outliers, and for how many spans it is followed.

    Outliers lie far from the bulk of the distinct values. Counting each value once keeps a column
    whole that is mostly one value.
    """
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    last = len(distinct) - 1

    def middle(share: float) -> tuple[float, float]:
        cut = min(int(np.ceil(share * last)), max(last - 1, 0) // 2)
        return float(distinct[cut]), float(distinct[last - cut])

    low, high = middle(_TAIL_SHARE)
    margin = _FENCE * (high - low)
    first = distinct.searchsorted(low - margin)
    end = distinct.searchsorted(high + margin, "right")
    # A normal column spans about three times its middle, and a heavy-tailed one far more.
    low, high = middle(10 * _TAIL_SHARE)
    span = float(distinct[-1] - distinct[0])
    heaviness = span / (3 * (high - low)) if high > low else 1.0
    reach = min(max(heaviness, 1), _MOST_REACH)
    return float(distinct[first]), float(distinct[end - 1]), reach


def _ranked_heights(ordered: Array, knots: Array, scores: Array) -> Array:
    """Mix the knots' ranks and standard scores, and standardise that over the sample."""
    ranks = ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")
    heights = ranks / _moments(np.interp(ordered, knots, ranks))[1]
    heights += np.clip(scores, -settings.RANKED_LIMIT, settings.RANKED_LIMIT)
    mean, deviation = _moments(np.interp(ordered, knots, heights))
    heights -= mean
    return heights / max(deviation, np.abs(heights).max() / settings.RANKED_LIMIT)


def _ramp(column: int, ordered: Array, ends: Array) -> Feature:
    """Return the standardised line between two ends."""
    mean, deviation = _moments((np.clip(ordered, *ends) - ends[0]) / (ends[1] - ends[0]))
    return Feature(column, ends, np.array([-mean, 1 - mean]) / deviation)


def _apart(knots: Array, deviation: float) -> Array:
    return knots[np.append(True, knots[1:] - knots[:-1] > 1e-9 * deviation)]


def _moments(values: Array) -> tuple[float, float]:
    mean = values.sum() / len(values)
    centred = values - mean
    return mean, max(np.sqrt(centred @ centred / len(values)), 1e-12)
