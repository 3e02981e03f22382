from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kfc_core.numerics import simplex_least_squares, simplex_minimum


def least_by_trying_every_face(gram):
    best = np.diag(gram).min()
    for size in range(2, len(gram) + 1):
        for face in combinations(range(len(gram)), size):
            part, ones = gram[np.ix_(face, face)], np.ones((size, 1))
            system = np.block([[part, ones], [ones.T, 0]])
            weights = np.linalg.lstsq(system, np.eye(size + 1)[-1])[0][:-1]
            if weights.min() >= 0:
                best = min(best, weights @ part @ weights / weights.sum() ** 2)
    return best


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 5), st.sampled_from([0, 1, 100]))
def test_equals_trying_every_face(seed, rows, members, shared):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(rows, members)) + shared * rng.normal(size=(rows, 1))
    gram = errors.T @ errors
    weights = simplex_minimum(gram)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    least = least_by_trying_every_face(gram)
    assert weights @ gram @ weights == pytest.approx(least, abs=1e-9 * gram.max())


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_errors_of_any_size_and_one_outlying_member(unit):
    weights = simplex_minimum(np.diag([1, 3, 1e24]) * unit)
    np.testing.assert_allclose(weights, [0.75, 0.25, 0], atol=1e-9)


def test_identical_and_perfect_members_share_their_weight():
    rng = np.random.default_rng(0)
    P, y = rng.normal(size=(50, 2)), np.zeros(50)
    first, second = simplex_least_squares(P, y)
    twins = simplex_least_squares(P[:, [0, 0, 1]], y)
    np.testing.assert_allclose(twins, [first / 2, first / 2, second], atol=1e-2)
    assert simplex_least_squares(np.column_stack([y, P[:, 0], y]), y).tolist() == [0.5, 0, 0.5]


def test_weighted_rows_in_many_blocks_with_several_outputs():
    rng = np.random.default_rng(0)
    P, Y, weights = rng.random((30_000, 3, 4)), rng.random((30_000, 4)), rng.random(30_000)
    errors = P - Y[:, None]
    gram = np.einsum("n,nic,njc->ij", weights, errors, errors)
    np.testing.assert_allclose(simplex_least_squares(P, Y, weights), simplex_minimum(gram))
