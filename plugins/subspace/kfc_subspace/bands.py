"""Propose many points' Euclidean neighbours in two columns by sorting, faster than a k-d tree.

A band is a run of points that are consecutive in x, sorted by y. So consecutive entries of a band
are all the points in a rectangle. Each point takes the roomier of its rectangles in a narrow and
a wide band, and is compared with the points in that one alone. Where the rectangle is too small,
the returned reach says so, and the caller asks a tree.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kfc_core import Array
from kfc_core.numerics import row_blocks

#: Points per rectangle; a power of two, as an entry's place is kept in a distance's lowest bits.
SIZE = 64
#: The most neighbours that can be asked for.
WIDEST = SIZE // 4
#: With fewer points or queries than this, a tree is as quick.
FEWEST = 1500
# Points are scaled into [-1, 1]; what must not be found is moved out to here.
_FAR = 8


def propose(points: Array, n_known: int, asked: Array, width: int) -> tuple[Array, Array]:
    """Return ``width`` near points for each asked one, and a distance that no other is within.

    ``points`` is (points, 2). Only the first ``n_known``, which are distinct and ``SIZE`` or more,
    can be neighbours; any others are queries. The results are (asked, width) and (asked,).
    """
    count = len(points)
    by_y = points[:, 1].argsort()
    x, y = points.T.take(by_y, axis=1)  # from here on, a point's name is its rank in y
    name = np.empty(count, dtype=np.intp)
    name[by_y] = np.arange(count)
    by_x, asked = x.argsort(), name.take(asked)
    names, first, room = _best_rectangles(x, y, by_x)
    rectangles, first = sliding_window_view(names, SIZE), first.take(asked)

    x, y = x - x[by_x[count // 2]], y - y[count // 2]
    scale = max(np.abs(x).max(), np.abs(y).max())
    z = np.full(count + 1, _FAR, dtype=np.complex64)  # the last is the bands' padding
    z.real[:-1], z.imag[:-1] = x / scale, y / scale
    centres = z.take(asked)
    z[name[n_known:]] = _FAR
    best = np.empty((len(asked), width + 1), dtype=np.int32)
    for rows in row_blocks(len(asked), SIZE, 2**15):
        offsets = z.take(rectangles[first[rows]])
        offsets -= centres[rows, None]
        keys = np.abs(offsets).view(np.int32)  # non-negative floats sort as their bits do
        keys &= -SIZE
        keys |= np.arange(SIZE, dtype=np.int32)
        keys.sort()
        best[rows] = keys[:, : width + 1]

    # The first point left out, less all that float32 and the lowest bits can have added.
    beyond = best[:, -1].view(np.float32) * (1 - 1e-4) - 1e-6 * np.abs(centres) - 1e-30
    beyond[beyond > _FAR / 2] = 0  # too few known points in the rectangle
    reach = np.clip(beyond.astype(float) * scale, 0, room.take(asked) * (1 - 1e-9))
    found = by_y.take(names.take((best[:, :-1] & (SIZE - 1)) + first[:, None]), mode="clip")
    return np.minimum(found, n_known - 1), reach


def _best_rectangles(x: Array, y: Array, by_x: Array) -> tuple[Array, Array, Array]:
    """Return the bands' entries, and per point its rectangle's first entry and nearest edge."""
    count, xs = len(x), x[by_x]
    across, along = (float(values[-count // 8] - values[count // 8]) for values in (xs, y))
    square = (count * SIZE * along / across) ** 0.5 if across else count  # if evenly spread
    steps = [int(min(max(square * factor, SIZE), count)) // 8 * 2 for factor in (0.5, 1.6)]
    narrow, first, room = _rectangles(x, y, by_x, steps[0])
    wide, wide_first, wide_room = _rectangles(x, y, by_x, steps[1])
    first = np.where(wide_room > room, wide_first + len(narrow), first)
    return np.concatenate([narrow, wide], dtype=np.intp), first, np.maximum(room, wide_room)


def _rectangles(x: Array, y: Array, by_x: Array, step: int) -> tuple[Array, Array, Array]:
    """The same for bands of ``4 * step`` points, each serving the ``step`` in its middle."""
    count, width, side = len(x), 4 * step, 3 * step // 2
    n_bands = -(-count // step)
    padded = np.full((n_bands + 3) * step, count, dtype=np.int32)
    padded[side : side + count] = by_x
    keys = sliding_window_view(padded, width)[::step] * 2
    keys[:, side : side + step] += 1  # the lowest bit follows the served points through the sort
    keys.sort()
    names = (keys >> 1).ravel()
    served = np.flatnonzero((keys & 1).astype(bool))
    places = np.empty(count + 1, dtype=np.intp)
    places[names.take(served)] = served
    band = places[:-1] // width
    start = band * width
    first = np.minimum(np.maximum(places[:-1] - SIZE // 2, start), start + (width - SIZE))
    # A rectangle's outermost points bound it; where the band or the data ends, nothing does.
    edges = np.arange(n_bands) * step - side
    left = np.where(edges > 0, x[by_x.take(edges, mode="clip")], -np.inf)
    right = np.where(edges + width < count, x[by_x.take(edges + width, mode="clip")], np.inf)
    ys = np.append(y, np.inf)
    below = np.where(first > start, ys.take(names.take(first)), -np.inf)
    above = np.where(first < start + (width - SIZE), ys.take(names.take(first + SIZE - 1)), np.inf)
    across = np.minimum(x - left.take(band), right.take(band) - x)
    return names, first, np.minimum(across, np.minimum(y - below, above - y))
