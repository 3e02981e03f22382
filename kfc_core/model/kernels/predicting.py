"""The loops that take new rows to features, clusters and scores.

Tables are (features, rows). Item ``j`` of a packed array runs from ``starts[j]`` to
``starts[j + 1]``. Indices are unsigned, which spares each access the test for a negative one.
"""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.kernels.compiling import DAMAGED, In1, In2, Out2, Strided2, inlined, kernel

#: Rows that pass through all the cuts of a tree together, and so stay in the first cache.
#: A power of two would map all their columns to the same few lines of it.
_BLOCK_ROWS = 528
#: Below this many rows, a pass over them costs more to start than to make.
_FEW_ROWS = 8
#: The columns of a plane. A constant lets its loop be unrolled, and twice as many gain nothing.
PLANE_WIDTH = 6
#: Up to this many cuts, a pass over all rows for each is quicker than following each row down.
_TOP_CUTS = 31
#: The usual numbers of a cluster's terms, which get loops of their own.
_FEW_TERMS, _MORE_TERMS = 4, 7


@kernel(reorder=False)
def evaluate_features(
    X: Strided2[np.float64],
    columns: In1[np.uint32],
    anchors: In2[np.float64],
    ramp_starts: In1[np.uint32],
    ramps: In2[np.float64],
    table_starts: In1[np.uint32],
    tables: In1[np.float64],
) -> Array:
    """Return the features of ``X``, (rows, columns). See `Features` for the arrays."""
    n_features, n_rows = len(columns), len(X)
    if anchors.shape != (n_features, 2):
        raise ValueError(DAMAGED)
    if min(len(ramp_starts), len(table_starts)) <= n_features or ramps.shape[1] != 3:
        raise ValueError(DAMAGED)
    out, values = np.empty((n_features, n_rows)), np.empty(n_rows)
    for feature in range(n_features):
        column = columns[feature]
        first, end = table_starts[feature], table_starts[feature + 1]
        if column >= X.shape[1] or end > len(tables) or ramp_starts[feature + 1] > len(ramps):
            raise ValueError(DAMAGED)
        if first < end:
            for i in range(n_rows):
                place = X[i, column] + 1
                known = 0 < place < end - first
                out[feature, i] = tables[first + np.uint32(place if known else 0)]
            continue
        for i in range(n_rows):
            values[i] = X[i, column]
            out[feature, i] = anchors[feature, 1]
        for ramp in range(ramp_starts[feature], ramp_starts[feature + 1]):
            low, high, slope = ramps[ramp, 0], ramps[ramp, 1], ramps[ramp, 2]
            origin = min(max(anchors[feature, 0], low), high)
            for i in range(n_rows):
                out[feature, i] += slope * (min(max(values[i], low), high) - origin)
    return out


