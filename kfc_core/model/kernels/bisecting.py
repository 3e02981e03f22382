"""Grow a tree whose every cut is the boundary between two centres."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.kernels.compiling import DAMAGED, In1, In2, Out2, helper, kernel

#: A cell is left whole after this many cuts that left one side empty, as among equal rows.
_TRIES = 4


@helper
def _place_plane(centres: Array, tangents: Array, weights: Array, norm: float, out: Array) -> None:
    """Write the boundary between two centres, a and b, with whole slopes.

    It meets the way from a to b at the share D(a, b) / (D(a, b) + D(b, a)).
    """
    forth = both = size = 1e-300
    for j in range(len(weights)):
        a, b = centres[0, j], centres[1, j]
        if min(a, b) < 0 or max(a, b) >= len(tangents):
            raise ValueError(DAMAGED)
        slope = weights[j] * (tangents[b, 0] - tangents[a, 0])
        forth += weights[j] * (tangents[a, 1] - tangents[b, 1] - (a - b) * tangents[b, 0])
        both += slope * (b - a)
        size += abs(slope)
    height = 0.0
    for j in range(len(weights)):
        a, b = centres[0, j], centres[1, j]
        out[j] = np.rint(weights[j] * (tangents[b, 0] - tangents[a, 0]) * (norm / size))
        height += out[j] * (a + (b - a) * (forth / both))
    out[len(weights)] = -np.floor(height) - 0.5  # so that no point lies on it


@helper
def _split_rows(points: Array, plane: Array, rows: Array, spare: Array) -> int:
    """Move the rows that are not above the plane to the front, and count them."""
    n_left, n_right, width = np.uint64(0), np.uint64(0), points.shape[1]
    for row in rows:
        height = plane[width]
        for j in range(width):
            height += plane[j] * points[row, j]
        rows[n_left] = spare[n_right] = row
        n_left += np.uint64(not height > 0)
        n_right += np.uint64(height > 0)
    for i in range(n_right):
        rows[n_left + i] = spare[i]
    return np.int64(n_left)


@helper
def _find_mean(points: Array, rows: Array, out: Array) -> None:
    for j in range(len(out)):
        total = 0.0
        for row in rows:
            total += points[row, j]
        out[j] = np.int64(total / len(rows) + 0.5)


@kernel()
def grow_bisection(
    points: In2[np.float32],
    tangents: In2[np.float64],
    weights: In1[np.float64],
    norm: float,
    cell_rows: int,
    rounds: int,
    draws: In2[np.float64],
    planes: Out2[np.float32],
    children: Out2[np.int32],
) -> int:
    """Cut cells between two of their own ``points``, until they have at most ``cell_rows``.

    ``points``, (rows, columns), are whole numbers. ``tangents[x]`` has the slope and the height of
    a convex function at x, and ``weights`` multiply that function in each column. A point belongs
    to the centre whose tangent plane is higher there. Each try picks two points by a pair of
    uniform ``draws``, and moves each to the mean of its side, ``rounds`` times.
    This fills ``planes`` and ``children`` as `Bisection` has them, with slopes whose sizes sum to
    about ``norm``, and returns the number of cuts.
    """
    n_rows, width = points.shape
    most_cuts = len(planes)
    if planes.shape[1] != width + 1 or children.shape != (most_cuts, 2) or len(weights) != width:
        raise ValueError(DAMAGED)
    if tangents.shape[1] != 2 or draws.shape[1] != 2:
        raise ValueError(DAMAGED)
    rows, spare = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    for i in range(n_rows):
        rows[i] = i
    # A queue of cells: their part of rows, and the entry of children that will point to them.
    cells = np.empty((2 * most_cuts + 1, 3), np.int64)
    cells[0, 0], cells[0, 1], cells[0, 2] = 0, n_rows, -1
    centres = np.empty((2, width), np.int64)
    cell = n_cuts = n_leaves = n_draws = 0
    while cell <= 2 * n_cuts:
        first, end, entry = cells[cell, 0], cells[cell, 1], cells[cell, 2]
        cell += 1
        split = first
        for _ in range(_TRIES if end - first > max(cell_rows, 1) and n_cuts < most_cuts else 0):
            if n_draws == len(draws):
                break
            for side in range(2):
                position = min(np.uint64(draws[n_draws, side] * (end - first)), end - first - 1)
                for j in range(width):
                    centres[side, j] = np.int64(points[rows[first + np.int64(position)], j])
            n_draws += 1

            for round_ in range(rounds + 1):
                _place_plane(centres, tangents, weights, norm, planes[n_cuts])
                split = first + _split_rows(points, planes[n_cuts], rows[first:end], spare)
                if round_ == rounds or not first < split < end:
                    break
                _find_mean(points, rows[first:split], centres[0])
                _find_mean(points, rows[split:end], centres[1])
            if first < split < end:
                break

        if first < split < end:
            node = n_cuts
            for side in range(2):
                child = 2 * n_cuts + 1 + side
                cells[child, 0], cells[child, 1] = (split, end) if side else (first, split)
                cells[child, 2] = 2 * n_cuts + side
            n_cuts += 1
        else:
            node = ~n_leaves
            n_leaves += 1
        if entry >= 0:
            children[entry // 2, entry % 2] = node
    return n_cuts
