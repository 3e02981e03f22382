"""The loops that walk rungs from a background row to the rows that are explained.

Tables are (features, rows). Walk ``w`` starts at row ``starts[w]`` of the ``background``, and goes
to the rows of ``V`` from ``firsts[w]`` on. It has a point after each turn. A feature takes the
row's value at the turn ``turns[w, feature]``, which is -1 if the walk does not read it.
"""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.kernels.compiling import DAMAGED, helper, kernel, reads, writes

_WALKS = (
    reads("float64", 2),
    reads("uint32"),
    reads("float64", 2),
    reads("uint32"),
    reads("int32", 2),
)


@helper
def _check_walks(
    V: Array, firsts: Array, background: Array, starts: Array, turns: Array, n_rows: int
) -> None:
    n_walks, n_features = turns.shape
    if min(len(V), len(background)) < n_features or min(len(firsts), len(starts)) < n_walks:
        raise ValueError(DAMAGED)
    for walk in range(n_walks):
        if firsts[walk] + n_rows > V.shape[1] or starts[walk] >= background.shape[1]:
            raise ValueError(DAMAGED)


def _mix(
    V: Array, firsts: Array, background: Array, starts: Array, turns: Array, out: Array
) -> None:
    """Fill ``out``, (inputs, turns, rows), with each feature that a walk reads, at its points."""
    n_inputs, n_turns, n_rows = out.shape
    _check_walks(V, firsts, background, starts, turns, n_rows)
    place = 0
    for walk in range(len(turns)):
        first = firsts[walk]
        for feature in range(turns.shape[1]):
            own_turn = turns[walk, feature]
            if own_turn < 0:
                continue
            if place >= n_inputs:
                raise ValueError(DAMAGED)
            start = background[feature, starts[walk]]
            for turn in range(n_turns):
                for i in range(np.uint64(n_rows)):
                    out[place, turn, i] = start if turn < own_turn else V[feature, first + i]
            place += 1


mix_float32 = kernel(*_WALKS, writes("float32", 3))(_mix)
mix_float64 = kernel(*_WALKS, writes("float64", 3))(_mix)


@kernel(
    *_WALKS,
    reads("int32", 3),
    reads("uint32", 2),
    reads("uint32"),
    reads("float32", 2),
    reads("float32", 2),
    reads("uint32"),
    reads("uint32", 2),
    reads("float64"),
    writes("float64", 2),
    reorder=False,
)
def credit_walks(
    V: Array,
    firsts: Array,
    background: Array,
    starts: Array,
    turns: Array,
    labels: Array,
    layout: Array,
    features: Array,
    coefficients: Array,
    limits: Array,
    outputs: Array,
    players: Array,
    weights: Array,
    out: Array,
) -> None:
    """Add to ``out``, (players, rows), what each turn changes in its rung, times the walk's weight.

    ``labels`` is (walks, turns, rows) and ``players`` (walks, turns). ``layout`` has each walk's
    line of a `PackedRungs`, and ``outputs`` each row's output. The first change counts from 0.
    """
    n_walks, n_turns, n_rows = labels.shape
    _check_walks(V, firsts, background, starts, turns, n_rows)
    if players.shape != (n_walks, n_turns) or layout.shape != (n_walks, 4):
        raise ValueError(DAMAGED)
    if len(weights) != n_walks or len(turns) != n_walks or len(outputs) != n_rows:
        raise ValueError(DAMAGED)
    if len(coefficients) != len(features) or limits.shape[1] != 2 or out.shape[1] != n_rows:
        raise ValueError(DAMAGED)
    for i in range(n_rows):
        if outputs[i] >= coefficients.shape[1]:
            raise ValueError(DAMAGED)
    point, before = np.zeros((turns.shape[1], n_rows)), np.empty(n_rows)
    for walk in range(n_walks):
        first_cluster, n_clusters = np.uint64(layout[walk, 0]), np.uint64(layout[walk, 1])
        first_term, n_terms = np.uint64(layout[walk, 2]), np.uint64(layout[walk, 3])
        if first_term + n_clusters * n_terms > len(features) or not n_clusters * n_terms:
            raise ValueError(DAMAGED)
        if first_cluster + n_clusters > len(limits):
            raise ValueError(DAMAGED)
        first_row = firsts[walk]
        for i in range(n_rows):
            before[i] = 0
        for turn in range(n_turns):
            for feature in range(len(point)):
                if turns[walk, feature] == turn:
                    for i in range(np.uint64(n_rows)):
                        point[feature, i] = V[feature, first_row + i]
                elif turn == 0 and turns[walk, feature] > 0:
                    start = background[feature, starts[walk]]
                    for i in range(n_rows):
                        point[feature, i] = start
            player, weight = players[walk, turn], weights[walk]
            if player >= len(out):
                raise ValueError(DAMAGED)
            for i in range(n_rows):
                cluster = min(np.uint64(labels[walk, turn, i]), n_clusters - np.uint64(1))
                first, output = first_term + cluster * n_terms, outputs[i]
                total = np.float64(coefficients[first, output])
                for term in range(first + np.uint64(1), first + n_terms):
                    if features[term] >= len(point):
                        raise ValueError(DAMAGED)
                    total += coefficients[term, output] * point[features[term], i]
                low, high = limits[first_cluster + cluster, 0], limits[first_cluster + cluster, 1]
                total = min(max(total, low), high)
                out[player, i] += weight * (total - before[i])
                before[i] = total
