from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import softmax

from kfc_core.numerics import average_present, fill_absent, simplex_least_squares, simplex_minimum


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


def with_gaps(seed, outputs):
    rng = np.random.default_rng(seed)
    Y = rng.normal(size=(400, *outputs))
    noise = rng.normal(0, 0.5, (400, 1, *outputs)) + rng.normal(size=(400, 4, *outputs))
    P = Y[:, None] + (noise.swapaxes(1, -1) * [0.5, 1, 1.5, 2]).swapaxes(1, -1)
    absent = rng.random((400, 4)) < 0.25
    P[absent & ~absent.all(axis=1, keepdims=True)] = np.nan
    return P, Y


@pytest.mark.parametrize("outputs", [(), (3,)])
def test_the_average_and_the_filling_are_those_of_masked_arrays(outputs):
    P, weights = with_gaps(0, outputs)[0], np.array([0.1, 0.2, 0.3, 0.4])
    P.flags.writeable = False
    expected = np.ma.average(np.ma.masked_invalid(P), axis=1, weights=weights).data
    np.testing.assert_allclose(average_present(P, weights), expected)
    np.testing.assert_allclose(fill_absent(P, weights), np.where(np.isnan(P), expected[:, None], P))


@settings(max_examples=6)
@given(st.integers(0, 999), st.sampled_from([(), (3,)]))
def test_weights_around_absent_members_are_near_the_best_for_their_average(seed, outputs):
    P, Y = with_gaps(seed, outputs)

    def loss(weights):
        return np.mean((average_present(P, weights) - Y) ** 2)

    least = minimize(lambda logits: loss(softmax(logits)), np.zeros(4)).fun
    assert loss(simplex_least_squares(P, Y)) < 1.005 * least


def test_one_absent_cell_gives_a_wild_member_no_say():
    rng = np.random.default_rng(0)
    P, y = rng.normal(size=(500, 3)) * [1, 2, 1e9], np.zeros(500)
    gappy = P.copy()
    gappy[0, 1] = np.nan
    complete, around = (P @ simplex_least_squares(table, y) for table in (P, gappy))
    assert around.std() == pytest.approx(complete.std(), rel=0.01)
