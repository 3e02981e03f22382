"""The loops that walk rungs from a background row to the rows that are explained.

Tables are (features, rows). Walk ``w`` starts at row ``starts[w]`` of the ``background``, and goes
to the rows of ``V`` from ``firsts[w]`` on. It has a point after each move. A feature takes the
row's value at the move ``moves[w, feature]``, which is -1 if the walk does not read it.
"""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.kernels.compiling import DAMAGED, In1, In2, In3, Out2, Out3, helper, kernel


@helper
def _check_walks(
    V: Array, firsts: Array, background: Array, starts: Array, moves: Array, n_rows: int
) -> None:
    n_walks, n_features = moves.shape
    if min(len(V), len(background)) < n_features or min(len(firsts), len(starts)) < n_walks:
        raise ValueError(DAMAGED)
    for walk in range(n_walks):
        if firsts[walk] + n_rows > V.shape[1] or starts[walk] >= background.shape[1]:
            raise ValueError(DAMAGED)


@kernel()
def mix_walks(
    V: In2[np.float64],
    firsts: In1[np.uint32],
    background: In2[np.float64],
    starts: In1[np.uint32],
    moves: In2[np.int32],
    out: Out3[np.float32] | Out3[np.float64],
) -> None:
    """Fill ``out``, (inputs, moves, rows), with each feature that a walk reads, at its points."""
    n_inputs, n_moves, n_rows = out.shape
    _check_walks(V, firsts, background, starts, moves, n_rows)
    place = 0
    for walk in range(len(moves)):
        first = firsts[walk]
        for feature in range(moves.shape[1]):
            switch = moves[walk, feature]
            if switch < 0:
                continue
            if place >= n_inputs:
                raise ValueError(DAMAGED)
            start = background[feature, starts[walk]]
            for move in range(n_moves):
                for i in range(np.uint64(n_rows)):
                    out[place, move, i] = start if move < switch else V[feature, first + i]
            place += 1


@kernel(reorder=False)
def credit_walks(
    V: In2[np.float64],
    firsts: In1[np.uint32],
    background: In2[np.float64],
    starts: In1[np.uint32],
    moves: In2[np.int32],
    labels: In3[np.int32],
    layout: In2[np.uint32],
    features: In1[np.uint32],
    coefficients: In2[np.float32],
    limits: In2[np.float32],
    outputs: In1[np.uint32],
    players: In2[np.uint32],
    weights: In1[np.float64],
    out: Out2[np.float64],
) -> None:
    """Add to ``out``, (players, rows), what each move changes in its rung, times the walk's weight.

    ``labels`` is (walks, moves, rows) and ``players`` (walks, moves). ``layout`` has each walk's
    line of a `PackedRungs`, and ``outputs`` each row's output. The first change counts from 0.
    """
    n_walks, n_moves, n_rows = labels.shape
    _check_walks(V, firsts, background, starts, moves, n_rows)
    if players.shape != (n_walks, n_moves) or layout.shape != (n_walks, 4):
        raise ValueError(DAMAGED)
    if len(weights) != n_walks or len(moves) != n_walks or len(outputs) != n_rows:
        raise ValueError(DAMAGED)
    if len(coefficients) != len(features) or limits.shape[1] != 2 or out.shape[1] != n_rows:
        raise ValueError(DAMAGED)
    for i in range(n_rows):
        if outputs[i] >= coefficients.shape[1]:
            raise ValueError(DAMAGED)
    point, before = np.zeros((moves.shape[1], n_rows)), np.empty(n_rows)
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
        for move in range(n_moves):
            for feature in range(len(point)):
                if moves[walk, feature] == move:
                    for i in range(np.uint64(n_rows)):
                        point[feature, i] = V[feature, first_row + i]
                elif move == 0 and moves[walk, feature] > 0:
                    start = background[feature, starts[walk]]
                    for i in range(n_rows):
                        point[feature, i] = start
            player, weight = players[walk, move], weights[walk]
            if player >= len(out):
                raise ValueError(DAMAGED)
            for i in range(n_rows):
                cluster = min(np.uint64(labels[walk, move, i]), n_clusters - np.uint64(1))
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
