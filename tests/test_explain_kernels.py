"""The kernels that walk rungs, beside slow and obvious twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kfc_core.model import kernels
from kfc_core.model.local_models.rungs import PackedRungs, Rung

WALKS, FEATURES, TURNS, ROWS, CLUSTERS, OUTPUTS = 3, 4, 3, 5, 2, 2


def draw(seed):
    """Return the arguments of ``credit_walks``, and the features at each point of each walk."""
    rng = np.random.default_rng(seed)
    V, background = rng.normal(size=(2, FEATURES, 2 * ROWS))
    firsts, starts = rng.integers(ROWS, size=(2, WALKS), dtype=np.uint32)
    turns = rng.integers(TURNS, size=(WALKS, FEATURES), dtype=np.int32)
    turns[:, -1] = -1
    points = [
        [
            np.where(own[:, None] <= turn, V[:, first : first + ROWS], background[:, [start]])
            for turn in range(TURNS)
        ]
        for own, first, start in zip(turns, firsts, starts, strict=True)
    ]
    shapes = (WALKS, CLUSTERS, 2), (WALKS, CLUSTERS, 3, OUTPUTS)
    rungs = zip(rng.integers(FEATURES - 1, size=shapes[0]), rng.normal(size=shapes[1]), strict=True)
    rungs = PackedRungs.of([Rung(*rung, np.array([-1, 1.5])) for rung in rungs], OUTPUTS)
    arguments = [
        *(V, firsts, background, starts, turns),
        rng.integers(-1, CLUSTERS + 2, size=(WALKS, TURNS, ROWS), dtype=np.int32),
        *(rungs.layout, rungs.features, rungs.coefficients, rungs.limits),
        rng.integers(OUTPUTS, size=ROWS, dtype=np.uint32),
        rng.integers(TURNS, size=(WALKS, TURNS), dtype=np.uint32),
        rng.random(WALKS),
        np.zeros((TURNS, ROWS)),
    ]
    return arguments, rungs, np.array(points)


@given(st.integers(0, 2**16))
def test_mixing(seed):
    arguments, _, points = draw(seed)
    expected = np.concatenate(points.transpose(0, 2, 1, 3)[:, :-1])
    for mix, dtype in (kernels.mix_float32, np.float32), (kernels.mix_float64, np.float64):
        mix(*arguments[:5], out := np.empty(expected.shape, dtype))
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
            for turn, label in enumerate(labels[walk, :, row]):
                cluster = label if 0 <= label < CLUSTERS else -1
                terms = np.append(1, points[walk, turn, rung.features[cluster], row])
                value = np.clip(
                    terms @ rung.coefficients[cluster, :, output], *rung.limits[cluster]
                )
                expected[players[walk, turn], row] += weights[walk] * (value - before)
                before = value
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("place", [1, 3, 6, 7, 10, 11])
def test_an_index_out_of_range_is_refused(place):
    arguments = draw(0)[0]
    arguments[place] = arguments[place] + np.uint32(1000)
    with pytest.raises(ValueError, match="damaged"):
        kernels.credit_walks(*arguments)
