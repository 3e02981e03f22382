"""One-off events in a dated series, as a feature that is 0 at all other times.

A cut in a date's cycle isolates a stretch of time more cheaply than two cuts in its trend do. So
without this feature a member would take an event for a season, and repeat it ever after.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from kfc_core.arrays import Array
from kfc_core.model.features.curves import Feature

#: The series is read at this many rows at most.
_ROWS = 4096
#: An event lasts for most of this many rows, and for less than half of this share of the series.
_SHORTEST, _BACKGROUND = 7, 0.25
#: It stands out from the background by this many standard deviations of a single row.
_HEIGHT = 4.0


def one_off_events(column: int, days: Array, y: Array, periods: Sequence[float]) -> Feature | None:
    """Return the curve that follows stretches in which ``y`` stands out, if there are any.

    A stretch that also stands out one period earlier or later is left to that cycle.
    """
    order = days.argsort(kind="stable")[:: len(days) // _ROWS + 1]
    days, y = days[order], y[order]
    excess = y - median_filter(y, max(int(_BACKGROUND * len(y)), 1), mode="mirror")
    deviation = 1.4826 * np.median(np.abs(excess))  # of a normal law with this median size
    excess = median_filter(excess, _SHORTEST, mode="mirror")
    stands_out = (np.abs(excess) > _HEIGHT * deviation) & (deviation > 0)
    changes = np.flatnonzero(np.diff(stands_out, prepend=False, append=False))
    heights = np.zeros(len(y))
    for start, end in changes.reshape(-1, 2):
        height, length = np.median(excess[start:end]), days[end - 1] - days[start]
        shifts = [side * period for period in periods if period > length for side in (-1, 1)]
        echoes = (np.interp(days[start:end] + shift, days, excess, 0, 0) for shift in shifts)
        if all(np.median(echo) / height < 0.5 for echo in echoes):
            heights[start:end] = height
    if not heights.any():
        return None
    knots, places = np.unique(days, return_inverse=True)
    heights = np.bincount(places, heights) / np.bincount(places)
    bends = np.diff(heights, prepend=np.nan) != 0
    bends |= np.append(bends[1:], True)
    return Feature(column, knots[bends], heights[bends] / np.sqrt(np.mean(heights**2)))
