import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from kfc_core.numerics import gaussian_exponents, gaussian_sums


@given(st.integers(0, 99), st.integers(1, 5), st.floats(0.01, 50), st.sampled_from([0, 1e6]))
def test_sums_and_exponents_equal_the_formula(seed, width, gamma, offset):
    rng = np.random.default_rng(seed)
    queries, points = offset + rng.normal(size=(7, width)), offset + rng.normal(size=(30, width))
    values = rng.normal(size=(30, 2))
    exponents = -gamma * cdist(queries, points, "sqeuclidean")
    blocks = [block for _, block in gaussian_exponents(queries, points, gamma)]
    np.testing.assert_allclose(np.vstack(blocks), exponents, atol=1e-9)
    sums = gaussian_sums(queries, points, values, gamma)
    np.testing.assert_allclose(sums, np.exp(exponents) @ values, atol=1e-9)


@pytest.mark.parametrize("outputs", [(), (3,)])
def test_many_blocks_of_queries_and_points(outputs):
    rng = np.random.default_rng(0)
    queries, points = rng.normal(size=(40, 2)), rng.normal(size=(20_000, 2))
    values = rng.random((20_000, *outputs))
    expected = np.exp(-2 * cdist(queries, points, "sqeuclidean")) @ values
    np.testing.assert_allclose(gaussian_sums(queries, points, values, 2), expected)


def test_far_queries_and_no_points_sum_to_nothing():
    far = np.full((1, 2), 1e4)
    assert 0 <= gaussian_sums(far, np.eye(2), np.ones(2), 1)[0] < 1e-300
    assert gaussian_sums(far, np.empty((0, 2)), np.empty(0), 1).tolist() == [0]
