"""The kernels that walk rungs, beside slow and obvious twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kfc_core.model import kernels
from kfc_core.model.local_models.rungs import PackedRungs, Rung

WALKS, FEATURES, MOVES, ROWS, CLUSTERS, OUTPUTS = 3, 4, 3, 5, 2, 2


def draw(seed):
    """Return the arguments of ``credit_walks``, and the features at each point of each walk."""
    rng = np.random.default_rng(seed)
    V, background = rng.normal(size=(2, FEATURES, 2 * ROWS))
    firsts, starts = rng.integers(ROWS, size=(2, WALKS), dtype=np.uint32)
    moves = rng.integers(MOVES, size=(WALKS, FEATURES), dtype=np.int32)
    moves[:, -1] = -1
    points = [
        [
            np.where(own[:, None] <= move, V[:, first : first + ROWS], background[:, [start]])
            for move in range(MOVES)
        ]
        for own, first, start in zip(moves, firsts, starts, strict=True)
    ]
    shapes = (WALKS, CLUSTERS, 2), (WALKS, CLUSTERS, 3, OUTPUTS)
    rungs = zip(rng.integers(FEATURES - 1, size=shapes[0]), rng.normal(size=shapes[1]), strict=True)
    rungs = PackedRungs.of([Rung(*rung, np.array([-1, 1.5])) for rung in rungs], OUTPUTS)
    arguments = [
        *(V, firsts, background, starts, moves),
        rng.integers(-1, CLUSTERS + 2, size=(WALKS, MOVES, ROWS), dtype=np.int32),
        *(rungs.layout, rungs.features, rungs.coefficients, rungs.limits),
        rng.integers(OUTPUTS, size=ROWS, dtype=np.uint32),
        rng.integers(MOVES, size=(WALKS, MOVES), dtype=np.uint32),
        rng.random(WALKS),
        np.zeros((MOVES, ROWS)),
    ]
    return arguments, rungs, np.array(points)


@given(st.integers(0, 2**16))
def test_mixing(seed):
    arguments, _, points = draw(seed)
    expected = np.concatenate(points.transpose(0, 2, 1, 3)[:, :-1])
    for dtype in np.float32, np.float64:
        kernels.mix_walks(*arguments[:5], out := np.empty(expected.shape, dtype))
        np.testing.assert_array_equal(out, expected.astype(dtype))


@given(st.integers(0, 2**16))
def test_crediting(seed):
    arguments, rungs, points = draw(seed)
    kernels.credit_walks(*arguments)
    labels, (outputs, players, weights, found) = arguments[5], arguments[-4:]
    expected = np.zeros_like(found)
    for walk, rung in enumerate(rungs):
        for row, output in enumerate(outputs):
            before = 0
            for move, label in enumerate(labels[walk, :, row]):
                cluster = label if 0 <= label < CLUSTERS else -1
                terms = np.append(1, points[walk, move, rung.features[cluster], row])
                value = np.clip(
                    terms @ rung.coefficients[cluster, :, output], *rung.limits[cluster]
                )
                expected[players[walk, move], row] += weights[walk] * (value - before)
                before = value
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("place", [1, 3, 6, 7, 10, 11])
def test_an_index_out_of_range_is_refused(place):
    arguments = draw(0)[0]
    arguments[place] = arguments[place] + np.uint32(1000)
    with pytest.raises(ValueError, match="damaged"):
        kernels.credit_walks(*arguments)
