"""Grow a tree of thresholds, best leaf first, from histograms of binned columns.

A histogram's entry is one int64: the residuals' sum in its high half and the Hessians' in its low
half, both in fixed point. So a row costs one addition per column, and subtraction is exact.
"""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.kernels.compiling import DAMAGED, In1, In2, Out1, Out2, helper, kernel

#: A bin is a byte.
MOST_BINS = 256
#: The sizes of all rows' residuals, or their Hessians, sum to this in fixed point.
_FULL_SCALE = 2.0**30


@kernel()
def bin_values(V: In2[np.float32], edges: In2[np.float32]) -> Array:
    """Count the ``edges``, (features, 256), below each value of ``V``, (features, rows)."""
    if edges.shape != (len(V), MOST_BINS):
        raise ValueError(DAMAGED)
    bins = np.empty(V.shape, np.uint8)
    for feature in range(len(V)):
        for i in range(V.shape[1]):
            below = np.uint64(0)
            for level in range(8):
                stride = np.uint64(128 >> level)
                above = V[feature, i] > edges[feature, below + stride - np.uint64(1)]
                below += stride * np.uint64(above)
            bins[feature, i] = below
    return bins


@helper
def _fill_histogram(
    bins: Array, columns: Array, starts: Array, rows: Array, packed: Array, out: Array
) -> None:
    """Sum the rows by bin, and then make each column's sums cumulative."""
    for place in range(len(out)):
        out[place] = 0
    for row in rows:
        value = packed[row]
        for j in range(len(columns)):
            out[starts[j] + bins[row, columns[j]]] += value
    for j in range(len(columns)):
        total = 0
        for place in range(starts[j], starts[j + 1]):
            total += out[place]
            out[place] = total


@helper
def _newton_step(packed: int, penalty: float) -> float:
    return np.float32(np.int32(packed >> 32)) / (np.float32(np.int32(packed)) + penalty)


@helper
def _best_cut(
    histogram: Array,
    starts: Array,
    signs: Array,
    penalty: float,
    least: float,
    jitter: Array,
    gains: Array,
) -> tuple[int, int, float]:
    """Return the best cut's column, its place in the histogram, and its gain; or a gain of 0."""
    whole = histogram[starts[1] - 1]
    uncut = _newton_step(whole, penalty) * np.float32(whole >> 32)
    for place in range(len(histogram)):
        left, right = histogram[place], whole - histogram[place]
        left_step, right_step = _newton_step(left, penalty), _newton_step(right, penalty)
        gain = left_step * np.float32(np.int32(left >> 32)) - uncut
        gain += right_step * np.float32(np.int32(right >> 32))
        large = np.float32(min(np.int32(left), np.int32(right))) >= least
        in_order = signs[place] * (right_step - left_step) >= 0
        gains[place] = gain if large & in_order else np.float32(0)

    best_column, best_gain, best_score = 0, np.float32(0), -np.inf
    for j in range(len(starts) - 1):
        gain = np.float32(0)
        for place in range(starts[j], starts[j + 1]):
            gain = max(gain, gains[place])
        score = np.sqrt(gain) + jitter[j]
        if gain > 0 and score > best_score:
            best_column, best_gain, best_score = j, gain, score
    first, last = len(gains), 0
    for place in range(starts[best_column], starts[best_column + 1]):
        if gains[place] == best_gain:
            first, last = min(first, place), place
    return best_column, (first + last) // 2, best_gain  # midway across a stretch of empty bins


@helper
def _split_rows(bins: Array, column: int, cut: int, rows: Array, spare: Array) -> int:
    """Move the rows up to the cut to the front, keeping their order, and count them."""
    n_left, n_right = np.uint64(0), np.uint64(0)
    for row in rows:
        above = np.uint64(bins[row, column] > cut)
        rows[n_left] = spare[n_right] = row
        n_left += np.uint64(1) - above
        n_right += above
    for i in range(n_right):
        rows[n_left + i] = spare[i]
    return np.int64(n_left)