@kernel()
def label_trees(
    V: In2[np.float32] | In2[np.uint8],
    starts: In1[np.uint32],
    features: In1[np.uint32],
    parents: In1[np.int32] | In1[np.uint8],
    thresholds: In1[np.float32] | In1[np.uint8],
    places: In1[np.uint32],
    out: Out2[np.int32],
) -> None:
    """Write each tree's leaves into its row of ``out``, ``places[tree]``.

    A tree's k-th cut moves the rows of leaf ``parents[k]`` that are above its threshold to leaf
    k + 1. That is one pass without branches, which beats following each row down the tree.
    On bins, with leaves that fit a byte too, an instruction takes four times as many rows.
    """
    n_rows, n_cuts = V.shape[1], min(len(features), len(parents), len(thresholds))
    if out.shape[1] != n_rows or len(starts) <= len(places):
        raise ValueError(DAMAGED)
    block_rows = _BLOCK_ROWS * (4 // V.itemsize)
    leaves, leaf_type = np.empty(block_rows, parents.dtype), parents.dtype.type
    for block in range(0, n_rows, block_rows):
        first, size = np.uint64(block), np.uint64(min(block_rows, n_rows - block))
        for tree in range(len(places)):
            place = places[tree]
            if place >= len(out) or starts[tree + 1] > n_cuts:
                raise ValueError(DAMAGED)
            if size < _FEW_ROWS:
                for i in range(size):
                    leaf = leaf_type(0)
                    for cut in range(starts[tree], starts[tree + 1]):
                        if parents[cut] == leaf:
                            if features[cut] >= len(V):
                                raise ValueError(DAMAGED)
                            if V[features[cut], first + i] > thresholds[cut]:
                                leaf = leaf_type(cut - starts[tree] + 1)
                    out[place, first + i] = leaf
                continue
            for i in range(size):
                leaves[i] = 0
            # Two cuts a pass halve the loads and stores. An odd last one is just made twice.
            for cut in range(np.int64(starts[tree]), np.int64(starts[tree + 1]), 2):
                a, b = np.uint64(cut), np.uint64(min(cut + 1, starts[tree + 1] - 1))
                feature_a, parent_a, threshold_a = features[a], parents[a], thresholds[a]
                feature_b, parent_b, threshold_b = features[b], parents[b], thresholds[b]
                child_a, child_b = leaf_type(a - starts[tree] + 1), leaf_type(b - starts[tree] + 1)
                if max(feature_a, feature_b) >= len(V):
                    raise ValueError(DAMAGED)
                for i in range(size):
                    leaf = leaves[i]
                    above_a = V[feature_a, first + i] > threshold_a
                    above_b = V[feature_b, first + i] > threshold_b
                    leaf = child_a if above_a & (leaf == parent_a) else leaf
                    leaves[i] = child_b if above_b & (leaf == parent_b) else leaf
            for i in range(size):
                out[place, first + i] = leaves[i]


@inlined
def _height(planes: Array, cut: int, points: Array, row: int) -> float:
    height = planes[cut, PLANE_WIDTH]
    for j in range(PLANE_WIDTH):
        height += planes[cut, j] * points[j, row]
    return height


@kernel()
def label_bisections(
    V: In2[np.float32],
    starts: In1[np.uint32],
    features: In2[np.uint32],
    planes: In2[np.float32],
    children: In2[np.int32],
    places: In1[np.uint32],
    out: Out2[np.int32],
) -> None:
    """Write each bisection's leaves into its row of ``out``. See `Bisection` for the arrays.

    Below the top cuts the rows go down level by level, so that none waits for the one before.
    """
    n_rows = V.shape[1]
    if out.shape[1] != n_rows or len(starts) <= len(places) or len(features) != len(places):
        raise ValueError(DAMAGED)
    if features.shape[1] != PLANE_WIDTH or planes.shape[1] != PLANE_WIDTH + 1:
        raise ValueError(DAMAGED)
    if children.shape != (len(planes), 2):
        raise ValueError(DAMAGED)
    points = np.empty((PLANE_WIDTH, _BLOCK_ROWS), np.float32)
    nodes, active = np.empty(_BLOCK_ROWS, np.int32), np.empty(_BLOCK_ROWS, np.uint32)
    for block in range(0, n_rows, _BLOCK_ROWS):
        first, size = np.uint64(block), np.uint64(min(_BLOCK_ROWS, n_rows - block))
        top_cuts = np.uint32(0 if size < _FEW_ROWS else _TOP_CUTS)
        for tree in range(len(places)):
            place, root, end = places[tree], starts[tree], starts[tree + 1]
            if place >= len(out) or end > len(planes):
                raise ValueError(DAMAGED)
            for j in range(PLANE_WIDTH):
                feature = features[tree, j]
                if feature >= len(V):
                    raise ValueError(DAMAGED)
                for i in range(size):
                    points[j, i] = np.rint(V[feature, first + i])
            for i in range(size):
                nodes[i] = 0
            for cut in range(root, min(root + top_cuts, end)):
                node, below, above = np.int32(cut - root), children[cut, 0], children[cut, 1]
                for i in range(size):
                    child = above if _height(planes, cut, points, i) > 0 else below
                    nodes[i] = child if nodes[i] == node else nodes[i]

            for i in range(size):
                active[i] = i
            n_active = size
            for _ in range(root + top_cuts, end):  # no path has more cuts than these
                n_left = np.uint64(0)
                for position in range(n_active):
                    row = active[position]
                    active[n_left] = row
                    n_left += np.uint64(nodes[row] >= 0)
                if not (n_active := n_left):
                    break
                for position in range(n_active):
                    row = active[position]
                    cut = min(np.uint64(root) + np.uint32(nodes[row]), np.uint64(end - 1))
                    nodes[row] = children[cut, np.uint8(_height(planes, cut, points, row) > 0)]
            for i in range(size):
                out[place, first + i] = max(~nodes[i], 0)


@inlined
def _add_rung(
    V: Array,
    labels: Array,
    layout: Array,
    features: Array,
    coefficients: Array,
    limits: Array,
    out: Array,
    rung: int,
    n_terms: int,
) -> None:
    """Add one rung of one output."""
    first_cluster, first_term = np.uint64(layout[rung, 0]), np.uint64(layout[rung, 2])
    last_cluster, last_feature = np.uint32(layout[rung, 1] - 1), np.uint32(len(V) - 1)
    for i in range(len(out)):
        # A negative label wraps around, and so becomes the last, like one that is too high.
        cluster = np.uint64(min(np.uint32(labels[rung, i]), last_cluster))
        first = first_term + cluster * np.uint64(n_terms)
        total = np.float64(coefficients[first, 0])
        for slope in range(1, n_terms):
            term = first + np.uint64(slope)
            total += coefficients[term, 0] * V[min(features[term], last_feature), i]
        low, high = limits[first_cluster + cluster, 0], limits[first_cluster + cluster, 1]
        out[i, 0] += min(max(total, low), high)


@kernel(reorder=False)
def add_rungs(
    V: In2[np.float64],
    labels: In2[np.int32],
    layout: In2[np.uint32],
    features: In1[np.uint32],
    coefficients: In2[np.float32],
    limits: In2[np.float32],
    out: Out2[np.float64],
) -> None:
    """Add rungs to ``out``, (rows, outputs), for labels (rungs, rows). See `RungTable`."""
    n_rows, n_outputs = out.shape
    if V.shape[1] != n_rows or labels.shape != (len(layout), n_rows) or layout.shape[1] != 4:
        raise ValueError(DAMAGED)
    if coefficients.shape != (len(features), n_outputs) or limits.shape[1] != 2:
        raise ValueError(DAMAGED)
    for rung in range(len(layout)):
        first_cluster, n_clusters = np.uint64(layout[rung, 0]), np.uint64(layout[rung, 1])
        first_term, n_terms = np.uint64(layout[rung, 2]), np.uint64(layout[rung, 3])
        if first_term + n_clusters * n_terms > len(features) or not n_clusters * n_terms:
            raise ValueError(DAMAGED)
        if first_cluster + n_clusters > len(limits) or (n_terms > 1 and not len(V)):
            raise ValueError(DAMAGED)
        if n_outputs == 1 and n_terms == _FEW_TERMS:
            _add_rung(V, labels, layout, features, coefficients, limits, out, rung, _FEW_TERMS)
        elif n_outputs == 1 and n_terms == _MORE_TERMS:
            _add_rung(V, labels, layout, features, coefficients, limits, out, rung, _MORE_TERMS)
        elif n_outputs == 1:
            count = np.int64(n_terms)
            _add_rung(V, labels, layout, features, coefficients, limits, out, rung, count)
        else:
            for i in range(n_rows):
                cluster = min(np.uint64(labels[rung, i]), n_clusters - np.uint64(1))
                first = first_term + cluster * n_terms
                for term in range(first, first + n_terms):
                    feature = min(features[term], np.uint32(len(V) - 1))
                    value = V[feature, i] if term > first else 1.0
                    for output in range(n_outputs):
                        out[i, output] += coefficients[term, output] * value