@kernel()
def grow_tree(
    bins: In2[np.uint8],
    columns: In1[np.uint32],
    n_bins: In1[np.uint32],
    signs: In1[np.float32],
    rows: Out1[np.uint32],
    residuals: In1[np.float32],
    hessian: In1[np.float32],
    penalty: float,
    least_hessian: float,
    jitter: In2[np.float32],
    cuts: Out2[np.int32],
    scores: Out2[np.float64],
    paths: Out2[np.uint32],
) -> int:
    """Grow a tree on some ``rows`` and ``columns`` of ``bins``, and return its number of leaves.

    ``n_bins`` and the monotonic ``signs`` cover all columns. ``jitter``, (2 · leaves, columns), is
    added to the root of each column's gain in each node. Cut k makes leaf k + 1, and for each leaf
    this fills in:

    - ``cuts``, (leaves, 3): the leaf that was cut to make it, the column, and the last bin below;
    - ``scores``, (leaves, 3): the gain of that cut, and the least and the most that the leaf's step
      may be if the signs are to hold;
    - ``paths``, (leaves, any): the last distinct columns that were cut on the way to it, latest
      first. The first row comes filled with those that stand in on a short path.
    """
    most_leaves, width = len(cuts), len(columns)
    if not width or not most_leaves or jitter.shape != (2 * most_leaves, width):
        raise ValueError(DAMAGED)
    if cuts.shape[1] != 3 or scores.shape != cuts.shape or len(paths) != most_leaves:
        raise ValueError(DAMAGED)
    starts = np.empty(width + 1, np.uint32)
    starts[0] = 0
    for j in range(width):
        if columns[j] >= min(bins.shape[1], len(n_bins), len(signs)):
            raise ValueError(DAMAGED)
        if not 0 < n_bins[columns[j]] <= MOST_BINS:
            raise ValueError(DAMAGED)
        starts[j + 1] = starts[j] + n_bins[columns[j]]
    size = np.int64(starts[width])
    bin_signs = np.empty(size, np.float32)
    for j in range(width):
        for place in range(starts[j], starts[j + 1]):
            bin_signs[place] = signs[columns[j]]

    total_residual = total_hessian = 1e-30
    for row in rows:
        if row >= min(len(bins), len(residuals), len(hessian)):
            raise ValueError(DAMAGED)
        total_residual += abs(residuals[row])
        total_hessian += hessian[row]
    residual_unit, hessian_unit = _FULL_SCALE / total_residual, _FULL_SCALE / total_hessian
    packed = np.empty(len(hessian), np.int64)
    for row in rows:
        high = np.int64(np.rint(residuals[row] * residual_unit))
        packed[row] = (high << 32) + np.int64(hessian[row] * hessian_unit)
    step_unit = residual_unit / hessian_unit
    gain_unit = residual_unit * step_unit
    fixed_penalty = np.float32(penalty * hessian_unit + 1)
    least = np.float32(least_hessian * hessian_unit + 1)

    # The spare entries at the end take any byte that lies beyond its column's bins.
    histograms = np.empty((most_leaves, size + MOST_BINS), np.int64)
    spans = np.empty((most_leaves, 2), np.int64)  # each leaf's part of rows
    best = np.empty((most_leaves, 2), np.int64)  # each leaf's best cut: column and place
    best_gain = np.empty(most_leaves)
    gains, spare = np.empty(size, np.float32), np.empty(len(rows), np.uint32)
    node_jitter = np.empty(width, np.float32)
    spans[0, 0], spans[0, 1] = 0, len(rows)
    scores[0, 0], scores[0, 1], scores[0, 2] = 0, -np.inf, np.inf
    _fill_histogram(bins, columns, starts, rows, packed, histograms[0, :size])

    old = 0
    for new in range(1, most_leaves):
        # The two leaves that the last cut made have not been searched yet.
        for side in range(min(new, 2)):
            leaf = new - 1 if side else old
            for j in range(width):
                node_jitter[j] = jitter[2 * new + side, j] * np.sqrt(gain_unit)
            sums = histograms[leaf, :size]
            found = _best_cut(sums, starts, bin_signs, fixed_penalty, least, node_jitter, gains)
            best[leaf, 0], best[leaf, 1], best_gain[leaf] = found[0], found[1], found[2] / gain_unit
        for leaf in range(new):
            if best_gain[leaf] > best_gain[old]:
                old = leaf
        if not best_gain[old] > 0:
            return new
        j, place = best[old, 0], best[old, 1]
        column, cut = columns[j], place - starts[j]
        cuts[new, 0], cuts[new, 1], cuts[new, 2] = old, column, cut
        scores[new, 0] = best_gain[old]
        scores[new, 1], scores[new, 2] = scores[old, 1], scores[old, 2]

        if signs[column]:  # the two sides keep to their own side of the mean of their steps
            left = histograms[old, place]
            right = histograms[old, starts[1] - 1] - left
            middle = (_newton_step(left, fixed_penalty) + _newton_step(right, fixed_penalty)) / 2
            middle = min(max(middle / step_unit, scores[old, 1]), scores[old, 2])
            lower, upper = (old, new) if signs[column] > 0 else (new, old)
            scores[lower, 2] = scores[upper, 1] = middle

        displaced = column
        for slot in range(paths.shape[1]):
            paths[old, slot], displaced = displaced, paths[old, slot]
            if displaced == column:
                break
        for slot in range(paths.shape[1]):
            paths[new, slot] = paths[old, slot]
        if new + 1 == most_leaves:
            break

        first, end = spans[old, 0], spans[old, 1]
        split = first + _split_rows(bins, column, cut, rows[first:end], spare)
        spans[old, 1], spans[new, 0], spans[new, 1] = split, split, end
        # Only the smaller side is summed. The other is what is left of the whole.
        left_is_smaller = split - first < end - split
        smaller = rows[first:split] if left_is_smaller else rows[split:end]
        _fill_histogram(bins, columns, starts, smaller, packed, histograms[new, :size])
        for place in range(size):
            summed = histograms[new, place]
            rest = histograms[old, place] - summed
            histograms[old, place] = summed if left_is_smaller else rest
            histograms[new, place] = rest if left_is_smaller else summed
    return most_leaves
